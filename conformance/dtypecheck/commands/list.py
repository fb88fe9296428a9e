from __future__ import annotations

from typing import Annotated

import typer
from typer import Option

from ..support.files import check_distinct, write_json
from ..support.streams import output_failure
from . import options
from .selection_options import SelectionOptions


def command(
    asked: SelectionOptions,
    cases: Annotated[bool, Option("--cases", help="Print each case's id.")] = False,
    coverage: Annotated[
        bool, Option("--coverage", help="Say which cells of the matrix have a case.")
    ] = False,
    json: options.Json = None,
) -> None:
    """Count or list the selected cases."""
    from dtypecheck_generators import select

    from ..runner.selecting import require_cases
    from ..terminal.listing import coverage_lines, operator_lines

    selection = asked.selection()
    check_distinct([json], [asked.ids_from])
    if not coverage:
        require_cases(selection)
    if json:
        write_json(json, {}, "cases", (entry._asdict() for entry in select(selection)))
    if coverage:
        lines = coverage_lines(selection)
    else:
        lines = (entry.id for entry in select(selection)) if cases else operator_lines(selection)
    for line in lines:
        typer.echo(line)
        if output_failure():  # as after `| head`
            break
