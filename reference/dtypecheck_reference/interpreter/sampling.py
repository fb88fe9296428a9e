"""Reading an image between its pixels.

Positions are computed in floating point. An error in one moves the weights but not their sum, so it costs in
proportion to the spread of the pixels around it. Near a pixel, a runtime may use the cell on either side.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..allowed import Allowance, Band, Real, Reason, Tier
from ..allowed.radii import own_error
from ..allowed.rounding import narrowed
from ..dtypes import FLOAT32, Array, DType, Kind, at
from ..errors import InvalidInput
from ..limits import checked_shape
from .complexes import by_parts
from .conversion import truncated

# From any index and the axis' extent to the index that is read; -1 reads a zero.
Border = Callable[[Array, int], Array]

FAR = 2.0**40  # positions are cut off here, so that they fit an index
LOST = 0.5  # with a larger slip, not even the cell is known
ACCURACY = "a weighted sum, at a position that is itself rounded"


class Positions(NamedTuple):
    value: Array
    slip: Array  # how far a runtime's may lie from it


class Filter(NamedTuple):
    weight: Callable[[Array], Array]  # of a distance, which is not negative
    radius: float
    slope: float  # the weight's steepest
    roundings: float  # a weight's absolute error, in roundings of 1

    def widened(self, scale: float) -> Filter:
        """For antialiasing. Its weights no longer add up to 1."""
        return Filter(
            lambda d: self.weight(d * scale), self.radius / scale, self.slope * scale, 2 * self.roundings
        )


LINEAR = Filter(lambda distance: np.maximum(1 - distance, 0.0), 1, 1, 2)


def cubic(a: float) -> Filter:
    """Keys' cubic convolution. Its outer polynomial loses digits to cancellation."""

    def weight(d: Array) -> Array:
        inner, outer = (a + 2) * d**3 - (a + 3) * d**2 + 1, a * (d - 1) * (d - 2) ** 2
        return np.where(d < 1, inner, np.where(d < 2, outer, 0.0))

    return Filter(weight, 2, 1.5 + abs(a), 8 + 16 * abs(a))


class Taps(NamedTuple):
    """The pixels that make up each sample lie along the first axis."""

    indices: tuple[Array, ...]  # for each axis of the image
    weights: Array
    slack: Array  # a weight's rounding error; zero only where no runtime reads the pixel
    drift: Array  # a weight's change with the position's slip

    @staticmethod
    def at(positions: Positions, shape: Filter, like: Real) -> Taps:
        """`like` gives the type of the arithmetic."""
        value, slip = positions.value, np.minimum(positions.slip, LOST)
        if like.bounded:
            first, last = np.ceil(value - slip - shape.radius), np.floor(value + slip + shape.radius)
        else:
            first, last = np.floor(value - shape.radius) + 1, np.floor(value + shape.radius)
        count = checked_shape([int((last - first).max(initial=0)) + 1, *value.shape])[0]
        pixels = first + np.arange(count, dtype=np.float64).reshape((count,) + (1,) * value.ndim)
        near = pixels <= last
        slack = near * (shape.roundings * 2.0**-like.dtype.precision)
        return Taps(
            (pixels.astype(np.int64),),
            shape.weight(np.abs(pixels - value)),
            slack,
            near * (shape.slope * slip),
        )

    def normalised(self, kept: Array | bool) -> Taps:
        weights = self.weights * kept
        total = weights.sum(0)
        slack, drift = (
            (e + np.abs(weights / total) * e.sum(0)) / np.abs(total) for e in (self.slack, self.drift)
        )
        return Taps(self.indices, weights / total, slack, drift)

    def crossed(self, other: Taps) -> Taps:
        """Each of these with each of another axis."""
        shape = checked_shape([len(self.weights), *other.weights.shape])

        def flat(pairs: Array) -> Array:
            return np.broadcast_to(pairs, shape).reshape(shape[0] * shape[1], *shape[2:])

        def error(own: Array, others: Array) -> Array:
            return flat(
                own[:, None] * (np.abs(other.weights) + others) + np.abs(self.weights[:, None]) * others
            )

        return Taps(
            (*(flat(index[:, None]) for index in self.indices), *map(flat, other.indices)),
            flat(self.weights[:, None] * other.weights),
            error(self.slack, other.slack),
            error(self.drift, other.drift),
        )

    def mix(self, pixels: Real) -> Real:
        """`pixels` has the taps' axes, and then any others."""
        spare = at(..., *[None] * (pixels.ndim - self.weights.ndim))
        weights, slack, drift = self.weights[spare], self.slack[spare], self.drift[spare]
        x, dtype, count = pixels.rounded, pixels.dtype, len(weights)
        value = np.where(weights == 0, 0.0, weights * x.value).sum(0)
        if not x.bounded:
            return Real(value, dtype, bounded=False)
        near, finite = slack > 0, np.isfinite(x.value)
        tame = np.where(near & finite, x.value, 0.0)
        size = np.abs(tame)
        magnitude, centre = (np.abs(weights) * size).sum(0), (weights * tame).sum(0)
        roundings = near.sum(0, dtype=np.int64) + 2 * len(self.indices)
        error = roundings * (2.0**-dtype.precision * magnitude + dtype.smallest_subnormal)
        error += (slack * size + 2 * drift * np.abs(tame / 2 - centre / 2)).sum(0)
        radii = own_error(error, magnitude, dtype, count * dtype.smallest_normal)
        if x.radii is not None:
            reach = np.abs(weights) + slack + 2 * drift
            radii = radii.joined(
                x.radii.map(lambda radius: (reach * np.where(near & finite, radius, 0.0)).sum(0))
            )
        y = Real(value, dtype, radii, None if x.reason is None else (x.reason * near).max(0), True, x.hazard)
        # Both a + t * (b - a) and a weight of zero make NaN of an infinity.
        y = y.unspecified((near & ~finite).any(0), Reason.ILL_CONDITIONED)
        return y.unspecified(
            np.maximum(size.sum(0), magnitude) + error > dtype.max, Reason.INTERMEDIATE_OVERFLOW
        )


