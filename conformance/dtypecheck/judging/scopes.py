"""A draft with the nodes of a function or a subgraph in the place of the node that holds them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from onnx import GraphProto, NodeProto

from dtypecheck_generators.builder import Arrival
from dtypecheck_generators.variations.wiring import rename
from dtypecheck_reference.tensors import Value, from_proto

from .drafts import Draft


def without_one_scope(draft: Draft) -> Iterator[Draft]:
    if draft.functions:
        yield draft.inlined()
    for index, node in enumerate(draft.nodes):
        for body in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
            lifted = (
                _with_branch(draft, index, body) if node.op_type == "If" else _first_step(draft, node, body)
            )
            yield from filter(None, [lifted])


def _with_branch(draft: Draft, index: int, body: GraphProto) -> Draft | None:
    branch = GraphProto()
    branch.CopyFrom(body)
    names = zip(branch.output, draft.nodes[index].output, strict=False)
    rename(branch, {port.name: name for port, name in names})
    nodes = (*draft.nodes[:index], *branch.node, *draft.nodes[index + 1 :])
    return _with_values(replace(draft, nodes=nodes), branch, {})


def _first_step(draft: Draft, node: NodeProto, body: GraphProto) -> Draft | None:
    """Of a Loop, a Scan or a SequenceMap: its body alone, with what the body reads from outside."""
    values = draft.values()
    given = [values.get(name) for name in node.input]
    if node.op_type == "Loop":
        given[:2] = np.array(0, np.int64), np.array(True)
    elif node.op_type == "SequenceMap":
        given = [next(iter(value), None) if isinstance(value, list) else value for value in given]
    else:
        scanned = next(attribute.i for attribute in node.attribute if attribute.name == "num_scan_inputs")
        given[-scanned:] = [_first_row(value) for value in given[-scanned:]]
    if len(given) != len(body.input) or any(value is None for value in given):
        return None
    before = draft.nodes[: draft.nodes.index(node)]
    inner = replace(draft, nodes=(*before, *body.node), outputs=tuple(port.name for port in body.output))
    return _with_values(
        inner, body, {port.name: value for port, value in zip(body.input, given, strict=True)}
    )


def _first_row(value: Value) -> Value:
    return value[0, ...] if isinstance(value, np.ndarray) and value.ndim and len(value) else None


def _with_values(draft: Draft, body: GraphProto, feeds: Mapping[str, Value]) -> Draft | None:
    """None if a name of the body is taken outside it."""
    constants = {tensor.name: from_proto(tensor) for tensor in body.initializer}
    if not draft.operands.keys().isdisjoint([*constants, *feeds]):
        return None
    arrivals = dict.fromkeys(constants, Arrival.INITIALIZER) | dict.fromkeys(feeds, Arrival.FED)
    return (
        replace(draft, arrivals={**draft.arrivals, **arrivals}).with_operands({**constants, **feeds}).pruned()
    )
