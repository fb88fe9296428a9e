"""Float arithmetic with a running error bound: write the spec's formula, and the allowance follows.

Where `reason` is set, a runtime may hold any value, or only the `rivals` where `confined` is set too. So a
`Real` that is built from another's `reason` alone is sound, though it allows more than it has to.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..dtypes import FLOAT64, Array, DType
from .allowance import Allowance, Band
from .number import Number
from .radii import Radii, RoundedBands, joined, own_error
from .reasons import Reason, marked, merged
from .rivals import Rivals, Span, as_readings, carried, from_reading, image, moved
from .rounding import is_subnormal, narrowed, nearest, ulp, widened
from .stand_ins import computed_in
from .totals import multiplied, summed, without_overflow

# Stands among the reason codes until it is known whether the step was the last one, which may overflow.
_OVERFLOWED = 1
# A sum whose worst case is past this share of its magnitude is searched for zeros, which cost no rounding.
_LOOSE = 2.0**-6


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
    rivals: Rivals = Rivals()  # noqa: RUF009
    confined: Any = np.False_
    zero_terms: Any = 0

    def __post_init__(self) -> None:
        if (dtype := computed_in(self.dtype)) is not self.dtype:
            object.__setattr__(self, "dtype", dtype)

    @staticmethod
    def of(allowance: Allowance, dtype: DType | None = None, bounded: bool = True) -> Real:
        """With `dtype`, the tensor (of integers too) is converted to that type first."""
        source = allowance.dtype
        value = widened(allowance.value).astype(np.float64, copy=False)
        real = Real(value, source if source.is_float else FLOAT64, None, allowance.reason, bounded=bounded)
        if allowance.bands is not None:
            real = replace(real, hazard=max(allowance.hazard, Reason.SKIPPED_ROUNDING))
            real = real._in_bands(allowance.bands, skips=source is FLOAT64)
        if bounded and source.is_float and (tiny := is_subnormal(value, source)).any():
            real = replace(real, radii=Radii(hazard=np.where(tiny, np.abs(value), 0.0)).joined(real.radii))
        for reason, other, where in allowance.readings:
            if other.shape != allowance.shape:
                real = real.unspecified(True, reason)
                continue
            rivals, anything = from_reading(other)
            real = real.or_rivals(rivals, reason, where).unspecified(where & anything, reason)
        return real if dtype is None else real.to(dtype)

    @staticmethod
    def constant(value: Any, dtype: DType) -> Real:
        """A number, or an array of them, that a runtime may round to `dtype` before it computes."""
        exact, dtype = np.asarray(value, np.float64), computed_in(dtype)
        held = (nearest(exact, dtype) == exact) & ~is_subnormal(exact, dtype)
        return Real(exact, dtype, unrounded=not held.all())

    def allowance(self, defines_nan: bool = False) -> Allowance:
        """`defines_nan` is for plain IEEE arithmetic, and for operators whose text says when NaN results."""
        value = narrowed(nearest(self.value, self.dtype), self.dtype)
        if not self.bounded:
            return Allowance(value)
        last = self if defines_nan else self.or_non_finite(Reason.NOT_A_NUMBER, np.isnan(self.value))
        result = Allowance(value)
        if last.reason is not None:
            if np.any(free := last.takes_anything):
                result = result.inheriting(last.reason * free)
            with np.errstate(all="ignore"):
                result = as_readings(result, last.rivals.rounded(self.dtype), last.reason * last.confined)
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
        """Allow any value at `where`. Where the spec has only a few readings, use `or_else`."""
        if not np.any(where):
            return self
        codes = marked(self.reason, where, reason, self.shape)
        return replace(self, reason=codes, confined=self.confined & np.logical_not(where))

    def or_else(self, other: Real | Array | float, reason: Reason, where: Array | bool = True) -> Real:
        """At `where`, another reading gives `other`. Later steps carry it along."""
        if not (self.bounded and np.any(where)):
            return self
        other = self._operand(other)
        finite = np.isfinite(other.value)
        rivals = Rivals(~finite, (other.span.only(finite),)).joined(other.rivals)
        return self.or_rivals(rivals, reason, where).unspecified(other.takes_anything & where, reason)

    def or_between(
        self, low: Array | float, high: Array | float, reason: Reason, where: Array | bool = True
    ) -> Real:
        """At `where`, other readings give any number from `low` to `high`."""
        return self.or_rivals(Rivals(spans=(Span(low, high),)), reason, where)

    def or_non_finite(self, reason: Reason, where: Array | bool = True) -> Real:
        """At `where`, NaN or an infinity may stand in, and later what the next steps make of it."""
        return self.or_rivals(Rivals(np.True_), reason, where)

    def or_rivals(self, rivals: Rivals, reason: Reason, where: Array | bool = True) -> Real:
        if not (self.bounded and np.any(where)):
            return self
        return replace(
            self,
            reason=marked(self.reason, where, reason, self.shape),
            rivals=self.rivals.joined(rivals.only(where)),
            confined=self.confined | (where & ~self.takes_anything),
        )

    @property
    def takes_anything(self) -> Any:
        return np.False_ if self.reason is None else (self.reason > _OVERFLOWED) & ~self.confined

    @property
    def span(self) -> Span:
        """The usual value, with every error that is not wrong."""
        if self.radii is None:
            return Span(self.value, self.value)
        radius = np.maximum(self.radii.hazard, self.radii.coarse)
        radius = np.where(np.isfinite(self.value), np.where(np.isnan(radius), np.inf, radius), 0.0)
        return Span(self.value - radius, self.value + radius)

    def to(self, dtype: DType) -> Real:
        """Go on in another type, as `stash_type` or a function body prescribes."""
        if (dtype := computed_in(dtype)) is self.dtype:
            return self
        holds_all = dtype.precision >= self.dtype.precision and dtype.max >= self.dtype.max
        exact = holds_all or (self.radii is None and bool((nearest(self.value, dtype) == self.value).all()))
        return replace(self.rounded, dtype=dtype, unrounded=not exact)

    @property
    def rounded(self) -> Real:
        """As the next step meets it: perhaps rounded, flushed or overflowed, perhaps kept wider."""
        # Caching `self` would make a cycle, and keep its arrays until the collector runs.
        return self._with_rounding if self.unrounded and self.bounded else self

    @functools.cached_property
    def _with_rounding(self) -> Real:
        size = np.abs(_finite(self.value))
        size = size if self.radii is None else size + self.radii.error
        radii = self._rounding(size * 2.0**-self.dtype.precision + self.dtype.smallest_subnormal)
        settled = replace(self, radii=radii.joined(self.radii), unrounded=False)
        if self.reason is not None:
            # Where float64 itself overflowed, the true value is some larger number.
            beyond = Rivals(np.True_, (Span(self.value, self.value).stretched(0.0),))
            settled = replace(settled, rivals=self.rivals.rounded(self.dtype))
            settled = settled.or_rivals(beyond, Reason.INTERMEDIATE_OVERFLOW, self.reason == _OVERFLOWED)
        return settled.or_non_finite(Reason.INTERMEDIATE_OVERFLOW, size > self.dtype.max)

    def move(self, function: Callable[..., Array], *others: Real) -> Real:
        operands = (self, *others)
        radii = None
        if any(item.radii is not None for item in operands):
            parts = ([np.broadcast_to(r, item.shape) for r in item.radii or Radii()] for item in operands)
            radii = Radii(*(function(*tier) for tier in zip(*parts, strict=True)))
        result = Real(
            np.asarray(function(*(item.value for item in operands))),
            self.dtype,
            radii,
            self._moved_reasons(function, others),
            any(item.unrounded for item in operands),
            max(item.hazard for item in operands),
            all(item.bounded for item in operands),
        )
        if all(np.ndim(item.zero_terms) and item.zero_terms.shape == item.shape for item in operands):
            result = replace(result, zero_terms=function(*(item.zero_terms for item in operands)))
        if not any(np.any(item.confined) for item in operands):
            return result
        masks = (np.broadcast_to(item.confined, item.shape).astype(np.uint8) for item in operands)
        rivals = moved(function, [(item.rivals, item.shape) for item in operands])
        return replace(result, rivals=rivals, confined=np.asarray(function(*masks)) != 0)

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
            return Real(value, self.dtype, bounded=False)
        operands = [item.or_non_finite(Reason.NOT_A_NUMBER, np.isnan(item.value)) for item in operands]

        def change(position: int, radius: Any) -> Array:
            before, point, after = points[:position], points[position], points[position + 1 :]
            ends = point - radius, point - (0.0 - radius)  # without a radius, -0 has to stay -0
            return _reach(value, *(function(*before, end, *after) for end in ends))

        errors = [
            Radii(*(change(position, radius) for radius in item.radii))
            for position, item in enumerate(operands)
            if item.radii is not None
        ]
        # The exact operand gives NaN or infinity, but one next to it does not, or the other way round.
        at_edge: Any = np.False_
        for position, radii in enumerate(errors):
            if (lost := np.isinf(radii.hazard) & (np.isfinite(radii.error) | ~np.isfinite(value))).any():
                errors[position] = Radii(*(np.where(lost & np.isinf(r), radii.error, r) for r in radii))
                at_edge = at_edge | lost
        floor = np.maximum(budget.floor, _finite(np.asarray(floor)))
        own = self._within(budget, np.maximum(np.abs(_finite(value)), floor), *errors)
        result = self._step(function, value, operands, own, *errors)
        if at_edge.any():
            result = result.or_rivals(_near(function, operands), Reason.ILL_CONDITIONED, at_edge)
        for radii in errors:
            result = result.unspecified(np.isinf(radii.hazard) & np.isfinite(value), Reason.ILL_CONDITIONED)
        return result._rivals_within(budget, floor)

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
        errors = x.radii and x._spread(function)
        magnitude = function(np.abs(_finite(x.value)))
        sparse = None
        if _has_long_sum_of_zeros([x], terms):
            sparse = _Sparse(function(1 - x._others), x.radii and x._among_zeros(terms)._spread(function))
        return _total(function, [x], value, magnitude, np.maximum(terms - 1, 0), errors, sparse)

    def bilinear(
        self, function: Callable[[Array, Array], Array], other: Real, terms: int | Array, spare: int = 0
    ) -> Real:
        """`spare` of the `terms` are no products, but roundings that any algorithm may make."""
        a, b = self.rounded, other.rounded
        value = np.asarray(function(a.value, b.value))
        if not (a.bounded and b.bounded):
            return Real(value, a.dtype, bounded=False)
        size_a, size_b = np.abs(_finite(a.value)), np.abs(_finite(b.value))

        def errors(a: Real, b: Real, terms: Any) -> Radii | None:
            reach_b = size_b if b.radii is None else size_b + b.radii.hazard
            from_a = a.radii and a._spread(lambda radius: function(radius, reach_b))
            from_b = b.radii and b._spread(lambda radius: function(size_a, radius))
            if a.radii and b.radii:  # where both are 0, only this term has a scale
                coarse = (item._spread(np.asarray).coarse for item in (a, b))
                from_b = Radii(coarse=function(*coarse)).joined(from_b)
            underflow = Radii(terms * a.dtype.smallest_subnormal, terms * a.dtype.smallest_normal)
            return joined(underflow, from_a, from_b)

        sparse = None
        if _has_long_sum_of_zeros([a, b], terms):
            zeros = np.maximum(terms - spare - function(a._others, b._others), 0)
            sparse = _Sparse(zeros, errors(a._among_zeros(terms), b._among_zeros(terms), terms - zeros))
        total = _total(function, [a, b], value, function(size_a, size_b), terms, errors(a, b, terms), sparse)
        if np.isinf(value).any():
            for codes in a._doubtful_signs()._reasons_of_products(function, b._doubtful_signs()):
                if codes is not None:
                    total = total.or_non_finite(Reason.ILL_CONDITIONED, (codes != 0) & np.isinf(value))
        return total

    def product(self, function: Callable[[Array], Array], terms: int | Array) -> Real:
        x = self.rounded
        value, size = np.asarray(function(x.value)), np.abs(_finite(x.value))
        if x.radii is None and x.reason is None and _is_long(terms, x.dtype):  # a factor of 1 rounds nothing
            terms = np.minimum(terms, np.log2(function(np.where(size == 1, 1.0, 2.0))))
        growth = np.expm1(np.maximum(terms - 1, 0) * 2.0**-x.dtype.precision)
        own = own_error(np.abs(_finite(value)) * growth, np.abs(_finite(value)), x.dtype)
        errors = x.radii and x._spread(
            lambda radius: (function(size + radius) - function(size)) * (1 + growth)
        )
        reason = x._reasons_of_factors(function)
        result = Real(value, x.dtype, own.joined(errors), reason, True, x.hazard, x.bounded)
        largest = function(np.maximum(size, 1.0)) * (1 + growth)
        least = function(np.where(size == 0, 1.0, np.minimum(size, 1.0))) * (1 - growth)
        underflows, overflows = least < x.dtype.smallest_normal, largest > x.dtype.max
        if not (x.bounded and np.any(underflows | overflows)):
            return result
        share = np.where(size > 0, (x.radii or Radii()).error / size, 0.0)
        slack = function(1 + share) * (1 + growth) - 1
        true, damaged = multiplied(
            function, x.value, slack, terms * x.dtype.smallest_subnormal * largest, x.dtype
        )
        result = result.or_rivals(
            Rivals(~np.isfinite(value), (damaged,)), Reason.FLUSHED_SUBNORMAL, underflows
        )
        return result.or_rivals(Rivals(np.True_, (true,)), Reason.INTERMEDIATE_OVERFLOW, overflows)

    def accumulated(self, start: Real, terms: int | Array) -> Real:
        a, b = self.rounded, start.rounded
        size = np.abs(_finite(b.value))
        own = own_error(terms * 2.0**-self.dtype.precision * size, size, self.dtype)
        result = self._step(np.add, a.value + b.value, [a, b], a.radii, b.radii, own)
        return replace(result, rivals=result.rivals.stretched(0.0, own.error))

    def __add__(self, other: Any) -> Real:
        a, b = self.rounded, self._operand(other)
        return self._step(np.add, a.value + b.value, [a, b], a.radii, b.radii)

    def __sub__(self, other: Any) -> Real:
        return self + -self._operand(other)

    def __rsub__(self, other: Any) -> Real:
        return -self + other

    def __mul__(self, other: Any) -> Real:
        a, b = self.rounded, self._operand(other)
        from_a = a.radii and a.radii.map(lambda radius: radius * np.abs(b.value))
        from_b = b.radii and b.radii.map(lambda radius: radius * np.abs(a.value))
        both = a.radii and b.radii and Radii(*map(np.multiply, a.radii, b.radii))
        result = self._step(np.multiply, a.value * b.value, [a, b], from_a, from_b, both)
        doubtful = ~np.isfinite(result.value) & (a._may_be_zero() | b._may_be_zero())
        return result.or_non_finite(Reason.ILL_CONDITIONED, doubtful)

    def __truediv__(self, other: Any) -> Real:
        a, b = self.rounded, self._operand(other)
        value = np.asarray(a.value / b.value)
        if not (a.bounded and b.bounded):
            return Real(value, self.dtype, bounded=False)
        b, flushed = b._unflushed()
        size = np.abs(_finite(value))
        least = (b.radii or Radii()).map(lambda radius: np.maximum(np.abs(b.value) - radius, 0.0))
        from_a = a.radii and Radii(*map(np.divide, a.radii, least))
        from_b = b.radii and Radii(*(size * radius / low for radius, low in zip(b.radii, least, strict=True)))
        own = self._within(DIVISION, size, from_a, from_b)
        result = self._step(np.divide, value, [a, b], own, from_a, from_b)._rivals_within(DIVISION, 0.0)
        doubtful = np.asarray(b._may_be_zero())
        result = result.or_non_finite(Reason.DIVISION_BY_ZERO, (b.value == 0) & ~doubtful)
        result = result.or_non_finite(Reason.FLUSHED_SUBNORMAL, flushed)
        return result.unspecified(doubtful, Reason.ILL_CONDITIONED)

    def __rtruediv__(self, other: Any) -> Real:
        return self._operand(other) / self

    def __neg__(self) -> Real:
        spans = tuple(Span(-high, -low) for low, high in self.rivals.spans)
        return replace(self, value=np.asarray(-self.value), rivals=Rivals(self.rivals.wild, spans))

    def __abs__(self) -> Real:
        spans = tuple(one for span in self.rivals.spans for one in image(np.abs, span).spans)
        return replace(self, value=np.asarray(np.abs(self.value)), rivals=Rivals(self.rivals.wild, spans))

    def _in_bands(self, bands: Sequence[Band], skips: bool) -> Real:
        """`skips` is for float64, whose bands cannot show the result before its last rounding."""
        radii = Radii(*(_reach(self.value, low, high) for low, high in bands))
        radii = radii._replace(hazard=radii.hazard + np.abs(_finite(self.value)) * 2.0**-53 * skips)
        if not (unbounded := np.isinf(radii.hazard)).any():
            return replace(self, radii=radii)
        # An input at the edge of overflow is finite in one runtime and infinite in the next.
        low, high = bands[-1]
        at_edge = (
            unbounded & (low <= self.value) & (self.value <= high) & (np.isfinite(low) | np.isfinite(high))
        )
        finite = (np.clip(band, self.dtype.min, self.dtype.max) for band in bands)
        near = (_finite(_reach(self.value, *ends)) for ends in finite)
        result = replace(
            self, radii=Radii(*(np.where(at_edge, *pair) for pair in zip(near, radii, strict=True)))
        )
        result = result.or_rivals(Rivals(np.True_, (Span(low, high),)), Reason.INTERMEDIATE_OVERFLOW, at_edge)
        return result.unspecified(unbounded & ~at_edge, Reason.INTERMEDIATE_OVERFLOW)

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

    def _unflushed(self) -> tuple[Real, Any]:
        """Without the hazard of exact subnormals, which are themselves or 0; and where those are."""
        if self.radii is None:
            return self, False
        error, hazard, coarse = self.radii
        flushed = (error == 0) & (hazard == np.abs(self.value)) & is_subnormal(self.value, self.dtype)
        if not flushed.any():
            return self, False
        return replace(self, radii=Radii(error, np.where(flushed, 0.0, hazard), coarse)), flushed

    def _rivals_within(self, budget: Budget, floor: Any) -> Real:
        if not self.rivals.spans:
            return self
        share = budget.ulps * 2.0 ** (1 - self.dtype.precision)
        return replace(self, rivals=self.rivals.stretched(share, share * floor))

    def _doubtful_signs(self) -> Real:
        return Real(self.value, self.dtype).unspecified(self._may_be_zero(), Reason.ILL_CONDITIONED)

    @property
    def _others(self) -> Array:
        """0 at its zeros, and 1 elsewhere."""
        is_other = self.value != 0 if self.reason is None else (self.value != 0) | (self.reason != 0)
        return np.asarray(is_other, np.float64)

    def _among_zeros(self, terms: int | Array) -> Real:
        """With what its zeros cost a sum that does not count them, since a runtime may hold a little more.

        Such terms add up among themselves with the usual error. Rounding one as a product, or adding their
        sum to any other number, is then off by no more than its own size.
        """
        if self.radii is None:
            return self
        growth = np.where(self._others, 1.0, 4 * (1 + np.max(terms) * 2.0**-self.dtype.precision))
        error, hazard, coarse = self.radii
        return replace(self, radii=Radii(error * growth, hazard * growth, coarse))

    def _spread(self, function: Callable[[Array], Array]) -> Radii:
        """The radii through a function that takes whole arrays."""
        finite = np.isfinite(self.value)
        return (self.radii or Radii()).map(lambda radius: function(np.where(finite, radius, 0.0)))

    def _step(
        self, function: Callable[..., Array], value: Array, operands: list[Real], *radii: Radii | None
    ) -> Real:
        value = np.asarray(value)
        if not all(item.bounded for item in operands):
            return Real(value, self.dtype, bounded=False)
        reason = merged([item.reason for item in operands], value.shape)
        total = joined(*radii)
        result = Real(value, self.dtype, total, reason, True, max(item.hazard for item in operands))
        if any(np.any(item.confined) for item in operands):
            free = functools.reduce(np.logical_or, (item.takes_anything for item in operands))
            rivals = carried(function, [(item.span, item.rivals) for item in operands])
            result = replace(result, rivals=rivals, confined=(reason != 0) & ~free)
        if (finite := np.isfinite(value)).all():
            return result
        overflowed = np.isinf(value)
        for item in operands:
            overflowed = overflowed & np.isfinite(item.value)
        if np.any(again := overflowed & result.confined):  # its reason hides the mark below
            beyond = Rivals(np.True_, (Span(value, value).stretched(0.0),))
            result = replace(result, rivals=result.rivals.joined(beyond.only(again)))
        total = total and total.map(lambda radius: np.where(finite, radius, 0.0))
        return replace(result, radii=total, reason=marked(reason, overflowed, _OVERFLOWED, value.shape))


def _near(function: Callable[..., Array], operands: list[Real]) -> Rivals:
    """All that the function gives within its operands' errors."""
    pairs = []
    for item in operands:
        kept, flushed = item._unflushed()
        zeros = tuple(Span(zero, zero).only(flushed) for zero in (0.0, -0.0) if np.any(flushed))
        pairs.append((kept.span, Rivals(spans=zeros)))
    return image(function, *(span for span, _ in pairs)).joined(carried(function, pairs))


