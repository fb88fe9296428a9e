"""Finds the cells of the page's tables in which a case belongs."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from dtypecheck_generators.catalog.ids import VENDOR, cell_of, first_dtype, invalid_dtype, split_cell

from ..runs import StoredCase
from .roles import DATA, dtypes_by_role, operator_in

OPERATORS, GRAPHS, INVALID = "ops", "graphs", "invalid"


class MatrixRow(NamedTuple):
    """Graphs and invalid models have tables of their own, so an operator answers only for itself."""

    table: str
    name: str
    role: str = DATA
    around: str = ""  # the operator, in a row of graphs that are made from one operator's cases


class Place(NamedTuple):
    row: MatrixRow
    dtype: str


class CasePlaces(NamedTuple):
    """Holds the cells that all cases of one operator version with the same types belong in."""

    version: str  # of the operator; empty for a graph or an invalid model
    places: tuple[Place, ...]  # that of the data first


def places_of(case: StoredCase) -> CasePlaces:
    if case.suite == INVALID:
        return CasePlaces("", (Place(MatrixRow(INVALID, case.subject), invalid_dtype(case.id)),))
    return _places_in(cell_of(case.id), case.ops, case.dtypes, case.suite)


def is_a_graph(case: StoredCase) -> bool:
    return _is_a_graph(case.suite, case.ops)


def _is_a_graph(suite: str, ops: tuple[str, ...]) -> bool:
    """The vendor's suite holds both single nodes and the graphs around them."""
    return suite == GRAPHS or (suite == VENDOR and len(ops) > 1)


@lru_cache(maxsize=2**16)  # each column asks for the same ones
def _places_in(cell: str, ops: tuple[str, ...], dtypes: tuple[str, ...], suite: str) -> CasePlaces:
    _, group, types = split_cell(cell)
    op, first = "+".join(ops), next(iter(dtypes), "none")
    if not _is_a_graph(suite, ops):
        roles = dtypes_by_role(op, group, types) or {DATA: first}
        return CasePlaces(
            group, tuple(Place(MatrixRow(OPERATORS, op, role), dtype) for role, dtype in roles.items())
        )
    if core := operator_in(group):
        row = MatrixRow(GRAPHS, f"around {core}", around=core)
        place = Place(row, dtypes_by_role(core, group, types).get(DATA, first))
    else:
        place = Place(MatrixRow(GRAPHS, group), first_dtype(types) or first)
    return CasePlaces("", (place,))
