"""Evaluates a graph, and checks the types of every node's inputs and outputs against its schema."""

from __future__ import annotations

import itertools
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..allowed import Allowance, Allowed
from ..allowed.reduced_precision import ARITHMETIC, REDUCED_PRECISIONS, as_stored
from ..dtypes import FLOAT32
from ..errors import InvalidInput, ModelError, TooLarge, TypeConflict
from ..feeds import bind_feeds, type_of
from ..graphs.loading import Graph, Node
from ..limits import LIMITS, check_rank
from ..mapping.maps import note_read
from ..signatures import ValueType
from ..tensors import Value
from .declared import covering, with_error
from .float_defaults import or_written_defaults
from .layouts import Layouts, or_other_layout
from .noise import NOISE
from .operators import OPERATORS, certain, conventional, tensors_of


@dataclass(frozen=True)
class Scope:
    """Holds the values that a subgraph can see."""

    values: Mapping[str, Allowed]
    bounded: bool = True
    steps: Iterator[int] = field(default_factory=itertools.count)  # shared by all the loops of one evaluation
    # Each node of the graph itself is evaluated by this, if not by `evaluate_node`.
    evaluate: Callable[[Node, Sequence[Allowed], Scope], list[Allowed]] | None = None
    layouts: Layouts = field(default_factory=Layouts)

    def step(self, body: Graph, inputs: Sequence[Allowed]) -> list[Allowed]:
        """Runs one iteration of a loop. All loops share one count, since nested loops multiply."""
        if next(self.steps) >= (most := LIMITS.get().iterations):
            raise TooLarge(f"The loops do not end within the limit of {most:,} iterations in all.")
        return self.run(body, inputs)

    def run(self, graph: Graph, inputs: Sequence[Allowed] | Mapping[str, Allowed] = ()) -> list[Allowed]:
        if not isinstance(inputs, Mapping):
            inputs = dict(zip((port.name for port in graph.inputs), inputs, strict=False))
        local: dict[str, Allowed] = {name: Allowance(array) for name, array in graph.initializers.items()}
        local.update(inputs)
        inner = Scope(ChainMap(local, self.values), self.bounded, self.steps, None, self.layouts)  # type: ignore[arg-type]
        for node, finished in zip(graph.nodes, graph.last_uses, strict=True):
            operands = [inner.values[name] if name else None for name in node.inputs]
            results = (self.evaluate or evaluate_node)(node, operands, inner)
            local.update(zip(node.outputs, results, strict=False))
            for name in finished:
                local.pop(name, None)
        return [inner.values[port.name] for port in graph.outputs]


def evaluate(graph: Graph, inputs: Sequence[Any] | Mapping[str, Any], bounded: bool = True) -> list[Allowed]:
    """Returns what the spec allows for each output. Without `bounded`, only the values are of use."""
    feeds = {name: certain(value) for name, value in bind_feeds(graph, inputs).items()}
    outputs = run_graph(graph, feeds, bounded)
    check_declared(graph, outputs)
    return outputs


def run_graph(graph: Graph, feeds: Mapping[str, Allowed], bounded: bool) -> list[Allowed]:
    """Runs a graph that has no outer scope. Where an operator has two layouts, it follows both."""
    scope = Scope({}, bounded)
    outputs = scope.run(graph, feeds)
    if bounded and scope.layouts.was_asked:
        with suppress(ModelError):  # The graph may be built on the usual layout.
            others = Scope({}, layouts=Layouts(is_other=True)).run(graph, feeds)
            return list(map(or_other_layout, outputs, others))
    return outputs


def count_iterations(graph: Graph, inputs: Mapping[str, Any]) -> int:
    """Counts the iterations of all the graph's loops together."""
    scope = Scope({}, bounded=False)
    scope.run(graph, {name: certain(value) for name, value in bind_feeds(graph, inputs).items()})
    return next(scope.steps)


def check_declared(graph: Graph, outputs: Sequence[Allowed]) -> None:
    for port, output in zip(graph.outputs, outputs, strict=True):
        kind = _type(output)
        if port.type and kind and kind != port.type._replace(optional=False):
            raise TypeConflict(f"The output {port.name!r} is declared as {port.type}, but is {kind}.")


def evaluate_narrowly(graph: Graph, inputs: Mapping[str, Any], float32: str) -> list[Allowed]:
    """Returns what is allowed of a backend that computes and keeps float32 in the type named `float32`."""
    before = ARITHMETIC.set(REDUCED_PRECISIONS.get(float32, FLOAT32))
    try:
        return list(map(as_stored, evaluate(graph, inputs)))
    finally:
        ARITHMETIC.reset(before)


def evaluate_node(node: Node, inputs: Sequence[Allowed], scope: Scope | None = None) -> list[Allowed]:
    scope = scope or Scope({})
    operator = OPERATORS.find(node.signature)
    input_types = [_type(item) for item in inputs]
    try:
        node.signature.check_types(input_types)
        with np.errstate(all="ignore"):
            operands = [_as_input(item, scope.bounded) for item in inputs]
            if noise := None if scope.bounded else NOISE.get():
                operands = noise.before_quantising(node.op, noise.on_operands(operator, operands))
            accuracies = covering(node)
            for accuracy in accuracies:
                if scope.bounded and accuracy.flushes(node):
                    operands = [
                        x.either_zero().flushable() if isinstance(x, Allowance) else x for x in operands
                    ]
                if isinstance(first := operands[0], Allowance):
                    operands[0] = with_error(first, accuracy.operand_error(node, first), scope.bounded)
            outputs = operator(node, operands, scope, scope.bounded)
            if scope.bounded:
                outputs = or_written_defaults(outputs, operator, node, operands, scope)
            for accuracy in accuracies:
                if isinstance(first := outputs[0], Allowance):
                    outputs[0] = with_error(
                        first, accuracy.result_error(node, operands, first), scope.bounded
                    )
            outputs = noise.on_results(operator, outputs) if noise else outputs
        for tensor in tensors_of(outputs):
            check_rank(tensor.value.ndim)
        named = zip(node.outputs, outputs, strict=False)
        node.signature.check_types(input_types, [_type(item) if name else None for name, item in named])
    except ModelError as error:
        raise error.at(node, str(error)) from None
    except (ValueError, IndexError) as error:  # numpy's word for shapes or indices that do not fit
        raise InvalidInput.at(node, f"{error}.") from error
    except MemoryError:
        raise TooLarge.at(node, "there is not enough memory.") from None
    note_read(sum(item.value.nbytes for item in inputs if isinstance(item, Allowance)))
    return outputs


def run_node(node: Node, values: Mapping[str, Value]) -> dict[str, Value]:
    """Returns the node's conventional outputs by name, given plain values by name."""
    scope = Scope({name: certain(values[name]) for name in node.reads}, bounded=False)
    outputs = evaluate_node(node, [scope.values.get(name) for name in node.inputs], scope)
    return dict(zip(node.outputs, map(conventional, outputs), strict=False))


def all_values(graph: Graph, feeds: Mapping[str, Value]) -> dict[str, Value]:
    """Returns the conventional value of every name in the graph's own scope."""
    values = {**graph.initializers, **feeds}
    for node in graph.nodes:
        values |= run_node(node, values)
    return values


def _as_input(item: Allowed, bounded: bool) -> Allowed:
    if not bounded:
        return Allowance(item.value) if isinstance(item, Allowance) else certain(conventional(item))
    return as_stored((item.onward or item) if isinstance(item, Allowance) else item)


def _type(item: Allowed) -> ValueType | None:
    return ValueType(item.dtype) if isinstance(item, Allowance) else type_of(conventional(item))
