"""Chooses which nodes are tried together, and keeps their operands alive long enough for that."""

from __future__ import annotations

import math
from collections.abc import Container, Mapping

from dtypecheck_reference.nesting import tensors_in
from dtypecheck_reference.tensors import Value

from ..evaluating.indexed_graph import IndexedGraph

WINDOW = 4
# Large tensors that no later node reads take at most this many bytes, unless there is only one.
MOST_SPARE = 2**26
_SMALL_SHARE = 2**-4  # A tensor within this share of those bytes is always kept.


class Windows:
    """Groups each node with its nearest ancestors, whose operands then outlive their last reader."""

    def __init__(self, indexed: IndexedGraph, size: int = WINDOW, limits_memory: bool = True) -> None:
        self._indexed, graph = indexed, indexed.graph
        self._most = MOST_SPARE if limits_memory else math.inf
        self._choices = [
            list(dict.fromkeys(indexed.window(index, count) for count in range(size, 0, -1)))
            for index in range(len(graph.nodes))
        ]
        self._last_use = {
            name: index
            for index, choices in enumerate(self._choices)
            for window in choices
            for name in indexed.boundary(window)
        }
        self._spare: dict[str, int] = {}  # Each kept tensor maps to its bytes, or to 0 if it is small.

    def ending_at(self, index: int, known: Container[str]) -> tuple[int, ...]:
        """Returns the longest window that ends at that node and whose operands are still there."""
        return next(
            window
            for window in self._choices[index]
            if all(name in known for name in self._indexed.boundary(window))
        )

    def finished(self, index: int, values: Mapping[str, Value]) -> list[str]:
        """Returns the names to drop after that node and its window."""
        names = [name for name in self._spare if self._last_use[name] <= index]
        for name in names:
            del self._spare[name]
        for name in sorted(self._indexed.graph.last_uses[index]):
            if name not in self._indexed.producers:  # The model or the caller holds it anyway.
                continue
            size, held = sum(tensor.nbytes for tensor in tensors_in(values[name])), sum(self._spare.values())
            if size <= self._most * _SMALL_SHARE:
                size = 0
            if self._last_use.get(name, 0) > index and not (size and held and held + size > self._most):
                self._spare[name] = size
            else:
                names.append(name)
        return names
