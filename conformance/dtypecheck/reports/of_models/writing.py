"""Writes the JUnit XML, the job summary and the page of a model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TextIO

from ...baselines.of_models import ModelAssessment
from ...models.comparing.results import CompareReport
from ...models.comparing.screen import effect_text
from ...models.spread.drift import error_text
from ...support.text import counted, markdown
from ..job_summary import table_row
from ..junit import JunitSuite, JunitTest, write_suites
from ..rendering import asset, render
from .charts import error_chart, range_chart
from .results import rulings

_MOST_LINES, _LONGEST_LINE, _MOST_ROWS = 200, 600, 20


def write_junit(assessment: ModelAssessment, file: TextIO) -> None:
    run = assessment.run
    suites = (
        JunitSuite(
            label,
            {"version": backend.version, "platform": backend.platform, "seed": run.seed},
            (
                JunitTest(run.subject, one.name, ruling, one.verdict, one.account)
                for one, ruling in rulings(assessment, label)
            ),
        )
        for label, backend in run.backends.items()
    )
    write_suites(suites, file)


def write_markdown(assessment: ModelAssessment, lines: Sequence[str], file: TextIO) -> None:
    """`lines` are those that the terminal shows."""
    run, ending = assessment.run, assessment.conclusion
    text = [f"## dtypecheck {markdown(run.subject.replace('/', ' '))}: {ending.word}", ""]
    text += [f"{markdown(ending.summary, _LONGEST_LINE)}.", ""]
    failures = [
        (one.backend, one.name, ruling.message)
        for backend in run.backends
        for one, ruling in rulings(assessment, backend)
        if ruling.fails
    ]
    if failures:
        text += [table_row(["Backend", "Part", "Failure"]), table_row(["---"] * 3)]
        text += [table_row(markdown(cell, 300) for cell in row) for row in failures[:_MOST_ROWS]]
        text += ["", f"{counted(len(failures), 'failure')} in all.", ""]
    # An indented block has no fence that a model's text could close.
    text += [f"    {line[:_LONGEST_LINE]}" for line in lines[:_MOST_LINES]]
    file.writelines(line + "\n" for line in text)


def write_page(
    assessment: ModelAssessment, lines: Sequence[str], traces: Sequence[CompareReport], file: TextIO
) -> None:
    """Each of `traces` has the error along the model on one backend."""
    sections = [(trace, error_chart(trace), range_chart(trace)) for trace in traces]
    page = render(
        "model.html.j2",
        run=assessment.run,
        conclusion=assessment.conclusion,
        lines=lines,
        sections=sections,
        effect_text=effect_text,
        error_text=error_text,
        style=asset("shared.css") + asset("model.css"),
    )
    file.writelines(page)
