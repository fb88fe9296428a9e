"""Baselines: the known failures of a backend, and what it is known to support."""

from .entries import Entry
from .expectations import Baseline, Expectations, Standing, load_baseline

__all__ = ["Baseline", "Entry", "Expectations", "Standing", "load_baseline"]
