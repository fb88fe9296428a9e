"""Tells what values decide besides other values: shapes, randomness, and how often loops run."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Collection, Iterable, Mapping

import numpy as np

from dtypecheck_reference.dtypes import dtype_of
from dtypecheck_reference.graphs.loading import Graph, Node
from dtypecheck_reference.interpreter.evaluation import run_node
from dtypecheck_reference.interpreter.traits import has_trait, sizing_inputs
from dtypecheck_reference.nesting import tensors_in
from dtypecheck_reference.tensors import Value
from dtypecheck_reference.traits import Trait

from .foreign import with_inner_nodes


def random_values(graph: Graph, fed: Collection[str] = ()) -> set[str]:
    """Returns the names whose elements depend on a random operator."""
    return dependent_values(graph, drawing_nodes(graph, fed))


def dependent_values(graph: Graph, origins: Collection[int]) -> set[str]:
    """Returns the names whose elements depend on the nodes at these positions."""
    names: set[str] = set()
    for index, node in enumerate(graph.nodes):
        if index in origins or (not has_trait(node.op, Trait.MEASURES) and not names.isdisjoint(node.reads)):
            names.update(filter(None, node.outputs))
    return names


def drawing_nodes(graph: Graph, fed: Collection[str]) -> set[int]:
    """Returns the positions of the random operators, and of the nodes that hold one."""
    constants = {name: tensor for name, tensor in graph.constants.items() if name not in fed}

    def draws(node: Node) -> bool:
        if node.op == "Dropout":
            return any(name and _scalar(constants.get(name)) is not False for name in node.inputs[2:])
        return has_trait(node.op, Trait.RANDOM)

    return {index for index, node in enumerate(graph.nodes) if any(map(draws, with_inner_nodes(node)))}


def sizing_values(graph: Graph) -> set[str]:
    """Returns the names whose elements, and not only whose shapes, may decide a later tensor's shape."""
    names: set[str] = set()
    for node in reversed(graph.nodes):
        names.update(name for n, name in enumerate(node.inputs) if n in sizing_inputs(node.op))
        has_subgraph = node.op != "Scan" and any(isinstance(one, Graph) for one in node.attributes.values())
        if has_subgraph or (not has_trait(node.op, Trait.MEASURES) and not names.isdisjoint(node.outputs)):
            names.update(node.reads)
        names.discard("")
    return names


def makes_steps(node: Node, values: Mapping[str, Value]) -> bool:
    """Tells whether the least change of a float operand can move its result by a whole step."""

    def has_floats(names: Iterable[str]) -> list[bool]:
        return [dtype_of(tensor).is_float for name in names if name for tensor in tensors_in(values[name])]

    # Quantising makes many small steps, which samples do not miss.
    is_discrete = not all(has_floats(node.outputs)) and not has_trait(node.op, Trait.QUANTIZES)
    return any(has_floats(node.reads)) and (is_discrete or has_trait(node.op, Trait.JUMPS))


def certain_steps(node: Node, known: Mapping[str, Value]) -> int:
    """Returns how many iterations a Loop and those inside it are sure to make, by the known values."""
    if node.op != "Loop":
        return 0
    body: Graph = node.attributes["body"]
    trips, cond = (*node.inputs, "", "")[:2]
    count = _scalar(known.get(trips))
    if not isinstance(count, int) or len(body.inputs) < 2 or not body.outputs:
        return 0
    own: dict[str, Value] = {**body.initializers, **dict.fromkeys(port.name for port in body.inputs)}
    own[body.inputs[1].name] = known.get(cond) if cond else np.array(True)
    inside, steps = ChainMap(own, known), 1  # type: ignore[arg-type]
    for inner in body.nodes:
        steps += certain_steps(inner, inside)
        is_known = inner.op == "Constant" or (inner.op == "Identity" and inner.inputs[0] in inside)
        own |= run_node(inner, inside) if is_known else dict.fromkeys(inner.outputs)
    goes_on = not cond or (_scalar(known.get(cond)) and _scalar(inside.get(body.outputs[0].name)))
    return max(count, 0) * steps if goes_on else 0


def _scalar(value: Value) -> object:
    return value.item() if isinstance(value, np.ndarray) and value.size == 1 else None
