"""Where a task's cases and remembered results come from: the cache, or else the generators."""

from __future__ import annotations

import io
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import zstandard

from dtypecheck_generators import Selection
from dtypecheck_generators.lookup import selected_rows

from ..worker.frames import read_frame
from .cache import Cache
from .memory import Memory
from .prepared import Prepared, Unbuilt, from_record, prepared

_LARGEST_FILE = 50 * 10**6  # it is held in memory


class Task(NamedTuple):
    """Every `stride`th case of a group, from `first` on."""

    group: str
    first: int = 0
    stride: int = 1


class Supply:
    def __init__(self, task: Task, selection: Selection, seed: int, cache: Cache | None) -> None:
        self._task, self._selection, self._seed, self._cache = task, selection, seed, cache
        self._name = cache.name(selection, seed, task) if cache else ""
        self._count = 0
        remembered = cache and cache.read(f"{self._name}.results")
        self.memory = Memory(zstandard.decompress(remembered) if remembered else None)

    def cases(self, done: frozenset[str]) -> Iterator[Prepared | Unbuilt]:
        """But for those whose ids are in `done`."""
        content = self._cache.read(f"{self._name}.cases") if self._cache else None
        return self._built(done) if content is None else self._read(content, done)

    def keep_memory(self) -> None:
        if self._cache and self.memory.is_changed:
            self._cache.write(f"{self._name}.results", zstandard.compress(self.memory.content(self._count)))

    def _read(self, content: bytes, done: frozenset[str]) -> Iterator[Prepared]:
        with io.BufferedReader(zstandard.open(io.BytesIO(content), "rb"), 2**16) as records:
            while records.peek(1):
                self._count += 1
                if (case := from_record(*read_frame(records))).kept.id not in done:
                    yield case

    def _built(self, done: frozenset[str]) -> Iterator[Prepared | Unbuilt]:
        """The file stands for the list of the task's cases too, so it has them all or is not written."""
        group, first, stride = self._task
        content, is_whole = io.BytesIO(), self._cache is not None
        with zstandard.ZstdCompressor(level=1).stream_writer(content, closefd=False) as records:
            for row in itertools.islice(selected_rows(self._selection, group), first, None, stride):
                self._count += 1
                case = None if row.id in done else prepared(row, self._seed)
                if is_whole and isinstance(case, Prepared) and content.tell() < _LARGEST_FILE:
                    records.write(case.record())
                else:
                    is_whole = False
                if case:
                    yield case
        if self._cache and is_whole:
            self._cache.write(f"{self._name}.cases", content.getvalue())
