"""Compares runs of different platforms, backends or versions."""

from .accepting import Accepted, load_accepted
from .changes import Change
from .comparing import Comparison, Diff, compare_runs
from .divergences import Divergence, Kind
from .pairing import Side

__all__ = [
    "Accepted",
    "Change",
    "Comparison",
    "Diff",
    "Divergence",
    "Kind",
    "Side",
    "compare_runs",
    "load_accepted",
]
