"""Finds the alternative values of sums and products of many terms."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..dtypes import Array, DType
from .alternatives import Alternatives, Span, hull
from .masks import anywhere

_SHIFT = 540  # a sum of products of two float64 that are scaled down by so many bits cannot overflow
_ROOT = 1024  # nor can a product of such roots


def without_overflow(function: Callable[..., Array], *operands: Array) -> tuple[Array, Array, int]:
    """Returns a sum and its finite terms' summed magnitudes, both scaled down, and by how many bits."""
    small = [np.ldexp(operand, -_SHIFT) for operand in operands]
    sizes = [np.where(np.isfinite(part), np.abs(part), 0.0) for part in small]
    return np.asarray(function(*small)), np.asarray(function(*sizes)), _SHIFT * len(operands)


def summed(
    function: Callable[..., Array], operands: Sequence[tuple[Span, Alternatives]], unit: Any
) -> Alternatives:
    """Returns the alternatives of sums of elements, or of products of two. `unit` is their relative error."""
    shapes = [np.shape(usual.low) for usual, _ in operands]

    def touched(masks: Sequence[Any]) -> Any:
        found: Any = np.False_
        for position, mask in enumerate(masks):
            if anywhere(mask):
                parts = [np.ones(shape, np.float64) for shape in shapes]
                parts[position] = parts[position] * mask
                found = found | (np.asarray(function(*parts)) > 0)
        return found

    non_finite = touched([alternatives.non_finite for _, alternatives in operands])
    if not any(alternatives.spans for _, alternatives in operands):
        return Alternatives(non_finite)
    wholes = [
        hull([usual.only(np.isfinite(usual.low) | np.isfinite(usual.high)), *alternatives.spans])
        for usual, alternatives in operands
    ]
    reached = touched([Alternatives(spans=alternatives.spans).exists for _, alternatives in operands])
    reached = reached & ~touched([~whole.exists for whole in wholes])
    ends = [[np.where(np.isfinite(end), end, 0.0) for end in whole] for whole in wholes]
    if len(operands) == 1:
        ((low, high),) = ends
        span = Span(_sum_with_error(function, low, -unit), _sum_with_error(function, high, unit))
        no_floor, no_ceiling = (touched([np.isinf(end)]) for end in wholes[0])
    else:
        centres = [low / 2 + high / 2 for low, high in ends]
        largest = function(*(np.maximum(np.abs(low), np.abs(high)) for low, high in ends))
        centre, radius = function(*centres), largest * (1 + unit) - function(*map(np.abs, centres))
        span = Span(centre - radius, centre + radius)
        unbounded = [np.isinf(whole.low) | np.isinf(whole.high) for whole in wholes]
        no_floor = no_ceiling = touched(unbounded) | ~np.isfinite(largest)
    span = Span(np.where(no_floor, -np.inf, span.low), np.where(no_ceiling, np.inf, span.high))
    return Alternatives(non_finite, (span.only(reached),))


def multiplied(
    function: Callable[[Array], Array], factors: Array, slack: Any, lost: Any, dtype: DType
) -> tuple[Span, Span]:
    """Returns a product as if no partial product left the range, and as an underflow may leave it.

    `slack` is its relative error, and `lost` the most that rounding to a subnormal adds.
    """
    size = np.asarray(function(np.abs(factors) ** (1 / _ROOT))) ** _ROOT
    sign = function(np.where(np.signbit(factors), -1.0, 1.0))
    is_real = function(np.isfinite(factors).astype(np.float64)) > 0
    true = Span(sign * size, sign * size).stretched(slack + 2.0**-30, dtype.smallest_normal)
    far = sign * (size * (1 + slack) + lost)
    return true.only(is_real), Span(np.minimum(far, 0.0), np.maximum(far, 0.0)).only(is_real)


def _sum_with_error(function: Callable[[Array], Array], terms: Array, unit: Any) -> Array:
    total = np.asarray(function(terms) + unit * function(np.abs(terms)))
    if np.isfinite(total).all():
        return total
    small, size, shift = without_overflow(function, terms)
    return np.where(np.isfinite(total), total, np.ldexp(small + unit * size, shift))
