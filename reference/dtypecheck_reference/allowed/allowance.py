"""A tensor's conventional value, with what else the spec allows in its place."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from ..dtypes import Array, DType, Kind, dtype_of
from .reasons import Reason, marked, merged
from .rounding import greater, is_subnormal, lesser, narrowed, widened


class Tier(enum.IntEnum):
    """Nested bands around a value. An element outside them all is wrong."""

    PASS = 0
    UNSPECIFIED = 1
    IMPRECISE = 2


class Band(NamedTuple):
    """Inclusive, in the `widened` type, with -0 below +0. From -inf to +inf it also admits NaN."""

    low: Array
    high: Array


@dataclass(frozen=True, eq=False)
class Allowance:
    value: Array
    bands: Sequence[Band] | None = None  # one for each Tier; None if only `value` will do
    reason: Array | None = None  # Reason codes: where one is set, any result is `unspecified`
    hazard: Reason = Reason.NONE  # why the UNSPECIFIED band is wider than the PASS band
    rule: str = ""
    shape_known: bool = True
    precision: int | None = None  # after an explicit rounding, no result has more significant bits
    onward: Allowance | None = None  # what later nodes may assume, where that differs
    number: Allowance | None = None  # for text that is judged by the number that it spells
    check: Callable[[Array], str | None] | None = None  # judges the tensor as a whole; names a broken rule

    @property
    def dtype(self) -> DType:
        return dtype_of(self.value)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    @property
    def is_exact(self) -> bool:
        return self.bands is None and self.reason is None

    @property
    def spans(self) -> Sequence[Band]:
        """`bands`, also for an exact tensor."""
        if self.bands is not None:
            return self.bands
        point = widened(self.value)
        return (Band(point, point),) * len(Tier)

    def uncertain(self) -> Array:
        """Where a sound runtime may hold another value."""
        mask = np.zeros(self.shape, np.bool_) if self.reason is None else self.reason != 0
        return mask if self.bands is None else mask | (self.bands[-1].low < self.bands[-1].high)

    def unspecified(self, where: Array | bool, reason: Reason) -> Allowance:
        """Leave the elements at `where` open."""
        codes = marked(self.reason, where, reason, self.shape)
        return self if codes is self.reason else replace(self, reason=codes)

    def inheriting(self, *reasons: Array | None) -> Allowance:
        """Add reason codes that broadcast to this tensor's shape."""
        return replace(self, reason=merged([self.reason, *reasons], self.shape))

    def also(
        self, other: Array | float, tier: Tier, where: Array | bool = True, hazard: Reason = Reason.NONE
    ) -> Allowance:
        """Stretch the bands from `tier` outwards to take in `other`, at `where`."""
        if not np.any(where):
            return self
        bands = list(self.spans)
        point = widened(self.value)
        other = np.where(where, np.asarray(other, point.dtype), point)
        for index in range(tier, len(Tier)):
            bands[index] = Band(lesser(bands[index].low, other), greater(bands[index].high, other))
        return replace(self, bands=tuple(bands), hazard=hazard or self.hazard)

    def either_zero(self, where: Array | bool = True) -> Allowance:
        """A zero at `where` may have the other sign."""
        if not self.dtype.is_float:
            return self
        point = widened(self.value)
        return self.also(-point, Tier.UNSPECIFIED, (point == 0) & where, Reason.ZERO_SIGN)

    def flushable(self) -> Allowance:
        """Subnormals may be taken for zeros."""
        if not self.dtype.is_float:
            return self
        point = widened(self.value)
        tiny = is_subnormal(point, self.dtype)
        flushed = self.also(0.0, Tier.UNSPECIFIED, tiny, Reason.FLUSHED_SUBNORMAL)
        return flushed.also(-0.0, Tier.UNSPECIFIED, tiny)


Allowed: TypeAlias = Allowance | list[Allowance] | None


def carry(move: Callable[..., Array], *inputs: Allowance) -> Allowance:
    """Apply a function that only moves elements to the values, and then to all that is known of them."""
    value = np.asarray(move(*(item.value for item in inputs)))
    if all(item.is_exact for item in inputs):
        return Allowance(value)
    bands = None
    if any(item.bands is not None for item in inputs):
        bands = _mapped_bands(move, inputs)
    precision = None
    if all(item.precision for item in inputs):
        precision = max(item.precision or 0 for item in inputs)
    return Allowance(value, bands, _mapped_reasons(move, inputs), _hazard(inputs), precision=precision)


def monotone(
    function: Callable[..., Array],
    *inputs: Allowance,
    reasons: Callable[..., Array] | None = None,
    dtype: DType | None = None,
    falling: bool = False,
) -> Allowance:
    """Apply an exact function of `widened` values that never falls, or never rises, as an input rises.

    `reasons` maps the inputs' reason codes to the result's, where the function is not element-wise.
    """
    with np.errstate(all="ignore"):
        point = np.asarray(function(*(widened(item.value) for item in inputs)))
        result = Allowance(narrowed(point, dtype or inputs[0].dtype), hazard=_hazard(inputs))
        if reasons is None:
            result = result.inheriting(*(item.reason for item in inputs))
        else:
            result = result.inheriting(_mapped_reasons(reasons, inputs))
        if all(item.bands is None for item in inputs):
            return result
        bands = _mapped_bands(function, inputs)
    if falling:
        bands = tuple(Band(high, low) for low, high in bands)
    result = replace(result, bands=bands)
    if result.dtype.kind is Kind.FLOAT:
        lost = (np.isnan(bands[-1].low) | np.isnan(bands[-1].high)) & ~np.isnan(point)
        result = result.unspecified(lost, Reason.UNCERTAIN_INPUT)
    return result


def _mapped_bands(function: Callable[..., Array], inputs: Sequence[Allowance]) -> tuple[Band, ...]:
    spans = [item.spans for item in inputs]
    return tuple(
        Band(*(np.asarray(function(*(span[tier][end] for span in spans))) for end in (0, 1))) for tier in Tier
    )


def _mapped_reasons(function: Callable[..., Array], inputs: Sequence[Allowance]) -> Array | None:
    if all(item.reason is None for item in inputs):
        return None
    codes = (np.zeros(item.shape, np.uint8) if item.reason is None else item.reason for item in inputs)
    result = np.asarray(function(*codes)).astype(np.uint8)
    return result if result.any() else None


def _hazard(inputs: Sequence[Allowance]) -> Reason:
    return max(item.hazard for item in inputs)
