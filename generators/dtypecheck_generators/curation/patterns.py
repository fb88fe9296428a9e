"""Decides which depth asks for a pattern's cases, and which of them variations start from."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from dtypecheck_reference.dtypes import FLOAT16, FLOAT32, INT16, INT64, UINT16, UINT32, UINT64, DType

from ..cases import Depth
from ..catalog.selection import Opset
from ..patterns.declaring import STAGINGS
from ..suites.graphs import patterns_of, staged_cases
from . import smoke, unknowns
from .candidates import Candidate, Stem

_COMMONEST = (FLOAT32, INT64, FLOAT16)
_RAREST = (INT16, UINT16, UINT32, UINT64)  # The other types show what the later stagings change.


def unvaried(group: str, opset: Opset) -> Iterator[Candidate]:
    """With one opset named, it yields the graphs that need no later one."""
    for name, pattern in patterns_of(group).items():
        is_met = pattern.is_sampled
        rare = pattern.rare_dtypes if opset == "all" else ()
        for dtype in (*sorted(pattern.dtypes, key=lambda one: one is not FLOAT32), *rare):
            found = [one for one in _candidates(group, name, dtype) if one.fits(opset)]
            yield from found if is_met else smoke.with_one_chosen(found)
            is_met |= bool(found) and found[0].depth is not Depth.FULL


@lru_cache(maxsize=2**14)
def _candidates(group: str, name: str, dtype: DType) -> list[Candidate]:
    pattern, found = patterns_of(group)[name], []
    every = (*pattern.dtypes, *pattern.rare_dtypes)
    rank = [*dict.fromkeys([*(one for one in _COMMONEST if one in every), *every])].index(dtype)
    for plan, staging, has_first_values, opset in staged_cases(group, name, dtype):
        is_main = staging == pattern.stagings[0]
        is_stem = pattern.is_varied and has_first_values and (is_main or not pattern.is_lean)
        is_deep = dtype in pattern.deep_dtypes and not (dtype is FLOAT16 and is_main and has_first_values)
        is_deep |= dtype in _RAREST and not is_main
        depth = Depth.FULL if is_deep else max(pattern.depth, STAGINGS[staging].depth)
        found.append(Candidate(plan, depth, Stem(is_main, rank) if is_stem else None, opset=opset))
        if pattern.is_lean and not pattern.is_varied and is_main and has_first_values and rank == 0:
            found += unknowns.of_near_miss(found[-1])
    return found
