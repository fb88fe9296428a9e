"""Reads the parts of a case's id, which is `[suite/]name/types/variant[+neighbour]`.

The name is an operator's version or a pattern. With the suite it makes a group, and with the types a cell.
"""

from __future__ import annotations

from typing import NamedTuple

from dtypecheck_reference.domains import MICROSOFT

VENDOR = "vendor"
SUITES = ("ops", "graphs", "invalid", "exhaustive", VENDOR)
MARK = "+"


class CellParts(NamedTuple):
    suite: str
    name: str  # such as `Concat-13` or `layer-norm`
    types: str  # such as `T=string,Tind=int64`, or for a pattern `float32,int8`


def split_suite(path: str) -> tuple[str, str]:
    """Splits an id, or its start, into the suite and the rest."""
    first, _, rest = path.partition("/")
    return (first, rest) if first in SUITES else ("ops", path)


def in_suite(suite: str, rest: str) -> str:
    return rest if suite == "ops" else f"{suite}/{rest}"


def group_of(case_id: str) -> str:
    """Returns a name such as `Concat-13`, `invalid/Concat-13` or `graphs/layer-norm`."""
    suite, name, _ = split_cell(case_id)
    return in_suite(suite, name)


def group_may_have(group: str, start: str) -> bool:
    """Tells whether an id in the group can begin with this text."""
    return f"{group}/".startswith(start) or start.startswith(f"{group}/")


def subject_of(group: str) -> str:
    """Returns a name such as `operators/Concat` or `patterns/layer-norm`."""
    name = split_suite(group)[1]
    operator = without_version(name)
    return f"patterns/{name}" if operator is None else f"operators/{operator}"


def is_vendors(subject: str) -> bool:
    return subject.startswith(f"operators/{MICROSOFT}.")


def without_version(name: str) -> str | None:
    """Returns `Concat` for `Concat-13`, and None for a pattern's name."""
    operator, _, version = name.rpartition("-")
    return operator if version.isdigit() else None


def operator_of(case_id: str) -> str | None:
    """Returns the full name of the case's operator, or None for a case of a pattern."""
    return without_version(split_cell(case_id).name) if case_id != group_of(case_id) else None


def leading_operator(start: str) -> str:
    """Returns `Concat` for a text that begins as the ids of the ops suite do, such as `Concat-*`."""
    return start.partition("-")[0]


def cell_of(case_id: str) -> str:
    """Returns the id without its last part, such as `Concat-13/T=int64`."""
    return case_id.rpartition("/")[0] or case_id


def split_cell(cell: str) -> CellParts:
    suite, rest = split_suite(cell)
    name, _, types = rest.partition("/")
    return CellParts(suite, name, types)


def types_by_variable(types: str) -> dict[str, str]:
    """Reads an operator's types, each such as `float16` or `seq.float16`."""
    pairs = (pair.partition("=") for pair in types.split(","))
    return {variable: kind for variable, _, kind in pairs}


def first_dtype(types: str) -> str:
    """Reads the first of a pattern's types."""
    return types.partition(",")[0]


def variant_of(case_id: str) -> str:
    return case_id.rpartition("/")[2]


def invalid_dtype(case_id: str) -> str:
    """Returns the dtype that breaks the constraint in a case of the invalid suite."""
    return case_id.rpartition("-")[2]


def is_neighbour(case_id: str) -> bool:
    return MARK in variant_of(case_id)


def split_neighbour(case_id: str) -> tuple[str, str]:
    """Splits a neighbour's id into what precedes its last mark and the neighbour's name."""
    start, _, name = case_id.rpartition(MARK)
    return start, name
