"""What exporters emit."""

from __future__ import annotations

import numpy as np

from dtypecheck_reference.dtypes import BOOL, DTYPES, FLOAT32, INT32, INT64

from ..recipes.operands import Indices
from ..values.classes import Work
from .declaring import FLOATS, pattern
from .sketches import Sketch, Wire

EXPORTED = ("constant", "fed", "exported")
ROOT_TWO = 1.4142135381698608


def extent(g: Sketch, x: Wire, axis: int) -> Wire:
    """`x.size(axis)`, as a list of one."""
    return g.Unsqueeze(g.Gather(g.Shape(x), g.setting(axis), axis=0), axes=[0])


def layer_norm(g: Sketch, x: Wire, width: int) -> Wire:
    centred = x - g.ReduceMean(x, axes=[-1])
    variance = g.ReduceMean(g.Pow(centred, 2), axes=[-1])
    return centred / g.Sqrt(variance + 1e-3) * g.weight(width) + g.weight(width)


def gelu(g: Sketch, x: Wire) -> Wire:
    return x * (g.Erf(x / ROOT_TWO) + 1) * 0.5


@pattern(DTYPES, Work.MOVES, stagings=EXPORTED)
def flatten_chain(g: Sketch) -> Wire:
    """`x.view(x.size(0), -1)`"""
    x = g.input(3, 5, 2, 2)
    return g.Reshape(x, g.Concat(extent(g, x, 0), g.number([-1], INT64), axis=0))


@pattern([FLOAT32, INT32, INT64], Work.MOVES, stagings=EXPORTED)
def flatten_chain_links(g: Sketch) -> list[Wire]:
    """The same, with the dtype of each link in view."""
    x = g.input(3, 5, 2, 2)
    shape = g.Shape(x)
    batch = g.Gather(shape, g.setting(0), axis=0)
    listed = g.Unsqueeze(batch, axes=[0])
    target = g.Concat(listed, g.number([-1], INT64), axis=0)
    return [shape, batch, listed, target, g.Reshape(x, target)]


@pattern(DTYPES, Work.MOVES, stagings=EXPORTED)
def expand_as(g: Sketch) -> Wire:
    """`x.expand(y.size(0), -1)`, where ONNX wants a 1 for the -1."""
    target = g.Concat(extent(g, g.input(4, 2), 0), g.setting([-1]), axis=0)
    ones = g.ConstantOfShape(g.Shape(target), value=np.ones(1, np.int64))
    return g.Expand(g.weight(1, 5), g.Where(g.Equal(target, ones * g.setting(-1)), ones, target))


@pattern(DTYPES, Work.MOVES, stagings=EXPORTED)
def embedding(g: Sketch) -> Wire:
    return g.Gather(g.weight(10, 100), g.operand(Indices((1, 30, 1, 1), 10), INT64))


@pattern(DTYPES, Work.MOVES, stagings=EXPORTED)
def embedding_of_cast_ids(g: Sketch) -> Wire:
    return g.Gather(g.weight(300, 3), g.operand(Indices((2, 7), 300), INT64).to(INT32))


@pattern(FLOATS, stagings=EXPORTED)
def bert_embeddings(g: Sketch) -> Wire:
    ids, segments = g.operand(Indices((2, 6), 20), INT64), g.operand(Indices((2, 6), 2), INT64)
    positions = g.Slice(g.setting([list(range(9))]), starts=[0], ends=extent(g, ids, 1), axes=[1])
    words = g.Gather(g.weight(20, 8), ids) + g.Gather(g.weight(2, 8), segments)
    return layer_norm(g, words + g.Gather(g.weight(9, 8), positions), 8)


@pattern([INT32, INT64], stagings=EXPORTED)
def position_ids(g: Sketch) -> Wire:
    ids = g.input(2, 7)
    steps = g.Range(g.number(0), g.Gather(g.Shape(ids), g.setting(1)).to(g.dtype), g.number(1))
    return g.Expand(g.Unsqueeze(steps, axes=[0]), g.Shape(ids))


@pattern([INT32, INT64], stagings=EXPORTED)
def position_ids_past_padding(g: Sketch) -> Wire:
    mask = g.Not(g.Equal(g.operand(Indices((2, 9), 3)), 1)).to(INT32)
    return (g.CumSum(mask, g.setting(1)) * mask).to(g.dtype) + 1


