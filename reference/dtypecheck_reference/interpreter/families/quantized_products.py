"""Implements matrix products and convolutions of quantized tensors."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...allowed import Allowance, Real, Reason, carry, monotone
from ...dtypes import FLOAT32, FLOAT64, INT32, Array
from ...errors import InvalidInput
from ...shapes import broadcast_shape
from ...traits import Trait
from ..casting.conversion import truncated
from ..casting.quantized_levels import centred, is_power_of_two, or_other_tie, quantized, with_combined_scales
from ..evaluation import Scope
from ..operators import SUM, Family
from .convolution import conv
from .linalg import matrix_product

family = Family("quantized_products")

_LARGEST_TERM = 255 * 255
_OVERFLOW = "a sum that may pass 32 bits"
_REQUANTIZED = f"{SUM} in float32, scaled in the scales' type, exact for powers of two, rounded to nearest"


class _QuantizedFactor(NamedTuple):
    """The zero point and the scale broadcast against the operand."""

    levels: Allowance
    zero: Allowance | None
    scale: Allowance | None = None

    def centred(self, bounded: bool) -> Real:
        return centred(self.levels, self.zero, bounded)


@family.operator("MatMulInteger", unspecified=_OVERFLOW, traits=Trait.WEIGHTED)
def matmul_integer(
    a: Allowance, b: Allowance, a_zero: Allowance | None = None, b_zero: Allowance | None = None
) -> Allowance:
    return _integer_sums(matrix_product, _factor(a, -2, a_zero), _factor(b, -1, b_zero), a.shape[-1])


@family.operator("ConvInteger", unspecified=_OVERFLOW, traits=Trait.WEIGHTED)
def conv_integer(
    x: Allowance,
    w: Allowance,
    x_zero: Allowance | None = None,
    w_zero: Allowance | None = None,
    **geometry: Any,
) -> Allowance:
    factors = _factor(x, None, x_zero), _factor(w, 0, w_zero)
    return _integer_sums(partial(conv, **geometry), *factors, math.prod(w.shape[1:]))


@family.operator(
    "QLinearMatMul",
    f"{_REQUANTIZED} even",
    unspecified=f"{_OVERFLOW}; a scale of 0, or NaN: as QuantizeLinear",
    traits=Trait.QUANTIZES,
)
def qlinear_matmul(
    a: Allowance,
    a_scale: Allowance,
    a_zero: Allowance,
    b: Allowance,
    b_scale: Allowance,
    b_zero: Allowance,
    y_scale: Allowance,
    y_zero: Allowance,
    *,
    scope: Scope,
) -> Allowance:
    factors = [_factor(a, -2, a_zero, a_scale), _factor(b, -1, b_zero, b_scale)]
    scaled = _scaled_sums(matrix_product, factors, y_scale, a.shape[-1], scope.bounded)
    scaled = scaled.or_non_finite(Reason.NOT_A_NUMBER, ~np.isfinite(scaled.value))
    return quantized(scaled, scaled.value, _fitted(y_zero, scaled.shape, None), y_zero.dtype)


@family.operator(
    "QLinearConv",
    _REQUANTIZED,
    unspecified=f"{_OVERFLOW}; a scale of 0; which way a tie goes",
    traits=Trait.QUANTIZES,
)
def qlinear_conv(
    x: Allowance,
    x_scale: Allowance,
    x_zero: Allowance,
    w: Allowance,
    w_scale: Allowance,
    w_zero: Allowance,
    y_scale: Allowance,
    y_zero: Allowance,
    bias: Allowance | None = None,
    *,
    scope: Scope,
    **geometry: Any,
) -> Allowance:
    factors = [_factor(x, None, x_zero, x_scale), _factor(w, 0, w_zero, w_scale)]
    if bias:
        product = Real.of(x_scale, FLOAT64).reshape([-1]) * Real.of(w_scale, FLOAT64).reshape([-1])
        exact = x_scale.is_exact and w_scale.is_exact  # float64 holds the product of two float32
        factors.append(
            _QuantizedFactor(bias, None, Allowance(product.value) if exact else product.allowance())
        )
    scaled = _scaled_sums(partial(conv, **geometry), factors, y_scale, math.prod(w.shape[1:]), scope.bounded)
    scaled = or_other_tie(scaled) if scaled.radii is None else scaled
    return quantized(scaled, scaled.value, _fitted(y_zero, scaled.shape, None), y_zero.dtype)


def _integer_sums(
    function: Callable[..., Any], a: _QuantizedFactor, b: _QuantizedFactor, terms: int
) -> Allowance:
    """Sums in float64, which is exact here and far quicker than integers."""
    bounded = not _is_exact([a, b])
    sums = function(a.centred(bounded), b.centred(bounded))
    if bounded:
        result = monotone(lambda values: truncated(np.rint(values), INT32), sums.allowance(), dtype=INT32)
    else:
        result = Allowance(sums.value.astype(np.int64).astype(np.int32))
    return result.unspecified(_may_overflow(function, [a, b], terms), Reason.INTEGER_OVERFLOW)


def _scaled_sums(
    function: Callable[..., Any],
    factors: Sequence[_QuantizedFactor],
    y_scale: Allowance,
    terms: int,
    bounded: bool,
) -> Real:
    """Returns the sums of the dequantized factors, over the output's scale."""
    scales = [factor.scale for factor in factors if factor.scale]
    is_lossless = (
        _is_exact(factors)
        and _largest_sum(factors, terms) <= 2**FLOAT32.precision
        and all(factor.levels.dtype.is_integer for factor in factors)
        and all(scale.is_exact and is_power_of_two(Real.of(scale)).all() for scale in (*scales, y_scale))
    )
    traced = bounded and not is_lossless
    pairs = zip(factors, scales, strict=True)
    sums = function(*(f.centred(traced).to(FLOAT32) * Real.of(scale, FLOAT32, traced) for f, scale in pairs))
    scaled: Real = sums / Real.of(_fitted(y_scale, sums.shape, None), FLOAT32, traced)
    if not traced:
        return Real(scaled.value, FLOAT32, bounded=bounded)
    scaled = with_combined_scales(scaled, y_scale.dtype)
    return scaled.unspecified(_may_overflow(function, factors, terms), Reason.INTEGER_OVERFLOW)


