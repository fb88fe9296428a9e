"""`run`, `collect` and `show` end alike: they hold a run against a baseline, print it, and set the status."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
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
    update_baseline: options.UpdateBaseline = False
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
        from ..findings.grouping import Grouping

        options.chosen(self.verdicts, Verdict, "verdict")
        options.chosen([self.by], Grouping, "grouping")
        check_distinct([self.json], [*files, self.baseline])
        check_baseline(self.baseline, self.update_baseline, files)

    def present(self, run: Run, *, is_kept: bool = True, remark: str = "") -> None:
        from .. import api
        from ..baselines.assessment import conclusion_of
        from ..findings.grouping import Grouping
        from ..terminal.ending import conclude
        from ..terminal.summary import summary_lines

        if self.baseline and self.update_baseline:
            with updating(self.baseline):
                api.update_baseline(run, self.baseline, strict=self.strict)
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


def check_baseline(baseline: Path | None, is_updated: bool, files: Sequence[Path | None]) -> None:
    from ..baselines import load_baseline

    if baseline is None:
        if is_updated:
            raise UsageError("--update-baseline needs --baseline FILE.")
    elif baseline.exists() or not is_updated:
        load_baseline(baseline)
    if baseline and is_updated:
        check_distinct([baseline], files)


@contextmanager
def updating(baseline: Path) -> Iterator[None]:
    """Says afterwards whether the baseline has changed."""
    before = baseline.read_bytes() if baseline.exists() else None
    yield
    state = "is up to date" if before == baseline.read_bytes() else "has been updated"
    typer.echo(printable(f"The baseline {baseline} {state}."))
