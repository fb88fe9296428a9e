"""Computes the weights with which pixels make up a sample.

Positions are computed in floating point. An error in one moves the weights but not their sum, so it costs in
proportion to the spread of the pixels around it. Near a pixel, a runtime may use the cell on either side.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...allowed import Real, Reason
from ...allowed.alternatives import Alternatives, hull
from ...allowed.radii import own_error
from ...dtypes import Array, at
from ...limits import checked_shape

MAX_POSITION_ERROR = 0.5  # with a larger error, not even the cell is known


class Positions(NamedTuple):
    value: Array
    position_error: Array  # how far a runtime's may lie from it


class Filter(NamedTuple):
    weight: Callable[[Array], Array]  # of a distance, which is not negative
    radius: float
    slope: float  # the weight's steepest
    roundings: float  # a weight's absolute error, in roundings of 1

    def overshoot(self, axes: int) -> float:
        """Returns how far a sample may lie outside the range of its pixels, as a share of that range."""
        gain = 2 * np.abs(self.weight(np.arange(0.5, self.radius))).sum()
        return float(gain**axes - 1) / 2

    def widened(self, scale: float) -> Filter:
        """Returns the filter stretched for antialiasing. Its weights no longer add up to 1."""
        return Filter(
            lambda d: self.weight(d * scale), self.radius / scale, self.slope * scale, 2 * self.roundings
        )


LINEAR = Filter(lambda distance: np.maximum(1 - distance, 0.0), 1, 1, 2)


def cubic(a: float) -> Filter:
    """Returns Keys' cubic convolution. Its outer polynomial loses digits to cancellation."""

    def weight(d: Array) -> Array:
        inner, outer = (a + 2) * d**3 - (a + 3) * d**2 + 1, a * (d - 1) * (d - 2) ** 2
        return np.where(d < 1, inner, np.where(d < 2, outer, 0.0))

    return Filter(weight, 2, 1.5 + abs(a), 8 + 16 * abs(a))


class Taps(NamedTuple):
    """The pixels that make up each sample lie along the first axis."""

    indices: tuple[Array, ...]  # for each axis of the image
    weights: Array
    slack: Array  # a weight's rounding error; zero only where no runtime reads the pixel
    drift: Array  # a weight's change with the position's error

    @staticmethod
    def at(positions: Positions, shape: Filter, like: Real) -> Taps:
        """`like` gives the type of the arithmetic."""
        value, position_error = positions.value, np.minimum(positions.position_error, MAX_POSITION_ERROR)
        if like.bounded:
            first, last = (
                np.ceil(value - position_error - shape.radius),
                np.floor(value + position_error + shape.radius),
            )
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
            near * (shape.slope * position_error),
        )

    def normalised(self, kept: Array | bool) -> Taps:
        weights = self.weights * kept
        total = weights.sum(0)
        slack, drift = (
            (e + np.abs(weights / total) * e.sum(0)) / np.abs(total) for e in (self.slack, self.drift)
        )
        return Taps(self.indices, weights / total, slack, drift)

    def crossed(self, other: Taps) -> Taps:
        """Pairs each of these taps with each tap of another axis."""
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
        y = Real(value, dtype, radii, None, True, x.hazard)
        if x.reason is not None or not finite.all():
            y = _with_uncertain_pixels(y, x, weights, slack + 2 * drift, error)
        return y.or_non_finite(
            Reason.INTERMEDIATE_OVERFLOW, np.maximum(size.sum(0), magnitude) + error > dtype.max
        )

    def largest_term(self, pixels: Real) -> Real:
        """Returns the largest weighted pixel, where `mix` returns their sum."""
        spare = at(..., *[None] * (pixels.ndim - self.weights.ndim))
        weights, doubt = self.weights[spare], self.slack[spare] + 2 * self.drift[spare]
        idle = (weights == 0) & ~np.isfinite(pixels.value)
        pixels = pixels.move(lambda part: np.where(idle, np.zeros((), part.dtype), part))
        terms = pixels * Real(weights, pixels.dtype, own_error(doubt, 0.0, pixels.dtype))
        return largest(terms.or_non_finite(Reason.ILL_CONDITIONED, idle), 0, doubt > 0)


def _with_uncertain_pixels(y: Real, x: Real, weights: Array, doubt: Array, error: Array) -> Real:
    """Allows for non-finite or uncertain pixels. `doubt` is the weights' error, and `error` the sum's."""
    near = doubt > 0
    # Both a + t * (b - a) and a weight of zero make NaN of an infinity.
    y = y.or_non_finite(
        Reason.ILL_CONDITIONED, (near & (~np.isfinite(x.value) | x.alternatives.non_finite)).any(0)
    )
    # The sum may also be finite: with finite alternatives, or without a pixel whose weight may be zero.
    whole = hull([x.span.only(np.isfinite(x.value)), *x.alternatives.spans])
    low, high = (np.where(near & whole.exists, end, 0.0) for end in whole)
    middle, size = low / 2 + high / 2, np.maximum(np.abs(low), np.abs(high))
    centre = (weights * middle).sum(0)
    radius = error + (np.abs(weights) * (high / 2 - low / 2) + doubt * size).sum(0)
    centre, radius = np.where(np.isfinite(radius), centre, 0.0), np.where(np.isfinite(radius), radius, np.inf)
    differs = ~np.isfinite(y.value) | (near & Alternatives(spans=x.alternatives.spans).exists).any(0)
    possible = (whole.exists | (np.abs(weights) <= doubt)).all(0)
    y = y.or_between(centre - radius, centre + radius, Reason.ILL_CONDITIONED, differs & possible)
    return y.unspecified((near & x.takes_anything).any(0), Reason.UNCERTAIN_INPUT)


def largest(x: Real, axes: int | tuple[int, ...], counted: Array | bool = True) -> Real:
    """An element that may be NaN may win, lose, or displace the best so far. So may any other, then."""

    def most(values: Any, fill: float = 0.0) -> Array:
        return np.asarray(np.where(counted, np.broadcast_to(values, x.shape), fill).max(axes))

    radii = x.radii and x.radii.map(lambda radius: most(np.where(np.isfinite(x.value), radius, 0.0)))
    y = Real(most(x.value, -np.inf), x.dtype, radii, None, x.unrounded, x.hazard, x.bounded)
    if not x.bounded or (x.reason is None and not np.isnan(x.value).any()):
        return y
    whole = hull([x.span.only(np.isfinite(x.value)), *x.alternatives.spans])
    low, high = (most(np.where(whole.exists, end, -np.inf), -np.inf) for end in (-whole.low, whole.high))
    unordered = most(np.isnan(x.value) | x.alternatives.exists) > 0
    y = y.or_non_finite(Reason.NAN_ORDER, unordered).or_between(
        -low, high, Reason.NAN_ORDER, unordered & (-low <= high)
    )
    return y.unspecified(most(x.takes_anything) > 0, Reason.UNCERTAIN_INPUT)
