"""Builds the case that a row of the catalog, or an id, stands for."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from .cases import Case, Depth, Entry, Plan
from .catalog import Row
from .catalog.filtering import listed_row
from .catalog.ids import VENDOR, cell_of, is_neighbour, split_cell, split_neighbour
from .editing import REJECTIONS
from .notes import Notes
from .recipes.forms import Treatment
from .suites import exhaustive, graphs, invalid, ops, paired
from .suites.combinations import op_named
from .suites.varied import BaseCase

_SUITES = {
    "ops": ops.plans,
    "graphs": graphs.plans,
    "invalid": invalid.plans,
    "exhaustive": exhaustive.plans,
    VENDOR: ops.plans,
}


class BrokenCase(RuntimeError):
    """A case of the catalog does not build as its row says. That is a fault of the suite."""


def built(row: Row, seed: int) -> Case:
    """Builds a row's case. Its notes and digest hold for seed 0; at another seed the interpreter is asked."""
    if not row.digest:
        return build_with(row, seed, Notes())
    try:
        case = build_with(row, seed, Notes("" if seed else row.notes))
    except Exception as error:
        raise BrokenCase(f"{row.id} no longer builds: {type(error).__name__}: {error}") from error
    if not seed and not case.digest.startswith(row.digest):
        raise BrokenCase(f"{row.id} has the digest {case.digest}, but the catalog's starts {row.digest}.")
    return case


def build_with(row: Row, seed: int, notes: Notes) -> Case:
    plan = plan_named(row.id, row.variation, notes.is_replay)
    if plan is None:
        raise LookupError("No generator has that id.")
    return Case.of(plan.entry, plan.build(seed, notes), row.edition)


def unlisted_row(case_id: str) -> Row | None:
    """Returns None unless the rules allow the id. A neighbour has to be built to tell."""
    plan = plan_named(case_id)
    if plan and is_neighbour(case_id):
        try:
            plan.build(0, Notes())
        except REJECTIONS:
            return None
    return Row(plan.entry) if plan else None


def recipe_entries(group: str, types: str) -> Iterator[Entry]:
    """Yields a recipe's cases for these types, even unlisted ones, except those that only `full` asks."""
    op = op_named(group, types)
    found = ops.form_plans(op, Treatment.FULL, is_common=True) if op else ()
    rows = (listed_row(plan.entry.id) or Row(plan.entry) for form, plan in found if form.depth < Depth.FULL)
    return (row.entry for row in rows if row.depth("all") is not Depth.FULL)


def plan_named(case_id: str, variation: str = "", is_replay: bool = False) -> Plan | None:
    """Finds the plan for an id. With `is_replay`, a neighbour's base is built from the notes in its row."""
    if not is_neighbour(case_id):
        return paired.plan_named(case_id) or _cell_plans(cell_of(case_id)).plan_named(case_id)
    start = split_neighbour(case_id)[0]
    base = _base(start, is_replay) or _base(start.removeprefix("graphs/"), is_replay)
    return base.plan_named(case_id, variation) if base else None


@lru_cache(maxsize=8)
def _base(case_id: str, is_replay: bool) -> BaseCase | None:
    row = listed_row(case_id) or unlisted_row(case_id)
    plan = row and plan_named(case_id, row.variation, is_replay)
    return BaseCase(plan, row.notes if is_replay else "") if row and plan else None


class _CellPlans:
    """Finds plans among the ids that differ only in their last part, and makes no more than it needs."""

    def __init__(self, cell: str) -> None:
        suite, name, types = split_cell(cell)
        self._coming = _SUITES[suite](name, types)
        self._made: dict[str, Plan] = {}

    def plan_named(self, case_id: str) -> Plan | None:
        while case_id not in self._made and (plan := next(self._coming, None)):
            self._made.setdefault(plan.entry.id, plan)
        return self._made.get(case_id)


_cell_plans = lru_cache(maxsize=8)(_CellPlans)
