from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..support.defaults import DEFAULT_TIMEOUT
from ..support.files import write_json
from ..terminal.ending import conclude
from ..terminal.indented import styled_lines
from . import model_options, options
from .model_presentation import ModelPresentation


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
    everything: options.Everything = False,
    *,
    presentation: ModelPresentation,
) -> None:
    """Compare two models, or one on two backends, and name the nodes that make the outputs differ."""
    from ..models.comparing.compare import compare
    from ..models.comparing.screen import report_lines
    from ..reports.of_models.results import run_of_compare

    presentation.check(first, second)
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
    assessment = presentation.assess(run_of_compare(report, second or first, seed))
    if presentation.json:
        facts = report.as_json()
        facts["exit_status"] = assessment.conclusion.exit_status
        nodes = facts.pop("nodes")
        write_json(presentation.json, facts, "nodes", nodes)
    lines = styled_lines(report_lines(report, everything), None if everything else 500)
    presentation.present(assessment, list(lines), lambda: [report])
    conclude(assessment.conclusion)
