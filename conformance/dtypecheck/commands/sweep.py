from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ..support.errors import UsageError
from ..support.files import check_distinct, replacing, write_json
from ..support.text import printable
from . import options


def command(
    op: Annotated[str, Argument(metavar="OPERATOR", help="An element-wise operator of one or two inputs.")],
    backend: options.Backend = "onnxruntime",
    dtype: Annotated[str, Option("--dtype", metavar="NAME", help="The type of the inputs.")] = "float32",
    to: Annotated[str | None, Option("--to", metavar="NAME", help="The type that Cast gives.")] = None,
    attribute: Annotated[
        list[str] | None, Option("--attribute", metavar="NAME=VALUE", help="Repeatable.")
    ] = None,
    opset: Annotated[
        int | None,
        Option("--opset", metavar="N", min=7, max=999, help="Default: the oldest from 13 on that fits."),
    ] = None,
    shard: options.Shard = None,
    screen: Annotated[
        bool, Option("--screen/--no-screen", help="Let the JIT clear the results that it agrees with.")
    ] = True,
    plot: Annotated[
        Path | None, Option("--plot", metavar="FILE", help="Draw error against input, as SVG.")
    ] = None,
    json: options.Json = None,
    strict: options.Strict = False,
    timeout: options.Timeout = options.DEFAULT_TIMEOUT,
) -> None:
    """Try every input of one operator: all 2^32 values, or all pairs of 16-bit values."""
    from ..backends import Backend
    from ..runs.json_form import as_json
    from ..sweep.chart import svg_chart
    from ..sweep.running import run_sweep, shard_of
    from ..sweep.space import space_of
    from ..sweep.summary import json_head, json_ranges, summary_lines
    from ..terminal.ending import conclude
    from ..terminal.progress import progress_bar
    from ..terminal.results import log_lines

    space = space_of(op, dtype, [*(attribute or ()), *([f"to={to}"] if to else [])], opset)
    numbers = shard_of(space, options.shard_of(shard))
    if not numbers:
        raise UsageError(f"The shard {shard} holds none of the {space.size:,} inputs; use fewer shards.")
    check_distinct([plot, json])
    with Backend(backend, timeout=timeout) as runtime, progress_bar("inputs") as progress:
        if (narrow := runtime.info.float32) != "float32" and space.dtype.name == "float32":
            raise UsageError(
                f"A sweep measures float32 in its own ULP, and {backend} computes it in {narrow}."
            )
        # The JIT cannot vouch for itself.
        use_jit = screen and runtime.spec.name not in ("jit", "dtypecheck_reference.jit")
        sweep = run_sweep(space, runtime, numbers, use_jit=use_jit, progress=progress)
        conclusion = sweep.conclusion(runtime, strict)
    for line in summary_lines(sweep):
        typer.echo(printable(line, 400))
    if sweep.stop and sweep.stop.log:
        typer.echo("\n".join(log_lines(sweep.stop.log)))
    if json:
        results = {
            "exit_status": conclusion.exit_status,
            "results": list(map(as_json, sweep.results(backend))),
        }
        write_json(json, {**json_head(sweep), **results}, "ranges", json_ranges(sweep))
    if plot and sweep.bins.tried.any():
        with replacing(plot) as fresh:
            fresh.write_text(svg_chart(space, sweep.bins, printable(sweep.backend)), encoding="utf-8")
    conclude(conclusion)
