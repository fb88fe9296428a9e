"""Passes for a node whose subgraphs have to stay, because the fault is in the loop or the branch itself."""

from __future__ import annotations

from collections.abc import Iterator

from onnx import NodeProto

from dtypecheck_generators.editing import CaseEditor
from dtypecheck_reference.graphs.lifting import LoopBody
from dtypecheck_reference.graphs.names import rename
from dtypecheck_reference.graphs.protos import find_attribute, forget_extents
from dtypecheck_reference.graphs.walking import graphs_in, subgraphs

from ..reducer import Reducer


def undeclared_extents(reducer: Reducer) -> None:
    """The extents that a subgraph declares would keep its tensors from shrinking."""
    edited = reducer.editor.copy()
    _, *inner = graphs_in(edited.graph)
    ports = [port for graph in inner for port in (*graph.input, *graph.output, *graph.value_info)]
    for port in ports:
        forget_extents(port)
    if ports:
        reducer.keep(edited)


def fewer_results(reducer: Reducer) -> None:
    def forms(editor: CaseEditor) -> Iterator[CaseEditor]:
        for position, node in enumerate(editor.graph.node):
            if subgraphs(node) and len(node.output) > 1:
                yield from (_without_result(editor, position, place) for place in range(len(node.output)))

    while reducer.keep_first(forms(reducer.editor)):
        pass


def _without_result(editor: CaseEditor, position: int, place: int) -> CaseEditor:
    edited = editor.copy()
    node = edited.graph.node[position]
    body, gone = LoopBody.of(node), node.output.pop(place)
    if body and place < len(body.initial):
        _hold_state_still(node, body, place)
    elif body:
        for name in ("scan_output_axes", "scan_output_directions"):
            del find_attribute(node, name).ints[place - len(body.initial) : place - len(body.initial) + 1]
    for graph in subgraphs(node):
        del graph.output[place - len(node.output) - 1]  # A Loop's body gives its condition first.
        edited.part("", graph).prune(port.name for port in graph.input)
    edited.set_outputs(name for name in editor.outputs if name != gone)
    edited.prune()
    return edited


def _hold_state_still(node: NodeProto, body: LoopBody, place: int) -> None:
    """The body reads the state's first value from outside, in every step."""
    port, first = list(body.initial.items())[place]
    del node.input[len(body.counters) + place], body.graph.input[len(body.counters) + place]
    rename(body.graph, {port: first})
