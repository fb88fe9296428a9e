"""A draft with the nodes of a function or a subgraph in the place of the node that holds them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
from onnx import GraphProto

from dtypecheck_generators.builder import Arrival
from dtypecheck_generators.variations.wiring import rename
from dtypecheck_reference.errors import ModelError
from dtypecheck_reference.tensors import Value, from_proto

from .drafts import Draft

_MOST_STEPS = 3


def without_one_scope(draft: Draft) -> Iterator[Draft]:
    if draft.functions:
        yield draft.inlined()
    for index, node in enumerate(draft.nodes):
        for body in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
            if node.op_type == "If":
                yield from filter(None, [_with_branch(draft, index, body)])
            else:
                with suppress(ModelError):  # a step that the loop does not take need not be valid
                    yield from _first_steps(draft, index, body)


def _with_branch(draft: Draft, index: int, body: GraphProto) -> Draft | None:
    branch = GraphProto()
    branch.CopyFrom(body)
    names = zip(branch.output, draft.nodes[index].output, strict=False)
    rename(branch, {port.name: name for port, name in names})
    nodes = (*draft.nodes[:index], *branch.node, *draft.nodes[index + 1 :])
    return _with_values(replace(draft, nodes=nodes), branch, {})


def _first_steps(draft: Draft, index: int, body: GraphProto) -> Iterator[Draft]:
    """Of a Loop, a Scan or a SequenceMap: its body alone, with what the body reads from outside."""
    node, values = draft.nodes[index], draft.values()
    given = [values.get(name) for name in node.input]
    is_loop = node.op_type == "Loop"
    scanned = next((one.i for one in node.attribute if one.name == "num_scan_inputs"), len(given))
    carried, series = (given[2:], []) if is_loop else (given[:-scanned], given[-scanned:])
    outputs = tuple(port.name for port in body.output)
    inner = replace(draft, nodes=(*draft.nodes[:index], *body.node), outputs=outputs)
    for step in range(_MOST_STEPS):
        counters = [np.array(step, np.int64), np.array(True)] * is_loop
        inputs = [*counters, *carried, *(_item(one, step, node.op_type == "Scan") for one in series)]
        if len(inputs) != len(body.input) or any(value is None for value in inputs):
            return
        feeds = {port.name: value for port, value in zip(body.input, inputs, strict=True)}
        if (lifted := _with_values(inner, body, feeds)) is None:
            return
        yield lifted
        results = lifted.values()
        carried = [results[name] for name in outputs[is_loop:][: len(carried)]]


def _item(value: Value, step: int, is_scanned: bool) -> Value:
    if isinstance(value, list):
        return value[step] if step < len(value) else None
    if is_scanned and isinstance(value, np.ndarray):
        return value[step, ...] if value.ndim and step < len(value) else None
    return value


def _with_values(draft: Draft, body: GraphProto, feeds: Mapping[str, Value]) -> Draft | None:
    """None if a name of the body is taken outside it."""
    constants = {tensor.name: from_proto(tensor) for tensor in body.initializer}
    if not draft.operands.keys().isdisjoint([*constants, *feeds]):
        return None
    arrivals = dict.fromkeys(constants, Arrival.INITIALIZER) | dict.fromkeys(feeds, Arrival.FED)
    return (
        replace(draft, arrivals={**draft.arrivals, **arrivals}).with_operands({**constants, **feeds}).pruned()
    )
