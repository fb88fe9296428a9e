"""Compares runs of different platforms, backends or versions."""

from .accepting import AcceptedDivergences, load_accepted
from .changes import ReleaseChange
from .comparing import Diff, PairComparison, compare_runs
from .divergences import Divergence, DivergenceKind
from .pairing import Side

__all__ = [
    "AcceptedDivergences",
    "Diff",
    "Divergence",
    "DivergenceKind",
    "PairComparison",
    "ReleaseChange",
    "Side",
    "compare_runs",
    "load_accepted",
]
