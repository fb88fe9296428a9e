"""What the operands of a case are for, as far as an edit has to know."""

from __future__ import annotations

from collections.abc import Iterator

from onnx.defs import OpSchema

from dtypecheck_generators.editing import CaseEditor
from dtypecheck_reference.dtypes import INT32, INT64, Array, dtype_of
from dtypecheck_reference.graphs.loading import Node, load_model

_NOT_DIFFERENTIABLE = OpSchema.DifferentiationCategory.NonDifferentiable


def loaded_nodes(editor: CaseEditor) -> list[Node]:
    """Returns the nodes with functions inlined, except those that only store an operand."""
    operands = editor.operands.keys()
    return [node for node in load_model(editor.model).nodes if operands.isdisjoint(node.outputs)]


def pattern_constants(editor: CaseEditor) -> Iterator[tuple[str, str, str, Array]]:
    """Yields the reader, role, name and value of each float constant in a graph of several nodes.

    A role names an input as the schema does, which is the same in every model.
    """
    nodes, tensors = loaded_nodes(editor), editor.tensors
    for node in nodes if len(nodes) > 1 else ():
        for position, name in enumerate(node.inputs):
            if name in tensors and name not in editor.feeds and dtype_of(tensors[name]).is_float:
                yield node.op, f"{node.signature.input(position).name} of {node.op}", name, tensors[name]


def data_names(editor: CaseEditor) -> list[str]:
    """Lists the operands that may take other values without asking another question.

    Indices, shapes and scales do not, nor the single numbers by which an optimiser recognises a pattern.
    """
    nodes, tensors = loaded_nodes(editor), editor.tensors
    settings = {name for node in nodes for place, name in enumerate(node.inputs) if _is_setting(node, place)}
    if len(nodes) > 1:
        settings |= {name for name, x in tensors.items() if x.size == 1 and name not in editor.feeds}
    return [name for name in editor.operands if name not in settings]


def _is_setting(node: Node, position: int) -> bool:
    signature = node.signature
    variable = signature.input(position).variable
    dtypes = {kind.dtype for kind in signature.constraints[variable]}
    is_like_the_first = variable == signature.input(0).variable
    formal = signature.schema.inputs[min(position, len(signature.inputs) - 1)]
    is_no_data = len(dtypes) == 1 or formal.differentiation_category == _NOT_DIFFERENTIABLE
    return dtypes <= {INT32, INT64} or (is_no_data and not is_like_the_first)
