from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from ..support.text import command_line, counted, printable
from . import options
from .selection_options import SelectionOptions


def command(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Where to write the cases.")],
    asked: SelectionOptions,
    seed: options.Seed = 0,
    no_answers: Annotated[
        bool, typer.Option("--no-answers", help="For a run elsewhere, whose outputs collect then judges.")
    ] = False,
) -> None:
    """Write cases as ONNX test folders."""
    from .. import api

    count = api.export(
        folder,
        asked.selection(),
        seed=seed,
        answers=not no_answers,
    )
    typer.echo(printable(f"Wrote {counted(count, 'case')} to {folder}."))
    if no_answers:
        typer.echo(f"There: {command_line('sh', str(folder / 'run-all.sh'), 'PROGRAM')}")
        typer.echo(f"Then: {command_line('dtypecheck', 'collect', str(folder), '-o', 'run.db')}")
