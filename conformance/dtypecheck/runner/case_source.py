"""Where a task's cases and remembered results come from: the cache, or else the generators."""

from __future__ import annotations

import io
import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import zstandard

from dtypecheck_generators import Entry, Selection
from dtypecheck_generators.lookup import selected_rows

from ..worker.frames import Payload, frame, read_frame
from .cache import Cache
from .known_results import KnownResults
from .prepared import PreparedCase, UnbuiltCase, from_record, prepared

_LARGEST_FILE = 50 * 10**6  # it is held in memory


class Task(NamedTuple):
    """A judge takes every `stride`th case of a group, from `first` on."""

    group: str
    first: int = 0
    stride: int = 1


class CaseSource:
    """A group has one file of cases and one of results. Runs of any selection add to them."""

    def __init__(self, task: Task, seed: int, cache: Cache | None) -> None:
        self._task, self._seed, self._cache = task, seed, cache
        self._name = cache.name(seed, task.group) if cache else ""
        self._records = self._read_records()
        self._new: dict[str, bytes] = {}
        self._size = sum(map(len, self._records.values()))
        self._compressor, self._decompressor = zstandard.ZstdCompressor(1), zstandard.ZstdDecompressor()
        self.memory = self._read_memory()

    def cases(
        self, selection: Selection, done: frozenset[str], is_wanted: Callable[[Entry], bool]
    ) -> Iterator[PreparedCase | UnbuiltCase]:
        """Yields the task's cases that are wanted, except those in `done`."""
        group, first, stride = self._task
        for row in itertools.islice(selected_rows(selection, group), first, None, stride):
            if row.id in done or not is_wanted(row.entry):
                continue
            if record := self._records.get(row.id):
                content = io.BytesIO(self._decompressor.decompress(record))
                yield from_record(row, self._seed, *read_frame(content))
            else:
                yield prepared(row, self._seed)

    def keep(self, case: PreparedCase) -> None:
        if self._cache and not case.is_cached and self._size < _LARGEST_FILE:
            record = self._new[case.row.id] = self._compressor.compress(case.record())
            self._size += len(record)

    def write(self) -> None:
        """Reads each file again first, since another judge may have added to it meanwhile."""
        if self._cache and self._new:
            self._records = self._read_records() | self._new
            payload = Payload()
            index = {case_id: (payload.add(data), len(data)) for case_id, data in self._records.items()}
            self._cache.write(f"{self._name}.cases", frame({"index": index}, payload))
        if self._cache and self.memory.is_changed:
            content = self.memory.content(self._read_memory(), len(self._records))
            self._cache.write(f"{self._name}.results", zstandard.compress(content))

    def _read_records(self) -> dict[str, bytes]:
        content = self._cache and self._cache.read(f"{self._name}.cases")
        if not content:
            return {}
        header, data = read_frame(io.BytesIO(content))
        return {case_id: bytes(data[at : at + size]) for case_id, (at, size) in header["index"].items()}

    def _read_memory(self) -> KnownResults:
        content = self._cache and self._cache.read(f"{self._name}.results")
        return KnownResults(zstandard.decompress(content) if content else None)
