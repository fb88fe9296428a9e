"""`check` and `compare` end alike: they hold a report against a baseline, write files, and set the status."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from ..support.files import check_distinct, writing_text
from . import options
from .presentation import check_baseline, updating

if TYPE_CHECKING:
    from ..baselines.of_models import ModelAssessment, ModelRun
    from ..models.comparing.results import CompareReport


_STYLE = re.compile(r"\x1b\[[0-9;]*m")


@dataclass(frozen=True)
class ModelPresentation:
    baseline: options.Baseline = None
    update_baseline: options.UpdateBaseline = False
    json: options.Json = None
    junit: options.Junit = None
    markdown: options.Markdown = None
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Write a page, with the error along the model as a chart.")
    ] = None

    def check(self, *files: Path | None) -> None:
        """Refuses now what would otherwise be refused after the work. `files` must not be overwritten."""
        check_distinct([self.json, self.junit, self.markdown, self.html], [*files, self.baseline])
        check_baseline(self.baseline, self.update_baseline, files)

    def assess(self, run: ModelRun) -> ModelAssessment:
        from ..baselines import Baseline, load_baseline
        from ..baselines.of_models import ModelAssessment
        from ..baselines.updating import update_model_baseline

        if self.baseline is None:
            return ModelAssessment(run)
        if self.update_baseline:
            with updating(self.baseline):
                old = (
                    load_baseline(self.baseline)
                    if self.baseline.exists()
                    else Baseline(self.baseline, seed=run.seed)
                )
                update_model_baseline(run, old)
        return ModelAssessment(run, load_baseline(self.baseline))

    def present(
        self, assessment: ModelAssessment, lines: Sequence[str], traces: Callable[[], Sequence[CompareReport]]
    ) -> None:
        """Prints the lines and writes the files. Only the page calls `traces`, for its charts."""
        from ..reports.of_models.results import baseline_lines

        lines = [*lines, *baseline_lines(assessment)]
        for line in lines:
            typer.echo(line)
        if not (self.junit or self.markdown or self.html):
            return
        from ..reports.of_models import writing

        plain = [_STYLE.sub("", line) for line in lines]
        if self.junit:
            with writing_text(self.junit) as file:
                writing.write_junit(assessment, file)
        if self.markdown:
            with writing_text(self.markdown) as file:
                writing.write_markdown(assessment, plain, file)
        if self.html:
            with writing_text(self.html) as file:
                writing.write_page(assessment, plain, traces(), file)
