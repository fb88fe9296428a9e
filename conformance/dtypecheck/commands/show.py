from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument

from . import options, outcome


def command(
    path: Annotated[Path, Argument(metavar="RUN", help="A run file.")],
    baseline: options.Baseline = None,
    update_baseline: outcome.Update = False,
    strict: options.Strict = False,
    json: options.Json = None,
    everything: options.Everything = False,
    verdict: outcome.Verdicts = None,
    by: outcome.By = "cause",
    verbose: options.Verbose = False,
) -> None:
    """Summarise a run file, with the exit status of its run."""
    from ..runs import open_run

    presentation = outcome.Presentation(
        baseline, update_baseline, strict, json, everything, verdict, by, verbose
    )
    presentation.check(path)
    with open_run(path) as run:
        presentation.present(run)
