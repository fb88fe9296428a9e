from __future__ import annotations

import dataclasses
import textwrap
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from ..judging.verdicts import Verdict
from ..support.defaults import DEFAULT_TIMEOUT
from ..support.files import check_distinct, write_json
from ..support.text import command_line, counted, listed
from ..terminal.ending import conclude
from ..terminal.indented import Line, print_lines
from . import model_options, options

if TYPE_CHECKING:
    from ..models.batch_sizes.pins import BatchReport
    from ..models.inspecting.inspect import Inspection
    from ..models.inspecting.uses import OperatorUse

_MOST_CONSTANTS = 8


def command(
    model: model_options.Model,
    backend: options.Backends = None,
    inputs: model_options.Inputs = None,
    dim: model_options.Dims = None,
    timeout: options.Timeout = DEFAULT_TIMEOUT,
    strict: Annotated[
        bool, typer.Option("--strict/--no-strict", help="Also fail on wide or pinning constants.")
    ] = False,
    json: options.Json = None,
    everything: options.Everything = False,
) -> None:
    """List at once what stands between your model and a backend. Needs no inputs."""
    from ..models.inspecting.inspect import inspect

    check_distinct([json], [model])
    dims = model_options.dims(dim)
    found = inspect(model, backend or None, inputs=inputs or (), dims=dims, timeout=timeout)
    if json:
        facts = dataclasses.asdict(found)
        uses = facts.pop("uses")
        write_json(
            json, {"model": str(model), "exit_status": found.exit_status(strict), **facts}, "uses", uses
        )
    target = [str(model), *(word for text in inputs or () for word in ("--input", text))]
    target += (word for text in dim or () for word in ("--dim", text))
    lines = _lines(found, target, None if everything else _MOST_CONSTANTS)
    print_lines(lines, None if everything else 200)
    conclude(found.conclusion(strict))


def _lines(found: Inspection, target: Sequence[str], most: int | None) -> Iterator[Line]:
    for backend in dict.fromkeys([use.backend for use in found.uses] + [one.backend for one in found.graphs]):
        yield from _backend_lines(
            backend, [use for use in found.uses if use.backend == backend], target, most
        )
        for graph in (graph for graph in found.blocked_graphs if graph.backend == backend):
            yield Line(f"{graph.verdict:<12} the whole model", 1)
            yield from (Line(text, 2) for text in textwrap.wrap(graph.detail, 156, max_lines=4))
            if graph.cause:
                yield Line(f"it {graph.cause}", 2)
            if graph.verdict.fails():
                yield _repro_line(target, backend)
    if found.not_covered:
        yield Line(f"Not judged, for want of a standard or a case: {listed(found.not_covered, 20)}")
    yield Line(counted(len(found.conflicts), "type conflict"))
    for conflict in found.conflicts:
        yield Line(f"{conflict.node}: {conflict.problem}", 1)
        yield from (Line(str(operand), 2) for operand in conflict.operands)
    yield Line(f"{counted(len(found.wide_constants), 'int64 constant')} would not survive int32")
    rows = [
        f"{one.name!r}: {one.value} would become {one.as_int32}"
        + (f", in {listed(one.readers, 2)}" if one.readers else "")
        for one in found.wide_constants
    ]
    yield from _shortened(rows, most)
    yield from _batch_lines(found.batch, most)
    if found.sizes:
        yield Line(f"Tried with {', '.join(f'{name}={size}' for name, size in found.sizes.items())}")
    yield from (line for setup in found.setups for line in setup.lines(everything=most is None))
    yield from map(Line, found.warnings)
    troubled = dict.fromkeys(use.backend for use in found.uses if use.verdict is not Verdict.PASS)
    flags = [word for backend in troubled for word in ("-b", backend)]
    if found.batch.pins:
        flags.append("--free-batch")
    if flags or found.conflicts:
        yield Line("To mend what can be mended:")
        yield Line(
            command_line("dtypecheck", "mend", *target, *flags, "-o", "mended.onnx"), 1, is_command=True
        )


def _backend_lines(
    backend: str, uses: Sequence[OperatorUse], target: Sequence[str], most: int | None
) -> Iterator[Line]:
    lacking = [use for use in uses if use.verdict is Verdict.UNSUPPORTED]
    wrong = [use for use in uses if use.verdict.fails()]
    yield Line(f"{backend}: of {len(uses)} typed operators, lacks {len(lacking)} and gets {len(wrong)} wrong")
    for use in lacking + wrong:
        yield Line(f"{use.verdict:<12} {use.op} {use.types}, in {listed(map(repr, use.nodes), 1)}", 1)
        if use.verdict.fails():
            yield Line(use.detail, 2)
            yield _repro_line(target if use.tried else [use.case], backend)
    noted = [use for use in uses if use.note]
    if noted and most is not None:
        ops = listed(dict.fromkeys(use.op for use in noted), 6)
        yield Line(f"{'note':<12} faults that these nodes did not meet (--all shows them): {ops}", 1)
    for use in noted if most is None else ():
        yield Line(f"{'note':<12} {use.case or f'{use.op} {use.types}'}: {use.note}", 1)


def _repro_line(target: Sequence[str], backend: str) -> Line:
    return Line(
        command_line("dtypecheck", "repro", *target, "-b", backend, "-o", "repro"), 2, is_command=True
    )


def _batch_lines(batch: BatchReport, most: int | None) -> Iterator[Line]:
    if batch.size:
        yield Line(
            f"The batch size is pinned to {batch.size} by {counted(len(batch.pins), 'constant')}"
            if batch.pins
            else "No constant pins the batch size"
        )
    if batch.fixed_inputs:
        yield Line(f"the first extent is fixed in the inputs {listed(map(repr, batch.fixed_inputs), 8)}", 1)
    rows = [
        (f"{pin.constant!r} = {pin.value}, in {pin.node}" if pin.constant else pin.node)
        + (", which raises nothing" if pin.silent else "")
        for pin in batch.pins
    ]
    yield from _shortened(rows, most and 4 * most)
    if batch.mixing:
        yield Line(f"the rows of a batch affect one another at {listed(batch.mixing, 1)}", 1)
    if batch.stopped:
        yield Line(f"The search for constants that pin the batch size is not complete: {batch.stopped}")


def _shortened(rows: Sequence[str], most: int | None) -> Iterator[Line]:
    yield from (Line(row, 1) for row in rows[:most])
    if most is not None and len(rows) > most:
        yield Line(f"and {len(rows) - most} more (--all shows them)", 1)
