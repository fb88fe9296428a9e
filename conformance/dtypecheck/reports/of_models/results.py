"""Gives the reports of `check` and `compare` the one form that baselines and test runners take."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ...baselines.of_models import ModelAssessment, ModelResult, ModelRun
from ...judging.verdicts import Verdict
from ...models.checking.results import CheckReport
from ...models.comparing.results import CompareReport
from ...models.comparing.screen import output_text, suspect_lines
from ...support.text import listed, printable
from ...terminal.results import fact_lines
from ..rulings import Ruling, RulingState, stale_message

_MOST_SUSPECTS = 5


def run_of_check(report: CheckReport, model: Path, seed: int, strict: bool) -> ModelRun:
    results = []
    for view, result in zip(report.results, report.judged, strict=True):
        is_ours = view.verdict is Verdict.SUITE_ERROR
        fails = not is_ours and (view.verdict.fails(strict) or (report.is_blocked and not view.has_run))
        account = fact_lines(result, {"nodes": listed(map(repr, view.nodes), 12)}, None, log=True)
        results.append(
            ModelResult(view.id, view.backend, view.verdict, fails, view.detail, "\n".join(account))
        )
    backends = {backend.label: backend for backend in report.backends}
    return ModelRun("check", model, seed, backends, results, report.conclusion(strict))


def run_of_compare(report: CompareReport, model: Path, seed: int) -> ModelRun:
    results = [
        ModelResult("graph", backend, Verdict.ERROR, True, words) for backend, words in report.not_run.items()
    ]
    for output in report.outputs:
        suspects = [one for one in report.suspects if one.backend == output.backend][:_MOST_SUSPECTS]
        account = "\n".join(printable(line.indented) for line in suspect_lines(suspects))
        verdict = Verdict.PASS if output.agrees else Verdict.WRONG_VALUE
        error = None if output.problem else output.relative_error
        facts = not output.agrees, output_text(output), account, error
        results.append(ModelResult(f"output-{output.name}", output.backend, verdict, *facts))
    # A label may name the interpreter or two backends. Entries then go by the release of the last backend.
    backends = {one.backend: replace(report.backends[-1], label=one.backend) for one in results}
    backends |= {one.label: one for one in report.backends if one.label in backends}
    return ModelRun("compare", model, seed, backends, results, report.conclusion())


def rulings(assessment: ModelAssessment, backend: str) -> Iterator[tuple[ModelResult, Ruling]]:
    """Yields what each of a backend's results is to a test runner, and a failure for all else that fails."""
    ending = assessment.run.conclusion
    for result in assessment.run.results:
        if result.backend == backend:
            yield result, _ruling(assessment, result)
    others = [
        (case_id, stale_message(entry))
        for (label, entry), ids in assessment.stale.items()
        for case_id in ids
        if label == backend
    ]
    others += [("is complete", ending.stopped)] if ending.stopped else []
    others += [("the backend works", ending.idle[backend])] if ending.idle.get(backend) else []
    for name, words in others:
        yield (
            ModelResult(name, backend, Verdict.ERROR, True, words),
            Ruling(RulingState.FAILED, printable(words)),
        )


def _ruling(assessment: ModelAssessment, result: ModelResult) -> Ruling:
    said = printable(f"{result.verdict}: {result.detail}" if result.detail else result.verdict, 500)
    if result.verdict is Verdict.SUITE_ERROR:
        return Ruling(RulingState.OUR_FAULT, said)
    if entry := assessment.entry_for(result):
        return Ruling(RulingState.KNOWN, printable(f"known {result.verdict}: {entry.reason}", 500))
    if result.fails:
        return Ruling(RulingState.FAILED, said)
    return Ruling(RulingState.SKIPPED if result.verdict is Verdict.UNSUPPORTED else RulingState.PASSED, said)


def baseline_lines(assessment: ModelAssessment) -> Iterator[str]:
    """Says which failures are new, since the report above them shows the known ones too."""
    run = assessment.run
    for backend in run.backends if assessment.baseline else ():
        if new := [run.id_of(one.name) for one in assessment.new if one.backend == backend]:
            yield printable(f"New on {backend}: {listed(new, 4)}")
    for (_, entry), ids in assessment.stale.items():
        yield printable(
            f"No longer fails: {listed(ids, 4)} (entry {entry.number}); --update-baseline removes it."
        )
