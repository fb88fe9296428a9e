"""Prints one line for each finding while a run goes on, so that nobody has to wait for its end."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

from ..baselines import Baseline
from ..baselines.expectations import Expectations, Standing
from ..findings.grouping import Finding
from ..judging.results import Result
from ..judging.verdicts import Verdict
from ..runs import RunMetadata
from ..support.text import printable
from .progress import say
from .results import WIDTH

MOST_PER_BACKEND = 20


class LiveFindings:
    """Prints the first result of each finding that fails the run."""

    def __init__(self, baseline: Baseline | None, strict: bool) -> None:
        self._baseline, self._strict = baseline or Baseline(Path()), strict
        self._expectations: dict[str, Expectations] = {}
        self._seen: defaultdict[str, set[str]] = defaultdict(set)  # The ids of findings, by backend.

    def note(self, result: Result, about: RunMetadata) -> None:
        seen = self._seen[result.backend]
        if result.verdict is Verdict.PASS or len(seen) > MOST_PER_BACKEND or not self._fails(result, about):
            return
        finding = Finding([result])
        if finding.id in seen:
            return
        seen.add(finding.id)
        if len(seen) > MOST_PER_BACKEND:
            line = f"{result.backend} has more findings, which are shown at the end"
        else:
            line = f"found {finding.id}, {result.verdict}, {result.backend}: {finding.title}, in {result.id}"
        say(printable(line, WIDTH))

    def _fails(self, result: Result, about: RunMetadata) -> bool:
        if not self._expectations:
            self._expectations = {
                backend.label: self._baseline.expectations(backend, about.seed) for backend in about.backends
            }
        standing = self._expectations[result.backend].standing(
            result.id, result.verdict, self._strict, result.case.edition
        )
        return standing in (Standing.NEW, Standing.LOST) or result.verdict is Verdict.SUITE_ERROR
