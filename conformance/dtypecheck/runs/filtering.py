"""Reads some of a run's cases on some of its backends, as if nothing else had been run."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Collection, Iterator, Sequence

from dtypecheck_generators import Entry, Selection, select
from dtypecheck_generators.catalog.ids import SUITES

from ..support.errors import UsageError
from ..support.text import listed
from . import database
from .reader import Run


class FilteredRun(Run):
    """Temporary views take the names of the file's tables, so every query of `Run` sees only the part."""

    def __init__(self, whole: Run, labels: Sequence[str], selection: Selection, ids: Collection[str] | None):
        """`ids` are the cases that `selection` chose, or None for all."""
        super().__init__(whole.path)
        self._labels = {number: label for number, label in self._labels.items() if label in labels}
        backends = tuple(backend for backend in self.backends if backend.label in labels)
        self.about = dataclasses.replace(self.about, backends=backends)
        where = f"backend IN ({', '.join(map(str, self._labels))})"
        with database.reading(self.path):
            if ids is not None:
                shown = json.loads(json.dumps(dataclasses.asdict(selection)))
                self.about = dataclasses.replace(
                    self.about, selection={**self.about.selection, "shown": shown}
                )
                self._keep(ids)
                where += " AND number IN chosen"
            self._connection.execute(f"CREATE TEMP VIEW results AS SELECT * FROM main.results WHERE {where}")

    def _keep(self, ids: Collection[str]) -> None:
        self._connection.execute("PRAGMA temp_store = MEMORY")
        self._connection.execute("CREATE TEMP TABLE chosen (number INTEGER PRIMARY KEY)")
        self._connection.executemany(
            "INSERT INTO chosen SELECT number FROM main.cases WHERE id = ?", zip(ids)
        )
        self._connection.execute("CREATE TEMP VIEW cases AS SELECT * FROM main.cases WHERE +number IN chosen")


def labels_named(run: Run, names: Sequence[str]) -> list[str]:
    """Returns the labels of the run's backends that have these names.

    A name that is no label itself stands for all that add a release or options to it.
    """
    labels, found = [backend.label for backend in run.backends], []
    for name in names:
        longer = [label for label in labels if label.startswith((f"{name}@", f"{name},"))]
        if name not in labels and not longer:
            raise UsageError(f"{run.path} has no backend {name!r}; it has {listed(labels, 8)}.")
        found += [name] if name in labels else longer
    return [label for label in labels if label in found or not names]


def selection_of(run: Run) -> Selection:
    """Returns what the run asked for."""
    names = [field.name for field in dataclasses.fields(Selection)]
    stored = {"depth": "full", **run.about.selection}  # Format 1 has no depths.
    with database.reading(run.path):
        return Selection(**{name: stored[name] for name in names if name in stored})


def ids_within(run: Run, selection: Selection, has_depth: bool) -> Iterator[str]:
    """Yields the run's cases that meet every option.

    One that was not given, such as `--suite`, keeps them all.
    """
    ids = set(selection.ids)
    entries = [
        entry
        for entry in run.entries()
        if (not ids or entry.id in ids)
        and entry.suite in (selection.suites or SUITES)
        and selection.admits(entry)
    ]
    if entries and (has_depth or selection.opset is not None):
        ids = _listed_again(entries, selection, selection_of(run), has_depth)
        entries = [entry for entry in entries if entry.id in ids]
    return (entry.id for entry in entries)


def _listed_again(
    entries: Sequence[Entry], selection: Selection, ran: Selection, has_depth: bool
) -> set[str]:
    """A run file holds neither a case's depth nor its opsets, so the generators are asked."""
    asked = dataclasses.replace(
        selection,
        ids=(),
        ops=selection.ops or ran.ops,
        dtypes=selection.dtypes or ran.dtypes,
        suites=tuple({entry.suite for entry in entries}),
        opset=selection.opset or ran.opset,
        depth=selection.depth if has_depth else "full" if ran.ids else ran.depth,
    )
    return {entry.id for entry in select(asked)}
