"""One run of the fuzzer. It holds counts and one record for each fault, however long it goes on."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from dtypecheck_generators import Case, Entry, Selection
from dtypecheck_generators.editing import CaseEditor
from dtypecheck_generators.editing.simplifying import (
    single_nodes,
)
from dtypecheck_generators.fuzz import AllExcluded, CaseSpace

from ..backends import Backend
from ..judging.conclusions import Conclusion
from ..judging.examining import Examined, examine, own_fault, result_of, stored
from ..judging.results import Result, StoredCase, Tally
from ..judging.trial import Trial
from ..judging.verdicts import Verdict
from ..judging.vitals import Watch, idle_backends
from ..repro.shrinking import shrink
from ..runs.identity import finding_id
from ..support.errors import UsageError
from ..support.text import counted
from .database import Database, read_case
from .faults import Fault, operators

_NOT_SHRUNK = (Verdict.UNSTABLE, Verdict.SUITE_ERROR)  # the example alone is not to blame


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
        self._space = CaseSpace(self.selection)
        self.faults: list[Fault] = []
        self.tallies = {label: Tally() for label in self.backends}
        self._watches = {label: Watch(backend) for label, backend in self.backends.items()}
        self.examples = self.replayed = self.cured = 0
        self.stopped = ""  # why there is no point in going on

    def conclusion(self, complete: bool) -> Conclusion:
        ours = sum(fault.result.verdict is Verdict.SUITE_ERROR for fault in self.faults)
        theirs = len(self.faults) - ours
        counts = [f"{counted(self.examples, 'example')} of seed {self.seed}", counted(theirs, "fault")]
        tallies = zip(self.backends.values(), self.tallies.values(), strict=True)
        idle = idle_backends(tallies) if complete and (self.examples or not self.replayed) else {}
        return Conclusion(counts, bool(theirs), ours, complete, idle, self.stopped)

    def replay(self) -> None:
        for folder in self.database.kept():
            case = read_case(folder)
            if self.selection.admits(Entry(case.id, case.ops, case.dtypes, case.suite)):
                results = [self._examine(case, label, folder) for label in self.backends]
                self.replayed += 1
                self.cured += not any(result.verdict.fails(self.strict) for result in results)

    def try_example(self, number: int) -> None:
        case_id = f"fuzz/{self.seed}/{number}"
        try:
            case = replace(self._space.example(self.seed, number), id=case_id)
        except AllExcluded:
            raise
        except Exception as error:
            results = [own_fault(StoredCase(case_id, (), (), "fuzz"), "", error)] * len(self.backends)
            self._count_unshrunk(results[0])
        else:
            results = [self._examine(case, label) for label in self.backends]
        self.examples += 1
        for label, result in zip(self.backends, results, strict=True):
            self.tallies[label].add(result)
            self.stopped = self.stopped or self._watches[label].reason_to_stop(result)

    def _examine(self, case: Case, label: str, folder: Path | None = None) -> Result:
        result, trial = examine(case, self.backends[label])
        if result.verdict in _NOT_SHRUNK:
            self._count_unshrunk(result)
        elif result.verdict.fails(self.strict):
            try:
                self._pursue(case, Examined(result, trial), label, folder)
            except UsageError:  # the backend does not start, or the database cannot be written
                raise
            except Exception as error:
                self._count_unshrunk(own_fault(stored(case), label, error))
        return result

    def _pursue(self, case: Case, examined: Examined, label: str, folder: Path | None) -> None:
        """Counts the failure to a fault, old or new."""
        backend = self.backends[label]
        small, trial = (case, examined.trial) if folder else self._culprit(case, examined.trial, backend)
        fault = self._known(label, small, trial)
        if fault is None:
            small, trial = shrink(small, trial, backend, 0 if folder else self.shrink_seconds)
            fault = self._known(label, small, trial) or self._new(label, small, trial, folder)
        fault.count += 1
        fault.dtypes |= dict.fromkeys(small.dtypes)

    def _culprit(self, case: Case, trial: Trial, backend: Backend) -> tuple[Case, Trial]:
        """The first node that fails alone, though later nodes may have made something else of its fault."""
        strict = not trial.judgement.verdict.fails()
        for piece in filter(None, (one.case(case.id) for one in single_nodes(CaseEditor.from_case(case)))):
            result, attempt = examine(piece, backend)
            if result.verdict.fails(strict) and result.verdict not in _NOT_SHRUNK:
                return piece, attempt
        return case, trial

    def _known(self, label: str, case: Case, trial: Trial) -> Fault | None:
        return next((fault for fault in self.faults if fault.explains(label, case, trial.judgement)), None)

    def _new(self, label: str, case: Case, trial: Trial, folder: Path | None) -> Fault:
        ops, result = operators(case), result_of(case, label, trial)
        folder = folder or self.database.keep(case, f"{'+'.join(ops[:3])}-{result.verdict}", self.seed)
        return self._add(Fault(result, ops, folder, dtypes=dict.fromkeys(case.dtypes)))

    def _count_unshrunk(self, result: Result) -> None:
        def kind(one: Result) -> str | None:
            return finding_id(one._replace(case=result.case))

        alike = (fault for fault in self.faults if kind(fault.result) == kind(result))
        (next(alike, None) or self._add(Fault(result, result.case.ops))).count += 1

    def _add(self, fault: Fault) -> Fault:
        self.faults.append(fault)
        self.announce(fault)
        return fault
