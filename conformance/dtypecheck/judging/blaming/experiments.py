"""Putting edited forms of one failing case to the backend."""

from __future__ import annotations

from typing import NamedTuple

from dtypecheck_generators import Case
from dtypecheck_generators.editing import CaseEditor

from ...backends import Backend
from ..causes.evidence import Evidence
from ..faults import WRONG_RESULTS, without_particulars
from ..trial import Trial, try_once
from ..verdicts import Verdict

# Budgets are counts and not times, so that a case gets the same blame on any machine.
_BUDGET = 160
_COSTS = {Verdict.CRASH: 40, Verdict.TIMEOUT: _BUDGET}  # each takes a new worker


class Specimen(NamedTuple):
    draft: CaseEditor
    case: Case
    trial: Trial

    @property
    def verdict(self) -> Verdict:
        return self.trial.judgement.verdict

    @property
    def is_fine(self) -> bool:
        return self.verdict.severity < Verdict.UNSUPPORTED.severity

    @property
    def evidence(self) -> Evidence | None:
        return Evidence.of(self.case, self.trial.outputs) if self.trial.outputs else None

    @property
    def message(self) -> str:
        return "" if self.verdict in WRONG_RESULTS else without_particulars(self.trial.judgement.detail)

    def fails_like(self, other: Specimen) -> bool:
        """One mistake gives a wrong value here and a wrong shape there."""
        if self.verdict in WRONG_RESULTS:
            return other.verdict in WRONG_RESULTS
        return (self.verdict, self.message) == (other.verdict, other.message)


class Experiments:
    """`plainest` is the simplest form so far that fails as the case did."""

    def __init__(self, failure: Specimen, backend: Backend) -> None:
        self.plainest, self._backend, self._left = failure, backend, _BUDGET
        self.edits = 0

    @property
    def draft(self) -> CaseEditor:
        return self.plainest.draft

    def built(self, draft: CaseEditor | None) -> Case | None:
        """None if the edit has made the model invalid, or the budget is spent."""
        return draft.case(self.plainest.case.id) if draft and self._left > 0 else None

    def ask(self, draft: CaseEditor | None) -> Specimen | None:
        if draft is None or (case := self.built(draft)) is None:
            return None
        trial = try_once(case, self._backend)
        self._left -= _COSTS.get(trial.judgement.verdict, 1)
        return Specimen(draft, case, trial)

    def keep_if_failing(self, specimen: Specimen | None) -> bool:
        if specimen is None or not specimen.fails_like(self.plainest):
            return False
        self.plainest, self.edits = specimen, self.edits + 1
        return True

    def cure(self, draft: CaseEditor | None) -> Specimen | None:
        """The edited case, if the backend gets it right. One that still fails is kept."""
        specimen = self.ask(draft)
        self.keep_if_failing(specimen)
        return specimen if specimen and specimen.is_fine else None

    def still_fails(self, draft: CaseEditor | None) -> bool:
        return self.keep_if_failing(self.ask(draft))

    def adopt(self, rehearsal: Rehearsal) -> None:
        """Keeps all its edits if the case still fails with them. If not, the budget is as it was."""
        left = self._left
        if self.still_fails(rehearsal.draft):
            self.edits += rehearsal.edits - 1
        else:
            self._left = left


class Rehearsal(Experiments):
    """Asks no backend, and takes it that every valid edit fails as the case did."""

    def __init__(self, real: Experiments) -> None:
        super().__init__(real.plainest, real._backend)

    def ask(self, draft: CaseEditor | None) -> Specimen | None:
        if draft is None or (case := self.built(draft)) is None:
            return None
        return Specimen(draft, case, self.plainest.trial)
