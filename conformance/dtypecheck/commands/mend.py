from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ..support.defaults import DEFAULT_TIMEOUT
from ..support.files import check_distinct, write_json
from ..support.text import counted
from ..terminal.ending import conclude
from ..terminal.indented import Line, print_lines
from . import model_options, options

if TYPE_CHECKING:
    from ..models.mending.changes import MendEntry, MendReport


def command(
    model: model_options.Model,
    output: Annotated[Path, Option("-o", "--output", metavar="FILE", help="Where to write the new model.")],
    free_batch: Annotated[bool, Option("--free-batch", help="Make a frozen batch size symbolic.")] = False,
    float16: Annotated[
        bool, Option("--float16", help="Convert to float16, and keep few nodes in float32.")
    ] = False,
    original: Annotated[
        Path | None,
        Option("--original", metavar="MODEL", help="Restore from it the nodes that make the outputs differ."),
    ] = None,
    tolerance: model_options.Tolerance = None,
    backend: Annotated[
        list[str] | None,
        Option("-b", "--backend", metavar="BACKEND", help="Replace what it lacks or gets wrong. Repeatable."),
    ] = None,
    inputs: model_options.Inputs = None,
    dim: model_options.Dims = None,
    seed: options.Seed = 0,
    timeout: options.Timeout = DEFAULT_TIMEOUT * 4,
    json: options.Json = None,
) -> None:
    """Write a copy of your model without what stands in its way, and show that it computes the same."""
    from ..models.mending.mend import mend, refuse_overwriting

    for target in filter(None, (output, json)):
        refuse_overwriting(target, [model, original], inputs or ())
    check_distinct([output, json])
    report = mend(
        model,
        output,
        backend or (),
        free_batch=free_batch,
        float16=float16,
        original=original,
        tolerance=tolerance,
        inputs=inputs or (),
        dims=model_options.dims(dim),
        seed=seed,
        timeout=timeout,
    )
    if json:
        check_distinct([json], [Path(report.external_data)] if report.external_data else [])
        facts = dataclasses.asdict(report)
        changes = facts.pop("changes")
        head = {"model": str(model), "output": str(output), "exit_status": report.exit_status(), **facts}
        write_json(json, head, "changes", changes)
    print_lines(_lines(report, output), 500)
    conclude(report.conclusion())


def _lines(report: MendReport, output: Path) -> Iterator[Line]:
    yield from _section(counted(len(report.changes), "change"), report.changes)
    if report.evidence:
        yield Line("Evidence")
        yield from (Line(text, 1) for text in report.evidence)
    yield from _section("Left alone", report.notes)
    yield from _section("Not mended", report.not_mended)
    yield from (line for setup in report.setups for line in setup.lines())
    if report.written:
        yield Line(f"Wrote {output}" + (f" and {report.external_data}" if report.external_data else ""))


def _section(title: str, items: Sequence[MendEntry]) -> Iterator[Line]:
    if items:
        yield Line(title)
    yield from (Line(f"{item.kind:<9} {item}", 1) for item in items)
