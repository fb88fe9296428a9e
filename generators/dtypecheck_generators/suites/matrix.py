"""Listing the selected cases, and rebuilding any one of them from its id."""

from __future__ import annotations

import difflib
import importlib
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import cast

from dtypecheck_reference.errors import InvalidInput

from ..cases import Case, Entry, Plan
from . import Suite, paired, varied
from .selection import DEFAULT_SUITES, SUITES, Selection


def groups(selection: Selection) -> list[str]:
    """Independent parts of the selection, such as `Concat-13` and `invalid/Concat-13`."""
    if selection.ids:
        return list(_by_group(selection.ids))
    wanted = [name for name in SUITES if name in (selection.suites or DEFAULT_SUITES)]
    return [
        _prefix(name) + group for name in wanted for group in dict.fromkeys(_suite(name).groups(selection))
    ]


def select(selection: Selection, group: str | None = None) -> Iterator[Entry]:
    """The selected cases in a stable order, or those of one group."""
    return (plan.entry for plan in selected_plans(selection, group))


def selected_plans(selection: Selection, group: str | None = None) -> Iterator[Plan]:
    for part in groups(selection) if group is None else [group]:
        if selection.ids:
            found: Iterator[Plan] = map(_plan, _by_group(selection.ids).get(part, ()))
        else:
            suite, rest = _split_suite(part)
            found = (
                plan for plan in _suite(suite).selected(rest, selection) if selection.reaches(plan.depth)
            )
        yield from (plan for plan in found if selection.admits(plan.entry) and plan.is_kept())


def build_case(case_id: str, seed: int = 0) -> Case:
    plan = _plan(case_id)
    return Case.of(plan.entry, plan.build(seed), plan.edition)


@cache
def exists(case_id: str) -> bool:
    return _found(case_id) is not None


def no_such_case(case_id: str) -> str:
    return f"There is no case {case_id!r}; {_suggestion(case_id)}"


@lru_cache(maxsize=2)
def _by_group(ids: tuple[str, ...]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for case_id in ids:
        found.setdefault(_group_of(case_id), []).append(case_id)
    return found


def _plan(case_id: str) -> Plan:
    plan = _found(case_id)
    if plan is None:
        raise InvalidInput(no_such_case(case_id))
    return plan


def _found(case_id: str) -> Plan | None:
    folder, _, variant = case_id.rpartition("/")
    if varied.MARK not in variant:
        return paired.plan_named(case_id) or _plans_beside(folder).get(case_id)
    start = case_id.rpartition(varied.MARK)[0]
    base = _found(start) or _found(start.removeprefix("graphs/"))
    return base and varied.plan_named(base, case_id)


@lru_cache(maxsize=8)
def _plans_beside(folder: str) -> dict[str, Plan]:
    suite, rest = _split_suite(folder)
    group, _, types = rest.partition("/")
    return {plan.entry.id: plan for plan in _suite(suite).plans(group, types)}


def _suggestion(case_id: str) -> str:
    everything = Selection(suites=(_split_suite(case_id)[0],), opset="all")
    near_groups = difflib.get_close_matches(_group_of(case_id), groups(everything), n=1)
    candidates = [entry.id for group in near_groups for entry in select(everything, group)]
    close = difflib.get_close_matches(case_id, candidates, n=1)
    return f"did you mean {close[0]}?" if close else "`dtypecheck list --cases` shows the ids."


def _group_of(case_id: str) -> str:
    suite, rest = _split_suite(case_id)
    return _prefix(suite) + rest.partition("/")[0]


def _split_suite(path: str) -> tuple[str, str]:
    first, _, rest = path.partition("/")
    return (first, rest) if first in SUITES else ("ops", path)


def _prefix(suite: str) -> str:
    return "" if suite == "ops" else f"{suite}/"


def _suite(name: str) -> Suite:
    return cast(Suite, importlib.import_module(f"{__package__}.{name}"))
