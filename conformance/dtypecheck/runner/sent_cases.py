"""Putting the questions that every case gets to a backend, many at a time and before any is judged."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence

from ..backends import Backend
from ..backends.outcomes import Status
from ..backends.workers.batches import BatchItem, SentBatch
from ..judging.asking.history import RecordedOutcome, history_of
from ..judging.asking.trial import DECLINING, REFUSING
from .prepared import PreparedCase


class SentCases:
    """The backend starts on the cases at once. `take` then gives the answers of one after the other."""

    def __init__(self, backend: Backend, cases: Sequence[PreparedCase]) -> None:
        self._backend = backend
        self._waiting = deque(cases if backend.worker else ())
        self._answers: deque[list[RecordedOutcome]] = deque()  # of the first of those
        self._sent = self._send() if self._waiting else None

    def take(self) -> list[RecordedOutcome]:
        """Gives the answers to the next case and to its follow-up. A rewriter or a program has none."""
        if not self._waiting:
            return []
        if not self._answers:
            sent, self._sent = self._sent or self._send(), None
            self._answers += ([answer] for answer in self._noted(sent, self._waiting))
            self._follow_up()
        self._waiting.popleft()
        return self._answers.popleft()

    def distrust(self) -> None:
        """Drops the answers that are left, since their worker was damaged by an earlier case."""
        self._answers.clear()

    def _send(self) -> SentBatch:
        return self._batch([case.order for case in self._waiting])

    def _batch(self, orders: Sequence[BatchItem]) -> SentBatch:
        assert self._backend.worker is not None
        return SentBatch(self._backend.worker, orders)

    def _follow_up(self) -> None:
        left = [
            (case, order, answers)
            for case, answers in zip(self._waiting, self._answers, strict=False)
            if (order := self._second_order(case, answers[0].outcome.status))
        ]
        while left:
            cases, orders, _ = zip(*left, strict=True)
            for answer in self._noted(self._batch(orders), cases):
                left.pop(0)[2].append(answer)

    def _second_order(self, case: PreparedCase, status: Status) -> BatchItem | None:
        """Gives what `try_case` will ask next."""
        if not case.is_valid:
            return case.twin if status in REFUSING else None
        is_checked = status in DECLINING and self._backend.info.has_optimizer
        return case.order._replace(optimize=False) if is_checked else None

    def _noted(self, batch: SentBatch, cases: Sequence[PreparedCase]) -> list[RecordedOutcome]:
        outcomes, history = batch.outcomes(), history_of(self._backend)
        return [
            history.noted(case.row.id, outcome, self._backend.processes_started)
            for case, outcome in zip(cases, outcomes, strict=False)
        ]
