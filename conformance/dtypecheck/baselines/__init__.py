"""A baseline lists the known failures of a backend, and what it is known to support."""

from .entries import BaselineEntry
from .expectations import Baseline, Expectations, Standing, load_baseline

__all__ = ["Baseline", "BaselineEntry", "Expectations", "Standing", "load_baseline"]
