"""A node's subgraph as a graph of its own: the branch that is taken, or the first iteration of a body."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from onnx.helper import get_attribute_value

from dtypecheck_reference.graphs.loading import Graph, Node
from dtypecheck_reference.tensors import Value

from .foreign import standard_op
from .pieces import Anatomy

_Start: TypeAlias = tuple[Graph, list[Any]] | None  # a subgraph with its arguments


def entered(
    anatomy: Anatomy, index: int, values: Mapping[str, Value]
) -> tuple[Graph, dict[str, Value]] | None:
    """With its inputs, among which are the outer values that it reads. None if no subgraph runs."""
    node = anatomy.nodes[index]
    start = _STARTS.get(standard_op(node))
    if start is None or anatomy.has_optionals:  # a value cannot tell whether it is wrapped in one
        return None
    try:
        if (found := start(node, [values[name] if name else None for name in node.inputs])) is None:
            return None
        body, arguments = found
        inputs = dict(zip((port.name for port in body.inputs), arguments, strict=True))
    except (AttributeError, LookupError, TypeError, ValueError):  # no elements, or a node that is refused
        return None
    outer = {name: values[name] for name in body.outer_names}
    fixed = {name: x for name, x in outer.items() if isinstance(x, np.ndarray) and anatomy.is_fixed(name, x)}
    inputs |= {name: x for name, x in outer.items() if name not in fixed}
    return replace(body, initializers={**fixed, **body.initializers}), inputs


def _branch(node: Node, operands: list[Any]) -> _Start:
    return node.attributes["then_branch" if operands[0].item() else "else_branch"], []


def _first_iteration(node: Node, operands: list[Any]) -> _Start:
    trips, cond, *states = operands
    if (trips is not None and trips.item() < 1) or (cond is not None and not cond.item()):
        return None
    return node.attributes["body"], [np.array(0, np.int64), np.array(True) if cond is None else cond, *states]


def _first_elements(node: Node, operands: list[Any]) -> _Start:
    if node.opset < 9:  # which scans a batch of sequences
        return None
    given = {one.name: get_attribute_value(one) for one in node.proto.attribute}
    count = given["num_scan_inputs"]
    axes, directions = (given.get(f"scan_input_{name}", [0] * count) for name in ("axes", "directions"))
    scanned = zip(operands[-count:], axes, directions, strict=True)
    elements = (np.asarray(x.take(-1 if back else 0, axis), x.dtype) for x, axis, back in scanned)
    return node.attributes["body"], [*operands[:-count], *elements]


_STARTS = {"If": _branch, "Loop": _first_iteration, "Scan": _first_elements}
