"""Converts between real numbers and the levels of a quantized type."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...allowed import Allowance, Band, Real, Reason, Tier, carry, monotone
from ...allowed.radii import Radii, own_error
from ...allowed.rounding import nearest, widened
from ...dtypes import Array, DType
from ..combinators.branches import where
from .conversion import convert, or_extremes

_SCALE_ROUNDINGS = 4  # the product of two scales, its quotient by the third, and the result


def centred(x: Allowance, zero: Allowance | None, bounded: bool) -> Real:
    """Subtracts the zero point in float64. That is exact, and no level counts as a subnormal."""
    levels = Real.of(replace(x, value=widened(x.value).astype(np.float64)), bounded=bounded)
    return levels if zero is None else replace(levels - centred(zero, None, bounded), unrounded=False)


def is_power_of_two(scale: Real) -> Array:
    """Tells where the scale is certain, and scaling by it or by its reciprocal loses nothing."""
    size, least = np.abs(scale.value), scale.dtype.smallest_normal
    certain = scale.radii is None or scale.radii.hazard == 0
    return np.asarray((np.frexp(size)[0] == 0.5) & (least <= size) & (size <= 1 / least) & certain)


def quotient(x: Real, scale: Real) -> Real:
    """Divides within the usual budget, but exactly by a power of two, so that ties can be told."""
    exact = is_power_of_two(scale)
    if not exact.any():
        return x / scale
    product = x * Real(np.where(exact, 1 / scale.value, 1.0), x.dtype, reason=scale.reason)
    return product if exact.all() else where(exact, product, x / scale)


def with_combined_scales(scaled: Real, scales: DType) -> Real:
    """Allows for a runtime that first makes one factor of all the scales, in their type."""
    slack = own_error(_SCALE_ROUNDINGS * 2.0**-scales.precision, 1.0, scales)
    return scaled * Real(np.ones((), np.float64), scaled.dtype, slack)


def or_other_tie(scaled: Real) -> Real:
    """Lets an exact tie go either way, for an operator whose text names no rounding."""
    return replace(scaled, radii=Radii(hazard=np.abs(scaled.value) * 2.0**-40), hazard=Reason.TIE)


def quantized(
    scaled: Real, usual: Array, zero: Allowance | None, target: DType, saturate: bool = True
) -> Allowance:
    """Round to even, add the zero point and saturate. `usual` is the conventional value of `scaled`."""
    if target.is_float and zero is not None and not (zero.is_exact and (widened(zero.value) == 0).all()):
        offset = centred(zero, None, scaled.bounded).to(scaled.dtype)
        scaled, usual = scaled + offset, nearest(usual + offset.value, scaled.dtype)

    def levels(x: Allowance) -> Allowance:
        return _integer_levels(x, zero, target) if target.is_integer else _float_levels(x, target, saturate)

    def or_no_number(result: Allowance, reason: Reason, here: Array) -> Allowance:
        """NaN may be dropped before the zero point is added, or after."""
        if not here.any():
            return result
        result = or_extremes(result, reason, here)
        if zero is not None:
            result = result.or_else(
                carry(lambda part: np.broadcast_to(part, result.shape), zero), reason, here
            )
        return result.or_else(np.nan, reason, here & target.has_nan)

    result = levels(_range_of(scaled, usual))
    if result.bands is not None and all(
        end.tobytes() == widened(result.value).tobytes() for end in result.bands[-1]
    ):
        result = replace(result, bands=None)
    if not target.has_nan:
        result = or_no_number(result, Reason.NOT_A_NUMBER, np.isnan(usual))
    if scaled.reason is None:
        return result
    codes = scaled.reason * scaled.confined
    for code in np.unique(codes[codes != 0]):
        reason, here = Reason(int(code)), np.asarray(codes == code)
        non_finite = np.asarray(here & scaled.alternatives.non_finite)
        if reason is not Reason.INTERMEDIATE_OVERFLOW:
            result = or_no_number(result, reason, non_finite)
        for sign in (scaled.value,) if reason is Reason.INTERMEDIATE_OVERFLOW else (1.0, -1.0):
            infinity = np.broadcast_to(np.copysign(np.inf, sign), scaled.shape)
            result = result.or_else(levels(Allowance(infinity)), reason, non_finite)
        for span in scaled.alternatives.rounded(scaled.dtype).spans:
            low, high = (np.broadcast_to(np.nan_to_num(end), scaled.shape) for end in span)
            between = Allowance(low, (Band(low, high),) * len(Tier))
            result = result.or_else(levels(between), reason, here & span.exists)
    return result


def _range_of(x: Real, usual: Array) -> Allowance:
    """Returns what a runtime may hold before it quantizes, whether it has rounded or not."""
    if not x.bounded:
        return Allowance(np.asarray(usual))
    radii = x.radii or Radii()

    def band(radius: Array) -> Band:
        radius = np.where(np.isfinite(x.value), np.where(np.isnan(radius), np.inf, radius), 0.0)
        low, high = np.asarray(x.value - radius), np.asarray(x.value + radius)
        return Band(np.minimum(low, nearest(low, x.dtype)), np.maximum(high, nearest(high, x.dtype)))

    bands = tuple(map(band, (radii.error, radii.hazard, np.maximum(radii.hazard, radii.coarse))))
    free = x.takes_anything
    reason = x.reason * free if x.reason is not None and free.any() else None
    return Allowance(np.asarray(usual), bands, reason, x.hazard)


def _integer_levels(x: Allowance, zero: Allowance | None, target: DType) -> Allowance:
    carrier = widened(np.zeros((), target.numpy)).dtype

    def level(values: Array, offset: Array | int = 0) -> Array:
        saturated = np.clip(np.rint(values) + offset, target.min, target.max)
        return np.where(np.isnan(saturated), 0.0, saturated).astype(carrier)

    return monotone(level, x, *([] if zero is None else [zero]), dtype=target)


def _float_levels(x: Allowance, target: DType, saturate: bool) -> Allowance:
    def level(values: Array) -> Array:
        return np.where(np.isnan(values), -0.0, np.clip(nearest(values, target), -target.max, target.max))

    # Cast names no rounding for the types without NaN, but QuantizeLinear does.
    result = convert(x, target, saturate=saturate) if target.has_nan else monotone(level, x, dtype=target)
    point = widened(result.value)
    # Adding a zero point of +0, before or after the rounding, decides the sign of a zero.
    return result.also(-point, Tier.PASS, (point == 0) & target.has_negative_zero)
