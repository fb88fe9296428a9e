"""Estimates how much arithmetic a node does, from its shapes. It needs no definition of the operator."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from dtypecheck_reference.graphs.loading import Node
from dtypecheck_reference.graphs.protos import find_attribute
from dtypecheck_reference.interpreter.traits import has_trait
from dtypecheck_reference.nesting import tensors_in
from dtypecheck_reference.tensors import Value
from dtypecheck_reference.traits import Trait

from .axes import Shape
from .foreign import ForeignNode, is_attention

_NO_ARITHMETIC = Trait.MOVES | Trait.MEASURES | Trait.FILLS


def operations_of(node: Node, values: Mapping[str, Value], constants: Collection[str]) -> int:
    """Counts the multiplications of a product, and one operation an element for any other arithmetic."""
    if has_trait(node.op, _NO_ARITHMETIC) or node.op in ("Constant", "ConstantOfShape"):
        return 0
    inputs, outputs = ([_shape_of(values[x]) for x in names if x] for names in (node.inputs, node.outputs))
    data = [_shape_of(values[name]) for name in node.inputs if name and name not in constants]
    weights = [_shape_of(values[name]) for name in node.inputs if name in constants]
    elements = max(map(math.prod, (*data[:1], *outputs[:1])), default=0)
    if not (inputs and outputs and inputs[0] and outputs[0]):
        return elements
    return max(elements, _multiplications(node, inputs, outputs, [x for x in weights if len(x) > 1]))


def _multiplications(
    node: Node, inputs: Sequence[Shape], outputs: Sequence[Shape], weights: Sequence[Shape]
) -> int:
    name, first, result = node.proto.op_type, inputs[0], outputs[0]
    rows, matrices = math.prod(first[:-1]), [shape for shape in inputs[1:] if len(shape) > 1]
    if re.search("MatMul|Gemm", name):
        is_transposed = len(first) > 1 and find_attribute(node.proto, "transA").i
        return math.prod(result) * first[-2 if is_transposed else -1]
    if re.search("Conv([A-Z]|$)", name) and matrices:
        return math.prod(first if "Transpose" in name else result) * math.prod(matrices[0][1:])
    if re.search("LSTM|GRU|RNN", name):
        return rows * sum(map(math.prod, matrices[:2]))
    if name == "Einsum":
        return _einsum_products(node.attributes.get("equation", ""), inputs)
    if is_attention(node):
        # Each element of the result takes one product with every key, and one with every value.
        own = [x for x in inputs[:2] if len(x) > 2]
        keys = next((x for x in (*outputs[1:2], *reversed(own)) if len(x) > 2), (1, 1))[-2]
        projections = sum(math.prod(x) for x in weights[:1] if x == inputs[1] and x[0] == first[-1])
        return 2 * math.prod(result) * keys + rows * projections
    if "MoE" in name:
        experts = (math.prod(x[1:]) for x in weights if len(x) > 2)
        return rows * max(find_attribute(node.proto, "k").i, 1) * sum(experts)
    if isinstance(node, ForeignNode) and not re.search("Gather|Embed", name):
        # An unknown operator is taken to multiply each row by the weights that fit it.
        return rows * sum(math.prod(x) for x in weights if first[-1] in x or result[-1] in x)
    return 0


def _einsum_products(equation: str, inputs: Sequence[Shape]) -> int:
    extents: dict[str, int] = {}
    for term, shape in zip(equation.replace(" ", "").partition("->")[0].split(","), inputs, strict=False):
        start, _, end = term.partition("...")
        extents |= dict(zip(start, shape, strict=False)) | dict(zip(end[::-1], shape[::-1], strict=False))
        extents["..."] = max(extents.get("...", 1), math.prod(shape[len(start) : len(shape) - len(end)]))
    return math.prod(extents.values())


def _shape_of(value: Value) -> Shape:
    size = sum(tensor.size for tensor in tensors_in(value))
    return value.shape if isinstance(value, np.ndarray) else (size,)
