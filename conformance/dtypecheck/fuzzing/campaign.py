"""One run of the fuzzer. It holds counts and one record for each fault, however long it goes on."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from dtypecheck_generators import Case, Selection
from dtypecheck_generators.fuzz import Space

from ..backends import Backend
from ..judging.causes import explain
from ..judging.trial import Trial, try_case
from ..judging.verdicts import Judgement, Verdict
from ..repro.shrinking import shrink
from ..runs.findings import without_particulars
from ..runs.reader import Tally
from ..support.errors import UsageError
from .database import Database, read_case
from .faults import Fault, operators, single_nodes


@dataclass
class Campaign:
    backends: Mapping[str, Backend]  # by label
    selection: Selection
    database: Database
    seed: int
    strict: bool
    shrink_seconds: float
    announce: Callable[[Fault], None]

    def __post_init__(self) -> None:
        self._space = Space(self.selection)
        self.faults: list[Fault] = []
        self.tallies = {label: Tally() for label in self.backends}
        self.examples = self.replayed = self.cured = 0

    @property
    def exit_status(self) -> int:
        ours = any(fault.judgement.verdict is Verdict.SUITE_ERROR for fault in self.faults)
        return 3 if ours else int(bool(self.faults))

    def replay(self) -> None:
        for folder in self.database.kept():
            case = read_case(folder)
            if self.selection.has_any_op(case.ops) and self.selection.has_any_dtype(case.dtypes):
                trials = [self._examine(case, label, folder) for label in self.backends]
                self.replayed += 1
                self.cured += not any(map(self._fails, trials))

    def try_example(self, number: int) -> None:
        case_id = f"fuzz/{self.seed}/{number}"
        try:
            case = replace(self._space.example(self.seed, number), id=case_id)
        except Exception as error:
            trials = [self._our_fault("", case_id, (), _suite_error(error))] * len(self.backends)
        else:
            trials = [self._examine(case, label) for label in self.backends]
        self.examples += 1
        for tally, trial in zip(self.tallies.values(), trials, strict=True):
            tally.verdicts[trial.judgement.verdict] += 1
            tally.constrained += int(trial.constrained)
            tally.elements += int(trial.elements)

    def _fails(self, trial: Trial) -> bool:
        return trial.judgement.verdict.fails(self.strict)

    def _examine(self, case: Case, label: str, folder: Path | None = None) -> Trial:
        try:
            trial = try_case(case, self.backends[label], confirm=False)
            if self._fails(trial) and trial.judgement.verdict is not Verdict.SUITE_ERROR:
                trial = self._pursue(case, trial, label, folder)
        except UsageError:  # the backend does not start, or the database cannot be written
            raise
        except Exception as error:
            trial = Trial(_suite_error(error))
        if trial.judgement.verdict is Verdict.SUITE_ERROR:
            self._our_fault(label, case.id, case.ops, trial.judgement)
        return trial

    def _pursue(self, case: Case, trial: Trial, label: str, folder: Path | None) -> Trial:
        """Counts the failure to a fault, old or new. Gives the trial that stands for the example."""
        backend = self.backends[label]
        small, shown = (case, trial) if folder else self._culprit(case, trial, backend)
        fault = self._known(label, small, shown)
        if fault is None:
            shown = try_case(small, backend)  # in a fresh worker, lest an earlier example be to blame
            if not self._fails(shown) or shown.judgement.verdict is Verdict.SUITE_ERROR:
                return shown
            small, shown = shrink(small, shown, backend, 0 if folder else self.shrink_seconds)
            fault = self._known(label, small, shown) or self._new(label, small, shown, folder)
        fault.count += 1
        fault.dtypes |= dict.fromkeys(small.dtypes)
        return trial

    def _culprit(self, case: Case, trial: Trial, backend: Backend) -> tuple[Case, Trial]:
        """The first node that fails alone, though later nodes may have made something else of its fault."""
        strict = not trial.judgement.verdict.fails()
        for piece in single_nodes(case):
            attempt = try_case(piece, backend, confirm=False)
            if attempt.judgement.verdict.fails(strict):
                return piece, attempt
        return case, trial

    def _known(self, label: str, case: Case, trial: Trial) -> Fault | None:
        return next((fault for fault in self.faults if fault.explains(label, case, trial.judgement)), None)

    def _new(self, label: str, case: Case, trial: Trial, folder: Path | None) -> Fault:
        ops, verdict = operators(case), trial.judgement.verdict
        cause = explain(case, trial.outputs or ()) if verdict is Verdict.WRONG_VALUE else ""
        folder = folder or self.database.keep(case, f"{'+'.join(ops[:3])}-{verdict}", self.seed)
        dtypes = dict.fromkeys(case.dtypes)
        return self._add(Fault(label, case.id, ops, trial.judgement, cause, folder, dtypes=dtypes))

    def _our_fault(self, label: str, case_id: str, ops: tuple[str, ...], judgement: Judgement) -> Trial:
        alike = (
            fault
            for fault in self.faults
            if (fault.backend, fault.judgement.verdict) == (label, Verdict.SUITE_ERROR)
            and without_particulars(fault.judgement.detail) == without_particulars(judgement.detail)
        )
        (next(alike, None) or self._add(Fault(label, case_id, ops, judgement))).count += 1
        return Trial(judgement)

    def _add(self, fault: Fault) -> Fault:
        self.faults.append(fault)
        self.announce(fault)
        return fault


def _suite_error(error: Exception) -> Judgement:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return Judgement(Verdict.SUITE_ERROR, f"{type(error).__name__} in {frame.name}: {error}")
