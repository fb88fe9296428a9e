"""Reads the parts of a case's id, which is `[suite/]group/types/variant[+neighbour]`."""

from __future__ import annotations

SUITES = ("ops", "graphs", "invalid", "exhaustive")
MARK = "+"


def split_suite(path: str) -> tuple[str, str]:
    """Splits an id, or its start, into the suite and the rest."""
    first, _, rest = path.partition("/")
    return (first, rest) if first in SUITES else ("ops", path)


def in_suite(suite: str, rest: str) -> str:
    return rest if suite == "ops" else f"{suite}/{rest}"


def group_of(case_id: str) -> str:
    """Returns a name such as `Concat-13`, `invalid/Concat-13` or `graphs/layer-norm`."""
    suite, rest = split_suite(case_id)
    return in_suite(suite, rest.partition("/")[0])


def subject_of(group: str) -> str:
    """Returns a name such as `operators/Concat` or `patterns/layer-norm`."""
    name = split_suite(group)[1]
    operator, _, version = name.rpartition("-")
    return f"operators/{operator}" if version.isdigit() else f"patterns/{name}"


def cell_of(case_id: str) -> str:
    """Returns the id without its last part, such as `Concat-13/T=int64`."""
    return case_id.rpartition("/")[0] or case_id


def variant_of(case_id: str) -> str:
    return case_id.rpartition("/")[2]
