"""Putting nodes in the order that the spec asks for. Runtimes do so silently, so tools write other orders."""

from __future__ import annotations

import heapq
from collections.abc import Iterator

from onnx import FunctionProto, GraphProto, ModelProto, NodeProto

UNSORTED = "The model's nodes are not in topological order, as the spec asks; they were sorted."


def sort_nodes(model: ModelProto) -> bool:
    """In place, in subgraphs and functions too. Says whether any node moved."""
    moved = [_sort(body) for body in (model.graph, *model.functions)]
    return any(moved)


def _sort(body: GraphProto | FunctionProto) -> bool:
    moved = [_sort(graph) for node in body.node for graph in _subgraphs(node)]
    order = _order(list(body.node))
    if len(order) < len(body.node) or order == sorted(order):  # loading names a value on a cycle
        return any(moved)
    nodes = [NodeProto.FromString(body.node[index].SerializeToString()) for index in order]
    del body.node[:]
    body.node.extend(nodes)
    return True


def _order(nodes: list[NodeProto]) -> list[int]:
    """Of the nodes that are ready, the earliest goes first, so a sorted graph stays as it is."""
    producers = {name: index for index, node in reversed(list(enumerate(nodes))) for name in node.output}
    waiting = [{producers[name] for name in _reads(node) if name in producers} for node in nodes]
    followers: list[list[int]] = [[] for _ in nodes]
    for index, parents in enumerate(waiting):
        for parent in parents:
            followers[parent].append(index)
    ready, order = [index for index, parents in enumerate(waiting) if not parents], []
    while ready:
        order.append(done := heapq.heappop(ready))
        for index in followers[done]:
            waiting[index].remove(done)
            if not waiting[index]:
                heapq.heappush(ready, index)
    return order


def _reads(node: NodeProto) -> set[str]:
    names = set(node.input)
    for graph in _subgraphs(node):
        own = {name for inner in graph.node for name in inner.output}
        own |= {port.name for port in (*graph.input, *graph.initializer)}
        names |= {port.name for port in graph.output}.union(*map(_reads, graph.node)) - own
    return names - {""}


def _subgraphs(node: NodeProto) -> Iterator[GraphProto]:
    return (attribute.g for attribute in node.attribute if attribute.HasField("g"))
