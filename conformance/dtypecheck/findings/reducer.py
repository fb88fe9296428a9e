"""The reducer: a failing case, the test for its fault, and a budget. Its passes are in `passes`."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from dtypecheck_generators import Case
from dtypecheck_generators.editing import CaseEditor

from ..backends import Backend
from ..judging.asking.trial import Trial, try_for_outputs, try_once
from ..judging.diagnosis import Symptom
from ..judging.verdicts import Verdict
from .symptoms import are_alike, symptom_of

# It gives the case without one feature, or None if the case does not have that.
Removal: TypeAlias = Callable[[CaseEditor], CaseEditor | None]

# A crash takes a new worker, and a hang the whole time limit.
_COSTS = {Verdict.CRASH: 40, Verdict.TIMEOUT: 1000}
_NODES_PER_EXPERIMENT = 8  # Judging a network by its spread takes several evaluations.


@dataclass
class Budget:
    """A run counts experiments and not seconds, so that a case is reduced alike on any machine."""

    experiments: float = math.inf
    deadline: float = math.inf  # This is a time of `time.monotonic`.

    @property
    def is_spent(self) -> bool:
        return self.experiments <= 0 or time.monotonic() >= self.deadline


@dataclass(frozen=True, eq=False)
class Attempt:
    """One form of the case, with what the backend made of it."""

    editor: CaseEditor
    case: Case
    trial: Trial

    @staticmethod
    def of(case: Case, trial: Trial) -> Attempt:
        return Attempt(CaseEditor.from_case(case), case, trial)

    @property
    def verdict(self) -> Verdict:
        return self.trial.judgement.verdict

    @cached_property
    def symptom(self) -> Symptom:
        return symptom_of(self.trial)


class Reducer:
    """`best` is the simplest form so far that has the fault."""

    def __init__(self, failure: Attempt, backend: Backend, budget: Budget) -> None:
        self.best, self.backend, self.budget = failure, backend, budget
        self.needs_optimizer = bool(failure.trial.judgement.only_with_optimizer)
        self.conditions: list[Callable[[Attempt], bool]] = []  # Each must also hold of a form that is kept.
        self._trials: dict[tuple[str, int], Trial] = {}
        self._without: dict[tuple[Attempt, Removal], Attempt | None] = {}

    @property
    def editor(self) -> CaseEditor:
        return self.best.editor

    def ask(self, editor: CaseEditor | None) -> Attempt | None:
        """Returns None if there is no edit, if it has made the model invalid, or if the budget is spent."""
        if editor is None or self.budget.is_spent or (case := editor.case(self.best.case.id)) is None:
            return None
        key = case.digest, case.threads
        if key not in self._trials:
            trial = self._trials[key] = self.trial_of(case)
            self.budget.experiments -= _COSTS.get(trial.judgement.verdict, 1)
            self.budget.experiments -= len(editor.nodes) // _NODES_PER_EXPERIMENT if case.is_network else 0
        return Attempt(editor, case, self._trials[key])

    def without(self, removal: Removal, attempt: Attempt) -> Attempt | None:
        """Asks about the attempt without one feature. That form is built and interpreted only once."""
        if (attempt, removal) not in self._without:
            self._without = {key: one for key, one in self._without.items() if key[0] is attempt}
            self._without[attempt, removal] = self.ask(removal(attempt.editor))
        return self._without[attempt, removal]

    def trial_of(self, case: Case) -> Trial:
        """Whether an error is excused matters only if the fault is one."""
        return (try_once if self.best.trial.failure else try_for_outputs)(case, self.backend)

    def has_the_fault(self, attempt: Attempt | None) -> bool:
        if attempt is None or not are_alike(attempt.symptom, self.best.symptom):
            return False
        if self.needs_optimizer and not self.is_right(
            try_for_outputs(attempt.case, self.backend, optimize=False)
        ):
            return False
        return all(holds(attempt) for holds in self.conditions)

    def is_right(self, trial: Trial) -> bool:
        """Tells whether the backend ran the case, and did better than on the failure."""
        severity = trial.judgement.verdict.severity
        return trial.outputs is not None and severity < min(
            self.best.verdict.severity, Verdict.UNSUPPORTED.severity
        )

    def adopt(self, attempt: Attempt | None) -> bool:
        """Makes it the best form if it has the fault."""
        if attempt is None or not self.has_the_fault(attempt):
            return False
        self.best = attempt
        return True

    def keep(self, editor: CaseEditor | None) -> bool:
        return self.adopt(self.ask(editor))

    def keep_first(self, editors: Iterable[CaseEditor | None]) -> bool:
        for editor in editors:
            if self.budget.is_spent:
                break
            if self.keep(editor):
                return True
        return False

    def repeat(self, *passes: Callable[[Reducer], object]) -> None:
        """Runs the passes in turn until none of them finds a simpler form."""
        before = None
        while before is not self.best:
            before = self.best
            for reduce in passes:
                reduce(self)
