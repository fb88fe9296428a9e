from __future__ import annotations

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from ..support.defaults import DEFAULT_TIMEOUT
from ..support.errors import UsageError
from ..support.text import command_line, counted, listed, printable
from . import model_options, options
from .rerunning import last_example
from .trust import trusted_backend

if TYPE_CHECKING:
    from ..repro.writing import Repro
    from ..runs.lookup import FindingExample


_NEEDS_SYMBOLIC_SHAPES = "only with symbolic extents; fixed shapes avoid it"


def command(
    target: Annotated[
        str,
        Argument(
            metavar="CASE_ID|FINDING|RUN|MODEL",
            help="A case id, a finding's id, a run file for all its findings, a model, or a test folder.",
        ),
    ],
    backend: Annotated[
        str | None,
        Option(
            "-b", "--backend", metavar="BACKEND", help="The backend to ask. A finding or a run has its own."
        ),
    ] = None,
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
        Path | None,
        Option("--run", metavar="RUN", help="The run that has the finding, or that saw the unstable case."),
    ] = None,
    pytest: Annotated[
        bool, Option("--pytest", help="Also write a test that passes once it is fixed.")
    ] = False,
) -> None:
    """Shrink a failure, and write a standalone script and a bug report."""
    from ..repro.writing import repro
    from ..runs.database import is_database
    from ..runs.lookup import is_finding_id

    if is_database(Path(target)):
        return _write_all(Path(target), backend, output, timeout, seconds)
    example = None
    if run:
        example = _example_in(run, target, backend)
    elif is_finding_id(target) and not Path(target).exists():
        example = last_example(target, backend, "--run")
    if example:
        target, backend, seed = example.case_id, backend or example.backend, example.seed
        after = list(example.before)
    if backend is None:
        raise UsageError("Missing option -b: say which backend to ask, such as -b onnxruntime.")
    made = repro(
        target,
        backend,
        output,
        inputs=inputs or (),
        dims=model_options.dims(dim),
        seed=seed,
        timeout=timeout,
        seconds=seconds,
        after=after or (),
        pytest=pytest,
    )
    _print(made, backend)


def _print(made: Repro, backend: str) -> None:
    from ..backends import BackendSpec
    from ..backends.launch import split_command
    from ..findings.grouping import Finding
    from ..terminal.results import finding_lines

    assert made.result is not None
    python = split_command(dict(BackendSpec.parse(backend).options).get("python", "python"))
    facts = {
        "shapes": _NEEDS_SYMBOLIC_SHAPES if made.needs_symbolic_shapes else "",
        "found in": listed(map(repr, made.nodes), 12),
        "pass": ", ".join(made.passes),
        "report": str(made.folder / "report.md"),
        "test": str(made.test or ""),
        "next": command_line(*python, str(made.folder / "repro.py")),
    }
    for line in finding_lines(Finding([made.result]), facts, noun="", log=True):
        typer.echo(line)
    for heading, text in zip(("Before", "After"), made.models, strict=False):
        typer.echo(f"\n{heading}:\n{textwrap.indent(text, '  | ')}")


def _example_in(path: Path, target: str, backend: str | None) -> FindingExample:
    from ..backends import BackendSpec
    from ..runs import open_run
    from ..runs.lookup import FindingExample, finding_in, is_finding_id

    with open_run(path) as run:
        if is_finding_id(target):
            found = finding_in(run, target).example
            return FindingExample.of(found, run)._replace(
                backend=backend or trusted_backend(found.backend, path)
            )
        if backend is None:
            raise UsageError(f"Missing option -b: say which backend of {path} to ask for {target}.")
        label = str(BackendSpec.parse(backend))
        is_known = any(one.label == label for one in run.backends)
        if not is_known or (result := run.result(target, label)) is None:
            raise UsageError(f"{path} has no result of {target} on {label}.")
        return FindingExample.of(result, run)


def _write_all(path: Path, backend: str | None, output: Path, timeout: float, seconds: float) -> None:
    from ..repro.collection import INDEX, write_collection
    from ..runs import open_run
    from ..runs.filtering import labels_named
    from ..runs.lookup import failing_findings
    from ..terminal.results import brief_line

    with open_run(path) as run:
        labels = labels_named(run, [backend] if backend else [])
        findings = [one for one in failing_findings(run) if one.example.backend in labels]
        for label in {finding.example.backend for finding in findings} - {backend}:
            trusted_backend(label, path)
        seed = run.about.seed
    if not findings:
        return typer.echo(printable(f"Nothing fails in {path}, so nothing was written."))
    written = 0
    for finding, trouble in write_collection(findings, seed, output, timeout, seconds):
        typer.echo(brief_line(finding, len(labels) > 1))
        if trouble:
            typer.echo(f"  not reproduced: {printable(trouble, 200)}")
        written += not trouble
    typer.echo(
        printable(f"Reproduced {written:,} of {counted(len(findings), 'finding')}; see {output / INDEX}.")
    )
