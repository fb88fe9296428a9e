"""Nodes at the ends of a failing graph that only have to be there, whatever their operator."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np
from onnx import NodeProto

from dtypecheck_generators.editing import CaseEditor
from dtypecheck_generators.editing.simplifying import (
    with_outputs,
)
from dtypecheck_reference.graphs.loading import Node
from dtypecheck_reference.graphs.protos import make_node
from dtypecheck_reference.graphs.walking import reads_of
from dtypecheck_reference.tensors import Value

from ..edits import changed, loaded_nodes
from .experiments import Experiments

_STAND_INS: dict[str, dict[str, int]] = {"Concat": {"axis": 0}, "Neg": {}}


def blamed_operators(experiments: Experiments) -> tuple[str, ...]:
    """Of the nodes for which no other operator can stand in."""
    draft = experiments.draft
    nodes = [node for node in loaded_nodes(draft) if node.op != "Constant"] or list(loaded_nodes(draft))
    values, blamed = draft.values() if len(nodes) > 1 else {}, list[Node]()
    for node in reversed(nodes):
        if len(nodes) == 1 or not _is_bystander(node.proto, draft, experiments, values):
            blamed.insert(0, node)
        elif node.outputs[0] in draft.outputs:  # the node before it is now at the end
            ends = [
                *(name for name in draft.outputs if name != node.outputs[0]),
                *_computed(node.proto, draft),
            ]
            draft = with_outputs(draft, dict.fromkeys(ends))
    return tuple(node.op for node in blamed or nodes)


def _computed(node: NodeProto, draft: CaseEditor) -> list[str]:
    return [name for name in reads_of(node) if name not in draft.operands]


def _is_bystander(
    node: NodeProto, draft: CaseEditor, experiments: Experiments, values: Mapping[str, Value]
) -> bool:
    for op in (op for op in _STAND_INS if op != node.op_type):
        for source, value in _sources(node, draft, values):
            stand_in = make_node(op, [source], node.output[:1], draft.opsets, **_STAND_INS[op])
            edited = draft.copy()
            if source not in values:
                edited.put_operand(source, value)
            for one in (one for one in edited.graph.node if one == node):
                one.CopyFrom(stand_in)
            edited.prune()
            whole = experiments.ask(edited)
            if whole and whole.fails_like(experiments.plainest):
                alone = experiments.ask(
                    changed(draft.cut([stand_in], {source: value}, stand_in.output), later=[])
                )
                if alone and alone.is_fine:  # or the stand-in has a fault of its own
                    return True
    return False


def _sources(node: NodeProto, draft: CaseEditor, values: Mapping[str, Value]) -> Iterator[tuple[str, Value]]:
    """What a stand-in reads: at the end the same as the node, at the start a new input."""
    computed = _computed(node, draft)
    is_read = any(not set(node.output).isdisjoint(reads_of(other)) for other in draft.nodes)
    if len(computed) == 1 and not is_read:
        yield computed[0], values[computed[0]]
    elif not computed and isinstance(result := values[node.output[0]], np.ndarray):
        yield f"{node.output[0]}_given", result
