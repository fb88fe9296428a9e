"""Writes the catalog's files, and holds them to the limits on each depth."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ..catalog import Row, Selection, files
from ..lookup import select
from .choosing import chosen_rows
from .summary import change_lines
from .updating import Permission, updated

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


def write_editions(released: int) -> None:
    """The newest edition is read off the rows."""
    files.forget()
    newest = max(row.edition for subject in files.subjects() for row in files.rows_in(subject))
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
