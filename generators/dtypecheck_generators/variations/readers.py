"""Changes who reads a value. A fusion may remove, and a kernel overwrite, only what nobody else reads."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np
from onnx import GraphProto, ValueInfoProto

from dtypecheck_reference.dtypes import Array, dtype_of
from dtypecheck_reference.graphs.loading import default_opset, load_model
from dtypecheck_reference.graphs.protos import declare
from dtypecheck_reference.interpreter.evaluation import all_values
from dtypecheck_reference.signatures import ValueType

from ..cases import Question
from .declaring import Neighbour, variation, with_equal_weights
from .graph_edits import (
    NEGATED,
    add_output_node,
    hide_outputs,
    is_plain,
    plain_inputs,
    reader_for,
    readers_of,
    reading_node,
    replace_with_nodes,
    results_of,
    takes,
    tensors_in,
)
from .neighbour_editor import NeighbourEditor

_MOST_EXPOSED = 8


@variation(makes_graphs=True)
def exposed(question: Question) -> Iterator[Neighbour]:
    """Makes an inner value an output. It takes one at a time, since one is enough to switch a fusion off."""

    def edit(name: str, editor: NeighbourEditor) -> None:
        editor.graph.output.add(name=name)

    for (number, name), weight in with_equal_weights(list(enumerate(_inner_names(question))), _MOST_EXPOSED):
        yield Neighbour(f"exposed-{number}", partial(edit, name), weight=weight)


@variation(makes_graphs=True)
def reread(question: Question) -> Iterator[Neighbour]:
    def edit(name: str, like: Array, editor: NeighbourEditor) -> None:
        if node := reading_node(editor, name, like):
            add_output_node(editor, node)

    for (number, name, like, ops), weight in with_equal_weights(_readable(question), 3):
        yield Neighbour(f"reread-{number}", partial(edit, name, like), ops, weight=weight)


@variation(makes_graphs=True)
def captured(question: Question) -> Iterator[Neighbour]:
    """Reads an inner value from a subgraph, so that no node lists it as an input."""

    def edit(name: str, like: Array, editor: NeighbourEditor) -> None:
        node = reading_node(editor, name, like)
        assert node is not None
        port = declare(ValueInfoProto(), node.output[0], ValueType(dtype_of(like)), None)
        branches = {
            key: GraphProto(name=key, node=[node], output=[port]) for key in ("then_branch", "else_branch")
        }
        add_output_node(
            editor, editor.make("If", editor.add_operand(np.array(True), "condition"), **branches)
        )

    for (number, name, like, ops), weight in with_equal_weights(_readable(question), 1):
        yield Neighbour(f"captured-{number}", partial(edit, name, like), ("If", *ops), weight=weight)


@variation(makes_graphs=True)
def hidden(question: Question) -> Iterator[Neighbour]:
    """Makes all values inner ones, and reads the inputs again afterwards. Shapes are folded as inferred."""
    opset = default_opset(question.model)
    inputs = {name: x for name, x in plain_inputs(question).items() if dtype_of(x) in NEGATED}
    measured = [name for name, y in results_of(question).items() if takes("Shape", opset, y)]

    def edit(editor: NeighbourEditor) -> None:
        hide_outputs(editor)
        for name in measured:
            add_output_node(editor, editor.make("Shape", name))
        for name in inputs:
            x = editor.tensors[name]
            replace_with_nodes(editor, name, [editor.make("Neg", editor.add_operand(np.asarray(-x)))])
            add_output_node(editor, editor.make("Neg", name))

    if is_plain(question) and measured:
        yield Neighbour("hidden", edit, ("Shape", *readers_of(question), *(["Neg"] if inputs else [])))


@variation(makes_graphs=True)
def only_one_output(question: Question) -> Iterator[Neighbour]:
    """Keeps one output. Optimisers strip those that nothing reads, which may change what a node means."""

    def edit(position: int, editor: NeighbourEditor) -> None:
        del editor.graph.output[position + 1 :]
        del editor.graph.output[:position]

    count = len(question.model.graph.output)
    for position, weight in with_equal_weights(range(count if count > 1 else 0), 2):
        yield Neighbour(f"only-{position}", partial(edit, position), weight=weight)


@variation(makes_graphs=True)
def aliased(question: Question) -> Iterator[Neighbour]:
    """Gives each result a second name, and makes the operands outputs. All must outlive a rewrite."""

    def edit(editor: NeighbourEditor) -> None:
        for name in results_of(question):
            add_output_node(editor, editor.make("Identity", name))
        for name in (*plain_inputs(question), *(tensor.name for tensor in editor.graph.initializer)):
            editor.graph.output.add(name=name)

    if is_plain(question) and results_of(question):
        yield Neighbour("aliased", edit, ("Identity",))


def _inner_names(question: Question) -> list[str]:
    graph = question.model.graph
    outputs = {port.name for port in graph.output}
    names = (name for node in graph.node if node.op_type != "Constant" for name in node.output)
    return [name for name in names if name and name not in outputs and is_plain(question)]


def _readable(question: Question) -> list[tuple[int, str, Array, tuple[str, ...]]]:
    """Lists each inner tensor's number, name and value, and the operator to read it with."""
    names = _inner_names(question)
    if not names:
        return []
    values = all_values(load_model(question.model), question.feeds)
    tensors, opset = tensors_in(values), default_opset(question.model)
    return [
        (number, name, tensors[name], ops)
        for number, name in enumerate(names)
        if name in tensors and (ops := reader_for(tensors[name], opset))
    ]
