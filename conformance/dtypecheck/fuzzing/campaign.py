"""Carries out one run of the fuzzer. It holds only counts and one record for each fault."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from dtypecheck_generators import Case, Entry, Selection
from dtypecheck_generators.fuzz import AllExcluded

from ..backends import Backend
from ..backends.scope import Scope
from ..baselines.of_models import ModelResult, ModelRun
from ..baselines.updating import reason_for
from ..findings.diagnosing import Diagnoser, with_diagnosis
from ..findings.grouping import Finding
from ..findings.identity import diagnosis_of, finding_id
from ..judging.asking.trial import Trial
from ..judging.conclusions import Conclusion
from ..judging.examining import examine, own_fault, result_of, stored
from ..judging.health import HealthMonitor, idle_backends
from ..judging.results import Result, StoredCase, Tally
from ..judging.verdicts import Verdict
from ..runner.examiner import described
from ..support.errors import UsageError
from ..support.text import counted
from .database import FailureDatabase, read_case
from .drawing import Example, space_of


@dataclass(eq=False)
class Fault:
    """Counts the examples that have one finding, and holds the first of them."""

    result: Result  # It has no backend if the example could not be built.
    folder: Path | None = None
    count: int = 0
    dtypes: dict[str, None] = field(default_factory=dict)  # This is an ordered set.


@dataclass
class Campaign:
    backends: Mapping[str, Backend]  # by label
    selection: Selection
    database: FailureDatabase
    seed: int
    strict: bool
    shrink_seconds: float
    announce: Callable[[Fault], None]
    scope: Scope  # If it is set, it replaces each backend's own.

    def __post_init__(self) -> None:
        space_of(self.selection)  # A selection that leaves nothing is refused before any backend starts.
        self.faults: dict[str | None, Fault] = {}  # The keys are the ids of findings.
        self._diagnosers = {label: Diagnoser(backend) for label, backend in self.backends.items()}
        self.tallies = {label: Tally() for label in self.backends}
        self._monitors = {label: HealthMonitor(backend) for label, backend in self.backends.items()}
        self.examples = self.replayed = self.no_longer_failing = 0
        self.stopped = ""  # why there is no point in going on

    def conclusion(self, complete: bool) -> Conclusion:
        ours = sum(fault.result.verdict is Verdict.SUITE_ERROR for fault in self.faults.values())
        theirs = len(self.faults) - ours
        counts = [f"{counted(self.examples, 'example')} of seed {self.seed}", counted(theirs, "fault")]
        tallies = zip(self.backends.values(), self.tallies.values(), strict=True)
        idle = idle_backends(tallies) if complete and (self.examples or not self.replayed) else {}
        return Conclusion(counts, bool(theirs), ours, complete, idle, self.stopped)

    def as_model_run(self, complete: bool, seed: int) -> ModelRun:
        """Gives each finding as a result. A baseline holds for any seed, so `seed` is the baseline's own."""
        results = [
            ModelResult(str(key), one.backend, one.verdict, True, reason_for(Finding([one])))
            for key, fault in self.faults.items()
            if (one := fault.result).verdict is not Verdict.SUITE_ERROR
        ]
        backends = {label: described(backend) for label, backend in self.backends.items()}
        return ModelRun("fuzz", None, seed, backends, results, self.conclusion(complete))

    def replay(self) -> None:
        for folder in self.database.kept():
            case = read_case(folder)
            if self.selection.admits(Entry(case.id, case.ops, case.dtypes, case.suite)):
                results = [self._examine(case, label, folder) for label in self.backends]
                self.replayed += 1
                self.no_longer_failing += not any(result.verdict.fails(self.strict) for result in results)

    def try_example(self, example: Example) -> None:
        try:
            case = example.case()
        except AllExcluded:
            raise
        except Exception as error:
            results = [own_fault(StoredCase(example.id, (), (), "fuzz"), "", error)] * len(self.backends)
            self._count(results[0])
        else:
            results = [self._examine(case, label) for label in self.backends]
        self.examples += 1
        for label, result in zip(self.backends, results, strict=True):
            self.tallies[label].add(result)
            self.stopped = self.stopped or self._monitors[label].reason_to_stop(result)

    def _examine(self, case: Case, label: str, folder: Path | None = None) -> Result:
        if what := (self.scope or self.backends[label].info.scope).first_outside(case):
            return Result(stored(case), label, Verdict.UNSUPPORTED, f"out of scope: {what}")
        result, trial = examine(case, self.backends[label])
        if result.verdict.fails(self.strict):
            diagnosed = self._diagnosers[label].diagnosed(result, case, trial)
            try:
                self._count(diagnosed, partial(self._kept, diagnosed, case, trial, folder))
            except UsageError:  # The backend does not start, or the database cannot be written.
                raise
            except Exception as error:
                self._count(own_fault(stored(case), label, error))
        return result

    def _count(self, result: Result, new_fault: Callable[[], Fault] | None = None) -> None:
        if (key := finding_id(result)) not in self.faults:
            self.faults[key] = new_fault() if new_fault and result.diagnosis else Fault(result)
            self.announce(self.faults[key])
        self.faults[key].count += 1
        self.faults[key].dtypes |= dict.fromkeys(diagnosis_of(result).dtypes)

    def _kept(self, result: Result, case: Case, trial: Trial, folder: Path | None) -> Fault:
        """Reduces a failure and stores it, unless it was replayed from `folder`, and so is small already."""
        if folder:
            return Fault(result, folder)
        small, trial, diagnosis = self._diagnosers[result.backend].reduced(case, trial, self.shrink_seconds)
        if diagnosis.is_reduced:
            result = with_diagnosis(result_of(small, result.backend, trial), diagnosis)
        name = f"{'+'.join(diagnosis_of(result).ops[:3])}-{result.verdict}"
        return Fault(result, self.database.keep(small, name, self.seed))
