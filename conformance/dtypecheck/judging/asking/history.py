"""Records what a backend's worker has been given, and decides which failures need a second look."""

from __future__ import annotations

import weakref
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from dtypecheck_generators import Case
from dtypecheck_generators.catalog.ids import SUITES, group_of, subject_of
from dtypecheck_reference.tensors import Value

from ...backends import Backend
from ...backends.outcomes import Outcome, Status
from ..verdicts import Verdict

_ALWAYS_CONFIRMED = 8
_TELLING_SHARE = 0.1  # If a fresh worker changes more of the failures, none is trusted.


class RecordedOutcome(NamedTuple):
    outcome: Outcome
    asked: list[str]  # the `asked` of its worker's history
    place: int  # how many of those came before


@dataclass
class WorkerHistory:
    confirmed: Counter[tuple[str, Verdict]] = field(default_factory=Counter)
    changed: Counter[str] = field(default_factory=Counter)  # by a fresh worker, by operator
    asked: list[str] = field(default_factory=list)  # a case's id for each model that the worker got
    worker: int = 0  # which of the backend's workers that is
    runs_plainest: dict[tuple[str, str], bool] = field(default_factory=dict)  # by operator version and types
    # These outcomes came in a batch, before a CaseExecutor asked for them.
    ahead: dict[tuple[Case, bool], RecordedOutcome] = field(default_factory=dict)

    def noted(self, case_id: str, outcome: Outcome, worker: int) -> RecordedOutcome:
        if self.worker != worker:
            self.asked, self.worker = [], worker
        self.asked.append(case_id)
        return RecordedOutcome(outcome, self.asked, len(self.asked) - 1)

    def needs_confirming(self, case: Case, verdict: Verdict) -> bool:
        """Tells whether to try a failure again in a fresh worker.

        That costs as much as hundreds of cases, so a fault that keeps recurring is trusted. The trust ends
        for an operator once a fresh worker changes a failure of it, and for all operators if that is common.
        """
        kind = (under_test(case), verdict)
        is_doubted = self.changed[kind[0]] or self.changed.total() > self.confirmed.total() * _TELLING_SHARE
        if self.confirmed.total() >= _ALWAYS_CONFIRMED and self.confirmed[kind] and not is_doubted:
            return False
        self.confirmed[kind] += 1
        return True


_HISTORIES: weakref.WeakKeyDictionary[Backend, WorkerHistory] = weakref.WeakKeyDictionary()


def history_of(backend: Backend) -> WorkerHistory:
    return _HISTORIES.get(backend) or _HISTORIES.setdefault(backend, WorkerHistory())


def under_test(case: Case) -> str:
    """Names the operator or pattern that a case is about, whatever other nodes its variation has added."""
    return subject_of(group_of(case.id)) if case.suite in SUITES else "+".join(case.ops)


def execute_case(case: Case, backend: Backend, optimize: bool = True) -> Outcome:
    model, runs = case.model_bytes, feeds_of(case)
    return backend.execute_runs(
        model, runs, optimize=optimize, threads=case.threads, case_id=case.id, external=case.external
    )


def feeds_of(case: Case) -> list[dict[str, Value]]:
    return [case.feeds, *(rerun.feeds for rerun in case.later)]


class CaseExecutor:
    """Puts the models of one case to a backend, and knows what came before them in their worker."""

    def __init__(self, case: Case, backend: Backend) -> None:
        self.case, self.backend = case, backend
        self._history = history_of(backend)
        self._last: RecordedOutcome | None = None

    @property
    def before(self) -> tuple[str, ...]:
        """Gives the ids of the cases that the worker got before the last model."""
        return tuple(self._last.asked[: self._last.place]) if self._last else ()

    def ask(self, case: Case, optimize: bool = True) -> Outcome:
        """Executes the case itself or a relative of it, unless a batch has done that already."""
        if recorded := self._history.ahead.pop((case, optimize), None):
            self._last = recorded
            return recorded.outcome
        return self._noted(execute_case(case, self.backend, optimize))

    def takes(self, model: bytes, feeds: Mapping[str, Value]) -> bool:
        """Tells whether the backend runs or declines the model. Either way, it no longer raises."""
        outcome = self.backend.execute_runs(model, [feeds], case_id=self.case.id, external=self.case.external)
        return self._noted(outcome).status in (Status.RAN, Status.DECLINED)

    def _noted(self, outcome: Outcome) -> Outcome:
        self._last = self._history.noted(self.case.id, outcome, self.backend.processes_started)
        return outcome
