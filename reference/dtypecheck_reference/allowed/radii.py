"""Records, for each Tier, how far a runtime's float may lie from the true one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..dtypes import FLOAT64, Array, DType
from .allowance import Band, Tier
from .masks import anywhere, everywhere
from .rounding import nearest

_TIERS = tuple(Tier)


class Radii(NamedTuple):
    """Each is a number or an array that broadcasts to the tensor's shape.

    Often `error` and `hazard` are one object, and then a step works out their result only once.
    """

    error: Any = 0.0  # within the budget; adds up from step to step
    hazard: Any = 0.0  # the same, with flushed subnormals and skipped roundings
    coarse: Any = 0.0  # 2^(-p/2) of the largest scale met so far; does not add up

    def map(self, function: Callable[[Any], Any]) -> Radii:
        error = function(self.error)
        return Radii(
            error, error if self.hazard is self.error else function(self.hazard), function(self.coarse)
        )

    def joined(self, other: Radii | None) -> Radii:
        if other is None:
            return self
        error = self.error + other.error
        has_hazard = self.hazard is not self.error or other.hazard is not other.error
        hazard = self.hazard + other.hazard if has_hazard else error
        return Radii(error, hazard, np.maximum(self.coarse, other.coarse))


class RoundedBands(Sequence[Band]):
    """Holds the bands after one more rounding. Each is computed on first use, since most are never used."""

    def __init__(self, centre: Array, radii: Radii, dtype: DType) -> None:
        self._centre, self._radii, self._dtype = centre, radii, dtype
        self._bands: dict[Tier, Band] = {}

    def __len__(self) -> int:
        return len(_TIERS)

    def __getitem__(self, index: Any) -> Any:
        tier = _TIERS[index]
        if tier not in self._bands:
            with np.errstate(all="ignore"):
                low, high = self._ends(tier)
                self._bands[tier] = Band(
                    np.asarray(-(0.0 - low)), np.asarray(high + 0.0)
                )  # either zero will do
        return self._bands[tier]

    def __iter__(self) -> Iterator[Band]:
        return map(self.__getitem__, _TIERS)

    def reach(self, tier: Tier) -> Any:
        """Estimates half the width of that band, without working it out."""
        return self._radii.error if tier is Tier.PASS else np.maximum(self._radii.hazard, self._radii[tier])

    def _ends(self, tier: Tier) -> tuple[Array, Array]:
        below, above = (
            np.asarray(self._centre - self._radii[tier]),
            np.asarray(self._centre + self._radii[tier]),
        )
        low, high = nearest(below, self._dtype), nearest(above, self._dtype)
        if tier is Tier.PASS:
            return low, high
        if tier is Tier.UNSPECIFIED:  # also the results before that rounding
            return np.minimum(below, low), np.maximum(above, high)
        # Nothing past the stated distance may count as imprecise, so no infinity that the budget rules out.
        limit = np.where(np.isinf(self._radii[tier]), np.inf, self._dtype.max)
        below = np.where(low == np.inf, low, np.maximum(below, -limit))
        above = np.where(high == -np.inf, high, np.minimum(above, limit))
        inner = self[Tier.UNSPECIFIED]
        return np.minimum(inner.low, below), np.maximum(inner.high, above)


def own_error(error: Any, scale: Any, dtype: DType, flushed: Array | float | None = None) -> Radii:
    """Returns the error that one step adds. In float64 the interpreter's result is off by as much again."""
    if dtype is FLOAT64:
        error = 2 * error
    return Radii(error, error if flushed is None else error + flushed, scale * 2.0 ** (-dtype.precision / 2))


def joined(*radii: Radii | None) -> Radii | None:
    total = None
    for entry in radii:
        total = entry if total is None else total.joined(entry)
    return total


def finite_part(values: Array) -> Array:
    """Infinities and NaN have no error to bound, so they count as zero."""
    finite = np.isfinite(values)
    return values if everywhere(finite) else np.where(finite, values, 0.0)


def distance_to_ends(centre: Array, first: Array, second: Array) -> Array:
    """Returns the distance to the further end. It is infinite if only one of the two is NaN."""

    def distance(end: Array) -> Array:
        gap = np.abs(end - centre)
        same = (end == centre) | (np.isnan(end) & np.isnan(centre))
        return np.where(same, 0.0, np.where(np.isnan(gap), np.inf, gap))

    with np.errstate(invalid="ignore", over="ignore"):
        further = np.maximum(np.abs(first - centre), np.abs(second - centre))
        if not anywhere(np.isnan(further)):
            return further
        del further
        return np.maximum(distance(first), distance(second))
