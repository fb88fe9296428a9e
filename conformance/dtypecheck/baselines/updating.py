"""Brings a baseline file in line with a run, and keeps its reasons, comments and other entries."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from dtypecheck_generators.catalog.ids import cell_of

from ..findings.grouping import Finding
from ..findings.identity import diagnosis_of, identity
from ..judging.verdicts import Verdict
from ..runs import Result, Run, RunBackend
from ..support.errors import UsageError
from ..support.text import printable
from .assessment import Assessment
from .editing import BaselineText
from .entries import BaselineEntry, backend_key, check_updatable
from .expectations import Baseline, Standing
from .of_models import ModelAssessment, ModelRun

_LONGEST_REASON = 300
_ROOM_FOR_ERROR = 1.5


class _Remark(NamedTuple):
    """What the file's author says of a failure, and so of further cases that show it."""

    reason: str
    cpu_dependent: bool = False


def update_baseline(run: Run, baseline: Baseline, strict: bool) -> None:
    """Only the cases and backends of the run are touched."""
    _check_updatable(baseline, run.about.seed, [one.label for one in run.backends], _reasons_to_refuse(run))
    edition = max(baseline.edition, run.about.edition)
    baseline = dataclasses.replace(baseline, edition=edition, report_on_new_platforms=())
    assessment, text = Assessment(run, baseline, strict), BaselineText(baseline)
    for backend in run.backends:
        _BackendUpdate(assessment, baseline, backend, text).apply()
    text.save(
        sorted({*baseline.platforms, *(backend.platform for backend in run.backends)}), baseline.edition
    )


def _reasons_to_refuse(run: Run) -> Iterator[str]:
    """A backend that did not work contradicts every entry, and an update would delete them all."""
    if run.about.stopped:
        yield run.about.stopped
    if not run.about.complete:
        yield f"{run.path} is incomplete"
    idle, tallies = run.idle(), run.tallies()
    for backend in run.backends:
        label, tally = backend.label, tallies[backend.label]
        if words := run.about.unusable.get(label):
            yield f"{label} passed no case, and runs no trivial float32 model either: {words}"
        if label in idle:
            yield f"no case ran on {label}; select also some that it runs"
        # Outputs made elsewhere cannot be tried on a trivial model.
        if backend.name == "outputs" and not (tally.verdicts[Verdict.PASS] or tally.elements):
            yield f"{label} holds no outputs"


def update_model_baseline(run: ModelRun, baseline: Baseline) -> None:
    """Only the entries of that command, model and backends are touched."""
    ending = run.conclusion
    doubts = [ending.stopped, *ending.complaints, "dtypecheck itself has failed" if ending.own_faults else ""]
    _check_updatable(baseline, run.seed, run.backends, filter(None, doubts))
    assessment, text = ModelAssessment(run, baseline), BaselineText(baseline)
    for label, backend in run.backends.items():
        update = _EntryUpdate(baseline, backend, text)
        update.remove_stale(assessment.stale)
        for result in (one for one in assessment.new if one.backend == label):
            ids = [run.id_of(result.name)]
            update.remove_stale({(label, entry): ids for entry in assessment.entries_of(result)})
            # Another CPU gives a slightly different error.
            up_to = float(f"{result.error * _ROOM_FOR_ERROR:.2g}") if result.error else None
            remark = _Remark(printable(result.detail or result.verdict, _LONGEST_REASON))
            update.add_known(result.verdict, remark, ids, up_to)
    text.save(
        sorted({*baseline.platforms, *(one.platform for one in run.backends.values())}), baseline.edition
    )


def _check_updatable(baseline: Baseline, seed: int, labels: Collection[str], doubts: Iterator[str]) -> None:
    if doubt := next(doubts, None):
        raise UsageError(f"The baseline {baseline.path} is not updated, since {doubt.rstrip('.')}.")
    if seed != baseline.seed:
        raise UsageError(f"The baseline {baseline.path} is for seed {baseline.seed}, not {seed}.")
    check_updatable(labels)


