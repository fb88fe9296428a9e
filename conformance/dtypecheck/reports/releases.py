"""Finds the columns that are releases of one backend, and what `diff --regressions` says of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ..backends.runtimes import RUNTIMES
from ..backends.spec import split_options
from ..baselines.entries import backend_key
from ..diffs.changes import ReleaseChange, change_of
from ..diffs.divergences import between_results
from ..judging.verdicts import Verdict
from ..runs import Result
from .columns import Column


class ChangedCase(NamedTuple):
    """Holds the result that tells most of a change: the newer failure, or else the older, or the refusal."""

    change: ReleaseChange
    column: Column
    result: Result


@dataclass(eq=False)
class Upgrade:
    """As in `diff`, the column that is given first counts as the older."""

    older: Column
    newer: Column

    @cached_property
    def changes(self) -> list[ChangedCase]:
        older, newer, found = self.older, self.newer, []
        for before, after in older.run.unequal(older.backend.label, newer.run, newer.backend.label):
            weights = _weight(before), _weight(after)
            divergence = between_results(older.run, before, newer.run, after) if any(weights) else None
            if divergence and (change := change_of(divergence)):
                told = (older, before) if weights[0] > weights[1] else (newer, after)
                found.append(ChangedCase(change, *told))
        return found


def upgrades_in(columns: Sequence[Column]) -> Iterator[Upgrade]:
    """Pairs each column with the nearest before it that it succeeds."""
    for number, newer in enumerate(columns):
        if older := next((one for one in reversed(columns[:number]) if _succeeds(newer, one)), None):
            yield Upgrade(older, newer)


def backend_argument(column: Column, columns: Sequence[Column]) -> str:
    """Returns what `-b` takes to ask this column, with its release if the label means another one too."""
    backend = column.backend
    name, *options = split_options(backend.label)
    namesakes = {one.backend.version for one in columns if one.backend.label == backend.label}
    has_own_python = any(option.startswith("python=") for option in options)
    if len(namesakes) > 1 and name in RUNTIMES and RUNTIMES[name].packages and not has_own_python:
        return f"{name}@{backend.version}{backend.label.removeprefix(name)}"
    return backend.label


def _succeeds(newer: Column, older: Column) -> bool:
    """A backend under development changes between two runs though its version does not."""
    new, old = newer.backend, older.backend
    is_run_again = newer.run is not older.run and new.platform == old.platform
    return backend_key(new.label) == backend_key(old.label) and (new.version != old.version or is_run_again)


def _weight(result: Result) -> int:
    return 2 if result.verdict.fails() else 1 if result.verdict is Verdict.UNSUPPORTED else 0