class _Sparse(NamedTuple):
    """Of sums with zeros among their terms."""

    zero_terms: Array
    errors: Radii | None  # those that the operands bring, if the zeros are not counted


def _has_long_sum_of_zeros(operands: list[Real], terms: int | Array) -> bool:
    return _is_long(terms, operands[0].dtype) and not all(item._others.all() for item in operands)


def _is_long(terms: int | Array, dtype: DType) -> bool:
    return bool(np.max(terms, initial=0) * 2.0**-dtype.precision > _LOOSE)


def _total(
    function: Callable[..., Array],
    operands: list[Real],
    value: Array,
    magnitude: Array,
    roundings: Any,
    errors: Radii | None,
    sparse: _Sparse | None,
) -> Real:
    """In any order, n roundings cost at most n * 2^-p of the terms' summed magnitudes."""
    dtype = operands[0].dtype
    unit = roundings * 2.0**-dtype.precision
    own = own_error(unit * magnitude, magnitude, dtype)
    errors = errors and errors.map(lambda radius: radius * (1 + unit))
    true = value
    if (beyond := np.isinf(magnitude)).any():
        small, size, shift = without_overflow(function, *(item.value for item in operands))
        scaled = own_error(unit * size, size, dtype)
        own = Radii(*(np.where(beyond, np.ldexp(a, shift), b) for a, b in zip(scaled, own, strict=True)))
        reach = np.maximum(scaled.hazard, scaled.coarse)
        true, swamped = np.ldexp(small, shift), beyond & (np.abs(small) < reach)
    radii = own.joined(errors)
    if sparse:
        lean = np.maximum(roundings - sparse.zero_terms, 0) * 2.0**-dtype.precision
        brought = sparse.errors and sparse.errors.map(lambda radius: radius * (1 + lean))
        radii = Radii(*map(np.fmin, radii, own_error(lean * magnitude, magnitude, dtype).joined(brought)))
    reason = merged(_reasons_of_terms(function, operands), value.shape)
    hazard, zero_terms = max(item.hazard for item in operands), sparse.zero_terms if sparse else 0
    total = Real(value, dtype, radii, reason, True, hazard, zero_terms=zero_terms)
    if any(np.any(item.confined) for item in operands):
        free = [Real(x.value, dtype).unspecified(x.takes_anything, Reason.UNCERTAIN_INPUT) for x in operands]
        anything = merged(_reasons_of_terms(function, free), value.shape)
        total = replace(
            total,
            rivals=summed(function, [(item.span, item.rivals) for item in operands], 2 * unit),
            confined=(reason != 0) & (anything is None or anything == 0),
        )
    overflows = (magnitude + radii.error > dtype.max) & (roundings > 0)
    if beyond.any():  # float64 has no wider type, so the usual value may have overflowed itself
        lost = beyond & ~np.isfinite(value)
        total = total.unspecified(lost & swamped, Reason.ILL_CONDITIONED)
        overflows = overflows & ~(lost & swamped)
        span = Real(true, dtype, radii).span.stretched(0.0)
        total = total.or_between(*span, Reason.INTERMEDIATE_OVERFLOW, lost & overflows)
    return total.or_non_finite(Reason.INTERMEDIATE_OVERFLOW, overflows)


def _reasons_of_terms(function: Callable[..., Array], operands: list[Real]) -> list[Array | None]:
    first, *others = operands
    return first._reasons_of_products(function, *others) if others else [first._reasons_through(function)]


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
