from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ..support.defaults import DEFAULT_TIMEOUT
from ..support.text import command_line, listed, printable
from . import model_options, options


def command(
    target: Annotated[
        str,
        Argument(metavar="CASE_ID|MODEL", help="A case id, a model, or a test folder such as `fuzz` keeps."),
    ],
    backend: options.Backend,
    output: Annotated[Path, Option("-o", "--output", metavar="FOLDER", help="Where to write.")] = Path(
        "repro"
    ),
    inputs: model_options.Inputs = None,
    dim: model_options.Dims = None,
    seed: options.Seed = 0,
    timeout: options.Timeout = DEFAULT_TIMEOUT,
    seconds: Annotated[float, Option("--seconds", min=0, help="How long to shrink; 0 keeps the case.")] = 60,
) -> None:
    """Shrink a failure, and write a standalone script and a bug report."""
    from ..repro.writing import repro
    from ..terminal.summary import coloured

    dims = model_options.dims(dim)
    made = repro(
        target, backend, output, inputs=inputs or (), dims=dims, seed=seed, timeout=timeout, seconds=seconds
    )
    judgement = made.judgement
    typer.echo(
        f"{coloured(judgement.verdict, judgement.verdict)}  {printable(backend)}: {'+'.join(made.ops)}"
    )
    facts = {
        "found in": listed(map(repr, made.nodes), 12),
        "detail": judgement.detail,
        "input": judgement.witness.inputs if judgement.witness else "",
        "report": str(output / "report.md"),
    }
    for name, text in facts.items():
        if text:
            typer.echo(f"  {name:<8} {printable(text, 300)}")
    typer.echo(f"  {'next':<8} {command_line('python', str(output / 'repro.py'))}")
