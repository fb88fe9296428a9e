from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..support.defaults import DEFAULT_TIMEOUT
from ..support.files import check_distinct, write_json
from ..terminal.ending import conclude
from ..terminal.indented import print_lines
from . import model_options, options


def command(
    first: model_options.Model,
    second: Annotated[
        Path | None, Argument(metavar="[SECOND]", help="The converted, quantised or optimised model.")
    ] = None,
    backend: Annotated[
        list[str] | None,
        Option("-b", "--backend", metavar="BACKEND", help="One for both sides, or one for each."),
    ] = None,
    inputs: model_options.InputSets = None,
    dim: model_options.Dims = None,
    tolerance: model_options.Tolerance = None,
    verify: Annotated[
        bool, Option("--verify/--no-verify", help="Run the model with each suspect put right.")
    ] = True,
    seed: options.Seed = 0,
    timeout: options.Timeout = DEFAULT_TIMEOUT * 4,
    json: options.Json = None,
    everything: options.Everything = False,
) -> None:
    """Compare two models, or one on two backends, and name the nodes that make the outputs differ."""
    from ..models.comparing.compare import compare
    from ..models.comparing.screen import report_lines

    check_distinct([json], [first, second])
    report = compare(
        first,
        second,
        backend or (),
        inputs=inputs or (),
        dims=model_options.dims(dim),
        tolerance=tolerance,
        verify=verify,
        seed=seed,
        timeout=timeout,
    )
    if json:
        facts = report.as_json()
        nodes = facts.pop("nodes")
        write_json(json, facts, "nodes", nodes)
    print_lines(report_lines(report, everything), None if everything else 500)
    conclude(report.conclusion())
