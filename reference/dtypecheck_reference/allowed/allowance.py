"""Defines the allowance: a tensor's conventional value, with what else the spec allows in its place."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from ..dtypes import Array, DType, Kind, dtype_of
from ..nesting import Nested
from ..reasons import Reason
from .masks import anywhere, broadcast
from .reason_codes import marked, merged
from .rounding import greater, is_subnormal, lesser, narrowed, ulp, widened


class Tier(enum.IntEnum):
    """Names the nested bands around a value. An element outside them all is wrong."""

    PASS = 0
    UNSPECIFIED = 1
    IMPRECISE = 2


class Band(NamedTuple):
    """Both ends count, in the `widened` type, and -0 is below +0. From -inf to +inf it also admits NaN."""

    low: Array
    high: Array


class Reading(NamedTuple):
    """Holds what another reading of the spec gives. That result is `unspecified` instead of wrong."""

    reason: Reason
    result: Allowance  # may have another shape
    where: Array  # the elements of `result` that count


class Joint(NamedTuple):
    """Binds two outputs of a node by one rule. It is judged where a model puts out both."""

    check: Callable[[Array, Array], str | None]  # the same object in both; names a broken rule
    position: int  # of this output among its arguments


@dataclass(eq=False)
class Allowance:
    """Nothing changes an Allowance. The class is not frozen only because that makes each node slower."""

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
    readings: tuple[Reading, ...] = ()  # one with a `check` counts only for a tensor that passes it
    joint: Joint | None = None  # needs an `onward`, so that it does not pass to later nodes
    other_layout: Allowance | None = None  # a result of another shape that is as right as this one

    @property
    def dtype(self) -> DType:
        return dtype_of(self.value)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    @property
    def is_exact(self) -> bool:
        return self.bands is None and self.reason is None and not self.readings

    @property
    def has_bounds(self) -> bool:
        """Tells whether there are bounds. Without them, every platform must have the same answer."""
        return self.bands is not None or self.number is not None or self.check is not None

    @property
    def open_codes(self) -> Array | None:
        """Returns why the spec leaves each element open, whether to any value or only to its readings."""
        codes = self.reason
        for reason, result, where in self.readings:
            codes = marked(codes, where if result.shape == self.shape else True, reason, self.shape)
        return codes

    @property
    def open_count(self) -> int:
        codes = self.open_codes
        return 0 if codes is None else int(np.count_nonzero(codes))

    def under(self, rule: str) -> Allowance:
        """Names the rule that set the bounds. Every node calls this, and it is quicker than `replace`."""
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), rule=rule)
        return copy

    def without_readings(self) -> Allowance:
        """Allows any value wherever there are readings, for a step that cannot follow each of them."""
        return replace(self, reason=self.open_codes, readings=()) if self.readings else self

    @property
    def spans(self) -> Sequence[Band]:
        """Returns `bands`, or bands of no width for an exact tensor."""
        if self.bands is not None:
            return self.bands
        point = widened(self.value)
        return (Band(point, point),) * len(Tier)

    def uncertain(self) -> Array:
        """Tells where a sound runtime may hold another value."""
        codes = self.open_codes
        mask = np.zeros(self.shape, np.bool_) if codes is None else codes != 0
        return mask if self.bands is None else mask | (self.bands[-1].low < self.bands[-1].high)

    def unspecified(self, where: Array | bool, reason: Reason) -> Allowance:
        """Allow any value at `where`. Where the spec has only a few readings, use `or_else`."""
        codes = marked(self.reason, where, reason, self.shape)
        return self if codes is self.reason else replace(self, reason=codes)

    def or_else(
        self, other: Allowance | Array | float, reason: Reason, where: Array | bool = True
    ) -> Allowance:
        """At `where`, another reading of the spec gives `other`. An Allowance may have another shape."""
        if not anywhere(where):
            return self
        if not isinstance(other, Allowance):
            other = Allowance(broadcast(narrowed(np.asarray(other), self.dtype), self.shape))
        mask = broadcast(np.asarray(where, np.bool_), other.shape)
        readings = (*self.readings, Reading(reason, other, mask))
        return replace(self, readings=readings, shape_known=self.shape_known and other.shape == self.shape)

    def or_between(
        self, low: Array | float, high: Array | float, reason: Reason, where: Array | bool = True
    ) -> Allowance:
        """At `where`, other readings give anything from `low` to `high`."""
        kind = widened(self.value).dtype
        band = Band(*(broadcast(np.asarray(end, kind), self.shape) for end in (low, high)))
        return self.or_else(Allowance(self.value, (band,) * len(Tier)), reason, where)

    def or_non_finite(self, reason: Reason, where: Array | bool = True) -> Allowance:
        """At `where`, other readings give NaN or an infinity."""
        result = self
        for other in (np.nan, np.inf, -np.inf):
            result = result.or_else(other, reason, where)
        return result

    def inheriting(self, *reasons: Array | None) -> Allowance:
        """Add reason codes that broadcast to this tensor's shape."""
        codes = merged([self.reason, *reasons], self.shape)
        return self if codes is self.reason else replace(self, reason=codes)

    def also(
        self, other: Array | float, tier: Tier, where: Array | bool = True, hazard: Reason = Reason.NONE
    ) -> Allowance:
        """Stretch the bands from `tier` outwards to take in `other`, at `where`."""
        if not anywhere(where):
            return self
        bands = list(self.spans)
        point = widened(self.value)
        other = np.where(where, np.asarray(other, point.dtype), point)
        for index in range(tier, len(Tier)):
            bands[index] = Band(lesser(bands[index].low, other), greater(bands[index].high, other))
        return replace(self, bands=tuple(bands), hazard=hazard or self.hazard)

    def or_declared(self, error: Array | float) -> Allowance:
        """Widens every band by an error that a runtime declares. See `interpreter/declared.py`."""
        bands = tuple(Band(low - error, high + error) for low, high in self.spans)
        return replace(
            self, bands=bands, precision=None, onward=self.onward and self.onward.or_declared(error)
        )

    def maybe_unrounded(self) -> Allowance:
        """Lets the result before its rounding pass too, as wider arithmetic does within one node."""
        if self.bands is None or not self.dtype.is_float or self.precision:
            return self
        (low, high), unrounded, coarse = self.bands
        with np.errstate(all="ignore"):
            low = greater(unrounded.low, low - ulp(low, self.dtype) / 2)
            high = lesser(unrounded.high, high + ulp(high, self.dtype) / 2)
        return replace(self, bands=(Band(low, high), unrounded, coarse))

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
        if not anywhere(tiny := is_subnormal(point, self.dtype)):
            return self
        flushed = self.also(0.0, Tier.UNSPECIFIED, tiny, Reason.FLUSHED_SUBNORMAL)
        return flushed.also(-0.0, Tier.UNSPECIFIED, tiny)


