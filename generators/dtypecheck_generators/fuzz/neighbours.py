"""Draws variations in any combination and at any seed, where the suites ask for a sample of single ones."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache
from typing import NamedTuple

from ..building import plan_named
from ..cases import Entry, Question
from ..catalog import Row, Selection
from ..catalog.ids import MARK, in_suite
from ..editing import REJECTIONS
from ..lookup import selected_rows
from ..notes import Notes
from ..patterns.declaring import GROUPS
from ..suites.combinations import signatures_of, suite_of
from ..suites.varied import variations_for
from ..variations.declaring import Neighbour
from ..variations.near_misses import joined
from ..variations.neighbour_editor import NeighbourEditor
from .chooser import Chooser

_TRIES = 8
_SEEDS = 2**16


class CaseSource(NamedTuple):
    entry: Entry
    build: Callable[[int], Question]  # from the seed


def stem(chooser: Chooser, selection: Selection) -> CaseSource | None:
    """Draws one of the suites' own cases, and half the time a near miss of it."""
    for _ in range(_TRIES):
        groups = [f"graphs/{name}" for name in sorted(GROUPS)] if chooser.one_in(2) else _versions(selection)
        if rows := groups and _stems(chooser.pick(groups), selection):
            commonest = [row for row in rows if row.stem_rank == 0]
            row = chooser.pick(commonest if commonest and not chooser.one_in(3) else rows)
            source = _at(row, chooser.below(_SEEDS))
            return varied(chooser, source, selection, near=True) if chooser.one_in(2) else source
    return None


def varied(chooser: Chooser, source: CaseSource, selection: Selection, *, near: bool = False) -> CaseSource:
    """Draws a neighbour of the source, or returns the source if several tries gave no valid one."""
    offered = variations_for(source.entry.suite).values()
    variations = [variation for variation in offered if variation.is_near_miss == near]
    for _ in range(_TRIES if variations else 0):
        neighbours = [
            neighbour
            for neighbour in chooser.pick(variations).neighbours(source.build(0))
            if neighbour.weight
            and not (isinstance(selection.opset, int) and neighbour.opset > selection.opset)
        ]
        if neighbours:
            neighbour = chooser.pick(neighbours)
            if near and chooser.one_in(2) and (other := chooser.pick(neighbours)) is not neighbour:
                neighbour = joined(neighbour, other)
            result = _edited(source, neighbour)
            try:
                result.build(0)
            except REJECTIONS:
                continue
            return result
    return source


def _at(row: Row, offset: int) -> CaseSource:
    plan = plan_named(row.id)
    assert plan is not None
    return CaseSource(plan.entry, cache(lambda seed: plan.build(offset + seed, Notes())))


def _edited(source: CaseSource, neighbour: Neighbour) -> CaseSource:
    @cache
    def build(seed: int) -> Question:
        neighbour.edit(
            editor := NeighbourEditor(source.build(seed), seed, lambda other, _: source.build(other))
        )
        return editor.checked_question()

    name, own_ops, dtypes, suite = source.entry
    added = tuple(dict.fromkeys(own_ops + neighbour.ops)), tuple(dict.fromkeys(dtypes + neighbour.dtypes))
    return CaseSource(Entry(name + MARK + neighbour.name, *added, suite), build)


def _versions(selection: Selection) -> list[str]:
    signatures = (one for op in selection.operators for one in signatures_of(op, selection.opset))
    return [in_suite(suite_of(signature), str(signature)) for signature in signatures]


@lru_cache(maxsize=64)
def _stems(group: str, selection: Selection) -> list[Row]:
    return [
        row for row in selected_rows(replace(selection, depth="full"), group) if row.stem_rank is not None
    ]
