"""Keeps the outputs of one evaluation of a graph, and a small summary of every other tensor."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from dtypecheck_reference.allowed.reduced_precision import REDUCED_PRECISIONS
from dtypecheck_reference.dtypes import Array
from dtypecheck_reference.mapping.maps import in_row_order, once_for_weights
from dtypecheck_reference.spread.limits import FINEST, coarsest_precision
from dtypecheck_reference.tensors import Value

from ...backends import Backend
from ..evaluating.indexed_graph import IndexedGraph
from ..structure.axes import Shape
from ..structure.flow import drawing_nodes

_BLOCKS = 512  # A summary divides its tensor into this many blocks.
_MOST_CONVERTED = 2**25


class EvaluationRecord:
    """Is filled by calling `note` for each node in turn.

    `sources` are the graph's inputs and initializers.
    """

    def __init__(self, indexed: IndexedGraph, sources: Mapping[str, Value]) -> None:
        self.indexed = indexed
        graph = indexed.graph
        self._kept = {port.name for port in graph.outputs}
        self._kept.update(
            name for index in drawing_nodes(graph, indexed.fed) for name in indexed.outputs(index)
        )
        # Only outputs and random draws are kept whole.
        self.values = {name: sources[name] for name in self._kept if name in sources}
        self.shapes: dict[str, Shape] = {}
        self.summaries: dict[str, Array] = {}
        self._precisions: dict[str, int] = {}

    @property
    def outputs(self) -> list[Value]:
        return [self.values[port.name] for port in self.indexed.graph.outputs]

    def note(self, index: int, values: Mapping[str, Value]) -> None:
        node = self.indexed.nodes[index]
        inherited = min(map(self.precision, node.reads), default=FINEST)
        for name in self.indexed.outputs(index):
            value = values[name]
            if name in self._kept:
                self.values[name] = value
            if isinstance(value, np.ndarray):
                self.shapes[name] = value.shape
                if name not in self.indexed.constants and value.dtype.kind not in "Oc":
                    self.summaries[name] = summary_of(value)
            if name not in self.indexed.static:
                self._precisions[name] = min(inherited, coarsest_precision([value]))

    def size_of(self, name: str) -> int:
        """Returns the bytes of a tensor that has a summary."""
        return math.prod(self.shapes[name]) * self.summaries[name].itemsize

    def precision(self, name: str) -> int:
        """Returns the bits of the coarsest arithmetic behind a value: a widening Cast brings none back."""
        return self._precisions.get(name, FINEST)

    def precision_on(self, backend: Backend | None, name: str) -> int:
        """Also allows for a backend that has declared that it computes float32 in a narrower type."""
        stand_in = REDUCED_PRECISIONS.get(backend.info.float32) if backend else None
        return min(self.precision(name), stand_in.precision if stand_in else FINEST)


@once_for_weights
def summary_of(tensor: Array) -> Array:
    """Returns the first, least and greatest element of each block.

    None moves further than the elements do.
    """
    flat = in_row_order(tensor).reshape(-1)
    if flat.size <= 3 * _BLOCKS:
        return flat.copy()
    starts = np.arange(_BLOCKS, dtype=np.int64) * flat.size // _BLOCKS
    # numpy compares float16 one element at a time, which takes longer than converting it.
    points = flat.astype(np.float32) if flat.dtype == np.float16 and flat.size <= _MOST_CONVERTED else flat
    with np.errstate(all="ignore"):
        ends = (end.reduceat(points, starts).astype(flat.dtype) for end in (np.minimum, np.maximum))
        return np.concatenate([flat[starts], *ends])
