"""Nodes of a failing graph that only have to be there, whatever their operator."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping

import numpy as np
from onnx import NodeProto

from dtypecheck_generators.editing import CaseEditor
from dtypecheck_generators.editing.simplifying import with_outputs
from dtypecheck_reference.graphs.loading import Node
from dtypecheck_reference.graphs.protos import make_node
from dtypecheck_reference.graphs.walking import reads_of
from dtypecheck_reference.tensors import Value

from ..judging.diagnosis import SETTINGS, Need
from .operands import loaded_nodes
from .passes.nodes import with_later_runs
from .reducer import Reducer

_STAND_INS: dict[str, dict[str, int]] = {"Concat": {"axis": 0}, "Neg": {}, "Abs": {}, "Relu": {}}
_SHORT_GRAPH = 4  # In a longer one, only the nodes at the ends are tried.
_LONGEST_GRAPH = 6  # A longer one is the pattern of a fusion, and its pass says more than its operators.


def operators_at_fault(reducer: Reducer) -> tuple[str, ...]:
    """Gives the operators of the nodes for which no other operator can stand in."""
    editor = reducer.editor
    nodes = loaded_nodes(editor)
    if not 1 < len(nodes) <= _LONGEST_GRAPH or editor.model.functions:
        return tuple(node.op for node in nodes)
    values, at_fault = editor.values(), list[Node]()
    for node in reversed(nodes):
        is_at_the_start = not _computed_inputs(node.proto, editor)
        if not _is_bystander(node.proto, reducer.editor if is_at_the_start else editor, reducer, values):
            at_fault.insert(0, node)
        elif node.outputs[0] in editor.outputs:  # The node before it is now at the end.
            others = (name for name in editor.outputs if name != node.outputs[0])
            editor = with_outputs(editor, dict.fromkeys([*others, *_computed_inputs(node.proto, editor)]))
    return tuple(node.op for node in at_fault or nodes)


def is_of_a_bystander(need: Need, editor: CaseEditor, ops: Collection[str]) -> bool:
    """Without such a setting the node may do nothing, but another in its place brings the fault back."""
    if need.trigger not in SETTINGS:
        return False
    schemas = [node.signature.schema for node in loaded_nodes(editor) if node.op in ops]
    names = {name for one in schemas for name in (*one.attributes, *(formal.name for formal in one.inputs))}
    return bool(schemas) and need.name not in names


def _computed_inputs(node: NodeProto, editor: CaseEditor) -> list[str]:
    operands = editor.operands
    return [name for name in reads_of(node) if name not in operands]


def _is_bystander(node: NodeProto, editor: CaseEditor, reducer: Reducer, values: Mapping[str, Value]) -> bool:
    for source, value in _sources(node, editor, values):
        for op in (op for op in _STAND_INS if op != node.op_type):
            stand_in = make_node(op, [source], node.output[:1], editor.opsets, **_STAND_INS[op])
            edited = editor.copy()
            if source not in values:
                edited.put_operand(source, value)
            next(one for one in edited.graph.node if one == node).CopyFrom(stand_in)
            edited.prune()
            if reducer.has_the_fault(reducer.ask(edited)):
                alone = reducer.ask(
                    with_later_runs(editor.cut([stand_in], {source: value}, stand_in.output), [])
                )
                if alone and reducer.is_right(alone.trial):  # If not, the stand-in has a fault of its own.
                    return True
    return False


def _sources(node: NodeProto, editor: CaseEditor, values: Mapping[str, Value]) -> Iterator[tuple[str, Value]]:
    """Yields what a stand-in could read: what the node reads from another, or else a new input."""
    if node not in editor.graph.node or not node.output[0]:
        return
    computed = _computed_inputs(node, editor)
    is_read = any(not set(node.output).isdisjoint(reads_of(other)) for other in editor.nodes)
    if computed and (len(editor.nodes) <= _SHORT_GRAPH or (len(computed) == 1 and not is_read)):
        yield computed[0], values[computed[0]]
    elif not computed and isinstance(result := values[node.output[0]], np.ndarray):
        yield f"{node.output[0]}_given", result
