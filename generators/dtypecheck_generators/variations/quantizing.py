"""Adds quantisation around a case. Rewrites that were made for one scale meet one for each row or block."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from onnx import NodeProto

from dtypecheck_reference.dtypes import (
    FLOAT16,
    FLOAT32,
    INT4,
    INT8,
    INT32,
    UINT4,
    UINT8,
    Array,
    DType,
    dtype_of,
)
from dtypecheck_reference.graphs.index import GraphIndex
from dtypecheck_reference.graphs.protos import find_attribute

from ..cases import Question
from ..values.limits import as_dtype
from .declaring import Neighbour, variation, with_equal_weights
from .graph_edits import is_plain, plain_inputs, raise_opset, replace_with_nodes, results_of, tensors_in
from .input_search import stretched
from .near.roles import CONVOLUTIONS, UNQUANTISED_PRODUCTS
from .neighbour_editor import NeighbourEditor

_OPSET, _OPSET_WITH_BLOCKS = 13, 21
_OPS = "QuantizeLinear DequantizeLinear"
# The weights of each operator are cut into blocks along this axis, unless they are transposed.
BLOCKED_AXES = {"MatMul": -2, "Gemm": 0, "Conv": 1, "Gather": -1}
_BLOCKS = (16, 32, 64, 128, 256, 512, 1024)
# These are primes, so few ratios of these scales put a result near a tie.
_STEPS, _UNIT = (97, 101, 107, 113, 127, 131, 139, 149), 4093


class Grid(NamedTuple):
    dtype: DType
    axis: int | None = None  # None for one scale
    block: int = 0
    has_zero_point: bool = True

    def __str__(self) -> str:
        place = f"block{self.block}" if self.block else "whole" if self.axis is None else f"axis{self.axis}"
        return f"{self.dtype}-{place}{'' if self.has_zero_point else '-centred'}"

    def parameters(self, editor: NeighbourEditor, like: Array, key: str) -> tuple[Array, Array]:
        """Draws the scales and zero points. One key gives the same ones for the same extent."""
        shape: list[int] = [] if self.axis is None else [like.shape[self.axis]]
        if self.block and self.axis is not None:
            shape = list(like.shape)
            shape[self.axis] = -(-shape[self.axis] // self.block)
        draw, count = editor.draw("grid", key), int(np.prod(shape, dtype=np.int64))
        scales = draw.deal(_STEPS, count) / _UNIT * 2 ** (8 - self.dtype.bits)
        points = draw.integers(-2, 2, count) + int(self.dtype.min + self.dtype.max + 1) // 2
        return as_dtype(scales, dtype_of(like)).reshape(shape), (points * self.has_zero_point).reshape(shape)

    def node(self, editor: NeighbourEditor, op: str, source: str, scales: Array, points: Array) -> NodeProto:
        needs_newer = self.block or self.dtype.bits < 8 or dtype_of(scales) is not FLOAT32
        raise_opset(editor, _OPSET_WITH_BLOCKS if needs_newer else _OPSET, same_versions=not needs_newer)
        inputs = [source, editor.add_constant(scales, "scale")]
        if self.has_zero_point:
            inputs.append(editor.add_constant(as_dtype(points, self.dtype), "zero_point"))
        attributes: dict[str, Any] = {} if self.axis is None else {"axis": self.axis}
        attributes |= {"block_size": self.block} if self.block else {}
        return editor.make(op, *inputs, **attributes)

    def spread(self, parameter: Array, like: Array) -> Array:
        if self.axis is None:
            return parameter
        if self.block:
            return stretched(np.repeat(parameter, self.block, self.axis), self.axis, like.shape[self.axis])
        return parameter.reshape([-1] + [1] * (like.ndim - 1 - self.axis % like.ndim))


def _dequantize(editor: NeighbourEditor, name: str, grid: Grid, is_fed: bool, key: str = "") -> Array:
    """Computes an operand by DequantizeLinear, and returns the scales.

    The operand keeps its signs and about its values, since the case may need that.
    """
    like = editor.tensors[name]
    scales, points = grid.parameters(editor, like, key)
    values = np.clip(np.nan_to_num(like.astype(np.float64)), -8, 8)
    steps = np.sign(values) * np.maximum(np.floor(np.abs(values) / grid.spread(scales, like)), 1)
    whole = np.clip(steps + grid.spread(points, like), grid.dtype.min, grid.dtype.max).astype(np.int64)
    source = (editor.add_operand if is_fed else editor.add_constant)(as_dtype(whole, grid.dtype), "quantized")
    replace_with_nodes(editor, name, [grid.node(editor, "DequantizeLinear", source, scales, points)])
    return scales


def _around(activations: Grid, weights: Grid, result_key: str, editor: NeighbourEditor) -> None:
    """Dequantises the data, and quantises the results.

    With an empty `result_key`, the results have the scales of the first input.
    """
    first, *others = _data(editor.original)
    scales = {first: _dequantize(editor, first, activations, is_fed=True)}
    scales |= {
        name: _dequantize(editor, name, weights, is_fed=False, key=name if result_key else "")
        for name in others
    }
    for node in editor.original.model.graph.node:
        if (
            node.op_type in UNQUANTISED_PRODUCTS
            and len(node.input) == 3
            and scales.keys() >= set(node.input[:2])
        ):
            _dequantize_bias(editor, node.input[2], scales[node.input[0]], scales[node.input[1]])
    results = results_of(editor.original)
    for port in editor.graph.output:
        if (like := results.get(port.name)) is not None and dtype_of(like) is FLOAT32 and like.size:
            grid = activations if like.ndim > 1 else Grid(activations.dtype)
            node = grid.node(editor, "QuantizeLinear", port.name, *grid.parameters(editor, like, result_key))
            editor.graph.node.append(node)
            port.name = node.output[0]


def _dequantize_bias(editor: NeighbourEditor, name: str, first: Array, second: Array) -> None:
    """Dequantises a bias as quantisers write it: from 32 bits, with the product of the other scales."""
    bias = editor.tensors.get(name)
    if bias is not None and bias.ndim == 1 and not first.ndim and second.shape in ((), bias.shape):
        scales = np.asarray(first * second)
        whole = as_dtype(np.floor(np.clip(np.nan_to_num(bias), -8, 8) / scales).astype(np.int64), INT32)
        grid = Grid(INT32, 0 if scales.ndim else None, has_zero_point=False)
        replace_with_nodes(
            editor, name, [grid.node(editor, "DequantizeLinear", editor.add_constant(whole), scales, scales)]
        )


_AROUND = {
    "same": (Grid(UINT8), Grid(UINT8), ""),
    "rescaled": (Grid(INT8), Grid(INT8), "result"),
    "axis1": (Grid(INT8, 1), Grid(INT8), ""),
    "last-axis": (Grid(UINT8, -1), Grid(UINT8, -1), ""),
    "blocked": (Grid(INT8, 1, 2), Grid(INT8), ""),
}
_AROUND_WEIGHTS = {
    "weight-rows": (Grid(UINT8), Grid(INT8, 0, has_zero_point=False), "result"),
    "weight-columns": (Grid(UINT8), Grid(INT8, 1, has_zero_point=False), "result"),
    "weight-rows-shifted": (Grid(UINT8), Grid(UINT8, 0), "result"),
    "weight-columns-shifted": (Grid(INT8), Grid(INT8, -1), "result"),
}


@variation(makes_graphs=True)
def quantized_around(question: Question) -> Iterator[Neighbour]:
    data = _data(question)
    if data and data[0] in question.feeds and dtype_of(np.asarray(question.feeds[data[0]])) is FLOAT32:
        ways = {
            name: way for name, way in _AROUND.items() if way[0].axis is None or _rank(question, data[0]) > 1
        }
        ways |= _AROUND_WEIGHTS if len(data) > 1 else {}
        for name, weight in with_equal_weights(list(ways), 1 + (len(data) > 1)):
            opset = _OPSET_WITH_BLOCKS if ways[name][0].block else _OPSET
            grids = ways[name][:2] if len(data) > 1 else ways[name][:1]
            dtypes = tuple(grid.dtype.name for grid in grids)
            yield Neighbour(
                f"qdq-{name}",
                partial(_around, *ways[name]),
                tuple(_OPS.split()),
                dtypes,
                weight=weight,
                opset=opset,
            )


@variation(makes_graphs=True)
def quantized_weights(question: Question) -> Iterator[Neighbour]:
    """Quantises only the weights, in blocks along the summed axis, as language models are shipped."""
    data, nodes = _data(question), question.model.graph.node
    places = [place for node in nodes if (place := _summed_axis(node)) and place[0] in data]
    if not places or _rank(question, places[0][0]) < 2:
        return
    name, axis = places[0]
    is_wide = dtype_of(np.asarray(question.operands[name])) is FLOAT32
    grids = [
        Grid(dtype, axis % _rank(question, name), block, has_zero_point=has_point or not dtype.is_signed)
        for dtype, block, has_point in itertools.product((INT4, UINT4, INT8, UINT8), _BLOCKS, (False, True))
        if (is_wide or block <= _BLOCKS[1]) and (dtype.is_signed or has_point)
    ]
    grids += [Grid(dtype, along) for dtype in (INT4, INT8, UINT8) for along in (None, 0, -1)]
    is_product = (
        len(nodes) == 1
        and nodes[0].op_type in UNQUANTISED_PRODUCTS - CONVOLUTIONS
        and _rank(question, name) == 2
    )
    for grid, weight in with_equal_weights(grids, 12 if is_product else 2):
        edit = partial(_dequantize_weights, name, grid)
        yield Neighbour(
            f"weights-{grid}",
            edit,
            ("DequantizeLinear",),
            (grid.dtype.name,),
            weight=weight,
            opset=_OPSET_WITH_BLOCKS,
        )


def _dequantize_weights(name: str, grid: Grid, editor: NeighbourEditor) -> None:
    weights, axis = editor.tensors[name], grid.axis
    if grid.block and axis is not None:
        # Signed types get a last block that is not full.
        last_block = 8 if grid.dtype.is_signed and grid.has_zero_point else 0
        old, new = weights.shape[axis], grid.block * 2 + last_block
        editor.set_operand(name, _drawn(editor, stretched(weights, axis, new)))
        for other, array in editor.tensors.items():
            if other in _upstream(editor, name) and old in array.shape:
                place = array.ndim - 1 - array.shape[::-1].index(old)
                editor.set_operand(
                    other, stretched(array, 1 if array.ndim > 3 and array.shape[1] == old else place, new)
                )
    # Runtimes may quantise the other factor too, by its largest value in a block. That leaves signs exact.
    for other, array in tensors_in(editor.feeds).items():
        if other in _upstream(editor, name) and dtype_of(array) in (FLOAT16, FLOAT32):
            editor.set_operand(other, np.asarray(np.sign(_drawn(editor, array))))
    _dequantize(editor, name, grid, is_fed=False)


def _drawn(editor: NeighbourEditor, like: Array) -> Array:
    return as_dtype(editor.draw(like.shape).uniform(-4, 4, like.size), dtype_of(like)).reshape(like.shape)


def _upstream(editor: NeighbourEditor, weights: str) -> set[str]:
    """Names what the factor that meets these weights is computed from."""
    index = GraphIndex(nodes := editor.graph.node)
    names = {
        node.input[0] for node in nodes if node.op_type in UNQUANTISED_PRODUCTS and node.input[1] == weights
    }
    return names.union(*(index.reads[position] for position in index.sources(names))) - {weights}


def _summed_axis(node: NodeProto) -> tuple[str, int] | None:
    """Returns the name of the node's weights and the axis of their blocks. A table's lie along its rows."""
    if node.op_type not in BLOCKED_AXES:
        return None
    axis = 1 if find_attribute(node, "transB").i else BLOCKED_AXES[node.op_type]
    return node.input[node.op_type != "Gather"], axis


def _data(question: Question) -> list[str]:
    """Names the float operands that are not settings: the first input, and those with several axes."""
    ops = {node.op_type for node in question.model.graph.node}
    if not is_plain(question) or not ops.isdisjoint(_OPS.split()):
        return []
    first = list(plain_inputs(question))[:1]
    tensors = tensors_in({name: question.operands[name] for name in (*first, *question.operands)})
    return [
        name
        for name, array in tensors.items()
        if dtype_of(array) in (FLOAT16, FLOAT32) and array.size and array.ndim > (name not in first)
        if name not in question.feeds or name in plain_inputs(question)
    ]


def _rank(question: Question, name: str) -> int:
    return np.asarray(question.operands[name]).ndim
