"""Lists the selected cases, and builds any one from its id.

The code that builds cases is imported only when one is built, or an id is not in the catalog.
"""

from __future__ import annotations

import difflib
from collections.abc import Iterator
from functools import cache, lru_cache

from dtypecheck_reference.errors import InvalidInput

from .cases import Case, Entry
from .catalog import Row, Selection
from .catalog.files import rows_of
from .catalog.filtering import (
    count_matching_groups,
    listed_row,
    matching_costs,
    matching_entries,
    matching_groups,
    matching_rows,
)
from .catalog.ids import group_of, split_suite


def groups(selection: Selection) -> list[str]:
    """Lists independent parts of the selection, such as `Concat-13` and `invalid/Concat-13`."""
    return list(_by_group(selection.ids)) if selection.ids else matching_groups(selection)


def select(selection: Selection, group: str | None = None) -> Iterator[Entry]:
    """Yields the selected cases in a stable order, or those of one group."""
    if selection.ids:
        yield from (row.entry for row in selected_rows(selection, group))
        return
    for part in groups(selection) if group is None else [group]:
        yield from matching_entries(selection, part)


def selected_rows(selection: Selection, group: str | None = None) -> Iterator[Row]:
    """Yields the rows of the cases that `select` yields."""
    for part in groups(selection) if group is None else [group]:
        if selection.ids:
            named = map(row_of, _by_group(selection.ids).get(part, ()))
            yield from (row for row in named if selection.admits(row.entry))
        else:
            yield from matching_rows(selection, part)


def group_costs(selection: Selection) -> dict[str, int]:
    """Sums the costs of the selected cases in each of `groups`."""
    if selection.ids:
        return {
            group: sum(row.cost for row in selected_rows(selection, group)) for group in groups(selection)
        }
    return matching_costs(selection)


def count_groups(selection: Selection, most: int) -> int:
    """Reads no more of the catalog than it takes to count up to `most`."""
    return min(len(groups(selection)), most) if selection.ids else count_matching_groups(selection, most)


def selects_any(selection: Selection) -> bool:
    return any(select(selection)) if selection.ids else count_groups(selection, 1) > 0


def build_case(case_id: str, seed: int = 0) -> Case:
    return build_row(row_of(case_id), seed)


def build_row(row: Row, seed: int = 0) -> Case:
    """Raises BrokenCase if the row is the catalog's, and its case does not build or has other bytes."""
    from .building import built

    return built(row, seed)


def row_of(case_id: str) -> Row:
    row = listed_row(case_id) or _unlisted_row(case_id)
    if row is None:
        raise InvalidInput(no_such_case(case_id))
    return row


def exists(case_id: str) -> bool:
    return (listed_row(case_id) or _unlisted_row(case_id)) is not None


def no_such_case(case_id: str) -> str:
    return f"There is no case {case_id!r}; {_suggestion(case_id)}"


@cache
def _unlisted_row(case_id: str) -> Row | None:
    from .building import unlisted_row

    return unlisted_row(case_id)


@lru_cache(maxsize=2)
def _by_group(ids: tuple[str, ...]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for case_id in ids:
        found.setdefault(group_of(case_id), []).append(case_id)
    return found


def _suggestion(case_id: str) -> str:
    everything = Selection(suites=(split_suite(case_id)[0],), opset="all", depth="full")
    near_groups = difflib.get_close_matches(group_of(case_id), groups(everything), n=1)
    candidates = [row.id for group in near_groups for row in rows_of(group)]
    close = difflib.get_close_matches(case_id, candidates, n=1)
    return f"did you mean {close[0]}?" if close else "`dtypecheck list --cases` shows the ids."
