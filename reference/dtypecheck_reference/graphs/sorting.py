"""Putting nodes in the order that the spec asks for. Runtimes do so silently, so tools write other orders."""

from __future__ import annotations

import heapq

from onnx import FunctionProto, GraphProto, ModelProto

from .index import GraphIndex
from .walking import subgraphs


def sort_nodes(model: ModelProto) -> bool:
    """Sorts in place, in subgraphs and functions too, and tells whether any node moved."""
    moved = [_sort(body) for body in (model.graph, *model.functions)]
    return any(moved)


def _sort(body: GraphProto | FunctionProto) -> bool:
    moved = [_sort(graph) for node in body.node for graph in subgraphs(node)]
    index = GraphIndex(body.node)
    order = _order(index)
    if len(order) < len(body.node) or order == sorted(order):  # Loading names a value on a cycle.
        return any(moved)
    del body.node[:]
    body.node.extend(index.protos[position] for position in order)
    return True


def _order(index: GraphIndex) -> list[int]:
    """Of the nodes that are ready, the earliest goes first, so a sorted graph stays as it is."""
    waiting = [index.parents(position) for position in range(len(index.protos))]
    ready, order = [position for position, parents in enumerate(waiting) if not parents], []
    while ready:
        order.append(done := heapq.heappop(ready))
        for reader in (reader for name in index.outputs(done) for reader in index.readers.get(name, ())):
            if done in waiting[reader]:
                waiting[reader].remove(done)
                if not waiting[reader]:
                    heapq.heappush(ready, reader)
    return order
