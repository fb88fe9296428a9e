"""How far a runtime's float may lie from the true one, for each Tier."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..dtypes import FLOAT64, Array, DType
from .allowance import Band
from .rounding import nearest


class Radii(NamedTuple):
    """Each is a number or an array that broadcasts to the tensor's shape."""

    error: Any = 0.0  # within the budget; adds up from step to step
    hazard: Any = 0.0  # the same, with flushed subnormals and skipped roundings
    coarse: Any = 0.0  # 2^(-p/2) of the largest scale met so far; does not add up

    def map(self, function: Callable[[Any], Any]) -> Radii:
        return Radii(*map(function, self))

    def joined(self, other: Radii | None) -> Radii:
        if other is None:
            return self
        return Radii(
            self.error + other.error, self.hazard + other.hazard, np.maximum(self.coarse, other.coarse)
        )

    def bands(self, centre: Array, dtype: DType) -> tuple[Band, ...]:
        """The results after one more rounding. The UNSPECIFIED band also holds them before it."""

        def ends(radius: Any) -> tuple[Array, Array]:
            return np.asarray(centre - radius), np.asarray(centre + radius)

        low, high = (nearest(end, dtype) for end in ends(self.error))
        below, above = ends(self.hazard)
        open_low, open_high = (
            np.minimum(below, nearest(below, dtype)),
            np.maximum(above, nearest(above, dtype)),
        )
        far_low, far_high = ends(self.coarse)
        return tuple(
            Band(np.asarray(-(0.0 - start)), np.asarray(stop + 0.0))  # a zero may have either sign
            for start, stop in [
                (low, high),
                (open_low, open_high),
                (np.minimum(open_low, _kept(far_low, dtype)), np.maximum(open_high, _kept(far_high, dtype))),
            ]
        )


def own_error(error: Any, scale: Any, dtype: DType, flushed: Any = 0.0) -> Radii:
    """What one step adds. In float64 the interpreter's own result is off by as much again."""
    if dtype is FLOAT64:
        error = 2 * error
    return Radii(error, error + flushed, scale * 2.0 ** (-dtype.precision / 2))


def joined(*radii: Radii | None) -> Radii | None:
    total = None
    for entry in radii:
        total = entry if total is None else total.joined(entry)
    return total


def _kept(end: Array, dtype: DType) -> Array:
    """Only overflow is rounded here: nothing past the stated distance may count as imprecise."""
    return np.where(np.abs(end) > dtype.max, nearest(end, dtype), end)
