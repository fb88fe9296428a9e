"""Writes the arithmetic on extents that each exporter leaves in a graph with symbolic sizes."""

from __future__ import annotations

import numpy as np

from dtypecheck_reference.dtypes import INT32, INT64

from ..patterns.formulas import Term
from .network import Network
from .styles import Tool

# A measured extent is an int64 scalar for TorchScript. It has one element otherwise, in int32 for tf2onnx.
Extent = int | Term
END = int(INT64.max)
_ONE = np.ones(1, np.int64)


def extent(g: Network, x: Term, axis: int, size: str) -> Extent:
    """Returns the extent of that axis of `x`, which is the network's size of that name."""
    if not g.is_symbolic:
        return g.runs[0][size]
    if g.tool is Tool.TORCHSCRIPT:
        return g.Gather(g.Shape(x), g.setting(axis), axis=0)
    if g.tool is Tool.TF2ONNX:
        return sliced(g, g.Shape(x).to(INT32), axis, axis + 1, 0)
    # Dynamo measures each symbol once, on the first input that has it.
    source, place = next((term, one.axes.index(size)) for term, one in g.inputs.items() if size in one.axes)
    measured: Term = g.once(size, lambda: g.Shape(source, start=place, end=place + 1))
    return measured


def shape_of(g: Network, *extents: Extent) -> Term:
    if all(isinstance(one, int) for one in extents):
        return g.setting(list(extents))
    dtype = INT32 if g.tool is Tool.TF2ONNX else INT64
    parts = (g.setting([one], dtype) if isinstance(one, int) else _as_vector(g, one) for one in extents)
    joined = g.Concat(*parts, axis=0)
    return joined if dtype is INT64 else joined.to(INT64)


def as_scalar(g: Network, one: Extent) -> Term:
    if isinstance(one, int):
        return g.setting(one)
    if g.tool is Tool.TORCHSCRIPT:
        return one.to(INT64)
    scalar = g.Squeeze(one, axes=[0])
    return scalar if scalar.dtype is INT64 else scalar.to(INT64)


def reshaped(g: Network, x: Term, *extents: Extent) -> Term:
    attributes = {"allowzero": 1} if g.tool is Tool.DYNAMO and -1 not in extents else {}
    return g.Reshape(x, shape_of(g, *extents), **attributes)


def expanded(g: Network, x: Term, *extents: Extent) -> Term:
    """TorchScript replaces each -1 of the shape by 1 in the graph, whether or not there is one."""
    shape = shape_of(g, *extents)
    if g.tool is Tool.TORCHSCRIPT:
        ones = g.ConstantOfShape(g.Shape(shape), value=_ONE)
        shape = g.Where(g.Equal(shape, ones * -1), ones, shape)
    return g.Expand(x, shape)


def sliced(g: Network, x: Term, start: int, end: int, axis: int) -> Term:
    steps = {} if g.tool is Tool.TF2ONNX else {"steps": [1]}
    return g.Slice(x, starts=[start], ends=[end], axes=[axis], **steps)


def split(g: Network, x: Term, sizes: list[int], axis: int) -> list[Term]:
    if g.tool is Tool.DYNAMO and len(set(sizes)) == 1:
        return g.several(len(sizes), "Split", x, axis=axis, num_outputs=len(sizes))
    return g.several(len(sizes), "Split", x, axis=axis, split=sizes)


def _as_vector(g: Network, one: Term) -> Term:
    return g.Unsqueeze(one, axes=[0]) if g.tool is Tool.TORCHSCRIPT else one
