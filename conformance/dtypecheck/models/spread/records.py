"""What is kept of one evaluation of a graph: its outputs, and a little of every other tensor."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from dtypecheck_reference.allowed.reduced_precision import REDUCED_PRECISIONS
from dtypecheck_reference.dtypes import BFLOAT16, Array, dtype_of
from dtypecheck_reference.nesting import tensors_in
from dtypecheck_reference.tensors import Value

from ...backends import Backend
from ..evaluating.indexed_graph import IndexedGraph
from ..structure.axes import Shape
from ..structure.flow import drawing_nodes
from .limits import FINEST

_BLOCKS = 512  # of a sketch


class EvaluationRecord:
    """Is shown each node in turn. `sources` are the graph's inputs and initializers."""

    def __init__(self, indexed: IndexedGraph, sources: Mapping[str, Value]) -> None:
        self.indexed = indexed
        graph = indexed.graph
        self._kept = {port.name for port in graph.outputs}
        self._kept.update(
            name for index in drawing_nodes(graph, indexed.fed) for name in indexed.outputs(index)
        )
        self.values = {name: sources[name] for name in self._kept if name in sources}  # outputs and draws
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
                # Anything coarser is a format for quantising, not for arithmetic.
                own = (dtype.precision for dtype in map(dtype_of, tensors_in(value)) if dtype.is_float)
                self._precisions[name] = min([inherited, *(p for p in own if p >= BFLOAT16.precision)])

    def size_of(self, name: str) -> int:
        """Returns the bytes of a tensor that has a sketch."""
        return math.prod(self.shapes[name]) * self.summaries[name].itemsize

    def precision(self, name: str) -> int:
        """Returns that of the coarsest arithmetic that went into it: a widening Cast brings no bits back."""
        return self._precisions.get(name, FINEST)

    def precision_on(self, backend: Backend | None, name: str) -> int:
        """The backend may have declared that it computes float32 in a narrower type."""
        stand_in = REDUCED_PRECISIONS.get(backend.info.float32) if backend else None
        return min(self.precision(name), stand_in.precision if stand_in else FINEST)


def summary_of(tensor: Array) -> Array:
    """Returns the first, least and greatest element of each block. None moves further than the elements."""
    flat = tensor.reshape(-1)
    if flat.size <= 3 * _BLOCKS:
        return flat.copy()
    starts = np.arange(_BLOCKS, dtype=np.int64) * flat.size // _BLOCKS
    with np.errstate(all="ignore"):
        return np.concatenate(
            [flat[starts], *(end.reduceat(flat, starts) for end in (np.minimum, np.maximum))],
            dtype=flat.dtype,
        )
