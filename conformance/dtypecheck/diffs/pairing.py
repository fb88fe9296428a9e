"""Decides which backend of which run is compared with which."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..baselines.entries import backend_key
from ..runs import Run, RunBackend


@dataclass(frozen=True, eq=False)
class Side:
    run: Run
    backend: RunBackend

    def __str__(self) -> str:
        return f"{self.run.path}: {self.backend.label} ({self.backend.origin})"


_MATCHING_KEYS: tuple[Callable[[RunBackend], str], ...] = (
    lambda backend: backend.label,
    lambda backend: backend_key(backend.label),
    lambda backend: backend.name,
)


def pair_sides(
    runs: Sequence[Run], all_pairs: bool, only_successors: bool
) -> tuple[list[tuple[Side, Side]], list[Side]]:
    """Returns the pairs, and the sides in none. Like is compared with like, in the earliest run with it.

    With `only_successors`, a backend that a later run merely adds is in no pair.
    """
    by_run = [[Side(run, backend) for backend in run.backends] for run in runs]
    sides = list(itertools.chain(*by_run))
    if all_pairs or len(runs) == 1:
        return list(itertools.combinations(sides, 2)), []
    pairs = []
    for count, own in enumerate(by_run[1:], 1):
        earlier = list(itertools.chain(*by_run[:count]))
        pairs += [(partner, side) for side in own if (partner := _most_alike(side, earlier))]
    paired = set(itertools.chain(*pairs))
    for side in [side for own in by_run[1:] for side in own if side not in paired]:
        # Nothing is like it: it meets those of the first run that are also alone, or else all of them.
        partners = [first for first in by_run[0] if first not in paired]
        partners = partners if partners or only_successors else by_run[0]
        pairs += [(partner, side) for partner in partners]
    paired = set(itertools.chain(*pairs))
    return pairs, [side for side in sides if side not in paired]


def _most_alike(side: Side, candidates: Sequence[Side]) -> Side | None:
    matches = (one for key in _MATCHING_KEYS for one in candidates if key(one.backend) == key(side.backend))
    return next(matches, None)
