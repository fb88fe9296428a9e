"""The names in a model's subgraphs: which a node reads, and how they are changed."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping

from onnx import GraphProto, NodeProto


def subgraphs_of(node: NodeProto) -> list[GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def graphs_in(graph: GraphProto) -> Iterator[GraphProto]:
    yield graph
    for node in graph.node:
        for inner in subgraphs_of(node):
            yield from graphs_in(inner)


def names_read(graph: GraphProto) -> set[str]:
    return {port.name for port in graph.output}.union(*map(reads_of, graph.node))


def reads_of(node: NodeProto) -> set[str]:
    """Gives its inputs, and every name that its subgraphs read."""
    return set(node.input).union(*map(names_read, subgraphs_of(node)))


def rename_in_node(node: NodeProto, names: Mapping[str, str]) -> None:
    """A subgraph that defines one of the names itself keeps it."""
    for side in (node.input, node.output):
        side[:] = [names.get(name, name) for name in side]
    for graph in subgraphs_of(node):
        own = _names_defined(graph)
        _rename_in_graph(graph, {old: new for old, new in names.items() if old not in own})


def repeats_names(main: GraphProto) -> bool:
    counts = Counter(name for graph in graphs_in(main) for name in _names_defined(graph))
    return max(counts.values(), default=0) > 1


def separate_names(main: GraphProto) -> None:
    """Two subgraphs may use one name for different tensors. The later one gets a name of its own."""
    taken = {name for graph in graphs_in(main) for name in _names_defined(graph)}
    seen: set[str] = set()
    for graph in graphs_in(main):
        own, names = _names_defined(graph), {}
        for name in sorted(own & seen):
            names[name] = next(new for n in itertools.count(2) if (new := f"{name}_{n}") not in taken)
            taken.add(names[name])
        if names:
            _rename_in_graph(graph, names)
        seen |= own


def _names_defined(graph: GraphProto) -> set[str]:
    names = {one.name for one in (*graph.input, *graph.initializer)}
    return names | {name for node in graph.node for name in node.output if name}


def _rename_in_graph(graph: GraphProto, names: Mapping[str, str]) -> None:
    for one in (*graph.input, *graph.output, *graph.initializer, *graph.value_info):
        one.name = names.get(one.name, one.name)
    for node in graph.node:
        rename_in_node(node, names)
