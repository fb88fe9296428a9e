"""Proposes other ways to write a node. Each counts only once the interpreter and the backends have run it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from onnx import NodeProto

from dtypecheck_reference.domains import Opsets
from dtypecheck_reference.dtypes import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT8,
    INT16,
    INT32,
    INT64,
    UINT8,
    UINT32,
    UINT64,
    DType,
    dtype_of,
)
from dtypecheck_reference.errors import InvalidModel, Unsupported
from dtypecheck_reference.graphs.editing import GraphEditor
from dtypecheck_reference.graphs.loading import Graph, Node, load_node
from dtypecheck_reference.graphs.names import rename_in_node
from dtypecheck_reference.graphs.schema_bodies import body_for_tensors
from dtypecheck_reference.graphs.walking import defined_names, subgraphs
from dtypecheck_reference.interpreter.evaluation import run_node
from dtypecheck_reference.interpreter.traits import has_trait
from dtypecheck_reference.signatures import ValueType
from dtypecheck_reference.traits import Trait

from ..element_types.promotion import holds

# The best supported come first.
_WIDER = (INT32, INT64, FLOAT32, FLOAT64, UINT8, INT8, INT16, UINT32, UINT64)
_DEEPEST_BODY = 4
Values = Mapping[str, Any]


class Equivalent(NamedTuple):
    words: str
    write: Callable[[GraphEditor, Node, Values], None]  # It may raise Unsupported, or a ModelError.


def equivalents(node: Node, values: Values) -> Iterator[Equivalent]:
    """Yields the proposals, the least intrusive first. `values` has the node's operands and outputs."""
    tensors = (values[name] for name in (*node.reads, *node.outputs) if name)
    if not all(isinstance(one, np.ndarray) for one in tensors):
        return
    if any(isinstance(one, Graph) for one in node.attributes.values()):
        return
    if node.signature.definition:  # These come first, since they work on any backend.
        yield Equivalent("is written in standard operators", partial(_expanded, 1))
        yield Equivalent("is written in basic standard operators", partial(_expanded, _DEEPEST_BODY))
        return
    yield Equivalent("is followed by a Cast to the type that it should give", _with_a_cast)
    for source in dict.fromkeys(dtype_of(values[name]) for name in node.reads):
        for target in () if has_trait(node.op, Trait.QUANTIZES | Trait.TYPE_BOUND) else _WIDER:
            is_alike = source.is_float == target.is_float or _keeps_integers(node.op)
            if target is not source and is_alike and holds(target, source):
                yield Equivalent(f"runs in {target}, not {source}", partial(_widened, source, target))
    yield Equivalent("is replaced by its function body", partial(_expanded, 1))
    yield Equivalent("is replaced by its function body, expanded in full", partial(_expanded, _DEEPEST_BODY))
    if node.op == "Expand":
        yield Equivalent("is replaced by a product with ones", _expand_as_product)


def _keeps_integers(op: str) -> bool:
    """Tells whether a float type serves the operator for the integers that it holds."""
    return op == "Cast" or has_trait(
        op, Trait.MOVES | Trait.COMPARES | Trait.CHOOSES | Trait.BRANCHES_ON_SIGN
    )


def _with_a_cast(part: GraphEditor, node: Node, values: Values) -> None:
    outputs = [name and part.name(f"{name}_uncast") for name in node.outputs]
    part.add_copy(node.proto, node.inputs, outputs)
    for made, name in zip(outputs, node.outputs, strict=True):
        if name:
            part.add_cast(made, dtype_of(values[name]), name)


def _widened(source: DType, target: DType, part: GraphEditor, node: Node, values: Values) -> None:
    signature = node.signature
    variables = {
        signature.input(n).variable
        for n, name in enumerate(node.inputs)
        if name and dtype_of(values[name]) is source
    }
    variables = {one for one in variables if ValueType(target) in signature.constraints[one]}
    if not variables:
        raise Unsupported(f"{signature} does not take {target}.")
    inputs = [
        part.add_cast(name, target) if name and signature.input(n).variable in variables else name
        for n, name in enumerate(node.inputs)
    ]
    outputs = [
        part.name(f"{name}_{target}") if name and signature.output(n).variable in variables else name
        for n, name in enumerate(node.outputs)
    ]
    part.add_copy(node.proto, inputs, outputs)
    for made, name in zip(outputs, node.outputs, strict=True):
        if made != name:
            part.add_cast(made, source, name)


def _expanded(depth: int, part: GraphEditor, node: Node, values: Values) -> None:
    nodes = _body(node, dict(values), depth, node.opsets)
    if nodes is None:
        raise Unsupported(f"{node.signature} has no function body.")
    names = {name: name for name in ("", *node.inputs, *node.outputs)}
    for inner in nodes:
        made = [*inner.output, *(name for graph in subgraphs(inner) for name in defined_names(graph))]
        names |= {name: part.name(name) for name in made if name not in names}
        rename_in_node(kept := part.add_copy(inner, inner.input), names)
        kept.ClearField("name")


def _body(node: Node, values: dict[str, Any], depth: int, opsets: Opsets) -> list[NodeProto] | None:
    """Returns the nodes of its function body. Past `depth`, it expands only those that the opsets lack.

    The nodes are read at those opsets, which may not be the ones that they were written for.
    """
    body = body_for_tensors(node, values)
    if body is None or (not node.signature.definition and len(list(body.walk())) > len(body.nodes)):
        return None
    if depth <= 1 and all(_exists(inner.proto, opsets) for inner in body.nodes):
        return [inner.proto for inner in body.nodes]
    nodes = []
    for inner in body.nodes:
        values |= run_node(inner, values)
        exists = _exists(inner.proto, opsets)
        expanded = _body(inner, values, depth - 1, opsets) if depth > 1 or not exists else None
        if not (expanded or exists):
            raise Unsupported(f"The model's opset has no such {inner.op}.")
        nodes += expanded or [inner.proto]
    return nodes


def _exists(node: NodeProto, opsets: Opsets) -> bool:
    try:
        return load_node(node, opsets).signature.definition is None
    except (InvalidModel, Unsupported):
        return False


def _expand_as_product(part: GraphEditor, node: Node, values: Values) -> None:
    data, shape = node.inputs
    ones = part.add("ConstantOfShape", shape, value=np.ones(1, values[data].dtype))
    part.add("And" if dtype_of(values[data]) is BOOL else "Mul", data, ones, output=node.outputs[0])
