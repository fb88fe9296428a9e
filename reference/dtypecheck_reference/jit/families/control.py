"""Lowers control flow. Python drives it, and the subgraph's nodes run as kernels."""

from __future__ import annotations

from collections.abc import Sequence

from ...errors import TypeConflict
from ...graphs.control_flow import check_arity, declared_element, flags, iterations
from ...graphs.loading import Node, Port
from ...shapes import axis_of
from .. import ir
from ..ir import Tensor
from ..lowering import LazyValue, Subgraph, lowering

Flags = Sequence[int] | None


@lowering("If")
def if_(cond: Tensor, *, then_branch: Subgraph, else_branch: Subgraph, node: Node) -> tuple[LazyValue, ...]:
    check_arity(then_branch.graph, 0, len(node.outputs))
    check_arity(else_branch.graph, 0, len(node.outputs))
    return tuple(then_branch() if cond.item() else else_branch())


@lowering("Loop")
def loop(
    trips: Tensor | None = None, cond: Tensor | None = None, *carried: LazyValue, body: Subgraph, node: Node
) -> tuple[LazyValue, ...]:
    check_arity(body.graph, len(carried) + 2, max(len(carried), len(node.outputs)) + 1)
    state: list[LazyValue] = [ir.as_tensor(True) if cond is None else cond, *carried]
    ports = body.graph.outputs[len(state) :]
    columns: list[list[LazyValue]] = [[] for _ in ports]
    if cond is None or cond.item():
        for number in iterations(None if trips is None else trips.item(), can_stop=cond is not None):
            state = _append_scan_outputs(body(ir.vector([number]).reshape(()), *state), columns)
            if cond is not None and not _tensors(state[:1])[0].item():
                break
    return (*state[1:], *map(_scan_output, columns, ports))


@lowering("Scan", since=9)
def scan(
    *inputs: Tensor,
    body: Subgraph,
    num_scan_inputs: int,
    scan_input_axes: Flags = None,
    scan_input_directions: Flags = None,
    scan_output_axes: Flags = None,
    scan_output_directions: Flags = None,
    node: Node,
) -> tuple[Tensor, ...]:
    carried, scanned = _states_and_scanned(inputs, num_scan_inputs)
    check_arity(body.graph, len(inputs), max(len(carried), len(node.outputs)))
    axes, directions = flags(scan_input_axes, len(scanned)), flags(scan_input_directions, len(scanned))
    sources = [
        x.moveaxis(axis, 0)[:: -1 if reverse else 1]
        for x, axis, reverse in zip(scanned, axes, directions, strict=True)
    ]
    ir.require(all(x.shape[0] == sources[0].shape[0] for x in sources), "The scanned axes differ in extent.")
    state: list[LazyValue] = [*carried]
    ports = body.graph.outputs[len(carried) :]
    columns: list[list[LazyValue]] = [[] for _ in ports]
    for time in iterations(sources[0].shape[0], can_stop=False):
        state = _append_scan_outputs(body(*state, *(source[time, ...] for source in sources)), columns)
    for column, reverse in zip(columns, flags(scan_output_directions, len(ports)), strict=True):
        if reverse:
            column.reverse()
    return (*_tensors(state), *map(_scan_output, columns, ports, flags(scan_output_axes, len(ports))))


@lowering("Scan")
def scan_batches(
    sequence_lens: Tensor | None,
    *inputs: Tensor,
    body: Subgraph,
    num_scan_inputs: int,
    directions: Flags = None,
    node: Node,
) -> tuple[Tensor, ...]:
    carried, scanned = _states_and_scanned(inputs, num_scan_inputs)
    ir.require(scanned[0].rank >= 2, "A scan input needs a batch axis and a sequence axis.")
    size, steps = scanned[0].shape[:2]
    lengths = (steps,) * size if sequence_lens is None else ir.ints(sequence_lens)
    ir.require(
        size > 0 and all(x.shape[:1] == (len(lengths),) for x in inputs), "The batch size is not valid."
    )
    ir.require(all(0 <= length <= steps for length in lengths), "A sequence's length is out of range.")
    columns: list[list[LazyValue]] = [[] for _ in body.graph.outputs]
    for n, length in enumerate(lengths):
        own = [x[n, ...] for x in carried] + [x[n, :length] for x in scanned]
        results = scan(
            *own, body=body, num_scan_inputs=num_scan_inputs, scan_input_directions=directions, node=node
        )
        padded = [x.get(ir.indices((steps, *x.shape[1:]))) for x in results[len(carried) :]]
        _append_scan_outputs([*results[: len(carried)], *padded], columns)
    return tuple(map(_scan_output, columns, body.graph.outputs))


@lowering("SequenceMap")
def sequence_map(
    sequence: list[Tensor], *others: LazyValue, body: Subgraph, node: Node
) -> tuple[LazyValue, ...]:
    check_arity(body.graph, len(others) + 1, len(node.outputs))
    lengths = {len(value) for value in (sequence, *others) if isinstance(value, list)}
    ir.require(len(lengths) == 1, f"Sequences of {sorted(lengths)} tensors cannot be mapped together.")
    columns: list[list[LazyValue]] = [[] for _ in node.outputs]
    for n, tensor in enumerate(sequence):
        _append_scan_outputs(
            body(tensor, *(other[n] if isinstance(other, list) else other for other in others)), columns
        )
    return tuple(map(_tensors, columns))


def _states_and_scanned(inputs: Sequence[Tensor], scanned: int) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
    ir.require(1 <= scanned <= len(inputs), f"There are not {scanned} inputs to scan.")
    return inputs[:-scanned], inputs[-scanned:]


def _append_scan_outputs(results: list[LazyValue], columns: list[list[LazyValue]]) -> list[LazyValue]:
    """Appends the last results to the columns, and gives the rest."""
    kept = len(results) - len(columns)
    for column, result in zip(columns, results[kept:], strict=True):
        column.append(result)
    return results[:kept]


def _tensors(values: Sequence[LazyValue]) -> list[Tensor]:
    tensors = [value for value in values if isinstance(value, Tensor)]
    if len(tensors) < len(values):
        raise TypeConflict("This output of the subgraph must be a tensor.")
    return tensors


def _scan_output(column: Sequence[LazyValue], port: Port, axis: int = 0) -> Tensor:
    tensors = _tensors(column)
    if any(tensor.dtype is not tensors[0].dtype for tensor in tensors):
        raise TypeConflict(f"The scan output {port.name!r} changes its type.")
    if tensors:
        return ir.stack(tensors, axis)
    dtype, shape = declared_element(port)
    return Tensor.empty((0, *shape), dtype).moveaxis(0, axis_of(axis, len(shape) + 1))
