"""Examiners at work: one in this process, or several in spawned ones that each own their workers."""

from __future__ import annotations

import multiprocessing
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from multiprocessing.connection import wait
from typing import Any, NamedTuple, Self

from dtypecheck_reference.errors import ModelError

from ..runs.records import CaseRows, RunBackend
from ..support.errors import UsageError
from ..support.spawned import serve_the_parent
from .case_source import Task
from .examiner import BackendFailsEverything, Examiner, RunRequest

_SECONDS_PER_BATCH = 0.2


class JudgedBatch(NamedTuple):
    rows: list[CaseRows]
    ends_task: bool


class LocalJudge(Examiner):
    def batches(self, tasks: Sequence[Task]) -> Iterator[JudgedBatch]:
        for task in tasks:
            yield from (JudgedBatch([rows], False) for rows in self.examine(task))
            yield JudgedBatch([], True)


class SpawnedJudges:
    """A judge is sent a task when it ends one. A full pipe makes it wait, which bounds memory."""

    def __init__(self, assignment: RunRequest, count: int) -> None:
        context = multiprocessing.get_context("spawn")
        self._processes: dict[Any, Any] = {}  # by our end of the pipe
        self._tasks: dict[Any, Task] = {}
        try:
            for _ in range(count):
                ours, theirs = context.Pipe()
                process = context.Process(target=_serve, args=(theirs, assignment))
                process.start()
                theirs.close()
                self._processes[ours] = process
        except BaseException:
            self._stop(patience=0)
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self._stop(patience=0 if kind else 10)

    @cached_property
    def backends(self) -> tuple[RunBackend, ...]:
        """Waits until every judge has started. It has to be read before `batches`."""
        return [self._receive(pipe) for pipe in self._processes][-1]

    def batches(self, tasks: Sequence[Task]) -> Iterator[JudgedBatch]:
        waiting = iter(tasks)
        for pipe in self._processes:
            self._assign(pipe, next(waiting, None))
        while self._tasks:
            # The time limit lets Ctrl-C through on Windows, and empty batches let the writer commit.
            ready = wait(list(self._tasks), timeout=0.5)
            for pipe in ready:
                batch = self._receive(pipe)
                if batch.ends_task:
                    self._assign(pipe, next(waiting, None))
                yield batch
            if not ready:
                yield JudgedBatch([], False)

    def _assign(self, pipe: Any, task: Task | None) -> None:
        self._tasks.pop(pipe, None)
        if task:
            self._tasks[pipe] = task
        with suppress(OSError):  # a dead judge is reported when it is read
            pipe.send(task)

    def _receive(self, pipe: Any) -> Any:
        try:
            while not pipe.poll(0.5):
                pass
            message = pipe.recv()
        except (EOFError, OSError):
            self._processes[pipe].join(5)
            doing = f"on {self._tasks[pipe].group}" if pipe in self._tasks else "at its start"
            status = self._processes[pipe].exitcode
            raise RuntimeError(f"A judging process ended with status {status} {doing}.") from None
        if isinstance(message, Exception):
            raise message
        return message

    def _stop(self, patience: float) -> None:
        for pipe, process in self._processes.items():
            process.join(patience)
            process.kill()
            process.join()
            pipe.close()


def _serve(pipe: Any, assignment: RunRequest) -> None:
    serve_the_parent()
    try:
        with Examiner(assignment) as examiner:
            pipe.send(examiner.backends)
            while task := pipe.recv():
                _send_batches(pipe, examiner.examine(task))
    except Exception as error:
        known = isinstance(error, UsageError | ModelError)
        with suppress(OSError):
            pipe.send(UsageError(str(error)) if known else RuntimeError(traceback.format_exc()))


def _send_batches(pipe: Any, judged: Iterator[CaseRows]) -> None:
    batch: list[CaseRows] = []
    sent = time.monotonic()
    try:
        for rows in judged:
            batch.append(rows)
            if time.monotonic() - sent > _SECONDS_PER_BATCH:
                pipe.send(JudgedBatch(batch, False))
                batch, sent = [], time.monotonic()
    except BackendFailsEverything as reason:
        pipe.send(JudgedBatch(batch, False))
        pipe.send(reason)
    else:
        pipe.send(JudgedBatch(batch, True))
