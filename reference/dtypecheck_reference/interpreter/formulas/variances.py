"""Computes means and variances, and what a normalisation may give where rounding errors swamp them."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ...allowed import Allowance, Real, Reason, Tier
from ...allowed.alternatives import Alternatives, Span
from ...allowed.radii import Radii
from ...allowed.rounding import nearest, ulp, widened
from ...dtypes import FLOAT64, Array, DType

Axes = tuple[int, ...]

_LATER_ROUNDINGS = 16  # of adding epsilon, the root, the reciprocal and the product
_FUSED_STEP = 2.0**-16  # of a step: a fused product can cancel epsilon more closely, but hardly ever does
_SLACK = 4  # times its budget, the error of a mean is still of the type's precision


def moments(x: Real, axes: Axes) -> tuple[Real, Real]:
    mean = x.mean(axes, keepdims=True)
    deviation = centred(x, mean, axes)
    variance = (deviation * deviation).mean(axes, keepdims=True)
    # Welford's method finds both at once, so that an infinite element makes both NaN.
    return mean.or_non_finite(Reason.NOT_A_NUMBER, np.isnan(variance.value)), variance


def centred(x: Real, mean: Real, axes: Axes) -> Real:
    """Returns x - mean at the scale of the spread, which may lie within half the bits of a large mean."""
    mean = mean.rounded
    if mean.radii is None or not x.value.size:
        return x - mean
    spread = np.abs(x.value - mean.value).max(axes, keepdims=True) * 2.0 ** (-x.dtype.precision / 2)
    given = np.broadcast_to(x.radii.coarse if x.radii else 0.0, x.shape).max(axes, keepdims=True)
    coarse = np.fmin(mean.radii.coarse, np.maximum(np.maximum(spread, given), _SLACK * mean.radii.hazard))
    return x - replace(mean, radii=mean.radii._replace(coarse=coarse))


def bounded_by_count(quotient: Real, x: Real, axes: Axes, floor: float = 0.0) -> Real:
    """One of n numbers over the root of their mean square is at most sqrt(n), whatever was rounded.

    `floor` is what epsilon leaves of the divisor when the squares underflow.
    """
    if quotient.reason is None:
        return quotient
    is_sure = np.True_ if x.reason is None else (x.reason == 0).all(axes, keepdims=True)
    underflow = math.sqrt(x.dtype.smallest_normal) / floor if floor > 0 else 0.0
    limit = np.where(is_sure, math.sqrt(x.count(axes)) * max(2.0, underflow), np.inf)
    radii = quotient.radii or Radii()
    is_lost = is_sure & (quotient.takes_anything | ~np.isfinite(radii.hazard))
    rounding = 2.0 ** (-x.dtype.precision / 2) * np.maximum(np.abs(quotient.value), 1.0)
    spans = tuple(
        Span(*(np.clip(end, -limit, limit) for end in span)) for span in quotient.alternatives.spans
    )
    result = replace(
        quotient,
        radii=radii.map(lambda radius: np.where(is_lost, np.fmin(radius, rounding), radius)),
        alternatives=Alternatives(quotient.alternatives.non_finite, spans),
        confined=quotient.confined | is_lost,
    )
    result = result.or_between(-limit, limit, Reason.ILL_CONDITIONED, is_lost & ~np.isnan(quotient.value))
    return result.or_non_finite(Reason.ILL_CONDITIONED, is_lost)


@dataclass(frozen=True)
class OnePassVariance:
    """Bounds the results of taking the variance as E[x^2] - E[x]^2. A slice keeps its axes, of extent 1."""

    dtype: DType
    deviations: tuple[Array, Array]  # the least and the greatest x - mean
    inverses: tuple[Array, Array]  # the same of 1 / standard deviation
    may_be_nan: Array  # a variance below zero, or infinity less infinity
    may_overflow: Array
    cancels: Array  # little or nothing of the variance is left

    @staticmethod
    def of(x: Real, axes: Axes, *, inside: float = 0.0, outside: float = 0.0) -> OnePassVariance:
        """The standard deviation is sqrt(variance + inside) + outside."""
        dtype, count, unit = x.dtype, max(x.count(axes), 1), 2.0**-x.dtype.precision
        unit *= 2 if dtype is FLOAT64 else 1  # these bounds are rounded as much

        def mean_of(values: Array) -> Array:
            return np.asarray(values.sum(axes, keepdims=True) / count)

        radii = x.rounded.radii
        doubt = np.broadcast_to(radii.hazard if radii else 0.0, x.shape)
        size, mean = np.abs(x.value) + doubt, mean_of(x.value)
        terms = count - Real(size, dtype).sum(axes, keepdims=True).zero_terms
        deviation, growth = x.value - mean, (terms + 4) * unit
        blur = doubt + mean_of(doubt) + growth * mean_of(size) + dtype.smallest_normal
        variance, squares = mean_of(deviation**2), mean_of(size**2)
        moved = mean_of(doubt**2)
        error = 3 * growth * squares + 2 * np.sqrt(variance * moved) + moved + 2 * dtype.smallest_normal
        # The difference of two floats is a whole number of their steps, so only so near to -epsilon.
        step = ulp(np.maximum(np.abs(mean) - mean_of(blur), 0.0) ** 2, dtype) / 2
        nearest_to_zero = np.minimum(
            np.fmod(nearest(np.asarray(inside), dtype), step) / 2, step * _FUSED_STEP
        )
        least = np.fmax(variance - error + inside, nearest_to_zero)
        most = np.fmin(variance + error + inside, dtype.max)
        slack = 1 + _LATER_ROUNDINGS * unit
        is_finite = np.isfinite(mean_of(size / count))
        may_overflow = is_finite & (squares * count * (1 + growth) > dtype.max)
        # A mean whose square vanishes takes nothing away, so then only a lost epsilon gives NaN.
        subtracts = (np.abs(mean) + mean_of(blur)) ** 2 > dtype.smallest_subnormal / 4
        is_unguarded = subtracts | (max(inside, outside) < dtype.smallest_normal)
        return OnePassVariance(
            dtype,
            (deviation - blur, deviation + blur),
            (1 / (np.sqrt(most) + outside) / slack, slack / (np.sqrt(least) + outside)),
            is_finite & (may_overflow | (is_unguarded & (variance - error + inside <= 0))),
            may_overflow,
            is_finite & (error > (variance + inside) / 4),
        )

    @property
    def normalised(self) -> tuple[Array, Array]:
        products = np.array(
            [deviation * inverse for deviation in self.deviations for inverse in self.inverses]
        )
        return np.fmin.reduce(products), np.fmax.reduce(products)

    def added_to(
        self,
        result: Allowance,
        ends: tuple[Array, Array],
        finish: Callable[[Real], Allowance],
        tier: Tier = Tier.UNSPECIFIED,
    ) -> Allowance:
        """Also allows what `finish` makes of a number between `ends`. Rounding errors count from `tier`."""
        (low_a, high_a), (low_b, high_b) = (
            finish(Real(end, self.dtype)).spans[Tier.UNSPECIFIED] for end in ends
        )
        low, high = np.fmin(low_a, low_b), np.fmax(high_a, high_b)
        is_close = ~(self.cancels | self.may_overflow | np.isnan(low) | np.isnan(widened(result.value)))
        for end in (low, high):
            result = result.also(end, tier, is_close, Reason.CONTRADICTION if tier else Reason.NONE)
        reason = Reason.CONTRADICTION if tier else Reason.ILL_CONDITIONED
        result = result.or_between(low, high, reason, self.cancels | self.may_overflow)
        if self.may_overflow.any():
            flattened = finish(Real(np.zeros(ends[0].shape, np.float64), self.dtype)).either_zero()
            result = result.or_else(flattened, Reason.INTERMEDIATE_OVERFLOW, self.may_overflow)
        return result.or_else(np.nan, reason, self.may_be_nan)
