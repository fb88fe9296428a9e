"""Implements the operators that run a subgraph."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...allowed import Allowance, Allowed, Reason, carry
from ...dtypes import Array, at
from ...errors import InvalidInput, InvalidModel, TypeConflict
from ...graphs.control_flow import check_arity, declared_element, flags, iterations
from ...graphs.loading import Graph, Node, Port
from ...limits import checked_shape
from ...shapes import axis_of
from ..combinators.readings import open_shape
from ..evaluation import Scope
from ..operators import Family, ints, unknown
from .padding import framed
from .sequences import joined

family = Family("control")

_ACCURACY = "that of the operators in its subgraph"
_NO_STEPS = "the shape of the empty scan output without steps, unless the body declares it"


@family.operator("If", _ACCURACY, sized_by=(0,))
def if_(
    cond: Array, *, then_branch: Graph, else_branch: Graph, node: Node, scope: Scope
) -> tuple[Allowed, ...]:
    for branch in (then_branch, else_branch):
        check_arity(branch, 0, len(node.outputs))
    return tuple(scope.run(then_branch if cond.item() else else_branch))


@family.operator("Loop", _ACCURACY, unspecified=_NO_STEPS, sized_by=(0, 1))
def loop(
    trips: Array | None, cond: Array | None, *initial: Allowed, body: Graph, node: Node, scope: Scope
) -> tuple[Allowed, ...]:
    count, states = len(initial), list(initial)
    check_arity(body, 2 + count, 1 + max(len(node.outputs), count))
    going, doubtful = Allowance(np.array(True) if cond is None else cond), False
    steps: list[list[Allowed]] = []
    numbers = iterations(None if trips is None else trips.item(), can_stop=cond is not None)
    while (cond is None or going.value.item()) and (number := next(numbers, None)) is not None:
        results = scope.step(body, [Allowance(np.array(number, np.int64)), going, *states])
        going, states = _tensor(results[0]), results[1 : 1 + count]
        doubtful |= cond is not None and bool(going.uncertain().any())
        steps.append(results[1 + count :])
    scanned = enumerate(body.outputs[1 + count :])
    outputs = [*states, *(_stacked([step[n] for step in steps], port) for n, port in scanned)]
    return tuple(map(unknown, outputs) if doubtful else outputs)


@family.operator("Scan", _ACCURACY, since=9, unspecified=_NO_STEPS)
def scan(
    *inputs: Allowance,
    body: Graph,
    num_scan_inputs: int,
    scan_input_axes: Sequence[int] | None = None,
    scan_input_directions: Sequence[int] | None = None,
    scan_output_axes: Sequence[int] | None = None,
    scan_output_directions: Sequence[int] | None = None,
    node: Node,
    scope: Scope,
) -> tuple[Allowance, ...]:
    count = _state_count(inputs, num_scan_inputs)
    check_arity(body, len(inputs), max(len(node.outputs), count))
    reading = flags(scan_input_axes, num_scan_inputs), flags(scan_input_directions, num_scan_inputs)
    sources = list(map(_elements, inputs[count:], *reading))
    if len({len(elements) for elements in sources}) > 1:
        raise InvalidInput("The scan inputs differ in length.")
    states: Sequence[Allowed] = inputs[:count]
    steps = []
    for elements in zip(*sources, strict=True):
        results = scope.step(body, [*states, *elements])
        states = results[:count]
        steps.append(results[count:])
    ports = body.outputs[count:]
    writing = zip(
        ports, flags(scan_output_axes, len(ports)), flags(scan_output_directions, len(ports)), strict=True
    )
    scanned = (
        _stacked([step[n] for step in (steps[::-1] if backwards else steps)], port, axis)
        for n, (port, axis, backwards) in enumerate(writing)
    )
    return (*map(_tensor, states), *scanned)


@family.operator("Scan", _ACCURACY, unspecified="scan outputs past a sequence's length")
def batched_scan(
    sequence_lens: Array | None,
    *inputs: Allowance,
    body: Graph,
    num_scan_inputs: int,
    directions: Sequence[int] | None = None,
    node: Node,
    scope: Scope,
) -> tuple[Allowance, ...]:
    count = _state_count(inputs, num_scan_inputs)
    batches, longest = inputs[count].shape[:2]
    lengths = [longest] * batches if sequence_lens is None else ints(sequence_lens)
    if not (lengths and min(lengths) >= 0 and max(lengths) <= longest):
        raise InvalidInput(f"Sequences of up to {longest} steps cannot have the lengths {lengths}.")
    rows = []
    for length, *row in zip(lengths, *map(_elements, inputs), strict=True):
        results = scan(
            *row[:count],
            *(_part(source, slice(length)) for source in row[count:]),
            body=body,
            num_scan_inputs=num_scan_inputs,
            scan_input_directions=directions,
            node=node,
            scope=scope,
        )
        rows.append([*results[:count], *(_lengthened(result, longest) for result in results[count:])])
    return tuple(_stacked(column, port) for port, *column in zip(body.outputs, *rows, strict=True))


@family.operator("SequenceMap", _ACCURACY)
def sequence_map(
    first: list[Allowance], *others: Allowed, body: Graph, node: Node, scope: Scope
) -> tuple[list[Allowance], ...]:
    check_arity(body, 1 + len(others), len(node.outputs))
    sources = [other if isinstance(other, list) else [_tensor(other)] * len(first) for other in others]
    if any(len(source) != len(first) for source in sources):
        raise InvalidInput("The sequences differ in length.")
    samples = [scope.step(body, sample) for sample in zip(first, *sources, strict=True)]
    return tuple([_tensor(sample[n]) for sample in samples] for n in range(len(node.outputs)))


def _tensor(value: Allowed) -> Allowance:
    """Returns the tensor as a later node may take it."""
    if not isinstance(value, Allowance):
        raise TypeConflict("The subgraph gives a sequence or an empty optional in place of a tensor.")
    return value.onward or value


def _state_count(inputs: Sequence[Allowance], num_scan_inputs: int) -> int:
    if not 0 < num_scan_inputs <= len(inputs):
        raise InvalidModel(f"{num_scan_inputs} of {len(inputs)} inputs cannot be scanned.")
    return len(inputs) - num_scan_inputs


def _part(x: Allowance, *index: int | slice) -> Allowance:
    return carry(lambda whole: whole[at(*index, ...)], x)


def _elements(x: Allowance, axis: int = 0, backwards: int = 0) -> list[Allowance]:
    axis = axis_of(axis, len(x.shape))
    elements = [_part(x, *[slice(None)] * axis, n) for n in iterations(x.shape[axis], can_stop=False)]
    return elements[::-1] if backwards else elements


def _stacked(steps: Sequence[Allowed], port: Port, axis: int = 0) -> Allowance:
    if steps:
        tensors = list(map(_tensor, steps))
        settled = all(tensor.shape_known for tensor in tensors)
        return open_shape(joined(tensors, axis, True), Reason.NONE if settled else Reason.UNCERTAIN_INPUT)
    dtype, shape = declared_element(port)
    axis = axis_of(axis, len(shape) + 1)
    empty = np.empty(checked_shape((*shape[:axis], 0, *shape[axis:])), dtype.numpy)
    return (
        Allowance(empty) if port.shape == shape else Allowance(empty, shape_known=False, check=_has_elements)
    )


def _has_elements(actual: Array) -> str | None:
    return "a scan output without steps has no elements" if actual.size else None


def _lengthened(x: Allowance, length: int) -> Allowance:
    beyond = np.arange(length, dtype=np.int64).reshape(-1, *[1] * (len(x.shape) - 1)) >= x.shape[0]
    return framed(x, {0: (0, length - x.shape[0])}).unspecified(beyond, Reason.NOT_STATED)