def _is_exact(factors: Sequence[_QuantizedFactor]) -> bool:
    return all(part.is_exact for factor in factors for part in factor if part)


def _largest_sum(factors: Sequence[_QuantizedFactor], terms: int) -> float:
    """Returns the largest sum that any 8-bit factors can give. A third factor is a bias."""
    return terms * _LARGEST_TERM + sum(abs(bias.centred(False)).value.max(initial=0) for bias in factors[2:])


def _may_overflow(
    function: Callable[..., Any], factors: Sequence[_QuantizedFactor], terms: int
) -> Array | bool:
    if _largest_sum(factors, terms) <= INT32.max or any(f.levels.dtype.is_float for f in factors):
        return False
    return np.asarray(function(*(abs(factor.centred(False)) for factor in factors)).value > INT32.max)


def _factor(
    x: Allowance, axis: int | None, zero: Allowance | None, scale: Allowance | None = None
) -> _QuantizedFactor:
    return _QuantizedFactor(x, zero and _fitted(zero, x.shape, axis), scale and _fitted(scale, x.shape, axis))


def _fitted(parameter: Allowance, shape: tuple[int, ...], axis: int | None) -> Allowance:
    """A vector runs along `axis`; anything else must broadcast as it is."""
    fitted = parameter.shape
    if math.prod(fitted) == 1:
        fitted = ()
    elif len(fitted) == 1 and axis is not None and shape:
        fitted += (1,) * (len(shape) - 1 - axis % len(shape))
    if broadcast_shape(fitted, shape) != shape:
        raise InvalidInput(f"A scale or zero point of shape {list(fitted)} does not fit {list(shape)}.")
    return carry(lambda part: part.reshape(fitted), parameter)