Allowed: TypeAlias = Nested[Allowance]


def carry(move: Callable[..., Array], *inputs: Allowance) -> Allowance:
    """Apply a function that only moves elements to the values, and then to all that is known of them."""
    inputs = tuple(item if item.shape_known else item.without_readings() for item in inputs)
    value = np.asarray(move(*(item.value for item in inputs)))
    if all(item.is_exact for item in inputs):
        return Allowance(value)
    bands = None
    if any(item.bands is not None for item in inputs):
        bands = _mapped_bands(move, inputs)
    precision = None
    if all(item.precision for item in inputs):
        precision = max(item.precision or 0 for item in inputs)
    result = Allowance(value, bands, _mapped_reasons(move, inputs), _hazard(inputs), precision=precision)
    return _with_moved_readings(result, move, inputs)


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
    inputs = tuple(item.without_readings() for item in inputs)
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


def _with_moved_readings(
    result: Allowance, move: Callable[..., Array], inputs: Sequence[Allowance]
) -> Allowance:
    for position, item in enumerate(inputs):
        for reason, other, where in item.readings:
            parts = [Allowance(one.value) for one in inputs]
            masks = [np.zeros(one.shape, np.uint8) for one in inputs]
            parts[position], masks[position] = other, where.astype(np.uint8)
            result = result.or_else(carry(move, *parts), reason, np.asarray(move(*masks)) != 0)
    return result


def _mapped_bands(function: Callable[..., Array], inputs: Sequence[Allowance]) -> tuple[Band, ...]:
    return tuple(
        Band(
            np.asarray(function(*[low for low, _ in bands])),
            np.asarray(function(*[high for _, high in bands])),
        )
        for bands in zip(*[item.spans for item in inputs], strict=True)
    )


def _mapped_reasons(function: Callable[..., Array], inputs: Sequence[Allowance]) -> Array | None:
    if all(item.reason is None for item in inputs):
        return None
    codes = (np.zeros(item.shape, np.uint8) if item.reason is None else item.reason for item in inputs)
    result = np.asarray(function(*codes)).astype(np.uint8)
    return result if anywhere(result) else None


def _hazard(inputs: Sequence[Allowance]) -> Reason:
    return max(item.hazard for item in inputs)