def zeros_outside(index: Array, extent: int) -> Array:
    return np.where((index >= 0) & (index < extent), index, -1)


def edge_outside(index: Array, extent: int) -> Array:
    return np.clip(index, 0, extent - 1)


def moved_inside(axis: Positions, extent: int, shape: Filter, border: Border) -> Positions:
    """Where that changes no value. Runtimes do so too, and then read other pixels, with weights of zero."""
    if border is zeros_outside:
        return axis
    inside = edge_outside(border(axis.value, extent), extent)
    same = shape is LINEAR or (border is edge_outside and np.abs(inside - axis.value) >= shape.radius - 1)
    return Positions(np.where(same, inside, axis.value), axis.slip)


def pixels_at(x: Array, images: Array, indices: Sequence[Array]) -> Array:
    """Of an array ordered by image, channel and position. The channel comes last."""
    inside = functools.reduce(np.logical_and, (index >= 0 for index in indices))
    shape = checked_shape([*inside.shape, x.shape[1]])
    zero = np.array("", object) if x.dtype == object else np.zeros((), x.dtype)
    if not math.prod(shape):
        return np.full(shape, zero, x.dtype)
    found = x[at(images, slice(None), *indices)]
    return found if inside.all() else np.where(inside[..., None], found, zero)


def sampled(x: Real, images: Array, positions: Sequence[Positions], shape: Filter, border: Border) -> Real:
    """All positions have one shape, to which `images` broadcasts. The channel comes last."""
    inside = (moved_inside(*pair, shape, border) for pair in zip(positions, x.shape[2:], strict=True))
    taps = functools.reduce(Taps.crossed, (Taps.at(axis, shape, x) for axis in inside))
    indices = [border(index, extent) for index, extent in zip(taps.indices, x.shape[2:], strict=True)]
    y = taps.mix(x.move(lambda part: pixels_at(part, images, indices)))
    return y.unspecified(
        np.max([axis.slip for axis in positions], 0)[..., None] > LOST, Reason.ILL_CONDITIONED
    )


def is_short(values: Array, magnitude: Array, dtype: DType) -> Array:
    """Whether they are sixteenths, and so small that halves of them add up without rounding."""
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
    """For any kind of number. Integers go through floats of no stated width, and come back by `rounding`.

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
    low, high = formula(Real.of(x, FLOAT32)).allowance().spans[Tier.UNSPECIFIED]
    least, most = whole(np.floor(low) - (passes - 1)), whole(np.ceil(high) + (passes - 1))
    loose = Band(np.minimum(least, close.low), np.maximum(most, close.high))
    result = Allowance(value, (close, loose, loose), y.open_codes, Reason.FRACTIONAL_INTEGER)
    return result.unspecified((low < dtype.min - 0.5) | (high >= dtype.max + 0.5), Reason.OUT_OF_RANGE)
