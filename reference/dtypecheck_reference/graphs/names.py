"""Fresh names, and renaming."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping

from onnx import GraphProto, NodeProto

from .walking import defined_names, graphs_in, subgraphs


class Names:
    """Hands out names that are not taken yet. A wish that is taken gets a number, as `x` becomes `x_2`.

    The numbers start at `first_number`, or with None at the count of the names that are taken.
    """

    def __init__(self, taken: Iterable[str] = (), first_number: int | None = 2) -> None:
        self.taken, self.first_number = set(taken), first_number

    def fresh(self, wish: str) -> str:
        name, number = wish, self.first_number or len(self.taken)
        while name in self.taken:
            name, number = f"{wish}_{number}", number + 1
        self.taken.add(name)
        return name


def names_in(graph: GraphProto) -> list[str]:
    """Returns the names that the graph and its subgraphs define or declare, each once."""
    return list(
        dict.fromkeys(
            name
            for inner in graphs_in(graph)
            for name in (*defined_names(inner), *(port.name for port in (*inner.output, *inner.value_info)))
        )
    )


def rename(graph: GraphProto, names: Mapping[str, str], prefix: str = "") -> None:
    """Renames in every scope, so a name that hides an outer one still hides it. Others get the prefix."""
    stored = (*graph.initializer, *(tensor.values for tensor in graph.sparse_initializer))
    for entry in (*graph.input, *graph.output, *graph.value_info, *stored):
        entry.name = names.get(entry.name, prefix + entry.name)
    for node in graph.node:
        rename_in_node(node, names, prefix)


def rename_in_node(node: NodeProto, names: Mapping[str, str], prefix: str = "") -> None:
    for side in (node.input, node.output):
        side[:] = [name and names.get(name, prefix + name) for name in side]
    for graph in subgraphs(node):
        rename(graph, names, prefix)


def repeats_names(main: GraphProto) -> bool:
    counts = Counter(name for graph in graphs_in(main) for name in defined_names(graph))
    return max(counts.values(), default=0) > 1


def separate_names(main: GraphProto) -> None:
    """Two scopes may use one name for different values. The later one gets a name of its own."""
    names, seen = Names(names_in(main)), set[str]()
    for graph in graphs_in(main):
        if repeated := sorted(seen.intersection(defined_names(graph))):
            rename(graph, {name: names.fresh(name) for name in repeated})
        seen.update(defined_names(graph))
