"""Reads the file of divergences that are known, and no longer fail a diff."""

from __future__ import annotations

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from ..baselines.entries import BaselineEntry, EntryIndex, read_document, read_entries
from ..runs import RunBackend
from .divergences import Divergence, DivergenceKind


class AcceptedDivergences:
    def __init__(self, entries: Iterable[BaselineEntry] = ()) -> None:
        self.entries = tuple(entries)
        self._index = EntryIndex(self.entries)

    def entry_for(self, divergence: Divergence, *sides: RunBackend) -> BaselineEntry | None:
        """An entry's backend, versions and platforms must fit one of the sides."""
        for entry in self._index.find(divergence.id):
            if divergence.kind in entry.kinds and any(map(entry.applies_to, sides)):
                return entry
        return None


def load_accepted(path: str | PathLike[str]) -> AcceptedDivergences:
    document = read_document(Path(path), "accept file", ["accept"])
    return AcceptedDivergences(
        read_entries(document, "accept", Path(path), "class", [kind.value for kind in DivergenceKind])
    )
