from __future__ import annotations

import typer

from ..support.defaults import DEFAULT_BACKENDS, DEFAULT_TIMEOUT
from ..support.files import check_distinct, write_json
from ..support.text import command_line
from ..terminal.ending import conclude
from ..terminal.progress import progress_bar
from . import model_options, options


def command(
    model: model_options.Model,
    backend: options.Backends = None,
    inputs: model_options.Inputs = None,
    dim: model_options.Dims = None,
    seed: options.Seed = 0,
    timeout: options.Timeout = DEFAULT_TIMEOUT * 4,
    strict: options.Strict = False,
    json: options.Json = None,
    everything: options.Everything = False,
    verbose: options.Verbose = False,
) -> None:
    """Judge backends on your own model: node by node, in short windows, and as a whole."""
    from ..models.screen import report_lines
    from ..models.subject import check

    check_distinct([json], [model])
    with progress_bar() as progress:
        report = check(
            model,
            backend or DEFAULT_BACKENDS,
            inputs=inputs or (),
            dims=model_options.dims(dim),
            seed=seed,
            timeout=timeout,
            progress=progress,
        )
    if json:
        head = {"model": str(model), "warnings": report.warnings, "exit_status": report.exit_status(strict)}
        write_json(json, head, "results", report.as_json())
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
    for line in report_lines(report, commands, strict=strict, everything=everything, log=verbose):
        typer.echo(line)
    conclude(report.conclusion(strict))
