"""Lists the declared accuracies that a model or a backend can name."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from ..allowed import Allowance
from ..allowed.radii import finite_part
from ..allowed.rounding import ulp, widened
from ..dtypes import BFLOAT16, FLOAT16, INT8, Array
from ..graphs.loading import Graph, Node
from .declared import DeclaredAccuracy
from .wgsl import Wgsl

_HALF_TYPES, _INT8_LEVEL = {2: FLOAT16, 3: BFLOAT16}, 4


class AccuracyLevel(DeclaredAccuracy):
    reason = "its accuracy_level lets MatMulNBits round its input to int8 or a 16-bit float"

    def covers(self, node: Node) -> bool:
        return node.op == "MatMulNBits" and node.attributes["accuracy_level"] in (*_HALF_TYPES, _INT8_LEVEL)

    def operand_error(self, node: Node, first: Allowance) -> Array:
        if half := _HALF_TYPES.get(node.attributes["accuracy_level"]):
            return np.asarray(ulp(finite_part(widened(first.value)), half) / 2)
        return _int8_error(first, node.attributes["block_size"])


class ExpertAccuracy(DeclaredAccuracy):
    reason = "QMoE may round its activations to int8 for blocks of 8 bits, or of 4 under accuracy_level 4"

    def covers(self, node: Node) -> bool:
        if node.op != "QMoE" or node.attributes["quant_type"] != "int":
            return False
        usual = node.attributes["expert_weight_bits"]
        widths = {node.attributes.get(f"fc{layer}_expert_weight_bits") or usual for layer in (1, 2)}
        is_rounded = 8 in widths or (4 in widths and node.attributes["accuracy_level"] == _INT8_LEVEL)
        return is_rounded and node.attributes["block_size"] > 0

    def inside(self, node: Node) -> list[DeclaredAccuracy]:
        return [_Int8Products(self.graph, node.attributes["block_size"])]


class _Int8Products(DeclaredAccuracy):
    def __init__(self, graph: Graph, block_size: int) -> None:
        super().__init__(graph)
        self._block_size = block_size

    def covers(self, node: Node) -> bool:
        return node.op == "Gemm"

    def operand_error(self, node: Node, first: Allowance) -> Array:
        return _int8_error(first, self._block_size)


class FusedWeights(DeclaredAccuracy):
    reason = "by default, onnxruntime makes this a MatMulNBits that rounds its input to int8"

    def covers(self, node: Node) -> bool:
        if node.op not in ("MatMul", "Gemm") or node.attributes.get("transA"):
            return False
        weights = self._dequantized.get(node.inputs[1])
        if (
            weights is None or node.inputs[0] in self._dequantized
        ):  # Two quantised operands have other fusions.
            return False
        return all(name in self._constants for name in weights.inputs if name)

    def operand_error(self, node: Node, first: Allowance) -> Array:
        block_size = self._dequantized[node.inputs[1]].attributes.get("block_size")
        # Where the weights have no blocks, the runtime chooses them, and none is longer than a row.
        return _int8_error(first, block_size or first.shape[-1])

    @cached_property
    def _dequantized(self) -> dict[str, Node]:
        """Finds the DequantizeLinear behind each value, past the nodes that an optimiser folds into it."""
        found: dict[str, Node] = {}
        for node in self.graph.walk():
            if node.op == "DequantizeLinear":
                found[node.outputs[0]] = node
            elif node.op in ("Cast", "Identity", "Transpose") and node.inputs[0] in found:
                found[node.outputs[0]] = found[node.inputs[0]]
        return found

    @cached_property
    def _constants(self) -> set[str]:
        """These values are computed from no input that the caller has to give."""
        graphs = [self.graph]
        graphs += (x for node in self.graph.walk() for x in node.attributes.values() if isinstance(x, Graph))
        names = {name for graph in graphs for name in graph.initializers}
        for node in self.graph.walk():
            if names.issuperset(node.reads):
                names.update(node.outputs)
        return names


class DynamicQuantisation(FusedWeights):
    reason = "by default, OpenVINO rounds to int8 what it multiplies by quantised weights"

    def covers(self, node: Node) -> bool:
        return node.op == "MatMulNBits" or super().covers(node)

    def operand_error(self, node: Node, first: Allowance) -> Array:
        return _int8_error(first, first.shape[-1])  # It chooses its own groups, within a row.


def _int8_error(x: Allowance, block_size: int) -> Array:
    """Each block of a row is scaled so that its largest element becomes 127, and is then rounded."""
    sizes = np.abs(finite_part(widened(x.value)))
    if not sizes.size:
        return sizes
    places = np.arange(sizes.shape[-1], dtype=np.int64)
    largest = np.maximum.reduceat(sizes, places[::block_size], -1)
    return np.asarray(largest[..., places // block_size] / (2 * INT8.max))


DECLARATIONS: dict[str, type[DeclaredAccuracy]] = {
    "fused-weights": FusedWeights,
    "dynamic-quantisation": DynamicQuantisation,
    "wgsl": Wgsl,
}


def accuracies_for(graph: Graph, names: Iterable[str] = ()) -> list[DeclaredAccuracy]:
    """Returns those that cover some node, among what the model itself declares and what a backend names."""
    accuracies = [AccuracyLevel(graph), ExpertAccuracy(graph), *(DECLARATIONS[name](graph) for name in names)]
    return [one for one in accuracies if any(map(one.covers, graph.walk()))]
