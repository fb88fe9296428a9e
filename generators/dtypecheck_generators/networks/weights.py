"""Writes the layers that have weights, and quantises them and their values as the precision asks.

Weights keep the variance of a layer's input, so values stay near 1 and the scales need no calibration.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dtypecheck_reference.dtypes import INT8, INT32, UINT8, DType

from ..patterns.formulas import Role, Term
from ..recipes.operands import Given
from .network import Network
from .styles import EARLY_TORCHSCRIPT, Quantisation, Tool

# These are primes, so few ratios of scales put a result near a tie.
_STEPS, _UNIT = (97, 101, 107, 113, 127, 131, 139), 113
_REACH = 5.0  # A quantised value saturates at about this size.
# Weights of 8 bits use 7, as quantisers advise where a CPU sums pairs of products in 16 bits.
_LEVELS = {8: 63, 4: 7}
_BLOCK = 16
_BIAS = 0.3


def quantised(g: Network, x: Term, reach: float = _REACH, is_signed: bool = True) -> Term:
    """Rounds a value to levels if the network is quantised statically, unless that has been done."""
    if g.precision.quantisation is not Quantisation.STATIC or x in g.grids:
        return x
    result: Term = g.once((x, "quantised"), lambda: _on_grid(g, x, *_new_grid(g, reach, is_signed)))
    return result


def moved(g: Network, result: Term, source: Term) -> Term:
    """Gives the result of a node that only picks or moves elements the levels of its source."""
    return _on_grid(g, result, *g.grids[source]) if source in g.grids else result


def convolution(
    g: Network, x: Term, shape: Sequence[int], gain: float = 1.0, has_bias: bool = True, **attributes: Any
) -> Term:
    """`shape` is that of the weights."""
    reach = _reach(math.prod(shape[1:]), gain)
    attributes |= {
        "kernel_shape": list(shape[2:]),
        "dilations": attributes.get("dilations", [1] * len(shape[2:])),
    }
    if g.precision.quantisation is Quantisation.DYNAMIC:
        y = _integer_product(g, "ConvInteger", x, shape, reach, **attributes)
        return y + g.Reshape(bias(g, shape[0]), shape=[1, -1] + [1] * len(shape[2:])) if has_bias else y
    x, scales = quantised(g, x), _scales(g, reach, shape[0])
    inputs = [x, _weights(g, shape, reach, scales, axis=0)]
    return g.Conv(*inputs, *([_bias_for(g, x, scales)] if has_bias else []), **attributes)


def transposed_convolution(g: Network, x: Term, channels: int, width: int) -> Term:
    """Doubles the height and the width of an image."""
    x, reach = quantised(g, x), _reach(channels, 1.4)
    weights = _weights(g, (channels, width, 2, 2), reach, scales := _scales(g, reach, width), axis=1)
    return g.ConvTranspose(x, weights, _bias_for(g, x, scales), kernel_shape=[2, 2], strides=[2, 2])


def linear(g: Network, x: Term, inner: int, width: int, has_bias: bool = True) -> Term:
    """Multiplies the last axis by a matrix, with MatMul and Add."""
    reach = _reach(inner)
    if g.precision.quantisation is Quantisation.DYNAMIC:
        y = _integer_product(g, "MatMulInteger", x, (inner, width), reach)
    elif g.precision.quantisation is Quantisation.WEIGHTS:
        y = x @ _blocked_weights(g, inner, width, reach)
    else:
        y = quantised(g, x) @ _weights(g, (inner, width), reach, _scales(g, reach, width), axis=1)
        y = quantised(g, y)
    if not has_bias:
        return y
    is_bias_first = g.tool is Tool.TORCHSCRIPT and g.exporter != EARLY_TORCHSCRIPT
    return bias(g, width) + y if is_bias_first else y + bias(g, width)


def dense(g: Network, x: Term, inner: int, width: int) -> Term:
    """Multiplies a matrix by one. PyTorch writes that as a Gemm, which quantisers of weights take apart."""
    if g.tool is Tool.TF2ONNX or g.precision.quantisation in (Quantisation.DYNAMIC, Quantisation.WEIGHTS):
        return linear(g, x, inner, width)
    x, scales = quantised(g, x), _scales(g, reach := _reach(inner), width)
    weights = _weights(g, (width, inner), reach, scales, axis=0)
    y = g.Gemm(x, weights, _bias_for(g, x, scales), alpha=1.0, beta=1.0, transB=1)
    return quantised(g, y)


def stored(g: Network, *shape: int, terms: int = 1) -> Term:
    """Adds a table, or weights of which `terms` are summed. They are quantised with one scale."""
    reach = _reach(terms)
    return _weights(g, shape, reach, _scales(g, reach, 1)[0], axis=None)


def bias(g: Network, *shape: int) -> Term:
    return g.learned(*shape, low=-_BIAS, high=_BIAS)


def factors(g: Network, *shape: int) -> Term:
    return g.learned(*shape, low=0.6, high=1.4)


def _reach(terms: int, gain: float = 1.0) -> float:
    return gain * math.sqrt(3 / terms)


def _constant(g: Network, content: Any, dtype: DType | None = None) -> Term:
    """Quantisers write initializers, whatever the exporter did."""
    return g.operand(Given(content), dtype, Role.WEIGHT)


def _step(place: int) -> float:
    return _STEPS[place % len(_STEPS)] / _UNIT


def _new_grid(g: Network, reach: float, is_signed: bool) -> tuple[Term, Term]:
    dtype, place = UINT8 if g.tool is Tool.TORCHSCRIPT else INT8, len(g.grids)
    point = int(dtype.min) + (125 + place % 7 if is_signed else 0)
    return _constant(g, _step(place) * reach / (127 if is_signed else 255)), _constant(g, point, dtype)


def _on_grid(g: Network, x: Term, scale: Term, point: Term) -> Term:
    result = g.DequantizeLinear(g.QuantizeLinear(x, scale, point), scale, point)
    g.grids[result] = scale, point
    return result


def _scales(g: Network, reach: float, count: int) -> list[float]:
    unit = reach / _LEVELS.get(g.precision.dtype.bits, 1)
    return [unit * _step(len(g.terms) + place) for place in range(count)]


def _levels(g: Network, shape: Sequence[int]) -> Term:
    dtype = g.precision.dtype
    middle, most = 0 if dtype.is_signed else 128, _LEVELS[dtype.bits]
    return g.learned(*shape, low=middle - most, high=middle + most, dtype=dtype)


def _weights(
    g: Network, shape: Sequence[int], reach: float, scales: list[float] | float, axis: int | None
) -> Term:
    if g.precision.quantisation is Quantisation.NONE:
        return g.learned(*shape, low=-reach, high=reach)
    dtype = g.precision.dtype
    points = np.full(np.shape(scales), 0 if dtype.is_signed else 128, np.int64)
    attributes = {} if axis is None else {"axis": axis}
    return g.DequantizeLinear(
        _levels(g, shape), _constant(g, scales), _constant(g, points, dtype), **attributes
    )


def _blocked_weights(g: Network, inner: int, width: int, reach: float) -> Term:
    unit = reach / _LEVELS[g.precision.dtype.bits]
    scales = g.learned(-(-inner // _BLOCK), width, low=0.7 * unit, high=1.2 * unit)
    return g.DequantizeLinear(_levels(g, (inner, width)), scales, axis=0, block_size=_BLOCK)


def _bias_for(g: Network, x: Term, scales: list[float]) -> Term:
    """Beside a quantised input, a bias has 32 bits and the product of the other two scales."""
    if x not in g.grids:
        return bias(g, len(scales))
    scale = g.grids[x][0].operand
    assert isinstance(scale, Given)
    products = np.float32(scale.content) * np.array(scales, np.float32)
    most = int(_BIAS / float(products[0]))
    levels = g.learned(len(scales), low=-most, high=most, dtype=INT32)
    return g.DequantizeLinear(levels, _constant(g, products), _constant(g, [0] * len(scales), INT32), axis=0)


def _integer_product(
    g: Network, op: str, x: Term, shape: Sequence[int], reach: float, **attributes: Any
) -> Term:
    levels, scale, point = g.once((x, "dynamic"), lambda: g.several(3, "DynamicQuantizeLinear", x))
    both = scale * _constant(g, _scales(g, reach, 1)[0])
    sums = g.node(op, levels, _levels(g, shape), point, _constant(g, 128, UINT8), **attributes)
    return sums.to(g.dtype) * both
