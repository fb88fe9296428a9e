"""Walking a graph's protos: its subgraphs, and the names that it defines and reads."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from onnx import GraphProto, ModelProto, NodeProto

from ..domains import domain_of


def subgraphs(node: NodeProto) -> list[GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def graphs_in(graph: GraphProto) -> Iterator[GraphProto]:
    """Yields the graph and all that it holds, each before its own subgraphs."""
    yield graph
    for node in graph.node:
        for inner in subgraphs(node):
            yield from graphs_in(inner)


def nodes_in(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    """Yields each node, and after it those of its subgraphs."""
    for node in nodes:
        yield node
        for inner in subgraphs(node):
            yield from nodes_in(inner.node)


def nodes_of(model: ModelProto) -> Iterator[NodeProto]:
    """Yields every node, those of subgraphs and functions too."""
    return (node for body in (model.graph, *model.functions) for node in nodes_in(body.node))


def is_standard(node: NodeProto, *ops: str) -> bool:
    """Tells whether the node is one of these operators of the default domain."""
    return node.op_type in ops and not domain_of(node.domain)


def outputs_of(nodes: Iterable[NodeProto]) -> list[str]:
    return [name for node in nodes for name in node.output if name]


def stored_names(graph: GraphProto) -> list[str]:
    """Returns the names of the initializers, sparse ones too."""
    return [tensor.name for tensor in (*graph.initializer, *(one.values for one in graph.sparse_initializer))]


def defined_names(graph: GraphProto) -> list[str]:
    """Returns the names of the graph's own scope. An input with a default is listed once."""
    return list(
        dict.fromkeys([*(port.name for port in graph.input), *stored_names(graph), *outputs_of(graph.node)])
    )


def overridable_names(model: ModelProto) -> set[str]:
    """Returns the inputs that a caller may feed. Before IR version 4, an initializer is a constant."""
    weights = stored_names(model.graph) if model.ir_version < 4 else ()
    return {port.name for port in model.graph.input}.difference(weights)


def reads_of(node: NodeProto) -> list[str]:
    """Returns the node's inputs, and the names that its subgraphs take from outer scopes."""
    names = [name for name in node.input if name]
    for graph in subgraphs(node):
        own = set(defined_names(graph))
        names += (name for name in names_read(graph) if name not in own)
    return list(dict.fromkeys(names))


def names_read(graph: GraphProto) -> list[str]:
    """Returns the names that the graph's nodes and outputs read, whichever scope defines them."""
    return [*(name for node in graph.node for name in reads_of(node)), *(port.name for port in graph.output)]