@pattern(FLOATS, stagings=EXPORTED)
def additive_mask(g: Sketch) -> Wire:
    keep = g.Unsqueeze(g.number([[1, 1, 1, 0, 0], [1, 1, 1, 1, 1]], INT64), axes=[1, 2]).to(g.dtype)
    return g.Softmax(g.input(2, 2, 5, 5) + (1 - keep) * -10000, axis=-1)


@pattern(FLOATS, stagings=EXPORTED)
def causal_mask(g: Sketch) -> Wire:
    visible = g.number(np.tril(np.ones((5, 5), np.bool_)), BOOL)
    return g.Softmax(g.Where(visible, g.input(2, 5, 5), g.number(g.dtype.min)), axis=-1)


@pattern(FLOATS, stagings=EXPORTED)
def attention(g: Sketch) -> Wire:
    def heads(order: list[int]) -> Wire:
        projected = x @ g.weight(8, 8, low=-0.5, high=0.5) + g.weight(8, low=-0.5, high=0.5)
        return g.Transpose(g.Reshape(projected, shape=[0, 0, 2, 4]), perm=order)

    x = g.input(2, 3, 8, low=-1, high=1)
    mixed = g.Softmax(heads([0, 2, 1, 3]) @ heads([0, 2, 3, 1]) / 2, axis=3) @ heads([0, 2, 1, 3])
    return g.Reshape(g.Transpose(mixed, perm=[0, 2, 1, 3]), shape=[0, 0, 8])


@pattern(FLOATS, values=("mixed", "offset"), stagings=EXPORTED)
def decomposed_layer_norm(g: Sketch) -> Wire:
    return layer_norm(g, g.input(2, 3, 8), 8)


@pattern(FLOATS, values=("mixed", "large"))
def upcast_layer_norm(g: Sketch) -> Wire:
    x = g.input(2, 3, 8).to(FLOAT32)
    centred = x - g.ReduceMean(x, axes=[-1])
    scaled = centred / g.Sqrt(g.ReduceMean(g.Pow(centred, 2), axes=[-1]) + 1e-5)
    return scaled.to(g.dtype) * g.weight(8) + g.weight(8)


@pattern(FLOATS)
def skip_layer_norm(g: Sketch) -> Wire:
    return layer_norm(g, g.input(2, 3, 8) + g.weight(8) + g.input(2, 3, 8), 8)


@pattern(FLOATS, stagings=EXPORTED)
def decomposed_rms_norm(g: Sketch) -> Wire:
    x = g.input(2, 3, 8)
    return x / g.Sqrt(g.ReduceMean(g.Pow(x, 2), axes=[-1]) + 1e-3) * g.weight(8)


@pattern(FLOATS, values=("mixed", "full"), stagings=EXPORTED)
def decomposed_gelu(g: Sketch) -> Wire:
    return gelu(g, g.input(3, 19))


@pattern(FLOATS)
def biased_gelu(g: Sketch) -> Wire:
    return gelu(g, g.input(2, 3, 19) + g.weight(19))


@pattern(FLOATS, values=("mixed", "full"))
def tanh_gelu(g: Sketch) -> Wire:
    x = g.input(3, 19)
    return x * 0.5 * (g.Tanh((x + g.Pow(x, 3) * 0.044714998453855515) * 0.7978845834732056) + 1)


@pattern(FLOATS, stagings=EXPORTED)
def mean_pooling(g: Sketch) -> Wire:
    mask = g.Unsqueeze(g.number([[1, 1, 0], [1, 1, 1]], INT64), axes=[-1]).to(g.dtype)
    return g.ReduceSum(g.input(2, 3, 5) * mask, axes=[1]) / g.Clip(g.ReduceSum(mask, axes=[1]), 1e-3)


@pattern(FLOATS, stagings=EXPORTED)
def lenet_stage(g: Sketch) -> Wire:
    features = g.Relu(
        g.Conv(g.input(2, 1, 7, 7), g.weight(3, 1, 2, 2), auto_pad="SAME_UPPER") + g.weight(3, 1, 1)
    )
    pooled = g.MaxPool(features, kernel_shape=[2, 2], strides=[2, 2], auto_pad="SAME_UPPER")
    return g.Reshape(pooled, g.Concat(extent(g, pooled, 0), g.setting([-1]), axis=0))
