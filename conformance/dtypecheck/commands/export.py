from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from ..support.text import command_line, counted, printable
from . import options


def command(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Where to write the cases.")],
    ids: options.Ids = None,
    op: options.Ops = None,
    dtype: options.Dtypes = None,
    suite: options.Suites = None,
    opset: options.Opset = None,
    depth: options.Depth = "standard",
    keyword: options.Keyword = "",
    shard: options.Shard = None,
    seed: options.Seed = 0,
    no_answers: Annotated[
        bool, typer.Option("--no-answers", help="For a run elsewhere, whose outputs collect then judges.")
    ] = False,
) -> None:
    """Write cases as ONNX test folders."""
    from .. import api

    count = api.export(
        folder,
        options.selection(ids, op, dtype, suite, opset, keyword, shard, depth),
        seed=seed,
        answers=not no_answers,
    )
    typer.echo(printable(f"Wrote {counted(count, 'case')} to {folder}."))
    if no_answers:
        typer.echo(f"There: {command_line('sh', str(folder / 'run-all.sh'), 'PROGRAM')}")
        typer.echo(f"Then: {command_line('dtypecheck', 'collect', str(folder), '-o', 'run.db')}")
