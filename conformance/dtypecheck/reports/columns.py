"""A report has a column for each backend of each run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from ..baselines import BaselineEntry, Standing
from ..baselines.assessment import Assessment, conclusion_of
from ..findings.grouping import Finding, group_findings
from ..judging.conclusions import Conclusion
from ..judging.results import Tally
from ..judging.verdicts import Verdict
from ..runs import Result, Run, RunBackend
from ..runs.scores import Score
from ..support.text import counted, listed


@dataclass(eq=False)
class Column:
    assessment: Assessment
    backend: RunBackend
    tally: Tally
    name: str  # unique in the report

    @property
    def run(self) -> Run:
        return self.assessment.run

    @property
    def origin(self) -> str:
        return self.backend.origin

    @property
    def score(self) -> Score:
        return self.assessment.scores[self.backend.label]

    @cached_property
    def findings(self) -> list[Finding]:
        """These fail the run. With a baseline, they hold only what is new or lost."""
        return group_findings(one for one in self.assessment.failures() if one.backend == self.backend.label)

    @cached_property
    def known_findings(self) -> list[Finding]:
        """These would fail the run, but for the baseline."""
        fresh = {result.id for finding in self.findings for result in finding.results}
        return group_findings(result for result in self.failing if result.id not in fresh)

    @cached_property
    def failing(self) -> list[Result]:
        """These results have a failing verdict, whatever the baseline says of them."""
        verdicts = [verdict for verdict in Verdict if verdict.fails(self.assessment.strict)]
        return list(self.run.results(self.backend.label, verdicts))

    @property
    def selected(self) -> list[str]:
        """Says what the run was restricted to, such as `ops Abs, Neg`."""
        chosen = ((key, value) for key, value in self.run.about.selection.items() if value)
        return [
            f"{key} {listed(map(str, value), 12) if isinstance(value, list) else value}"
            for key, value in chosen
        ]

    @cached_property
    def standings(self) -> list[tuple[Result, Standing]]:
        """Lists the results of which the baseline, if there is one, has something to say."""
        if self.assessment.baseline is None:
            return []
        label = self.backend.label
        stale = (
            self.run.result(case_id, label) for case_id in {i for ids in self.stale().values() for i in ids}
        )
        passing = [result for result in stale if result and result.verdict is Verdict.PASS]
        others = self.run.results(label, [verdict for verdict in Verdict if verdict is not Verdict.PASS])
        results = chain(sorted(passing, key=lambda one: one.id), others)
        return [(result, standing) for result in results if (standing := self.assessment.standing(result))]

    def results(self) -> Iterator[Result]:
        return self.run.results(self.backend.label)

    def stale(self) -> dict[BaselineEntry, list[str]]:
        stale = self.assessment.stale.items()
        return {entry: ids for (label, entry), ids in stale if label == self.backend.label}


def columns_of(assessments: Sequence[Assessment]) -> list[Column]:
    columns = [
        Column(assessment, backend, tally, backend.title)
        for assessment in assessments
        for backend, tally in zip(assessment.run.backends, assessment.tallies.values(), strict=True)
    ]
    for title in {column.name for column in columns}:
        _tell_apart([column for column in columns if column.backend.title == title])
    return columns


def _tell_apart(namesakes: Sequence[Column]) -> None:
    if len(namesakes) == 1:
        return
    for marks in (
        [column.backend.label for column in namesakes],
        [column.backend.platform for column in namesakes],
        [column.backend.version for column in namesakes],
        [column.origin for column in namesakes],
        [column.run.path.name for column in namesakes],
        [str(column.run.path) for column in namesakes],
        [f"run {number}" for number in range(1, len(namesakes) + 1)],
    ):
        if len(set(marks)) == len(marks):
            for column, mark in zip(namesakes, marks, strict=True):
                column.name += f" ({mark})"
            return


def conclusion(columns: Sequence[Column]) -> Conclusion:
    size = counted(sum(column.tally.verdicts.total() for column in columns), "result")
    return conclusion_of(_assessments(columns), size)


def notes(columns: Sequence[Column]) -> list[str]:
    """Lists what a reader must know before trusting the counts."""
    found = [note for assessment in _assessments(columns) for note in assessment.notes()]
    found += (f"{one.name}: {one.backend.scope_note}" for one in columns if one.backend.scope)
    return list(dict.fromkeys([*conclusion(columns).complaints, *found]))


def _assessments(columns: Sequence[Column]) -> list[Assessment]:
    return list(dict.fromkeys(column.assessment for column in columns))
