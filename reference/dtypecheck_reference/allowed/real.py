"""Float arithmetic with a running error bound: write the spec's formula, and the allowance follows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..dtypes import FLOAT64, Array, DType
from .allowance import Allowance
from .number import Number
from .radii import Radii, RoundedBands, joined, own_error
from .reasons import Reason, marked, merged
from .rounding import is_subnormal, narrowed, nearest, ulp, widened

# Stands among the reason codes until it is known whether the step was the last one, which may overflow.
_OVERFLOWED = 1


@dataclass(frozen=True)
class Budget:
    """A function may be off by `ulps` units in the last place of its result, or of a larger `floor`."""

    ulps: float
    floor: float = 0.0

    def __str__(self) -> str:
        return f"{self.ulps:g} ULP" + (f" of max(|y|, {self.floor:g})" if self.floor else "")


DIVISION = Budget(2)  # covers a product with the reciprocal
ELEMENTARY = Budget(4)
ROOT = Budget(2)


@dataclass(frozen=True, eq=False)
class Real(Number):
    value: Array  # float64, never rounded to `dtype` on the way
    dtype: DType  # the narrowest type in which a runtime may do this arithmetic
    radii: Radii | None = None
    reason: Array | None = None
    unrounded: bool = False  # the rounding of the step that made it is not in `radii` yet
    hazard: Reason = Reason.FLUSHED_SUBNORMAL
    bounded: bool = True  # off where only the conventional value is wanted

    @staticmethod
    def of(allowance: Allowance, dtype: DType | None = None, bounded: bool = True) -> Real:
        """With `dtype`, the tensor (of integers too) is converted to that type first."""
        source = allowance.dtype
        value = widened(allowance.value).astype(np.float64, copy=False)
        real = Real(
            value, source if source.is_float else FLOAT64, None, allowance.open_codes, bounded=bounded
        )
        if allowance.bands is not None:
            radii = Radii(*(_reach(value, low, high) for low, high in allowance.bands))
            skipped = np.abs(_finite(value)) * 2.0**-53 * (source is FLOAT64)
            radii = radii._replace(hazard=radii.hazard + skipped)
            real = replace(real, radii=radii, hazard=max(allowance.hazard, Reason.SKIPPED_ROUNDING))
            # An input at the edge of overflow is finite in one runtime and infinite in the next.
            real = real.unspecified(np.isinf(radii.hazard), Reason.INTERMEDIATE_OVERFLOW)
        if bounded and source.is_float and (tiny := is_subnormal(value, source)).any():
            real = replace(real, radii=Radii(hazard=np.where(tiny, np.abs(value), 0.0)).joined(real.radii))
        return real if dtype is None else real.to(dtype)

    @staticmethod
    def constant(value: Any, dtype: DType) -> Real:
        """A number, or an array of them, that a runtime may round to `dtype` before it computes."""
        exact = np.asarray(value, np.float64)
        held = (nearest(exact, dtype) == exact) & ~is_subnormal(exact, dtype)
        return Real(exact, dtype, unrounded=not held.all())

    def allowance(self, defines_nan: bool = False) -> Allowance:
        """`defines_nan` is for plain IEEE arithmetic, and for operators whose text says when NaN results."""
        value = narrowed(nearest(self.value, self.dtype), self.dtype)
        if not self.bounded:
            return Allowance(value)
        reason = self.reason
        if reason is not None:
            reason = np.where(reason == _OVERFLOWED, np.uint8(0), reason)
        result = Allowance(value, reason=reason if reason is not None and reason.any() else None)
        if not defines_nan:
            result = result.unspecified(np.isnan(self.value), Reason.NOT_A_NUMBER)
        radii = joined(self.radii, *((self._rounding(error=0.0), self._tipped()) if self.unrounded else ()))
        if radii is None:
            return result
        finite = np.isfinite(self.value)
        if not (finite.all() and all(np.isfinite(radius).all() for radius in radii)):
            radii = radii.map(
                lambda radius: np.where(finite, np.where(np.isnan(radius), np.inf, radius), 0.0)
            )
            result = result.unspecified(np.isinf(radii.hazard), Reason.ILL_CONDITIONED)
        return replace(result, bands=RoundedBands(self.value, radii, self.dtype), hazard=self.hazard)

    def unspecified(self, where: Array | bool, reason: Reason) -> Real:
        return replace(self, reason=marked(self.reason, where, reason, self.shape))

    def to(self, dtype: DType) -> Real:
        """Go on in another type, as `stash_type` or a function body prescribes."""
        if dtype is self.dtype:
            return self
        holds_all = dtype.precision >= self.dtype.precision and dtype.max >= self.dtype.max
        exact = holds_all or (self.radii is None and bool((nearest(self.value, dtype) == self.value).all()))
        return replace(self.rounded, dtype=dtype, unrounded=not exact)

    @property
    def rounded(self) -> Real:
        """As the next step meets it: perhaps rounded, flushed or overflowed, perhaps kept wider."""
        # Caching `self` would make a cycle, and keep its arrays until the collector runs.
        return self._with_rounding if self.unrounded and self.bounded else self

    @cached_property
    def _with_rounding(self) -> Real:
        size = np.abs(_finite(self.value))
        size = size if self.radii is None else size + self.radii.error
        radii = self._rounding(size * 2.0**-self.dtype.precision + self.dtype.smallest_subnormal)
        overflowed = size > self.dtype.max
        if self.reason is not None:
            overflowed = overflowed | (self.reason == _OVERFLOWED)
        settled = replace(self, radii=radii.joined(self.radii), unrounded=False)
        return settled.unspecified(overflowed, Reason.INTERMEDIATE_OVERFLOW)

    def move(self, function: Callable[..., Array], *others: Real) -> Real:
        operands = (self, *others)
        radii = None
        if any(item.radii is not None for item in operands):
            parts = ([np.broadcast_to(r, item.shape) for r in item.radii or Radii()] for item in operands)
            radii = Radii(*(function(*tier) for tier in zip(*parts, strict=True)))
        return Real(
            np.asarray(function(*(item.value for item in operands))),
            self.dtype,
            radii,
            self._moved_reasons(function, others),
            any(item.unrounded for item in operands),
            max(item.hazard for item in operands),
            all(item.bounded for item in operands),
        )

    def apply(
        self, function: Callable[..., Array], budget: Budget, *others: Real, floor: Array | float = 0.0
    ) -> Real:
        """An element-wise function of float64 arrays. `floor` adds a floor that depends on the input.

        An operand's error is carried by trying both ends of its range, which also covers a jump.
        """
        operands = [item.rounded for item in (self, *others)]
        points = [item.value for item in operands]
        value = np.asarray(function(*points), np.float64)
        if not all(item.bounded for item in operands):
            return self._step(value, operands)

        def change(position: int, radius: Any) -> Array:
            before, point, after = points[:position], points[position], points[position + 1 :]
            return _reach(value, *(function(*before, point + step, *after) for step in (-radius, radius)))

        carried = [
            Radii(*(change(position, radius) for radius in item.radii))
            for position, item in enumerate(operands)
            if item.radii is not None
        ]
        scale = np.maximum(np.abs(_finite(value)), np.maximum(budget.floor, _finite(np.asarray(floor))))
        own = self._within(budget, scale, *carried)
        result = self._step(value, operands, own, *carried)
        for item in operands:
            result = result.unspecified(np.isnan(item.value), Reason.NOT_A_NUMBER)
        for radii in carried:  # the exact operand gives NaN or infinity, but one next to it does not
            result = result.unspecified(np.isinf(radii.hazard), Reason.ILL_CONDITIONED)
        return result

    def exp(self) -> Real:
        return self.apply(np.exp, ELEMENTARY)

    def log(self) -> Real:
        return self.apply(np.log, ELEMENTARY)

    def sqrt(self) -> Real:
        """Of what cannot be negative in any arithmetic, such as a sum of squares."""
        return self.apply(lambda x: np.sqrt(np.maximum(x, 0.0)), ROOT)

    def linear(self, function: Callable[[Array], Array], terms: int | Array) -> Real:
        x = self.rounded
        value = np.asarray(function(x.value))
        if not x.bounded:
            return Real(value, x.dtype, bounded=False)
        carried = x.radii and x._spread(function)
        magnitude = function(np.abs(_finite(x.value)))
        return x._total(value, magnitude, np.maximum(terms - 1, 0), [x._reasons_through(function)], carried)

    def bilinear(self, function: Callable[[Array, Array], Array], other: Real, terms: int | Array) -> Real:
        a, b = self.rounded, other.rounded
        value = np.asarray(function(a.value, b.value))
        if not (a.bounded and b.bounded):
            return Real(value, a.dtype, bounded=False)
        size_a, size_b = np.abs(_finite(a.value)), np.abs(_finite(b.value))
        reach_b = size_b if b.radii is None else size_b + b.radii.hazard
        from_a = a.radii and a._spread(lambda radius: function(radius, reach_b))
        from_b = b.radii and b._spread(lambda radius: function(size_a, radius))
        if a.radii and b.radii:  # where both are 0, only this term has a scale
            coarse = (item._spread(np.asarray).coarse for item in (a, b))
            from_b = Radii(coarse=function(*coarse)).joined(from_b)
        underflow = Radii(terms * a.dtype.smallest_subnormal, terms * a.dtype.smallest_normal)
        reasons = a._reasons_of_products(function, b)
        if not np.isfinite(value).all():
            reasons += a._doubtful_signs()._reasons_of_products(function, b._doubtful_signs())
            reasons[2:] = [codes if codes is None else codes * np.isinf(value) for codes in reasons[2:]]
        total = a._total(value, function(size_a, size_b), terms, reasons, joined(underflow, from_a, from_b))
        return replace(total, hazard=max(a.hazard, b.hazard))

    def product(self, function: Callable[[Array], Array], terms: int | Array) -> Real:
        x = self.rounded
        value, size = np.asarray(function(x.value)), np.abs(_finite(x.value))
        growth = np.expm1(np.maximum(terms - 1, 0) * 2.0**-x.dtype.precision)
        own = own_error(np.abs(_finite(value)) * growth, np.abs(_finite(value)), x.dtype)
        carried = x.radii and x._spread(
            lambda radius: (function(size + radius) - function(size)) * (1 + growth)
        )
        result = replace(x, value=value, radii=own.joined(carried), reason=x._reasons_of_factors(function))
        largest = function(np.maximum(size, 1.0)) * (1 + growth)
        least = function(np.where(size == 0, 1.0, np.minimum(size, 1.0))) * (1 - growth)
        result = result.unspecified(least < x.dtype.smallest_normal, Reason.FLUSHED_SUBNORMAL)
        return replace(result, unrounded=True).unspecified(
            largest > x.dtype.max, Reason.INTERMEDIATE_OVERFLOW
        )

    def accumulated(self, start: Real, terms: int) -> Real:
        a, b = self.rounded, start.rounded
        size = np.abs(_finite(b.value))
        own = own_error(terms * 2.0**-self.dtype.precision * size, size, self.dtype)
        return self._step(a.value + b.value, [a, b], a.radii, b.radii, own)

    def __add__(self, other: Any) -> Real:
        a, b = self.rounded, self._operand(other)
        return self._step(a.value + b.value, [a, b], a.radii, b.radii)

    def __sub__(self, other: Any) -> Real:
        return self + -self._operand(other)

    def __rsub__(self, other: Any) -> Real:
        return -self + other

    def __mul__(self, other: Any) -> Real:
        a, b = self.rounded, self._operand(other)
        from_a = a.radii and a.radii.map(lambda radius: radius * np.abs(b.value))
        from_b = b.radii and b.radii.map(lambda radius: radius * np.abs(a.value))
        both = a.radii and b.radii and Radii(*map(np.multiply, a.radii, b.radii))
        result = self._step(a.value * b.value, [a, b], from_a, from_b, both)
        doubtful = ~np.isfinite(result.value) & (a._may_be_zero() | b._may_be_zero())
        return result.unspecified(doubtful, Reason.ILL_CONDITIONED)

    def __truediv__(self, other: Any) -> Real:
        a, b = self.rounded, self._operand(other)
        value = np.asarray(a.value / b.value)
        if not (a.bounded and b.bounded):
            return self._step(value, [a, b])
        size = np.abs(_finite(value))
        least = (b.radii or Radii()).map(lambda radius: np.maximum(np.abs(b.value) - radius, 0.0))
        from_a = a.radii and Radii(*map(np.divide, a.radii, least))
        from_b = b.radii and Radii(*(size * radius / low for radius, low in zip(b.radii, least, strict=True)))
        result = self._step(value, [a, b], self._within(DIVISION, size, from_a, from_b), from_a, from_b)
        result = result.unspecified(b._may_be_zero(), Reason.ILL_CONDITIONED)
        return result.unspecified(b.value == 0, Reason.DIVISION_BY_ZERO)

    def __rtruediv__(self, other: Any) -> Real:
        return self._operand(other) / self

    def __neg__(self) -> Real:
        return replace(self, value=np.asarray(-self.value))

    def __abs__(self) -> Real:
        return replace(self, value=np.asarray(np.abs(self.value)))

    def _operand(self, other: Any) -> Real:
        return (other if isinstance(other, Real) else Real.constant(other, self.dtype)).rounded

    def _within(self, budget: Budget, scale: Array, *carried: Radii | None) -> Radii:
        """A runtime spends the budget on its own result, which the carried errors may have made larger."""
        largest = sum((radii.error for radii in carried if radii), scale)
        return own_error(max(budget.ulps - 0.5, 0.0) * ulp(largest, self.dtype), scale, self.dtype)

    def _rounding(self, error: Any) -> Radii:
        size = np.abs(_finite(self.value))
        least = size if self.radii is None else size - self.radii.hazard
        tiny = least < self.dtype.smallest_normal
        flushed = np.where(tiny, np.minimum(size, self.dtype.smallest_normal), 0.0) if tiny.any() else 0.0
        return own_error(error, size, self.dtype, flushed)

    def _tipped(self) -> Radii | None:
        """A float64 result is rounded already, so even the least error may tip it to a neighbour."""
        if self.dtype is not FLOAT64 or self.radii is None:
            return None
        step = ulp(self.value, FLOAT64)
        return Radii(step * (self.radii.error > 0), step * (self.radii.hazard > 0))

    def _may_be_zero(self) -> Any:
        return self.radii is not None and (self.radii.hazard > 0) & (np.abs(self.value) <= self.radii.hazard)

    def _doubtful_signs(self) -> Real:
        return replace(self, reason=None).unspecified(self._may_be_zero(), Reason.ILL_CONDITIONED)

    def _spread(self, function: Callable[[Array], Array]) -> Radii:
        """The radii through a function that takes whole arrays."""
        finite = np.isfinite(self.value)
        return (self.radii or Radii()).map(lambda radius: function(np.where(finite, radius, 0.0)))

    def _step(self, value: Array, operands: list[Real], *radii: Radii | None) -> Real:
        value = np.asarray(value)
        if not all(item.bounded for item in operands):
            return Real(value, self.dtype, bounded=False)
        reason = merged([item.reason for item in operands], value.shape)
        total = joined(*radii)
        if not (finite := np.isfinite(value)).all():
            overflowed = np.isinf(value)
            for item in operands:
                overflowed = overflowed & np.isfinite(item.value)
            reason = marked(reason, overflowed, _OVERFLOWED, value.shape)
            total = total and total.map(lambda radius: np.where(finite, radius, 0.0))
        return Real(value, self.dtype, total, reason, True, max(item.hazard for item in operands))

    def _total(
        self,
        value: Array,
        magnitude: Array,
        roundings: Any,
        reasons: list[Array | None],
        carried: Radii | None,
    ) -> Real:
        """In any order, n roundings cost at most n * 2^-p of the terms' summed magnitudes."""
        unit = roundings * 2.0**-self.dtype.precision
        own = own_error(unit * magnitude, magnitude, self.dtype)
        radii = own.joined(carried and carried.map(lambda radius: radius * (1 + unit)))
        total = Real(value, self.dtype, radii, merged(reasons, value.shape), True, self.hazard)
        overflows = (magnitude + radii.error > self.dtype.max) & (roundings > 0)
        return total.unspecified(overflows, Reason.INTERMEDIATE_OVERFLOW)


def _finite(values: Array) -> Array:
    """Infinities and NaN have no error to bound, so they count as zero."""
    finite = np.isfinite(values)
    return values if finite.all() else np.where(finite, values, 0.0)


def _reach(centre: Array, first: Array, second: Array) -> Array:
    """The distance to the further end; infinite if only one of the two is NaN."""

    def distance(end: Array) -> Array:
        gap = np.abs(end - centre)
        if not np.isnan(gap).any():
            return gap
        same = (end == centre) | (np.isnan(end) & np.isnan(centre))
        return np.where(same, 0.0, np.where(np.isnan(gap), np.inf, gap))

    with np.errstate(invalid="ignore", over="ignore"):
        return np.maximum(distance(first), distance(second))
