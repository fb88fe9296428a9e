"""Writes the same model in the other ways that tools do. None of them changes a result."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle
from typing import TypeAlias

import numpy as np
from onnx import GraphProto, ValueInfoProto

from dtypecheck_reference.domains import MICROSOFT, ML
from dtypecheck_reference.dtypes import FLOAT32, INT64
from dtypecheck_reference.graphs.editing import FIRST_IR_WITH_CONSTANTS
from dtypecheck_reference.graphs.index import GraphIndex
from dtypecheck_reference.graphs.names import names_in
from dtypecheck_reference.graphs.protos import declare, forget_extents
from dtypecheck_reference.graphs.walking import graphs_in, nodes_in, outputs_of, subgraphs
from dtypecheck_reference.signatures import ValueType

from ..cases import Question
from ..editing.declarations import Detail, declarations_of, inner_names
from .declaring import Neighbour, variation
from .graph_edits import hide_outputs, is_plain, readers_of
from .neighbour_editor import NeighbourEditor
from .nesting import OPSET, at_opset, into_fed_branch, negations

Edit: TypeAlias = Callable[[NeighbourEditor], None]

_IN_A_BRANCH = 0.25  # This share of an edit's weight goes to its form in a subgraph.
_WIDELY_READ_IR = 8  # A later one only makes older runtimes decline.
# An importer that makes identifiers or file names of these, or ignores case, confuses them.
_ALIKE = ("v.{}", "v_{}", "v/{}", "V_{}", "v:{}", "v-{}", "v {}", "\u503c_{}", "\u91cf_{}", "v\u00e9_{}")


@variation(makes_graphs=True)
def declared(question: Question) -> Iterator[Neighbour]:
    """Declares the inner values. A single node gets a reader, so that its results are such values."""
    is_one_node = len(question.model.graph.node) == 1

    def edit(details: Sequence[Detail | None], editor: NeighbourEditor) -> None:
        if is_one_node:
            hide_outputs(editor)
            for port in editor.graph.output:
                forget_extents(port)  # A reader may change the shape.
        wanted = {name: one for name, one in zip(inner_names(editor.model), cycle(details)) if one}
        editor.graph.value_info.extend(declarations_of(editor.model, [editor.feeds], wanted, editor.notes))

    forms: dict[str, tuple[list[Detail | None], float]] = {
        "declared": ([Detail.EXTENTS], 0.4),
        "declared-types": ([Detail.TYPE], 0.15),
        "declared-ranks": ([Detail.RANK, Detail.SYMBOLS], 0.15),
        "declared-partly": ([Detail.EXTENTS, None, Detail.SYMBOLS, Detail.TYPE, None], 0.15),
    }
    ops = readers_of(question) if is_one_node else ()
    if ops or (not is_one_node and inner_names(question.model)):
        for name, (details, weight) in forms.items():
            yield from _also_in_a_branch(
                question, Neighbour(name, partial(edit, details), ops, weight=weight)
            )


@variation()
def stale_declarations(question: Question) -> Iterator[Neighbour]:
    """Declares values that no node makes, as a tool does that removes nodes and leaves their `value_info`."""

    def edit(editor: NeighbourEditor) -> None:
        for graph in graphs_in(editor.graph):
            for kind, shape in ((FLOAT32, (7, 3)), (INT64, ("removed_extent",)), (FLOAT32, None)):
                graph.value_info.append(
                    declare(ValueInfoProto(), editor.name("removed"), ValueType(kind), shape)
                )

    if is_plain(question):
        yield Neighbour("declared-stale", edit, weight=1)


@variation()
def reordered(question: Question) -> Iterator[Neighbour]:
    """Turns round whatever has no fixed order: independent nodes, attributes, initializers and ports."""

    def edit(editor: NeighbourEditor) -> None:
        _reverse(editor.graph)
        editor.graph.input.reverse()
        editor.graph.output.reverse()
        editor.feeds = dict(reversed(editor.feeds.items()))

    graph = question.model.graph
    counts = map(
        len, (graph.input, graph.output, graph.initializer, *(node.attribute for node in graph.node))
    )
    if is_plain(question) and (max(counts) > 1 or _latest_first(graph) != list(range(len(graph.node)))):
        yield Neighbour("reordered", edit, weight=1)


@variation(makes_graphs=True)
def among_others(question: Question) -> Iterator[Neighbour]:
    """Adds what has nothing to do with the case, so that a position no longer tells what a thing is."""
    if is_plain(question):
        yield from _also_in_a_branch(question, Neighbour("interleaved", _interleave, ("Neg",), weight=0.3))
        yield from _also_in_a_branch(question, Neighbour("unused-nodes", _add_unused, ("Neg",), weight=0.3))
        yield Neighbour("unused-input", _add_unused_input, weight=0.2)
        yield Neighbour("unused-imports", _add_unused_imports, weight=0.1)


@variation()
def named(question: Question) -> Iterator[Neighbour]:
    """Names nodes and values as exporters do, or so that they differ only in what an identifier lacks."""
    if is_plain(question):
        yield Neighbour("names-torch", _name_as_torch, weight=0.3)
        yield Neighbour("names-tensorflow", _name_as_tensorflow, weight=0.3)
        yield Neighbour("names-alike", _name_alike, weight=0.3)
        yield Neighbour("names-shared", _name_nodes_as_values, weight=0.1)


@variation()
def newer_ir(question: Question) -> Iterator[Neighbour]:
    """Exporters write the IR version of their own day, whatever the opset."""
    if is_plain(question) and question.model.ir_version < _WIDELY_READ_IR:
        yield Neighbour("newer-ir", lambda editor: editor.require_ir(_WIDELY_READ_IR), weight=1)


def _also_in_a_branch(question: Question, neighbour: Neighbour) -> Iterator[Neighbour]:
    def edit(editor: NeighbourEditor) -> None:
        neighbour.edit(editor)
        into_fed_branch(editor)

    if is_plain(question):
        yield neighbour
        ops, weight = (*neighbour.ops, "If", *negations(question)), neighbour.weight * _IN_A_BRANCH
        yield Neighbour(f"{neighbour.name}-in-if", at_opset(edit), ops, weight=weight, opset=OPSET)


def _latest_first(graph: GraphProto) -> list[int]:
    """Gives the valid order in which, of the nodes that are ready, the last one goes first."""
    index, order = GraphIndex(graph.node), list[int]()
    waiting = {position: index.parents(position) for position in range(len(graph.node))}
    while waiting:
        order.append(max(position for position, parents in waiting.items() if parents.isdisjoint(waiting)))
        del waiting[order[-1]]
    return order


def _reverse(graph: GraphProto) -> None:
    nodes = [graph.node[position] for position in _latest_first(graph)]
    del graph.node[:]
    graph.node.extend(nodes)
    graph.initializer.reverse()
    for node in graph.node:
        node.attribute.reverse()
        for inner in subgraphs(node):
            _reverse(inner)


def _interleave(editor: NeighbourEditor) -> None:
    """Puts a node of another chain before each node, and one after the last."""
    name = editor.add_operand(np.array([1, -2, 3], np.float32), "other")
    for position in range(0, 2 * len(editor.graph.node) + 1, 2):
        editor.insert(position, [node := editor.make("Neg", name)])
        name = node.output[0]
    editor.graph.output.append(declare(ValueInfoProto(), name, ValueType(FLOAT32), (3,)))


def _add_unused(editor: NeighbourEditor) -> None:
    """Adds an initializer that nothing reads before the others, and a dead node at either end."""
    for wish in ("unread", "dead"):
        name = editor.add_constant(np.array([[5, -7]], np.float32), wish)
    editor.graph.initializer.insert(0, editor.graph.initializer.pop(-2))
    editor.require_ir(FIRST_IR_WITH_CONSTANTS)
    editor.insert(0, [first := editor.make("Neg", name)])
    editor.add("Neg", first.output[0])


def _add_unused_input(editor: NeighbourEditor) -> None:
    name = editor.add_operand(np.array([[5, -7]], np.float32), "unread")
    editor.graph.input.insert(0, editor.graph.input.pop())
    editor.feeds = {name: editor.feeds[name], **editor.feeds}


def _add_unused_imports(editor: NeighbourEditor) -> None:
    """They come first, where a reader may expect the default domain."""
    for domain in (ML, MICROSOFT):
        if domain not in editor.opsets:
            editor.set_opset(1, domain)
    editor.model.opset_import.reverse()


def _name_as_torch(editor: NeighbourEditor) -> None:
    names = {name: f"model.layers.{number}.weight" for number, name in enumerate(names_in(editor.graph))}
    names |= {name: f"input.{number + 1}" for number, name in enumerate(editor.feeds)}
    names |= {one.name: f"onnx::Op_{n}" for n, one in enumerate(editor.graph.initializer) if n % 2}
    for number, node in enumerate(nodes_in(editor.graph.node)):
        node.name = f"/model/layers.{number}/{node.op_type}"
        names |= {name: f"{node.name}_output_{n}" for n, name in enumerate(outputs_of([node]))}
    editor.rename(names)


def _name_as_tensorflow(editor: NeighbourEditor) -> None:
    """The outputs of a node differ only after the colon."""
    names = {name: f"dense_{n}/ReadVariableOp:0" for n, name in enumerate(names_in(editor.graph))}
    names |= {name: f"serving_default_input_{number}:0" for number, name in enumerate(editor.feeds)}
    for number, node in enumerate(nodes_in(editor.graph.node)):
        node.name = f"StatefulPartitionedCall/model/layer_{number}/{node.op_type}"
        names |= {name: f"{node.name}:{n}" for n, name in enumerate(outputs_of([node]))}
    editor.rename(names)


def _name_alike(editor: NeighbourEditor) -> None:
    old = names_in(editor.graph)
    new = [_ALIKE[number % len(_ALIKE)].format(number // len(_ALIKE)) for number in range(len(old))]
    editor.rename(dict(zip(old, new, strict=True)))


def _name_nodes_as_values(editor: NeighbourEditor) -> None:
    """Nodes have a namespace of their own, so each may take the name of some value."""
    for node, name in zip(nodes_in(editor.graph.node), names_in(editor.graph), strict=False):
        node.name = name
