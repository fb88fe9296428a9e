"""Implements running sums and products along an axis."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ...allowed import Number, Real
from ...allowed.radii import own_error
from ...allowed.rounding import ulp
from ...dtypes import FLOAT32, FLOAT64, Array
from ...errors import InvalidInput
from ...shapes import axis_of
from ...traits import Trait
from ..operators import SUM, Family

family = Family("cumulative")


@family.operator("CumSum", SUM, defines_nan=True, traits=Trait.ALONG_AN_AXIS)
def cum_sum(x: Number, axis: Array, *, exclusive: int, reverse: int) -> Number:
    return x.linear(*_running(np.add, x, axis, exclusive, reverse))


@family.operator("CumProd", "a product in any order", defines_nan=True, traits=Trait.ALONG_AN_AXIS)
def cum_prod(x: Number, axis: Array, *, exclusive: int, reverse: int) -> Number:
    return x.product(*_running(np.multiply, x, axis, exclusive, reverse))


@family.operator(
    "LogCumSumExp",
    "4 ULP of max(|y|, 1) for each term, in float32 or wider",
    defines_nan=True,
    traits=Trait.ALONG_AN_AXIS,
)
def log_cum_sum_exp(x: Real, *, axis: int) -> Real:
    axis = axis_of(axis, x.ndim)
    wide = FLOAT64 if x.dtype is FLOAT64 else FLOAT32
    value = np.logaddexp.accumulate(x.value, axis)
    if not x.bounded:
        return Real(value, x.dtype, bounded=False)
    scale = np.where(np.isfinite(value), np.maximum(np.abs(value), 1.0), 1.0)
    radii = own_error(4 * np.cumsum(np.ones(x.shape), axis) * ulp(scale, wide), scale, wide)

    def worst_so_far(part: Array) -> Array:
        return np.maximum.accumulate(np.broadcast_to(part, x.shape), axis)

    # No result moves further than the furthest of its terms.
    radii = radii.joined(x.radii and x.radii.map(worst_so_far))
    reason = None if x.reason is None else worst_so_far(x.reason)
    return Real(value, x.dtype, radii, reason, unrounded=True, hazard=x.hazard)


def _running(
    combine: np.ufunc, x: Number, axis: Array, exclusive: int, reverse: int
) -> tuple[Callable[[Array], Array], Array]:
    """Returns the function that accumulates an array, and the number of terms behind each of its results."""
    if axis.size != 1:
        raise InvalidInput(f"The axis has the shape {list(axis.shape)}, and is not a single value.")
    along, step = axis_of(axis.item(), x.ndim), -1 if reverse else 1

    def accumulate(values: Array, combine: np.ufunc = combine) -> Array:
        rows = np.moveaxis(values, along, 0)[::step]
        if exclusive:
            rows = np.concatenate([np.full_like(rows[:1], combine.identity), rows[:-1]])
        return np.moveaxis(combine.accumulate(rows, 0)[::step], 0, along)

    return accumulate, accumulate(np.ones(x.shape), np.add)
