"""Finds the cells of the page's tables in which a case belongs."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from dtypecheck_generators import Entry
from dtypecheck_generators.catalog.ids import VENDOR, cell_of, first_dtype, invalid_dtype, split_cell

from ..judging.results import StoredCase
from .roles import DATA, RoleType, operator_in, types_by_role

OPERATORS, GRAPHS, INVALID = "ops", "graphs", "invalid"


class MatrixRow(NamedTuple):
    """Graphs and invalid models have tables of their own, so an operator answers only for itself."""

    table: str
    name: str
    role: str = DATA
    container: str = ""  # such as `sequences`, in a row that is not about tensors
    around: str = ""  # the operator, in a row of graphs that are made from one operator's cases


class Place(NamedTuple):
    row: MatrixRow
    dtype: str


class CasePlaces(NamedTuple):
    """Holds the cells that all cases of one operator version with the same types belong in."""

    version: str  # of the operator; empty for a graph or an invalid model
    places: tuple[Place, ...]  # that of the data first


def places_of(case: StoredCase | Entry) -> CasePlaces:
    if case.suite == INVALID:
        return CasePlaces("", (Place(MatrixRow(INVALID, "+".join(case.ops)), invalid_dtype(case.id)),))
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
        roles = (types_by_role(op, group, types) or {DATA: RoleType(first)}).items()
        places = (Place(MatrixRow(OPERATORS, op, role, one.container), one.dtype) for role, one in roles)
        return CasePlaces(group, tuple(places))
    if core := operator_in(group):
        row = MatrixRow(GRAPHS, f"around {core}", around=core)
        place = Place(row, types_by_role(core, group, types).get(DATA, RoleType(first)).dtype)
    else:
        place = Place(MatrixRow(GRAPHS, group), first_dtype(types) or first)
    return CasePlaces("", (place,))
