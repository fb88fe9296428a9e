"""Reads an image between its pixels, and past its border."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from ...allowed import Allowance, Band, Real, Reason, Tier
from ...allowed.alternatives import hull
from ...allowed.rounding import narrowed
from ...dtypes import FLOAT32, Array, DType, Kind, at
from ...errors import InvalidInput
from ...limits import checked_shape
from ..casting.conversion import truncated
from ..combinators.complex_parts import by_parts
from .interpolation_weights import LINEAR, MAX_POSITION_ERROR, Filter, Positions, Taps

# From any index and the axis' extent to the index that is read; -1 reads a zero.
Border = Callable[[Array, int], Array]

MAX_POSITION = 2.0**40  # positions are cut off here, so that they fit an index
_FILTER_MARGIN = 4  # pixels outside the image, from where no filter reaches it
ACCURACY = "a weighted sum, at a position that is itself rounded"


def zeros_outside(index: Array, extent: int) -> Array:
    return np.where((index >= 0) & (index < extent), index, -1)


def edge_outside(index: Array, extent: int) -> Array:
    return np.clip(index, 0, extent - 1)


def clamped_positions(value: Array, position_error: Array, extent: int, repeats: bool = False) -> Positions:
    """Unless the image `repeats`, nothing changes with the position far outside it."""
    value = np.clip(np.where(np.isnan(value), -MAX_POSITION, value), -MAX_POSITION, MAX_POSITION)
    far = (np.abs(value) >= MAX_POSITION) | (np.abs(value) - position_error > extent + _FILTER_MARGIN)
    return Positions(
        value, np.where((far & (not repeats)) | ~np.isfinite(position_error), 0.0, position_error)
    )


def moved_inside(axis: Positions, extent: int, shape: Filter, border: Border) -> Positions:
    """Moves positions inside where no value changes. Runtimes do so too, and then read other pixels."""
    if border is zeros_outside:
        return axis
    inside = edge_outside(border(axis.value, extent), extent)
    same = shape is LINEAR or (border is edge_outside and np.abs(inside - axis.value) >= shape.radius - 1)
    return Positions(np.where(same, inside, axis.value), axis.position_error)


def pixels_at(x: Array, images: Array, indices: Sequence[Array]) -> Array:
    """Reads pixels from an array ordered by image, channel and position. The channel then comes last."""
    inside = functools.reduce(np.logical_and, (index >= 0 for index in indices))
    shape = checked_shape([*inside.shape, x.shape[1]])
    zero = np.array("", object) if x.dtype == object else np.zeros((), x.dtype)
    if not math.prod(shape):
        return np.full(shape, zero, x.dtype)
    found = x[at(images, slice(None), *indices)]
    return found if inside.all() else np.where(inside[..., None], found, zero)


def sampled(
    x: Real,
    images: Array,
    positions: Sequence[Positions],
    shape: Filter,
    border: Border,
    mix: Callable[[Taps, Real], Real] = Taps.mix,
) -> Real:
    """All positions have one shape, to which `images` broadcasts. The channel comes last."""
    inside = (moved_inside(*pair, shape, border) for pair in zip(positions, x.shape[2:], strict=True))
    taps = functools.reduce(Taps.crossed, (Taps.at(axis, shape, x) for axis in inside))
    indices = [border(index, extent) for index, extent in zip(taps.indices, x.shape[2:], strict=True)]
    y = mix(taps, x.move(lambda part: pixels_at(part, images, indices)))
    lost = np.max([axis.position_error for axis in positions], 0)[..., None] > MAX_POSITION_ERROR
    return or_any_sample(
        y, x, lost, Reason.ILL_CONDITIONED, shape.overshoot(len(positions)), border is zeros_outside
    )


def or_any_sample(
    y: Real, image: Real, where: Array, reason: Reason, overshoot: float, with_zero: bool = False
) -> Real:
    """A sample whose position is not known at all still stays within the range of the pixels."""
    if not (y.bounded and where.any()):
        return y
    finite = np.isfinite(image.value)
    whole = hull([image.span.only(finite), *image.alternatives.spans])
    start = 0.0 if with_zero else np.nan
    low, high = (
        np.fmin.reduce(whole.low, None, initial=start),
        np.fmax.reduce(whole.high, None, initial=start),
    )
    margin = overshoot * high - overshoot * low if overshoot else 0.0
    y = y.or_between(low - margin, high + margin, reason, where)
    y = y.or_non_finite(
        reason,
        where & np.any(~finite | image.alternatives.non_finite | (np.abs(image.value) > y.dtype.max / 4)),
    )
    return y.unspecified(where & np.any(image.takes_anything), Reason.UNCERTAIN_INPUT)


def adds_up_exactly(values: Array, magnitude: Array, dtype: DType) -> Array:
    """Tells whether the values are sixteenths, and so small that halves of them add up without rounding."""
    return np.asarray((np.rint(values * 16) == values * 16) & (magnitude * 32 <= 2.0**dtype.precision))


def uncertainty(x: Real) -> Array:
    return np.broadcast_to(0.0 if x.radii is None else x.radii.hazard, x.shape)


def narrowest(*dtypes: DType) -> DType:
    return min(dtypes, key=lambda dtype: dtype.precision)


def interpolated(
    formula: Callable[[Real], Real],
    x: Allowance,
    bounded: bool,
    rounding: Callable[[Array], Array],
    passes: int = 1,
) -> Allowance:
    """Applies an interpolating formula to any kind of number.

    Integers go through floats of no stated width, and come back by `rounding`.

    They may also be rounded between `passes`.
    """
    dtype = x.dtype
    if dtype.kind is Kind.COMPLEX:
        return by_parts(formula, x, bounded)
    if not (dtype.is_float or dtype.is_integer):
        raise InvalidInput(f"There is nothing between two values of type {dtype}.")
    y = formula(Real.of(x, bounded=bounded)).allowance()
    if dtype.is_float:
        return y

    def whole(values: Array) -> Array:
        return truncated(np.clip(values, float(dtype.min), float(dtype.max)), dtype)

    value = narrowed(whole(rounding(y.value)), dtype)
    if not bounded:
        return Allowance(value)
    close = Band(*(whole(rounding(end)) for end in y.spans[Tier.PASS]))
    narrow = formula(Real.of(x, FLOAT32))
    low, high = narrow.allowance().spans[Tier.UNSPECIFIED]
    least, most = whole(np.floor(low) - (passes - 1)), whole(np.ceil(high) + (passes - 1))
    loose = Band(np.minimum(least, close.low), np.maximum(most, close.high))
    result = Allowance(value, (close, loose, loose), y.reason, Reason.FRACTIONAL_INTEGER)
    for span in narrow.alternatives.spans:
        least, most = whole(np.floor(np.nan_to_num(span.low))), whole(np.ceil(np.nan_to_num(span.high)))
        result = result.or_between(least, most, Reason.ILL_CONDITIONED, span.exists)
        low, high = np.fmin(low, span.low), np.fmax(high, span.high)
    unfit = (low < dtype.min - 0.5) | (high >= dtype.max + 0.5) | narrow.alternatives.non_finite
    return result.unspecified(unfit, Reason.OUT_OF_RANGE)
