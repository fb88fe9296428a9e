from __future__ import annotations

import itertools
import math
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from ..support.defaults import DEFAULT_BACKENDS, DEFAULT_TIMEOUT
from ..terminal.ending import conclude, last_line
from ..terminal.progress import progress_bar
from . import options
from .model_presentation import ModelPresentation
from .selection_options import SelectionOptions

_DEFAULT_SECONDS = 60


def command(
    backend: options.Backends = None,
    op: options.Ops = None,
    dtype: options.Dtypes = None,
    opset: options.Opset = None,
    exclude_op: options.ExcludeOps = None,
    exclude_dtype: options.ExcludeDtypes = None,
    seed: options.Seed = 0,
    seconds: Annotated[
        float | None,
        options.number("seconds", "--seconds", help="How long to draw. Default: 60, without --count."),
    ] = None,
    count: Annotated[int | None, options.number("count", "--count", help="How many examples.")] = None,
    start: Annotated[int, options.number("count", "--start", help="The number of the first example.")] = 0,
    database: Annotated[
        Path, Option("--database", metavar="FOLDER", help="Where failures are kept, and replayed from.")
    ] = Path("fuzz-failures"),
    shrink: Annotated[
        float, options.number("seconds", "--shrink", help="How long to shrink each new failure.")
    ] = 3,
    timeout: options.Timeout = DEFAULT_TIMEOUT,
    strict: options.Strict = False,
    supports: options.Supports = None,
    baseline: options.Baseline = None,
    update_baseline: options.UpdateBaseline = False,
    json: options.Json = None,
    verbose: options.Verbose = False,
) -> None:
    """Judge backends on random nodes and graphs, and keep one small failure for each fault."""
    from ..backends import Backend, BackendSpec
    from ..backends.scope import Scope
    from ..baselines import load_baseline
    from ..fuzzing import output as screen
    from ..fuzzing.campaign import Campaign, Fault
    from ..fuzzing.database import FailureDatabase
    from ..fuzzing.drawing import examples

    if seconds is None:
        seconds = _DEFAULT_SECONDS if count is None else math.inf
    selection = SelectionOptions(
        op=op, dtype=dtype, opset=opset, exclude_op=exclude_op, exclude_dtype=exclude_dtype
    ).selection()
    specs = {label: BackendSpec.parse(label) for label in backend or DEFAULT_BACKENDS}
    presentation, scope = ModelPresentation(baseline, update_baseline, json), Scope.of(supports or ())
    presentation.check(database)
    given = {"--op": ",".join(selection.ops), "--dtype": ",".join(selection.dtypes), "--opset": opset}
    given |= {
        "--exclude-op": ",".join(selection.exclude_ops),
        "--exclude-dtype": ",".join(selection.exclude_dtypes),
    }
    same_examples = [
        word for flag, text in {**given, "--seed": str(seed)}.items() if text for word in (flag, text)
    ]

    def announce(fault: Fault) -> None:
        typer.echo("\n".join(screen.fault_lines(fault, same_examples, verbose)))

    complete = False
    with ExitStack() as stack:
        backends = {label: stack.enter_context(Backend(specs[label], timeout=timeout)) for label in specs}
        campaign = Campaign(
            backends, selection, FailureDatabase(database), seed, strict, shrink, announce, scope
        )
        for one in backends.values():
            _ = one.info  # so that a backend that cannot start is refused, and starting is not timed
        try:
            campaign.replay()
            began = time.monotonic()
            numbers = itertools.islice(itertools.count(start), count)
            with progress_bar("examples") as progress, closing(examples(selection, seed, numbers)) as drawn:
                for done, example in enumerate(drawn):
                    if (elapsed := time.monotonic() - began) >= seconds or campaign.stopped:
                        break
                    progress(done, max(elapsed / seconds, done / (count or math.inf)))
                    campaign.try_example(example)
            complete = True
        finally:
            typer.echo("\n".join(screen.closing_lines(campaign)))
            conclusion = campaign.conclusion(complete)
            if baseline and complete:
                own_seed = load_baseline(baseline).seed if baseline.exists() else 0
                assessment = presentation.assess(campaign.as_model_run(complete, own_seed))
                presentation.present(assessment, [], list)
                conclusion = assessment.conclusion
            if json:
                screen.write_results(campaign, conclusion, json)
            if not complete:
                typer.echo(last_line(conclusion))
    conclude(conclusion)
