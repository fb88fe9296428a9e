"""Chooses which releases to try in order to find where a case's result changed."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping

# A fault may come and go again between two releases that agree, so each such share of the range is sampled.
_SAMPLED_PARTS = 8

# This says whether the case fails in the release at each position. None means that it could not be run.
Results = Mapping[int, bool | None]


def bisect(count: int, fails: Callable[[int], bool | None], *, every: bool = False) -> Results:
    results: dict[int, bool | None] = {}
    while (position := _next_to_try(count, results, every)) is not None:
        results[position] = fails(position)
    return results


def changes(results: Results) -> list[tuple[int, int]]:
    """Lists the neighbouring releases, among those that ran the case, of which only one fails."""
    ran = sorted(position for position, result in results.items() if result is not None)
    return [(before, after) for before, after in itertools.pairwise(ran) if results[before] != results[after]]


def _next_to_try(count: int, results: Results, every: bool) -> int | None:
    untried = [position for position in range(count) if position not in results]
    if not untried:
        return None
    if every or untried[-1] == count - 1:
        return untried[-1]
    if untried[0] == 0:
        return 0
    for before, after in changes(results):
        if between := [position for position in untried if before < position < after]:
            return between[len(between) // 2]
    width, before = max((after - before, before) for before, after in itertools.pairwise(sorted(results)))
    return before + width // 2 if width > max(1, count // _SAMPLED_PARTS) else None
