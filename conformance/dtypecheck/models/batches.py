"""Finding the constants that pin a model's batch size, by running it at two sizes side by side.

Where the larger run would break, the constant to blame is noted and mended, so that one pass finds them all.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dtypecheck_reference.errors import InvalidInput, ModelError
from dtypecheck_reference.interpreter.evaluation import run_node
from dtypecheck_reference.model import Graph, Node

from ..judging.describe import value_text
from .inputs import data_sets
from .pieces import Anatomy

_FACTOR = 3
_USUAL_BATCHES = (1, 2, 4, 8, 16, 32, 64)
_PASSES_ELEMENTS = {"Cast", "Identity", "Reshape", "Squeeze", "Unsqueeze"}
Values = dict[str, Any]


@dataclass(frozen=True)
class Pin:
    constant: str  # the tensor to change; empty if an attribute of the node is to blame
    value: str
    node: str  # the first that it breaks


@dataclass(frozen=True)
class BatchReport:
    size: int = 0  # at which the model runs; 0 if that could not be found
    fixed_inputs: tuple[str, ...] = ()
    pins: tuple[Pin, ...] = ()
    stopped: str = ""  # why the search did not reach the end of the graph


def batch_pins(graph: Graph, dims: dict[str, list[int]]) -> BatchReport:
    """The batch is the first axis of the first input, and of those that start with the same extent."""
    ports = [port for port in graph.inputs if port.name not in graph.initializers and port.shape]
    if not ports or not ports[0].shape:
        return BatchReport()
    extent = ports[0].shape[0]
    batched = [port.name for port in ports if port.shape and port.shape[0] == extent]
    fixed = tuple(batched) if isinstance(extent, int) else ()
    sizes = dims.get(extent, _USUAL_BATCHES) if isinstance(extent, str) else [extent or 1]
    first_error = ""
    for size in sizes:
        try:
            chosen = {name: some[:1] for name, some in dims.items()} | (
                {extent: [size]} if isinstance(extent, str) else {}
            )
            search = _Search(graph, next(data_sets(graph, [], {}, chosen, 0)).inputs, batched, size)
            stopped = search.run()
            return BatchReport(size, fixed, tuple(search.pins.values()), stopped)
        except ModelError as error:
            first_error = first_error or str(error)
    return BatchReport(0, fixed, (), first_error)


class _Search:
    def __init__(self, graph: Graph, inputs: Values, batched: Sequence[str], size: int) -> None:
        self._anatomy, self._size = Anatomy(graph, inputs), size
        self._usual: Values = {**graph.initializers, **inputs}
        self._larger: Values = self._usual | {
            name: np.concatenate([inputs[name]] * _FACTOR) for name in batched
        }
        self.pins: dict[str, Pin] = {}

    def run(self) -> str:
        """Gives the reason if it has to stop early. Raises if the model does not run at its usual size."""
        graph = self._anatomy.graph
        for node, finished in zip(graph.nodes, graph.last_uses, strict=True):
            usual = run_node(node, self._usual)
            self._usual |= usual
            is_same = all(self._larger[name] is self._usual[name] for name in node.reads)
            larger = usual if is_same else self._mended(node)
            if larger is None:
                self.pins[str(node)] = Pin("", "", str(node))
                return f"{node} cannot take another batch size."
            self._larger |= larger
            for name in set(finished) - self._anatomy.static - {""}:
                del self._usual[name], self._larger[name]
        return ""

    def _mended(self, node: Node) -> Values | None:
        """The node's outputs in the larger run."""
        changes = self._reshaped(node) if node.op == "Reshape" and len(node.inputs) > 1 else {}
        try:
            outputs: Values = run_node(node, self._larger | changes)
        except InvalidInput:
            return self._with_a_constant_repeated(node)
        axis = self._batch_axis(node.inputs[0]) if node.op == "Slice" else None
        if axis is not None and outputs[node.outputs[0]].shape == self._usual[node.outputs[0]].shape:
            self._blame(node.inputs[2] if len(node.inputs) > 2 else "", node)
            return {name: np.concatenate([value] * _FACTOR, axis) for name, value in outputs.items()}
        return outputs

    def _reshaped(self, node: Node) -> Values:
        """A target shape may also swallow the batch without an error, as [1, -1] does."""
        data, target = node.inputs
        axis, shape, result = (
            self._batch_axis(data),
            self._larger[target],
            np.shape(self._usual[node.outputs[0]]),
        )
        if axis is None or not np.array_equal(shape, self._usual[target]):
            return {}
        before = math.prod(self._usual[data].shape[:axis])
        alone = (n for n in range(len(result)) if (math.prod(result[:n]), result[n]) == (before, self._size))
        merged = (n for n in range(len(result)) if math.prod(result[: n + 1]) >= before * self._size)
        place = next(alone, next(merged, None))
        if place is None or shape[place] <= 0:
            return {}
        self._blame(self._origin(target, place), node)
        return {target: np.where(np.arange(shape.size, dtype=np.int64) == place, shape * _FACTOR, shape)}

    def _with_a_constant_repeated(self, node: Node) -> Values | None:
        for changes in self._repetitions(node):
            try:
                outputs = run_node(node, self._larger | changes)
            except InvalidInput:
                continue
            for name in changes:
                self._blame(self._origin(name, 0), node)
            return outputs
        return None

    def _repetitions(self, node: Node) -> Iterator[Values]:
        """Operands that did not grow with the batch, grown as a shape or along an axis; then all at once."""
        unchanged = {
            name: self._usual[name] for name in node.reads if self._larger[name] is self._usual[name]
        }
        tensors = {name: value for name, value in unchanged.items() if isinstance(value, np.ndarray)}
        if node.op == "Expand" and node.inputs[1] in tensors:
            shape = tensors[node.inputs[1]]
            yield {node.inputs[1]: np.concatenate([shape[:1] * _FACTOR, shape[1:]])}
        for axis in (0, 1):
            fitting = {
                name: value
                for name, value in tensors.items()
                if value.shape[axis : axis + 1] == (self._size,)
            }
            repeated = {name: np.concatenate([value] * _FACTOR, axis) for name, value in fitting.items()}
            yield from ({name: value} for name, value in repeated.items())
            yield from [repeated] * (len(repeated) > 1)

    def _batch_axis(self, name: str) -> int | None:
        pairs = zip(np.shape(self._usual[name]), np.shape(self._larger[name]), strict=False)
        return next((axis for axis, (usual, larger) in enumerate(pairs) if usual != larger), None)

    def _origin(self, name: str, element: int) -> str:
        """The constant from which that element of a shape, or a tensor's first extent, comes."""
        while name in self._anatomy.producers and name in self._anatomy.static:
            node = self._anatomy.nodes[self._anatomy.producers[name]]
            if node.op == "Concat" and np.ndim(self._usual[name]) == 1:
                for name in node.inputs:
                    if element < self._usual[name].size:
                        break
                    element -= self._usual[name].size
            elif node.op in _PASSES_ELEMENTS or node.op in ("ConstantOfShape", "Expand"):
                name = node.inputs[node.op == "Expand"]
            else:
                break
        return name

    def _blame(self, name: str, node: Node) -> None:
        pin = Pin(name, value_text(self._usual[name]) if name in self._usual else "", str(node))
        self.pins.setdefault(name or str(node), pin)
