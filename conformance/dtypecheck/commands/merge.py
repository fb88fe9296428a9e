from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from ..support.text import counted, printable
from . import options


def command(
    shards: Annotated[list[Path], typer.Argument(metavar="RUN", help="Every shard of one run.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="RUN", help="The run file to write.")],
) -> None:
    """Join the shards of a run into one run file."""
    from .. import api

    shards = options.paths(shards)
    with api.merge(shards, output) as run:
        typer.echo(
            printable(f"{output} has {counted(len(run), 'case')} from {counted(len(shards), 'shard')}.")
        )
