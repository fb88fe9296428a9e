"""Rebuilds rows of the catalog, to see that they still hold."""

from __future__ import annotations

from ..answers import Answer
from ..catalog import Row, Selection
from ..catalog.files import rows_in
from .choosing import chosen_rows
from .recording import replayed
from .updating import Permission, updated
from .writing import SubjectReport


def verify_subject(one_in: int, is_strict: bool, subject: str) -> SubjectReport:
    """Without sampling, it also looks for cases that the rules choose and the catalog lacks."""
    sample, rows = Selection(shard=(1, one_in)), {row.id: row for row in rows_in(subject)}
    found = {row.id: problem_of(row, is_strict) for row in rows.values() if sample.admits(row.entry)}
    if one_in == 1:
        lacking = updated((), (row for row in chosen_rows(subject) if row.id not in rows), Permission())
        found |= lacking.problems
        found |= {row.id: "The rules choose it, but the catalog lacks it." for row in lacking.rows}
    return SubjectReport(subject, [], {case_id: problem for case_id, problem in found.items() if problem})


def problem_of(row: Row, is_strict: bool = False) -> str:
    """Returns an empty text if the row holds. Only `is_strict` compares answers that libm has a say in."""
    try:
        again = replayed(row)
    except Exception as error:
        return f"It does not build as its row says: {type(error).__name__}: {error}"
    if (again.entry, again.digest) != (row.entry, row.digest):
        return "Its bytes, operators or dtypes are not the catalog's."
    old, new = (one.answer if is_strict else _portable(one.answer) for one in (row, again))
    return "" if old == new else f"The catalog has {row.answer}, but the interpreter gives {again.answer}."


def _portable(answer: Answer | None) -> object:
    return answer.elements if answer and not answer.is_exact else answer
