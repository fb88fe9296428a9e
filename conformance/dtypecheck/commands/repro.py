from __future__ import annotations

import textwrap
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ..support.defaults import DEFAULT_TIMEOUT
from ..support.errors import UsageError
from ..support.text import command_line, listed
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
    seconds: Annotated[
        float, options.number("seconds", "--seconds", help="How long to shrink; 0 keeps the case.")
    ] = 60,
    after: Annotated[
        list[str] | None,
        Option(
            "--after", metavar="CASE_ID", help="For an unstable case: one that came before it. Repeatable."
        ),
    ] = None,
    run: Annotated[
        Path | None, Option("--run", metavar="RUN", help="For an unstable case: the run that saw it.")
    ] = None,
) -> None:
    """Shrink a failure, and write a standalone script and a bug report."""
    from ..repro.writing import repro
    from ..runs.findings import group_findings
    from ..terminal.results import finding_lines

    if run:
        seed, after = _history_in(run, target, backend)
    dims = model_options.dims(dim)
    made = repro(
        target,
        backend,
        output,
        inputs=inputs or (),
        dims=dims,
        seed=seed,
        timeout=timeout,
        seconds=seconds,
        after=after or (),
    )
    assert made.result is not None
    facts = {
        "shapes": "only with symbolic extents; fixed shapes avoid it" * made.needs_symbolic_shapes,
        "found in": listed(map(repr, made.nodes), 12),
        "pass": ", ".join(made.passes),
        "report": str(output / "report.md"),
        "next": command_line("python", str(output / "repro.py")),
    }
    for line in finding_lines(group_findings([made.result])[0], facts, noun="", log=True):
        typer.echo(line)
    for heading, text in zip(("Before", "After"), made.models, strict=False):
        typer.echo(f"\n{heading}:\n{textwrap.indent(text, '  | ')}")


def _history_in(path: Path, case_id: str, backend: str) -> tuple[int, list[str]]:
    from ..backends import BackendSpec
    from ..runs import open_run

    label = str(BackendSpec.parse(backend))
    with open_run(path) as run:
        is_known = any(one.label == label for one in run.backends)
        if not is_known or (result := run.result(case_id, label)) is None:
            raise UsageError(f"{path} has no result of {case_id} on {label}.")
        return run.about.seed, list(result.before)
