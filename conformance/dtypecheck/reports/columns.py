"""What a report sets side by side: each backend of each run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from ..baselines import BaselineEntry
from ..baselines.assessment import Assessment, conclusion_of
from ..judging.conclusions import Conclusion
from ..judging.results import Tally
from ..runs import Result, Run, RunBackend
from ..runs.findings import Finding, group_findings
from ..support.text import counted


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
        return self.backend.origin.removeprefix("unknown ")

    @cached_property
    def findings(self) -> list[Finding]:
        """What fails the run: with a baseline, only what is new or lost."""
        return group_findings(one for one in self.assessment.failures() if one.backend == self.backend.label)

    def results(self) -> Iterator[Result]:
        return self.run.results(self.backend.label)

    def stale(self) -> dict[BaselineEntry, list[str]]:
        stale = self.assessment.stale.items()
        return {entry: ids for (label, entry), ids in stale if label == self.backend.label}


def columns_of(assessments: Sequence[Assessment]) -> list[Column]:
    columns = [
        Column(assessment, backend, tally, backend.label)
        for assessment in assessments
        for backend, tally in zip(assessment.run.backends, assessment.tallies.values(), strict=True)
    ]
    for label in {column.name for column in columns}:
        _tell_apart([column for column in columns if column.backend.label == label])
    return columns


def _tell_apart(namesakes: Sequence[Column]) -> None:
    if len(namesakes) == 1:
        return
    for marks in (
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
    """What a reader must know before trusting the counts."""
    found = [note for assessment in _assessments(columns) for note in assessment.notes()]
    return list(dict.fromkeys([*conclusion(columns).complaints, *found]))


def _assessments(columns: Sequence[Column]) -> list[Assessment]:
    return list(dict.fromkeys(column.assessment for column in columns))
