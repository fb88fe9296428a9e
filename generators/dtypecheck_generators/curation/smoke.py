"""Chooses what `smoke` asks: every operator with each type of each variable, and each pattern once."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator

from dtypecheck_reference.signatures import Signature

from ..cases import Depth
from ..suites.combinations import combinations, leading_combinations, signatures_of
from .candidates import Candidate


def chosen_types(signature: Signature, opset: int | str | None) -> set[str]:
    """A type is met in the oldest selected version that has it, since most runtimes support that one."""
    earlier = (other for other in signatures_of(signature.op, opset) if other.version < signature.version)
    met = {cell for other in earlier for op in combinations(other).values() for cell in op.types.items()}
    chosen = set[str]()
    for types in leading_combinations(signature):
        cells = combinations(signature)[types].types.items()
        if not chosen or not met.issuperset(cells):
            chosen.add(types)
            met.update(cells)
    return chosen


def with_one_chosen(candidates: Iterable[Candidate], among: int = 1) -> Iterator[Candidate]:
    """Chooses the last of the first few: a type's limits tell more than its ordinary values."""
    rest = iter(candidates)
    first = list(itertools.islice(rest, among))
    eligible = [one for one in first if one.depth is not Depth.FULL][-1:]
    yield from (one._replace(depth=Depth.SMOKE) if one in eligible else one for one in first)
    yield from rest
