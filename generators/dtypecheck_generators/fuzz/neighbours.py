"""Variations in any combination and at any seed, where the suites ask for a sample of single ones."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, lru_cache
from typing import NamedTuple

from ..cases import Entry, Plan, Question
from ..patterns.declaring import GROUPS
from ..suites import graphs, ops
from ..suites.selection import Selection
from ..suites.varied import MARK, every_variation
from ..variations.declaring import Neighbour
from ..variations.workpieces import REJECTIONS, Workpiece
from .dice import Dice

_TRIES = 8
_SEEDS = 2**16


class Source(NamedTuple):
    entry: Entry
    build: Callable[[int], Question]  # from the seed


def stem(dice: Dice, selection: Selection) -> Source | None:
    """One of the suites' own cases, and half the time a near miss of it."""
    for _ in range(_TRIES):
        groups = sorted(GROUPS) if dice.one_in(2) else ops.groups(selection)
        if plans := groups and _stems(dice.pick(groups), selection):
            commonest = [plan for plan in plans if plan.stem and plan.stem.type_rank == 0]
            plan = dice.pick(commonest if commonest and not dice.one_in(3) else plans)
            source = _at(plan, dice.below(_SEEDS))
            return varied(dice, source, selection, near=True) if dice.one_in(2) else source
    return None


def varied(dice: Dice, source: Source, selection: Selection, *, near: bool = False) -> Source:
    """One of its neighbours, or itself if several tries gave none that is valid."""
    variations = [variation for variation in every_variation() if variation.is_near_miss == near]
    for _ in range(_TRIES):
        neighbours = [
            neighbour
            for neighbour in dice.pick(variations).neighbours(source.build(0))
            if not (isinstance(selection.opset, int) and neighbour.opset > selection.opset)
        ]
        if neighbours:
            result = _edited(source, dice.pick(neighbours))
            try:
                result.build(0)
            except REJECTIONS:
                continue
            return result
    return source


def _at(plan: Plan, offset: int) -> Source:
    return Source(plan.entry, cache(lambda seed: plan.build(offset + seed)))


def _edited(source: Source, neighbour: Neighbour) -> Source:
    @cache
    def build(seed: int) -> Question:
        neighbour.edit(piece := Workpiece(source.build(seed), seed, source.build))
        return piece.question()

    name, own_ops, dtypes, suite = source.entry
    added = tuple(dict.fromkeys(own_ops + neighbour.ops)), tuple(dict.fromkeys(dtypes + neighbour.dtypes))
    return Source(Entry(name + MARK + neighbour.name, *added, suite), build)


@lru_cache(maxsize=64)
def _stems(group: str, selection: Selection) -> list[Plan]:
    plans = (graphs if group in GROUPS else ops).unvaried(group, selection)
    return [plan for plan in plans if plan.stem and selection.admits(plan.entry)]
