"""`run`, `collect` and `show` end alike: they hold a run against a baseline, print it, and set the status."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from ..judging.verdicts import Verdict
from ..support.errors import UsageError
from ..support.files import check_distinct
from ..support.text import counted, printable
from . import options

if TYPE_CHECKING:
    from ..runs import Run


@dataclass(frozen=True)
class Presentation:
    baseline: options.Baseline = None
    update_baseline: Annotated[
        bool, Option("--update-baseline", help="Make or edit the baseline so that this run passes with it.")
    ] = False
    strict: options.Strict = False
    json: options.Json = None
    everything: options.Everything = False
    verdicts: Annotated[
        list[str] | None, Option("--verdict", metavar="a,b", help="Show these verdicts, not the failures.")
    ] = None
    by: Annotated[str, Option("--by", metavar="cause|op|dtype|case", help="What one finding stands for.")] = (
        "cause"
    )
    verbose: options.Verbose = False

    def check(self, *files: Path | None) -> None:
        """Refuses now what would otherwise be refused after the run. `files` must not be overwritten."""
        from ..baselines import load_baseline
        from ..findings.grouping import Grouping

        options.chosen(self.verdicts, Verdict, "verdict")
        options.chosen([self.by], Grouping, "grouping")
        check_distinct([self.json], [*files, self.baseline])
        if self.baseline is None:
            if self.update_baseline:
                raise UsageError("--update-baseline needs --baseline FILE.")
        elif self.baseline.exists() or not self.update_baseline:
            load_baseline(self.baseline)
        if self.baseline and self.update_baseline:
            check_distinct([self.baseline], files)

    def present(self, run: Run, *, is_kept: bool = True, remark: str = "") -> None:
        from .. import api
        from ..baselines.assessment import conclusion_of
        from ..findings.grouping import Grouping
        from ..terminal.ending import conclude
        from ..terminal.summary import summary_lines

        if self.baseline and self.update_baseline:
            before = self.baseline.read_bytes() if self.baseline.exists() else None
            api.update_baseline(run, self.baseline, strict=self.strict)
            state = "is up to date" if before == self.baseline.read_bytes() else "has been updated"
            typer.echo(printable(f"The baseline {self.baseline} {state}."))
        baseline = self.baseline if self.baseline and self.baseline.exists() else None
        assessment = api.assess(run, baseline, strict=self.strict)
        if self.json:
            assessment.write_json(self.json)
        verdicts = options.chosen(self.verdicts, Verdict, "verdict")
        by = options.chosen([self.by], Grouping, "grouping")[0]
        for line in summary_lines(
            assessment,
            verdicts=verdicts,
            by=by,
            everything=self.everything,
            log=self.verbose,
            is_kept=is_kept,
        ):
            typer.echo(line)
        conclude(conclusion_of([assessment], counted(len(run), "case") + remark))
