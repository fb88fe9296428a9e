"""Describes how the second model holds a tensor of the first: in another type, or quantised."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dtypecheck_reference.allowed.rounding import widened
from dtypecheck_reference.dtypes import Array, DType, dtype_of
from dtypecheck_reference.interpreter.traits import has_trait
from dtypecheck_reference.traits import Trait

from ..spread.drift import LOWEST_UNMASKED
from .sides import Side


class Limits(NamedTuple):
    low: float
    high: float
    smallest: float  # This is the least magnitude that is not zero.


@dataclass(frozen=True)
class Quantisation:
    """Holds the one scale and zero point of a quantised tensor."""

    names: tuple[str, ...]  # These are the constants that hold the two.
    dtype: DType
    scale: float
    zero: float

    @property
    def limits(self) -> Limits:
        low, high = ((end - self.zero) * self.scale for end in (self.dtype.min, self.dtype.max))
        return Limits(low, high, self.scale)

    def decoded(self, levels: Array) -> Array:
        return np.asarray((levels.astype(np.float32) - np.float32(self.zero)) * np.float32(self.scale))

    def encoded(self, values: Array) -> Array:
        with np.errstate(all="ignore"):
            levels = np.rint(values.astype(np.float32) / np.float32(self.scale)) + self.zero
            return np.asarray(np.clip(levels, self.dtype.min, self.dtype.max)).astype(self.dtype.numpy)


def quantisation_at(side: Side, index: int, name: str) -> Quantisation | None:
    """Reads the scale and zero point that follow an input, as in DequantizeLinear and the QLinear nodes."""
    node, dtype = side.graph.nodes[index], side.dtype(name)
    is_quantised = node.op == "DequantizeLinear" or node.proto.op_type.startswith(("QLinear", "QGemm"))
    if not (is_quantised and dtype and dtype.is_integer and name in node.inputs):
        return None
    names = tuple(filter(None, node.inputs[node.inputs.index(name) + 1 :][:2]))
    tensors = [side.tensor(one) if one in side.stored else None for one in names]
    numbers = [float(x.item()) for x in tensors if x is not None and x.size == 1]
    if not names or len(numbers) < len(names) or not numbers[0] > 0:
        return None
    return Quantisation(names, dtype, numbers[0], sum(numbers[1:]))


def levels_of(side: Side, name: str) -> Quantisation | None:
    """Tells what a tensor's integers stand for, unless they only pass from a Quantize to a Dequantize."""
    readers, nodes = side.indexed.readers.get(name, []), side.graph.nodes
    ends = [nodes[index].op for index in (*readers, side.indexed.producers[name])]
    if {"QuantizeLinear", "DequantizeLinear"}.issuperset(ends):
        return None
    found = next(filter(None, (quantisation_at(side, index, name) for index in readers)), None)
    dtype = side.dtype(name)
    if found is None and dtype and dtype.is_integer and dtype.bits <= 8:
        for node in (nodes[index] for index in readers if nodes[index].inputs[:1] == (name,)):
            if node.op == "MaxPool" or has_trait(node.op, Trait.MOVES):
                return levels_of(side, node.outputs[0])
    return found


def quantisation_of(side: Side, name: str) -> Quantisation | None:
    """Also finds the quantisation from which a float tensor has just been decoded."""
    if (index := side.indexed.producers.get(name)) is None:
        return None
    node = side.graph.nodes[index]
    if node.op == "DequantizeLinear":
        return quantisation_at(side, index, node.inputs[0])
    return levels_of(side, name)


def limits_of(side: Side, name: str) -> Limits | None:
    if quantisation := quantisation_of(side, name):
        return quantisation.limits
    dtype = side.dtype(name)
    if dtype is None or not (dtype.is_float or dtype.is_integer):
        return None
    return Limits(float(dtype.min), float(dtype.max), dtype.smallest_subnormal if dtype.is_float else 1.0)


def held_as(values: Array, dtype: DType) -> Array:
    """Converts as a Cast does, except that a finite mask stays finite."""
    if dtype_of(values) is dtype:
        return values
    if dtype.is_float and dtype_of(values).is_float and values.min(initial=0) <= LOWEST_UNMASKED:
        is_mask = np.isfinite(values) & (values <= LOWEST_UNMASKED)
        values = np.where(is_mask, np.maximum(widened(values), dtype.min), values)
    with np.errstate(all="ignore"):
        return values.astype(dtype.numpy)


def extent_of(values: Array) -> Limits | None:
    """Returns the range of the finite values, without those of a mask."""
    dtype = dtype_of(values)
    if not (dtype.is_float or dtype.is_integer):
        return None
    points = values if values.dtype == np.float32 else values.astype(np.float64)
    if points.size and not LOWEST_UNMASKED < points.min() <= points.max() < np.inf:
        points = points[(points > LOWEST_UNMASKED) & (points < np.inf)]
    if not points.size:
        return None
    sizes = np.abs(points)
    smallest = float(sizes.min()) or float(np.where(sizes > 0, sizes, sizes.max()).min())
    return Limits(float(points.min()), float(points.max()), smallest)
