from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from ..support.text import printable
from . import options

DEFAULT_PAGE = Path("report.html")


def command(
    paths: Annotated[list[Path], typer.Argument(metavar="RUN", help="Run files, to show side by side.")],
    output: Annotated[
        Path | None,
        Option(
            "-o", "--output", metavar="PAGE", help=f"The page. Default, with no other file: {DEFAULT_PAGE}."
        ),
    ] = None,
    markdown: options.Markdown = None,
    junit: options.Junit = None,
    matrix_markdown: Annotated[
        Path | None, Option(metavar="FILE", help="Write the matrix of operators by dtypes as Markdown.")
    ] = None,
    matrix_csv: Annotated[Path | None, Option(metavar="FILE", help="Write that matrix as CSV.")] = None,
    scoreboard: Annotated[
        Path | None, Option(metavar="FOLDER", help="Write a site that ranks the backends, with their badges.")
    ] = None,
    baseline: options.Baseline = None,
    strict: options.Strict = False,
) -> None:
    """Write runs as an HTML page, a Markdown summary, JUnit XML, a support matrix or a scoreboard."""
    from ..reports.writing import report
    from ..runs import open_run

    files = {
        "markdown": markdown,
        "junit": junit,
        "matrix_markdown": matrix_markdown,
        "matrix_csv": matrix_csv,
        "scoreboard": scoreboard,
    }
    page = output or (None if any(files.values()) else DEFAULT_PAGE)
    with ExitStack() as stack:
        runs = [stack.enter_context(open_run(path)) for path in dict.fromkeys(options.paths(paths))]
        report(runs, page, **files, baseline=baseline, strict=strict)
    written = ", ".join(str(path) for path in (page, *files.values()) if path)
    typer.echo(printable(f"Wrote {written}."), err=True)  # a file may be /dev/stdout
