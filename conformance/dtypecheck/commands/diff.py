from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from ..support.files import check_distinct, replacing
from . import options


def command(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="RUN", help="Two or more run files, or one of several backends."),
    ],
    bitwise: Annotated[bool, Option("--bitwise/--no-bitwise", help="Fail on every divergence.")] = False,
    regressions: Annotated[
        bool,
        Option("--regressions", help="Of an older and a newer run, fail only on what broke or was lost."),
    ] = False,
    complete: Annotated[
        bool, Option("--complete", help="Fail if a side lacks a case, or is unfinished.")
    ] = False,
    accept: Annotated[
        Path | None, Option(metavar="FILE", help="Known divergences, which do not fail.")
    ] = None,
    baseline: Annotated[
        Path | None, Option(metavar="FILE", help="Known failures: what follows from them does not fail.")
    ] = None,
    all_pairs: Annotated[bool, Option("--all-pairs", help="Compare unlike backends too.")] = False,
    kind: Annotated[
        list[str] | None, Option("--class", metavar="a,b", help="Show examples of these classes only.")
    ] = None,
    everything: options.Everything = False,
    json: options.Json = None,
    markdown: Annotated[Path | None, Option(metavar="FILE", help="Write a job summary.")] = None,
) -> None:
    """Compare runs of different platforms, backends or versions."""
    from .. import api
    from ..diffs import DivergenceKind, ReleaseChange, rendering
    from ..runs import open_run
    from ..terminal.ending import conclude

    kinds, paths = options.chosen(kind, [*DivergenceKind, *ReleaseChange], "class"), options.paths(paths)
    check_distinct([json, markdown], [*paths, accept, baseline])
    with ExitStack() as stack:
        runs = [stack.enter_context(open_run(path)) for path in paths]
        diff = api.diff(runs, accept=accept, all_pairs=all_pairs, baseline=baseline, regressions=regressions)
        conclusion = diff.conclusion(bitwise, complete)
    if json:
        rendering.write_diff_json(diff, bitwise, json)
    if markdown:
        with replacing(markdown) as fresh:
            fresh.write_text(
                "\n".join(rendering.markdown_lines(diff, bitwise, conclusion)) + "\n", encoding="utf-8"
            )
    for line in rendering.terminal_lines(diff, bitwise, kinds, everything):
        typer.echo(line)
    conclude(conclusion)
