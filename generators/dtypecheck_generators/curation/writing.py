"""Writes the catalog's files, and holds them to the limits on each depth."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ..catalog import Row, Selection, files
from ..catalog.ids import group_of, subject_of
from ..lookup import select
from .bug_finders import at_smoke
from .choosing import chosen_rows
from .summary import change_lines
from .updating import Permission, moved, updated

MOST_CASES = {"smoke": 6_000, "standard": 130_000}


class SubjectReport(NamedTuple):
    subject: str
    changes: list[str]
    problems: dict[str, str]  # by id


def write_subject(permission: Permission, is_dry: bool, subject: str) -> SubjectReport:
    """The file is replaced in one step, and only if its rows change and none has a problem."""
    update = updated(files.rows_in(subject), chosen_rows(subject), permission)
    if update.problems:
        return SubjectReport(subject, [], update.problems)
    changes = list(change_lines(update.old, {row.id: row for row in update.rows}))
    if changes and not is_dry:
        _store(files.path_of(subject), update.rows)
    return SubjectReport(subject, changes, {})


def move_to_smoke(rows: Sequence[Row]) -> None:
    """Changes only these rows' depths, so nothing is built."""
    ids = {row.id for row in rows}
    for subject in {subject_of(group_of(case_id)) for case_id in ids}:
        old = files.rows_in(subject)
        _store(
            files.path_of(subject),
            [moved(row, at_smoke(row).depths) if row.id in ids else row for row in old],
        )
    files.forget()


def write_editions(released: int) -> None:
    """The newest edition is read off the rows."""
    files.forget()
    rows = (row for subject in files.subjects() for row in files.rows_in(subject))
    newest = max(max([row.edition, *(last + 1 for last, _ in row.earlier_depths)]) for row in rows)
    heading = f"# `python -m {__package__}` writes this file."
    text = f"{heading}\nreleased = {released}\nnewest = {max(newest, released)}\n"
    files.EDITIONS.write_text(text, encoding="utf-8", newline="\n")


def exceeded_limits() -> Iterator[str]:
    for depth, most in MOST_CASES.items():
        if (count := sum(1 for _ in select(Selection(depth=depth)))) > most:
            yield f"{depth} has {count:,} cases, and may have {most:,}. Move some to a deeper depth."


def _store(path: Path, rows: Sequence[Row]) -> None:
    if not rows:
        path.unlink()
        return
    path.parent.mkdir(exist_ok=True)
    fresh = path.with_name(f"{path.name}.part")
    fresh.write_bytes(files.file_content(rows))
    fresh.replace(path)
