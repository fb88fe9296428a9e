"""Holds the tests of a case and the edits of its graph that several variations need."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping

import numpy as np
from onnx import GraphProto, NodeProto, ValueInfoProto

from dtypecheck_reference.dtypes import FLOAT16, FLOAT32, FLOAT64, INT64, Array, dtype_of
from dtypecheck_reference.errors import Unsupported
from dtypecheck_reference.graphs.editing import FIRST_IR_WITH_CONSTANTS
from dtypecheck_reference.graphs.loading import default_opset
from dtypecheck_reference.graphs.names import rename
from dtypecheck_reference.graphs.walking import defined_names
from dtypecheck_reference.signatures import ValueType, signature_of
from dtypecheck_reference.tensors import Value, to_proto

from ..cases import Question
from ..editing import Arrival
from ..notes import Outline, outlines_of
from .neighbour_editor import NeighbourEditor

NEGATED = (FLOAT16, FLOAT32, FLOAT64)

_MOST_ELEMENTS = 20_000


def is_plain(question: Question) -> bool:
    """Tells whether the case is simple, and a node after its results can be judged, unlike random ones."""
    tensors = (one for one in outlines_of(question.expected) if isinstance(one, Outline))
    return is_simple(question) and not any(one.is_judged_whole for one in tensors)


def is_simple(question: Question) -> bool:
    """Tells whether the case is small, and has one run and no function that an edit would have to enter."""
    values = [*question.operands.values(), *outlines_of(question.expected)]
    size = sum(math.prod(value.shape) for value in values if isinstance(value, np.ndarray | Outline))
    return size <= _MOST_ELEMENTS and not question.later and not question.model.functions


def tensors_in(values: Mapping[str, Value]) -> dict[str, Array]:
    return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}


def results_of(question: Question) -> dict[str, Array]:
    """Returns zeros in the type and shape of each output that is a tensor."""
    pairs = zip(question.model.graph.output, outlines_of(question.expected), strict=True)
    return {
        port.name: outline.zeros()
        for port, outline in pairs
        if isinstance(outline, Outline) and port.type.HasField("tensor_type")
    }


def plain_inputs(question: Question) -> dict[str, Array]:
    """Returns the feeds that are declared as tensors."""
    ports = question.model.graph.input
    return tensors_in({p.name: question.feeds.get(p.name) for p in ports if p.type.HasField("tensor_type")})


def fragment(graph: GraphProto, *, constants: bool = True) -> GraphProto:
    """Copies the graph's nodes, outputs and, if wanted, initializers. A fragment has no inputs or name."""
    return GraphProto(
        node=graph.node, initializer=graph.initializer if constants else (), output=graph.output
    )


def as_subgraph(part: GraphProto, name: str, inputs: Iterable[ValueInfoProto] = ()) -> GraphProto:
    return GraphProto(
        name=name, input=inputs, node=part.node, initializer=part.initializer, output=part.output
    )


def with_new_names(editor: NeighbourEditor, part: GraphProto) -> GraphProto:
    """Renames all that the fragment defines, in place."""
    rename(part, {name: editor.name(f"{name}_") for name in defined_names(part)})
    return part


def with_redrawn_constants(editor: NeighbourEditor, part: GraphProto) -> GraphProto:
    part, values = fragment(part), editor.redrawn(1)
    for tensor in part.initializer:
        if isinstance(new := values.get(tensor.name), np.ndarray):
            tensor.CopyFrom(to_proto(new, tensor.name))
    return part


def take_graph(editor: NeighbourEditor, *, constants: bool = True) -> GraphProto:
    """Moves the graph into a fragment. The fed inputs stay, and without `constants` the initializers too."""
    whole = fragment(editor.graph)
    editor.remove(defined_names(whole))
    editor.set_outputs(())
    if not constants:
        editor.graph.initializer.extend(whole.initializer)
        whole.ClearField("initializer")
    return whole


def replace_with_nodes(editor: NeighbourEditor, name: str, nodes: list[NodeProto]) -> None:
    """Puts the nodes first in the graph, and lets the last of them compute what was an operand."""
    editor.remove([name])
    nodes[-1].output[0] = name
    editor.insert(0, nodes)


def store_other_inputs(editor: NeighbourEditor) -> None:
    """Makes constants of the fed tensors, but for the first."""
    for name, array in list(plain_inputs(editor.original).items())[1:]:
        editor.put_operand(name, array, Arrival.INITIALIZER)
    editor.require_ir(FIRST_IR_WITH_CONSTANTS)


def add_output_node(editor: NeighbourEditor, node: NodeProto) -> None:
    editor.graph.node.append(node)
    editor.graph.output.add(name=node.output[0])


def takes(op: str, opset: int, array: Array) -> bool:
    signature = signature_of(op, opset)
    return ValueType(dtype_of(array)) in signature.constraints[signature.input(0).variable]


def reader_for(like: Array, opset: int) -> tuple[str, ...]:
    """Names the operator, if any, that shows every element exactly.

    Optimisers drop Identity, so it comes last.
    """
    if dtype_of(like) in NEGATED:
        return ("Neg",)
    return tuple(op for op in ("Concat", "Identity")[like.ndim == 0 :] if takes(op, opset, like))[:1]


def readers_of(question: Question) -> tuple[str, ...]:
    opset = default_opset(question.model)
    return tuple(op for like in results_of(question).values() for op in reader_for(like, opset))


def reading_node(editor: NeighbourEditor, name: str, like: Array) -> NodeProto | None:
    for op in reader_for(like, editor.opset):
        return editor.make(op, name, name, axis=0) if op == "Concat" else editor.make(op, name)
    return None


def hide_outputs(editor: NeighbourEditor) -> None:
    """Adds a node after each result, which makes the result an inner value.

    Runtimes give an output a buffer of its own, but share and reuse those of inner values.
    """
    results = results_of(editor.original)
    for port in editor.graph.output:
        if port.name in results and (node := reading_node(editor, port.name, results[port.name])):
            editor.graph.node.append(node)
            port.name = node.output[0]


def raise_opset(editor: NeighbourEditor, opset: int, *, same_versions: bool = True) -> None:
    if editor.opset >= opset:
        return
    ops = {node.op_type for node in editor.graph.node} - {"Constant"}
    if same_versions and any(signature_of(op, opset) is not signature_of(op, editor.opset) for op in ops):
        raise Unsupported(f"Opset {opset} has other versions of the operators.")
    editor.set_opset(opset)


def setting(editor: NeighbourEditor, numbers: object) -> str:
    return editor.add_constant(np.array(numbers, INT64.numpy), "setting")
