"""Brings a baseline file in line with a run, and keeps its reasons, comments and other entries."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator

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

_LONGEST_REASON = 300


def update_baseline(run: Run, baseline: Baseline, strict: bool) -> None:
    """Only the cases and backends of the run are touched."""
    if doubt := next(_reasons_to_refuse(run), None):
        raise UsageError(f"The baseline {baseline.path} is not updated, since {doubt.rstrip('.')}.")
    if run.about.seed != baseline.seed:
        raise UsageError(f"The baseline {baseline.path} is for seed {baseline.seed}, not {run.about.seed}.")
    check_updatable([backend.label for backend in run.backends])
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


class _BackendUpdate:
    """Where the file also serves other platforms, what is learnt here is limited to this one."""

    def __init__(
        self, assessment: Assessment, baseline: Baseline, backend: RunBackend, text: BaselineText
    ) -> None:
        self._assessment, self._baseline, self._backend, self._text = assessment, baseline, backend, text
        self._expectations = assessment.expectations[backend.label]
        self._elsewhere = [platform for platform in baseline.platforms if platform != backend.platform]
        here = (backend.platform,) if self._elsewhere else ()
        self._blank = BaselineEntry(0, (), backend=backend_key(backend.label), platforms=here)

    def apply(self) -> None:
        for (label, entry), ids in self._assessment.stale.items():
            if label == self._backend.label:
                self._text.remove(entry, ids)
                if others := tuple(filter(entry.covers_platform, self._elsewhere)):
                    self._text.add("known", dataclasses.replace(entry, platforms=others), ids)
        cells, unsupported = self._support()
        self._text.add("supported", self._blank, cells)
        self._add_known(unsupported)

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

    def _add_known(self, gaps: set[str]) -> None:
        groups: dict[tuple[Verdict, object], tuple[str, list[Result]]] = {}
        listable = [verdict for verdict in Verdict if verdict.fails(self._assessment.strict)]
        for result in self._assessment.run.results(self._backend.label, {*listable, Verdict.UNSUPPORTED}):
            standing = self._assessment.standing(result)
            if standing in (Standing.NEW, Standing.LOST) or (
                result.id in gaps and standing is not Standing.KNOWN
            ):
                written = self._written_reason(result)
                groups.setdefault((result.verdict, _kind(result, written)), (written, []))[1].append(result)
        for (verdict, _), (written, results) in groups.items():
            reason = written or _reason(Finding(results))
            ids = [result.id for result in results]
            self._text.add(
                "known", dataclasses.replace(self._blank, reason=reason, kinds=(verdict.value,)), ids
            )

    def _written_reason(self, result: Result) -> str:
        """Returns what the file says of the same failure on another platform or version."""
        for entry in self._text.index.find(result.id):
            was_error = result.verdict is Verdict.UNSUPPORTED and Verdict.ERROR in entry.kinds
            if (result.verdict in entry.kinds or was_error) and backend_key(
                entry.backend
            ) == self._blank.backend:
                return entry.reason
        return ""


def _kind(result: Result, written: str) -> object:
    """Results share an entry if they share a written reason, a finding, or the words of a refusal."""
    if written:
        return written
    return diagnosis_of(result).symptom if result.verdict is Verdict.UNSUPPORTED else identity(result)


def _reason(finding: Finding) -> str:
    example = finding.reduced
    fault = " ".join((finding.cause or example.detail or example.verdict).split())
    return printable(f"{finding.title}: {fault}", _LONGEST_REASON)
