from __future__ import annotations

import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from dtypecheck_reference.errors import ModelError

from ..judging.conclusions import INTERRUPTED
from ..support.defaults import DEFAULT_TIMEOUT
from ..support.errors import UsageError
from ..support.files import write_json
from ..support.text import command_line
from ..terminal.ending import conclude, last_line
from ..terminal.progress import progress_bar
from . import model_options, options
from .model_presentation import ModelPresentation

if TYPE_CHECKING:
    from ..models.comparing.results import CompareReport


def command(
    model: model_options.Model,
    backend: options.Backends = None,
    inputs: model_options.Inputs = None,
    dim: model_options.Dims = None,
    seed: options.Seed = 0,
    timeout: options.Timeout = DEFAULT_TIMEOUT * 4,
    seconds: Annotated[
        float | None,
        options.number("seconds", "--seconds", help="Stop after so long, with what was judged."),
    ] = None,
    every_node: Annotated[
        bool, Option("--every-node", help="Also judge nodes that are like one already judged.")
    ] = False,
    as_if: Annotated[
        list[str] | None,
        Option("--as-if", metavar="float16|int32", help="Report the values that this type could not hold."),
    ] = None,
    strict: options.Strict = False,
    everything: options.Everything = False,
    verbose: options.Verbose = False,
    *,
    presentation: ModelPresentation,
) -> None:
    """Judge backends on your own model: node by node, in short windows, and as a whole."""
    from ..models.checking.check import Interrupted, check
    from ..models.checking.screen import announcer, report_lines
    from ..reports.of_models.results import run_of_check

    presentation.check(model)
    is_interrupted = False
    try:
        with progress_bar() as progress:
            report = check(
                model,
                backend or None,
                inputs=inputs or (),
                dims=model_options.dims(dim),
                seed=seed,
                timeout=timeout,
                seconds=seconds,
                every_node=every_node,
                as_if=[name.strip() for text in as_if or () for name in text.split(",")],
                progress=progress,
                on_result=announcer(strict, lambda line: print(line, file=sys.stderr, flush=True)),
            )
    except Interrupted as interruption:
        report, is_interrupted = interruption.report, True
    assessment = presentation.assess(run_of_check(report, model, seed, strict))
    status = INTERRUPTED if is_interrupted else assessment.conclusion.exit_status
    if presentation.json:
        head = {"model": str(model), **report.notes_as_json(), "exit_status": status}
        write_json(presentation.json, head, "results", report.as_json())
    flags = [
        word
        for flag, given in (("--input", inputs), ("--dim", dim))
        for text in given or ()
        for word in (flag, text)
    ]
    flags += ["--seed", str(seed)] if seed else []
    commands = {
        label: command_line("dtypecheck", "repro", str(model), "-b", label, *flags, "-o", "repro")
        for label in dict.fromkeys(result.backend for result in report.results)
    }

    def traces() -> list[CompareReport]:
        from ..models.comparing.compare import compare

        found = []
        for label in () if report.stopped else commands:
            with suppress(UsageError, ModelError):  # The page then has the check's report alone.
                sizes = model_options.dims(dim)
                found.append(
                    compare(model, None, [label], inputs=inputs or (), dims=sizes, seed=seed, timeout=timeout)
                )
        return found

    lines = report_lines(report, commands, strict=strict, everything=everything, log=verbose)
    presentation.present(assessment, list(lines), traces)
    if is_interrupted:
        typer.echo(last_line(assessment.conclusion))
        raise typer.Exit(status)
    conclude(assessment.conclusion)
