from __future__ import annotations

import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Option

from ..support.defaults import DEFAULT_BACKENDS, DEFAULT_TIMEOUT
from ..support.errors import UsageError
from ..terminal.progress import progress_bar
from . import options, outcome


def command(
    ids: options.Ids = None,
    backend: options.Backends = None,
    op: options.Ops = None,
    dtype: options.Dtypes = None,
    suite: options.Suites = None,
    opset: options.Opset = None,
    keyword: options.Keyword = "",
    shard: options.Shard = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    timeout: options.Timeout = DEFAULT_TIMEOUT,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="RUN", help="Keep the run in this file.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Finish the run in RUN, if there is one.")] = False,
    baseline: options.Baseline = None,
    update_baseline: outcome.Update = False,
    strict: options.Strict = False,
    json: options.Json = None,
    everything: options.Everything = False,
    verdict: outcome.Verdicts = None,
    by: outcome.By = "cause",
) -> None:
    """Judge backends on generated cases."""
    from .. import api
    from ..baselines.entries import check_updatable

    if resume and output is None:
        raise UsageError("--resume needs the run file: give it with -o.")
    selection = options.selection(ids, op, dtype, suite, opset, keyword, shard)
    presentation = outcome.Presentation(baseline, update_baseline, strict, json, everything, verdict, by)
    presentation.check(output)
    if update_baseline:
        check_updatable(backend or ())
    with ExitStack() as stack:
        path = output or Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix="dtypecheck-")), "run.db"
        )
        try:
            with progress_bar() as progress:
                run = api.run(
                    path,
                    backend or DEFAULT_BACKENDS,
                    selection,
                    seed=seed,
                    jobs=jobs,
                    timeout=timeout,
                    resume=resume,
                    progress=progress,
                )
        except KeyboardInterrupt:
            hint = (
                "the same command with --resume finishes the run" if output else "-o would have kept the run"
            )
            print(f"dtypecheck: interrupted; {hint}.", file=sys.stderr)
            raise
        presentation.present(stack.enter_context(run))