class _EntryUpdate:
    """Where the file also serves other platforms, what is learnt here is limited to this one."""

    def __init__(self, baseline: Baseline, backend: RunBackend, text: BaselineText) -> None:
        self._backend, self._text = backend, text
        self._elsewhere = [platform for platform in baseline.platforms if platform != backend.platform]
        here = (backend.platform,) if self._elsewhere else ()
        self._blank = BaselineEntry(0, (), backend=backend_key(backend.label), platforms=here)

    def remove_stale(self, stale: Mapping[tuple[str, BaselineEntry], Collection[str]]) -> None:
        for (label, entry), ids in stale.items():
            if label == self._backend.label:
                self._text.remove(entry, ids)
                if others := tuple(filter(entry.covers_platform, self._elsewhere)):
                    self._text.add("known", dataclasses.replace(entry, platforms=others), ids)

    def add_known(
        self, verdict: Verdict, remark: _Remark, ids: Collection[str], up_to: float | None = None
    ) -> None:
        entry = dataclasses.replace(self._blank, kinds=(verdict.value,), up_to=up_to, **remark._asdict())
        self._text.add("known", entry, ids)


class _BackendUpdate(_EntryUpdate):
    def __init__(
        self, assessment: Assessment, baseline: Baseline, backend: RunBackend, text: BaselineText
    ) -> None:
        super().__init__(baseline, backend, text)
        self._assessment, self._expectations = assessment, assessment.expectations[backend.label]

    def apply(self) -> None:
        self.remove_stale(self._assessment.stale)
        cells, unsupported = self._support()
        self._text.add("supported", self._blank, cells)
        self._add_failures(unsupported)

    def _support(self) -> tuple[set[str], set[str]]:
        """Returns the cells that are newly supported, and the cases within them that are not."""
        cells, unsupported = set(), set()
        for result in self._assessment.run.results(self._backend.label):
            if result.verdict is Verdict.UNSUPPORTED:
                unsupported.add(result.id)
            elif result.case.suite != "invalid" and result.elements and not result.verdict.fails():
                cells.add(cell_of(result.id))
        cells = {cell for cell in cells if not self._expectations.supported.find(cell)}
        return cells, {case_id for case_id in unsupported if cell_of(case_id) in cells}

    def _add_failures(self, gaps: set[str]) -> None:
        groups: dict[tuple[Verdict, object], tuple[_Remark | None, list[Result]]] = {}
        listable = [verdict for verdict in Verdict if verdict.fails(self._assessment.strict)]
        unlisted, remarks = [], defaultdict[object, set[_Remark | None]](set)
        for result in self._assessment.run.results(self._backend.label, {*listable, Verdict.UNSUPPORTED}):
            standing = self._assessment.standing(result)
            if standing is Standing.KNOWN:
                remarks[_kind(result)].add(self._written_remark(result))
            elif standing in (Standing.NEW, Standing.LOST) or result.id in gaps:
                unlisted.append(result)
        # Where a finding's known cases have several remarks, nothing says which holds for a new one.
        inherited = {kind: found.pop() for kind, found in remarks.items() if len(found) == 1}
        for result in unlisted:
            written = self._written_remark(result) or inherited.get(_kind(result))
            groups.setdefault((result.verdict, written or _kind(result)), (written, []))[1].append(result)
        for (verdict, _), (written, results) in groups.items():
            remark = written or _Remark(reason_for(Finding(results)))
            self.add_known(verdict, remark, [result.id for result in results])

    def _written_remark(self, result: Result) -> _Remark | None:
        """Returns what the file says of the same failure on another platform or version."""
        for entry in self._text.index.find(result.id):
            was_error = result.verdict is Verdict.UNSUPPORTED and Verdict.ERROR in entry.kinds
            if (result.verdict in entry.kinds or was_error) and backend_key(
                entry.backend
            ) == self._blank.backend:
                return _Remark(entry.reason, entry.cpu_dependent)
        return None


def _kind(result: Result) -> object:
    """Results share an entry if they share a verdict, and a finding or the words of a refusal."""
    is_refusal = result.verdict is Verdict.UNSUPPORTED
    return result.verdict, diagnosis_of(result).symptom if is_refusal else identity(result)


def reason_for(finding: Finding) -> str:
    example = finding.reduced
    fault = " ".join((finding.cause or example.detail or example.verdict).split())
    return printable(f"{finding.title}: {fault}", _LONGEST_REASON)
