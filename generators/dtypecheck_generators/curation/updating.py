"""Makes a subject's next rows from those in the catalog and those that the rules choose today."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from ..catalog import Row
from ..catalog.files import RELEASED_EDITION
from ..catalog.id_patterns import matches
from ..editing import REJECTIONS
from .choosing import merged
from .recording import recorded, replayed

NEXT_EDITION = RELEASED_EDITION + 1


class Permission(NamedTuple):
    """Says what may happen to released rows."""

    corrected: tuple[str, ...] = ()  # patterns of the ids that take the next edition, and may get other bytes
    reason: str = ""
    moves_depths: bool = False


@dataclass
class Update:
    old: dict[str, Row]
    rows: list[Row] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)  # by id; with any, the file stays as it is
    rejected: int = 0  # neighbours that are no valid models


def updated(old: Iterable[Row], chosen: Iterable[Row], permission: Permission) -> Update:
    """A released row stays, whether or not the rules still choose it."""
    update, wanted = Update({row.id: row for row in old}), {row.id: row for row in chosen}
    released = {row.id: row for row in update.old.values() if is_released(row)}
    for case_id in merged(list(released), list(wanted)):
        try:
            if case_id in released:
                update.rows.append(_kept(released[case_id], wanted.get(case_id), permission))
            elif row := _recorded_if_valid(wanted[case_id]):
                update.rows.append(row)
            else:
                update.rejected += 1
        except Exception as error:
            update.problems[case_id] = f"{type(error).__name__}: {error}"
    return update


def is_released(row: Row) -> bool:
    """A corrected row was released too, so users' baselines may name it."""
    return row.edition <= RELEASED_EDITION or bool(row.correction)


def moved(row: Row, depths: str) -> Row:
    """Gives the row other depths. A released one remembers those of the last release."""
    earlier = dict(row.earlier_depths)
    if is_released(row) and earlier.setdefault(RELEASED_EDITION, row.depths) == depths:
        del earlier[RELEASED_EDITION]
    return row._replace(depths=depths, earlier_depths=tuple(earlier.items()))


def _recorded_if_valid(row: Row) -> Row | None:
    try:
        return recorded(row._replace(edition=NEXT_EDITION))
    except REJECTIONS:
        if not row.variation:
            raise
        return None


def _kept(row: Row, wanted: Row | None, permission: Permission) -> Row:
    if wanted:
        row = moved(row, wanted.depths) if permission.moves_depths else row
        row = row._replace(stem_rank=wanted.stem_rank, variation=wanted.variation)
    if is_corrected := any(matches(pattern, row.id) for pattern in permission.corrected):
        row = row._replace(edition=NEXT_EDITION, correction=permission.reason)
    with suppress(Exception):  # its notes may be outdated, though its bytes are not
        if _is_the_same_case(row, again := replayed(row)):
            return again
    if not _is_the_same_case(row, again := recorded(row)) and not is_corrected:
        raise ValueError("Its bytes, operators or dtypes are not the released ones.")
    return again


def _is_the_same_case(first: Row, second: Row) -> bool:
    return (first.entry, first.digest) == (second.entry, second.digest)
