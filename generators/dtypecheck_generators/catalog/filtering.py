"""Finds the catalog's rows by a selection or by an id."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import islice

from ..cases import Entry
from .files import subjects, text_of, texts_of
from .ids import SUITES, group_of, split_suite
from .rows import Row, is_asked, read_cost, read_entry, read_row
from .selection import Selection


def matching_groups(selection: Selection) -> list[str]:
    """Lists the groups that have a selected row, suite by suite."""
    return sorted(filter(partial(_has_match, selection), _candidates(selection)), key=_place_of_suite)


def matching_costs(selection: Selection) -> dict[str, int]:
    """Sums the costs of the selected rows in each of `matching_groups`."""
    costs = {
        group: sum(read_cost(line) for _, line in _matches(selection, group))
        for group in _candidates(selection)
    }
    return {group: costs[group] for group in sorted(filter(costs.get, costs), key=_place_of_suite)}


def count_matching_groups(selection: Selection, most: int) -> int:
    matching = filter(partial(_has_match, selection), _candidates(selection))
    return len(list(islice(matching, most)))


def matching_entries(selection: Selection, group: str) -> Iterator[Entry]:
    return (entry for entry, _ in _matches(selection, group))


def matching_rows(selection: Selection, group: str) -> Iterator[Row]:
    rows = (read_row(line, entry.suite) for entry, line in _matches(selection, group))
    opset, depth = selection.opset, selection.deepest
    return (row.as_asked(opset, depth) for row in rows)


def listed_row(case_id: str) -> Row | None:
    line = _lines_by_id(group_of(case_id)).get(case_id)
    return None if line is None else read_row(line, split_suite(case_id)[0])


def _candidates(selection: Selection) -> Iterator[str]:
    for subject in subjects():
        if suites := selection.suites_in(subject):
            yield from (group for group in texts_of(subject) if split_suite(group)[0] in suites)


def _place_of_suite(group: str) -> int:
    return SUITES.index(split_suite(group)[0])


def _has_match(selection: Selection, group: str) -> bool:
    return any(_matches(selection, group))


def _matches(selection: Selection, group: str) -> Iterator[tuple[Entry, str]]:
    text, suite, depth = text_of(group), split_suite(group)[0], selection.deepest
    if selection.keyword and selection.keyword.lower() not in text.lower():
        return
    for line in _lines_with_any(text, selection.ops):
        case_id, depths, _ = line.split("\t", 2)
        is_wanted = is_asked(depths, selection.opset, depth) and selection.admits_id(case_id)
        if is_wanted and selection.admits_contents(entry := read_entry(line, suite)):
            yield entry, line


def _lines_with_any(text: str, words: Sequence[str]) -> list[str]:
    """Returns every line if there are no words. This search is far quicker than reading each row."""
    if not words:
        return text.splitlines()
    present = [word for word in words if word in text]
    return (
        list(filter(re.compile("|".join(map(re.escape, present))).search, text.splitlines()))
        if present
        else []
    )


@lru_cache(maxsize=16)
def _lines_by_id(group: str) -> dict[str, str]:
    return {line.partition("\t")[0]: line for line in text_of(group).splitlines()}
