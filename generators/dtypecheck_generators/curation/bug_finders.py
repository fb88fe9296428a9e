"""Keeps the list of cases that are at `smoke` because they have found a bug, and adds to it from runs."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from dtypecheck_reference.errors import InvalidInput

from ..cases import Depth
from ..catalog import Row
from ..catalog.filtering import listed_row
from ..catalog.rows import written_depths
from ..catalog.selection import DEFAULT_SUITES, OPSETS

_FILE = Path(__file__).with_name("bug_finders.txt")
_HEADING = f"# `python -m {__package__} learn` and `keep` write this file.\n"
# A hang would make the run slow, and an unstable failure does not come back with its case.
_VERDICTS = (
    "wrong-value",
    "wrong-dtype",
    "wrong-shape",
    "accepted-invalid",
    "error",
    "crash",
    "invalid-model",
)


@cache
def listed_ids() -> frozenset[str]:
    return frozenset(_FILE.read_text(encoding="utf-8").splitlines()[1:])


def at_smoke(row: Row) -> Row:
    """Moves the row to `smoke`, for each opset that asks it at all."""
    asked = (opset for opset in OPSETS if row.depth(opset) is not None)
    return row._replace(depths=written_depths(dict.fromkeys(asked, Depth.SMOKE)))


def add(rows: Iterable[Row]) -> None:
    lines = (f"{case_id}\n" for case_id in sorted(listed_ids() | {row.id for row in rows}))
    _FILE.write_text("".join((_HEADING, *lines)), encoding="utf-8", newline="\n")
    listed_ids.cache_clear()


def learnt_from(paths: Iterable[Path]) -> list[Row]:
    """Chooses a case for each finding that `smoke` does not meet.

    It takes the case that shows most findings, since that is likeliest to fail on other runtimes too, and of
    those the plainest.
    """
    findings = [rows for path in paths for rows in _findings_in(path)]
    shown = defaultdict(set)
    for number, rows in enumerate(findings):
        for row in rows:
            shown[row.id].add(number)
    unmet = {n for n, rows in enumerate(findings) if all(row.depth() is not Depth.SMOKE for row in rows)}
    chosen = []
    while unmet:
        best = min(findings[min(unmet)], key=lambda row: (-len(shown[row.id] & unmet), _intricacy(row)))
        chosen.append(best)
        unmet -= shown[best.id]
    return chosen


def _intricacy(row: Row) -> tuple[object, ...]:
    return len(row.entry.ops), bool(row.variation), row.depth(), row.cost, len(row.id), row.id


def _findings_in(path: Path) -> Iterator[list[Row]]:
    """Yields the rows of each finding's cases, as far as the default selection has them at some depth."""
    findings = defaultdict(list)
    try:
        for result in json.loads(path.read_text(encoding="utf-8-sig"))["results"]:
            if result["finding"] and result["verdict"] in _VERDICTS:
                findings[result["backend"], result["finding"]].append(result["id"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InvalidInput(f"{path} is not what `dtypecheck run --json` writes: {error!r}") from None
    for ids in findings.values():
        rows = (row for row in map(listed_row, ids) if row and row.entry.suite in DEFAULT_SUITES)
        if asked := [row for row in rows if row.depth() is not None]:
            yield asked
