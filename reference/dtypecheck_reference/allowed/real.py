"""Computes floats with a running error bound, so that the allowance follows from the spec's formula.

Where `reason` is set, a runtime may hold any value, or only the `alternatives` where `confined` is set too.
So a `Real` that is built from another's `reason` alone is sound, though it allows more than it has to.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..dtypes import FLOAT64, Array, DType
from ..reasons import Reason
from . import sums
from .allowance import Allowance, Band
from .alternatives import Alternatives, Span, as_readings, carried, from_reading, image, moved
from .budgets import DIVISION, ELEMENTARY, ROOT, ErrorBudget
from .masks import anywhere, broadcast, everywhere
from .number import Number
from .radii import Radii, RoundedBands, distance_to_ends, finite_part, joined, own_error
from .reason_codes import marked, merged
from .reduced_precision import computed_in
from .rounding import is_subnormal, nearest, stored, ulp, widened

# Stands among the reason codes until it is known whether the step was the last one, which may overflow.
_OVERFLOWED = 1
_NON_FINITE = Alternatives(np.True_)


@dataclass(eq=False)
class Real(Number):
    """No step changes a Real. The class is not frozen only because that makes each step much slower."""

    value: Array  # float64, never rounded to `dtype` on the way
    dtype: DType  # the narrowest type in which a runtime may do this arithmetic
    radii: Radii | None = None
    reason: Array | None = None
    unrounded: bool = False  # the rounding of the step that made it is not in `radii` yet
    hazard: Reason = Reason.FLUSHED_SUBNORMAL
    bounded: bool = True  # off where only the conventional value is wanted
    alternatives: Alternatives = Alternatives()  # noqa: RUF009
    confined: Any = np.False_
    zero_terms: Any = 0
    _rounded: Real | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        self.dtype = computed_in(self.dtype)

    @staticmethod
    def of(allowance: Allowance, dtype: DType | None = None, bounded: bool = True) -> Real:
        """With `dtype`, the tensor (of integers too) is converted to that type first."""
        source = allowance.dtype
        value = widened(allowance.value).astype(np.float64, copy=False)
        hazard = Real.hazard if allowance.bands is None else max(allowance.hazard, Reason.SKIPPED_ROUNDING)
        real = Real(
            value, source if source.is_float else FLOAT64, None, allowance.reason, False, hazard, bounded
        )
        if allowance.bands is not None:
            real = real._in_bands(allowance.bands, skips=source is FLOAT64)
        if bounded and source.is_float and anywhere(tiny := is_subnormal(value, source)):
            real = replace(real, radii=Radii(hazard=np.where(tiny, np.abs(value), 0.0)).joined(real.radii))
        for reason, other, where in allowance.readings:
            if other.shape != allowance.shape:
                real = real.unspecified(True, reason)
                continue
            alternatives, anything = from_reading(other)
            real = real.or_alternatives(alternatives, reason, where).unspecified(where & anything, reason)
        return real if dtype is None else real.to(dtype)

    @staticmethod
    def constant(value: Any, dtype: DType) -> Real:
        """Returns a number, or an array of them, that a runtime may round to `dtype` before it computes."""
        exact, dtype = np.asarray(value, np.float64), computed_in(dtype)
        held = (nearest(exact, dtype) == exact) & ~is_subnormal(exact, dtype)
        return Real(exact, dtype, unrounded=not everywhere(held))

    def of_same_type(self, value: Array, radii: Radii | None = None, **fields: Any) -> Real:
        """Returns a new Real that takes only its type from this one."""
        return Real(value, self.dtype, radii, **fields)

    def allowance(self, defines_nan: bool = False) -> Allowance:
        """`defines_nan` is for plain IEEE arithmetic, and for operators whose text says when NaN results."""
        value = stored(self.value, self.dtype)
        if not self.bounded:
            return Allowance(value)
        last = self if defines_nan else self.or_non_finite(Reason.NOT_A_NUMBER, np.isnan(self.value))
        result = Allowance(value)
        if last.reason is not None:
            if anywhere(free := last.takes_anything):
                result = result.inheriting(last.reason * free)
            with np.errstate(all="ignore"):
                result = as_readings(
                    result, last.alternatives.rounded(self.dtype), last.reason * last.confined
                )
        radii = self.radii
        if self.unrounded:
            radii = joined(
                radii, self._rounding(0.0, np.abs(finite_part(self.value))), self._neighbour_error()
            )
        if radii is None:
            return result
        finite = np.isfinite(self.value)
        if not (everywhere(finite) and all(everywhere(np.isfinite(radius)) for radius in radii)):
            radii = radii.map(
                lambda radius: np.where(finite, np.where(np.isnan(radius), np.inf, radius), 0.0)
            )
            result = result.unspecified(np.isinf(radii.hazard), Reason.ILL_CONDITIONED)
        bands = RoundedBands(self.value, radii, self.dtype)
        return Allowance(value, bands, result.reason, self.hazard, readings=result.readings)

    def unspecified(self, where: Array | bool, reason: Reason) -> Real:
        """Allow any value at `where`. Where the spec has only a few readings, use `or_else`."""
        if not anywhere(where):
            return self
        codes = marked(self.reason, where, reason, self.shape)
        return replace(self, reason=codes, confined=self.confined & np.logical_not(where))

    def or_else(self, other: Real | Array | float, reason: Reason, where: Array | bool = True) -> Real:
        """At `where`, another reading gives `other`. Later steps carry it along."""
        if not (self.bounded and anywhere(where)):
            return self
        other = self._operand(other)
        finite = np.isfinite(other.value)
        alternatives = Alternatives(~finite, (other.span.only(finite),)).joined(other.alternatives)
        return self.or_alternatives(alternatives, reason, where).unspecified(
            other.takes_anything & where, reason
        )

    def or_between(
        self, low: Array | float, high: Array | float, reason: Reason, where: Array | bool = True
    ) -> Real:
        """At `where`, other readings give any number from `low` to `high`."""
        return self.or_alternatives(Alternatives(spans=(Span(low, high),)), reason, where)

    def or_non_finite(self, reason: Reason, where: Array | bool = True) -> Real:
        """At `where`, NaN or an infinity may stand in, and later what the next steps make of it."""
        return self.or_alternatives(_NON_FINITE, reason, where)

    def or_alternatives(self, alternatives: Alternatives, reason: Reason, where: Array | bool = True) -> Real:
        if not (self.bounded and anywhere(where)):
            return self
        return replace(
            self,
            reason=marked(self.reason, where, reason, self.shape),
            alternatives=self.alternatives.joined(alternatives.only(where)),
            confined=self.confined | (where & ~self.takes_anything),
        )

    @property
    def takes_anything(self) -> Any:
        return np.False_ if self.reason is None else (self.reason > _OVERFLOWED) & ~self.confined

    @property
    def span(self) -> Span:
        """Returns the range of the usual value with every error that is not wrong."""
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
        exact = holds_all or (self.radii is None and everywhere(nearest(self.value, dtype) == self.value))
        return replace(self.rounded, dtype=dtype, unrounded=not exact)

    @property
    def rounded(self) -> Real:
        """Returns the value as the next step meets it: it may be rounded, flushed or overflowed."""
        if not (self.unrounded and self.bounded):
            return self  # Caching `self` would make a cycle, and keep its arrays until the collector runs.
        if self._rounded is None:
            self._rounded = self._with_rounding()
        return self._rounded

    def _with_rounding(self) -> Real:
        size = np.abs(finite_part(self.value))
        most = size if self.radii is None else size + self.radii.error
        radii = self._rounding(most * 2.0**-self.dtype.precision + self.dtype.smallest_subnormal, size)
        del size
        radii = radii.joined(self.radii)
        if self.reason is None:
            settled = Real(self.value, self.dtype, radii, hazard=self.hazard, zero_terms=self.zero_terms)
        else:
            # Where float64 itself overflowed, the true value is some larger number.
            beyond = Alternatives(np.True_, (Span(self.value, self.value).stretched(0.0),))
            settled = replace(
                self, radii=radii, unrounded=False, alternatives=self.alternatives.rounded(self.dtype)
            )
            settled = settled.or_alternatives(
                beyond, Reason.INTERMEDIATE_OVERFLOW, self.reason == _OVERFLOWED
            )
        return settled.or_non_finite(Reason.INTERMEDIATE_OVERFLOW, most > self.dtype.max)

    def move(self, function: Callable[..., Array], *others: Real) -> Real:
        operands = (self, *others)
        bounded, hazard, has_reason = _in_common(operands)
        radii = None
        if any(item.radii for item in operands):
            radii = Radii(*map(function, *[item._whole_radii() for item in operands]))
        value = np.asarray(function(*[item.value for item in operands]))
        unrounded = any(item.unrounded for item in operands)
        reason = self._moved_reasons(function, others) if has_reason else None
        result = Real(value, self.dtype, radii, reason, unrounded, hazard, bounded)
        if isinstance(self.zero_terms, np.ndarray) and all(
            np.ndim(item.zero_terms) and item.zero_terms.shape == item.shape for item in operands
        ):
            result = replace(result, zero_terms=function(*(item.zero_terms for item in operands)))
        if not (has_reason and any(anywhere(item.confined) for item in operands)):
            return result
        masks = (broadcast(item.confined, item.shape).astype(np.uint8) for item in operands)
        alternatives = moved(function, [(item.alternatives, item.shape) for item in operands])
        return replace(result, alternatives=alternatives, confined=np.asarray(function(*masks)) != 0)

    def apply(
        self, function: Callable[..., Array], budget: ErrorBudget, *others: Real, floor: Array | float = 0.0
    ) -> Real:
        """Applies an element-wise function of float64 arrays. `floor` is a floor that depends on the input.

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
            return distance_to_ends(value, *(function(*before, end, *after) for end in ends))

        errors = [
            item.radii.map(functools.partial(change, position))
            for position, item in enumerate(operands)
            if item.radii is not None
        ]
        # The exact operand gives NaN or infinity, but one next to it does not, or the other way round.
        at_edge: Any = np.False_
        for position, radii in enumerate(errors):
            if not anywhere(np.isinf(radii.hazard)):
                continue
            if anywhere(lost := np.isinf(radii.hazard) & (np.isfinite(radii.error) | ~np.isfinite(value))):
                errors[position] = Radii(*(np.where(lost & np.isinf(r), radii.error, r) for r in radii))
                at_edge = at_edge | lost
        floor = np.maximum(budget.floor, finite_part(np.asarray(floor)))
        own = self._within(budget, np.maximum(np.abs(finite_part(value)), floor), *errors)
        result = self._step(function, value, operands, own, *errors)
        if anywhere(at_edge):
            result = result.or_alternatives(
                _values_within_errors(function, operands), Reason.ILL_CONDITIONED, at_edge
            )
        for radii in errors:
            if anywhere(unbounded := np.isinf(radii.hazard)):
                result = result.unspecified(unbounded & np.isfinite(value), Reason.ILL_CONDITIONED)
        return result._alternatives_within(budget, floor)

    def exp(self) -> Real:
        return self.apply(np.exp, ELEMENTARY)

    def log(self) -> Real:
        return self.apply(np.log, ELEMENTARY)

    def sqrt(self) -> Real:
        """Takes the root of what cannot be negative in any arithmetic, such as a sum of squares."""
        return self.apply(lambda x: np.sqrt(np.maximum(x, 0.0)), ROOT)

    def linear(self, function: Callable[[Array], Array], terms: int | Array) -> Real:
        return sums.linear(self.rounded, function, terms)

    def bilinear(
        self, function: Callable[[Array, Array], Array], other: Real, terms: int | Array, spare: int = 0
    ) -> Real:
        """`spare` of the `terms` are no products, but roundings that any algorithm may make."""
        return sums.bilinear(self.rounded, other.rounded, function, terms, spare)

    def product(self, function: Callable[[Array], Array], terms: int | Array) -> Real:
        return sums.product(self.rounded, function, terms)

    def accumulated(self, start: Real, terms: int | Array) -> Real:
        a, b = self.rounded, start.rounded
        size = np.abs(finite_part(b.value))
        own = own_error(terms * 2.0**-self.dtype.precision * size, size, self.dtype)
        result = self._step(np.add, a.value + b.value, [a, b], a.radii, b.radii, own)
        if not result.alternatives.spans:
            return result
        return replace(result, alternatives=result.alternatives.stretched(0.0, own.error))

    def __add__(self, other: Any) -> Real:
        a, b = self.rounded, self._operand(other)
        return self._step(np.add, a.value + b.value, [a, b], a.radii, b.radii)

    def __sub__(self, other: Any) -> Real:
        return self + -self._operand(other)

    def __rsub__(self, other: Any) -> Real:
        return -self + other

    def __mul__(self, other: Any) -> Real:
        a, b = self.rounded, self._operand(other)
        from_a = a.radii and a.radii.map(functools.partial(np.multiply, np.abs(b.value)))
        from_b = b.radii and b.radii.map(functools.partial(np.multiply, np.abs(a.value)))
        both = a.radii and b.radii and Radii(*map(np.multiply, a.radii, b.radii))
        result = self._step(np.multiply, a.value * b.value, [a, b], from_a, from_b, both)
        if not result.bounded or everywhere(finite := np.isfinite(result.value)):
            return result
        doubtful = ~finite & (a.may_be_zero() | b.may_be_zero())
        return result.or_non_finite(Reason.ILL_CONDITIONED, doubtful)

    def __truediv__(self, other: Any) -> Real:
        a, b = self.rounded, self._operand(other)
        value = np.asarray(a.value / b.value)
        if not (a.bounded and b.bounded):
            return Real(value, self.dtype, bounded=False)
        b, flushed = b._unflushed()
        size = np.abs(finite_part(value))
        least = (b.radii or Radii()).map(lambda radius: np.maximum(np.abs(b.value) - radius, 0.0))
        from_a = a.radii and Radii(*map(np.divide, a.radii, least))
        from_b = b.radii and Radii(*(size * radius / low for radius, low in zip(b.radii, least, strict=True)))
        own = self._within(DIVISION, size, from_a, from_b)
        result = self._step(np.divide, value, [a, b], own, from_a, from_b)._alternatives_within(DIVISION, 0.0)
        doubtful = np.asarray(b.may_be_zero())
        result = result.or_non_finite(Reason.DIVISION_BY_ZERO, (b.value == 0) & ~doubtful)
        result = result.or_non_finite(Reason.FLUSHED_SUBNORMAL, flushed)
        return result.unspecified(doubtful, Reason.ILL_CONDITIONED)

    def __rtruediv__(self, other: Any) -> Real:
        return self._operand(other) / self

    def __neg__(self) -> Real:
        spans = tuple(Span(-high, -low) for low, high in self.alternatives.spans)
        return replace(
            self,
            value=np.asarray(-self.value),
            alternatives=Alternatives(self.alternatives.non_finite, spans),
        )

    def __abs__(self) -> Real:
        spans = tuple(one for span in self.alternatives.spans for one in image(np.abs, span).spans)
        return replace(
            self,
            value=np.asarray(np.abs(self.value)),
            alternatives=Alternatives(self.alternatives.non_finite, spans),
        )

    def _in_bands(self, bands: Sequence[Band], skips: bool) -> Real:
        """`skips` is for float64, whose bands cannot show the result before its last rounding."""
        radii = Radii(*(distance_to_ends(self.value, low, high) for low, high in bands))
        if skips:
            radii = radii._replace(hazard=radii.hazard + np.abs(finite_part(self.value)) * 2.0**-53)
        if not anywhere(unbounded := np.isinf(radii.hazard)):
            return replace(self, radii=radii)
        # An input at the edge of overflow is finite in one runtime and infinite in the next.
        low, high = bands[-1]
        at_edge = (
            unbounded & (low <= self.value) & (self.value <= high) & (np.isfinite(low) | np.isfinite(high))
        )
        finite = (np.clip(band, self.dtype.min, self.dtype.max) for band in bands)
        near = (finite_part(distance_to_ends(self.value, *ends)) for ends in finite)
        result = replace(
            self, radii=Radii(*(np.where(at_edge, *pair) for pair in zip(near, radii, strict=True)))
        )
        result = result.or_alternatives(
            Alternatives(np.True_, (Span(low, high),)), Reason.INTERMEDIATE_OVERFLOW, at_edge
        )
        return result.unspecified(unbounded & ~at_edge, Reason.INTERMEDIATE_OVERFLOW)

    def _whole_radii(self) -> list[Array]:
        shape = self.value.shape
        return [broadcast(radius, shape) for radius in self.radii] if self.radii else [_zeros(shape)] * 3

    def _operand(self, other: Any) -> Real:
        return (other if isinstance(other, Real) else Real.constant(other, self.dtype)).rounded

    def _within(self, budget: ErrorBudget, scale: Array, *carried: Radii | None) -> Radii:
        """A runtime spends the budget on its own result, which the carried errors may have made larger."""
        largest = sum((radii.error for radii in carried if radii), scale)
        return own_error(max(budget.ulps - 0.5, 0.0) * ulp(largest, self.dtype), scale, self.dtype)

    def _rounding(self, error: Any, size: Array) -> Radii:
        least = size if self.radii is None else size - self.radii.hazard
        tiny = least < self.dtype.smallest_normal
        flushed = (
            np.where(tiny, np.minimum(size, self.dtype.smallest_normal), 0.0) if anywhere(tiny) else None
        )
        return own_error(error, size, self.dtype, flushed)

    def _neighbour_error(self) -> Radii | None:
        """A float64 result is rounded already, so even the least error may tip it to a neighbour."""
        if self.dtype is not FLOAT64 or self.radii is None:
            return None
        step = ulp(self.value, FLOAT64)
        return Radii(step * (self.radii.error > 0), step * (self.radii.hazard > 0))

    def may_be_zero(self) -> Any:
        return self.radii is not None and (self.radii.hazard > 0) & (np.abs(self.value) <= self.radii.hazard)

    def _unflushed(self) -> tuple[Real, Any]:
        """Drops the hazard of exact subnormals, which are themselves or 0. Also returns where those are."""
        if self.radii is None:
            return self, False
        error, hazard, coarse = self.radii
        flushed = (error == 0) & (hazard == np.abs(self.value)) & is_subnormal(self.value, self.dtype)
        if not anywhere(flushed):
            return self, False
        return replace(self, radii=Radii(error, np.where(flushed, 0.0, hazard), coarse)), flushed

    def _alternatives_within(self, budget: ErrorBudget, floor: Any) -> Real:
        if not self.alternatives.spans:
            return self
        share = budget.ulps * 2.0 ** (1 - self.dtype.precision)
        return replace(self, alternatives=self.alternatives.stretched(share, share * floor))

    def _step(
        self, function: Callable[..., Array], value: Array, operands: list[Real], *radii: Radii | None
    ) -> Real:
        value = np.asarray(value)
        bounded, hazard, has_reason = _in_common(operands)
        if not bounded:
            return Real(value, self.dtype, bounded=False)
        reason = merged([item.reason for item in operands], value.shape) if has_reason else None
        total = joined(*radii)
        result = Real(value, self.dtype, total, reason, True, hazard)
        if has_reason and any(anywhere(item.confined) for item in operands):
            free = functools.reduce(np.logical_or, (item.takes_anything for item in operands))
            alternatives = carried(function, [(item.span, item.alternatives) for item in operands])
            result = replace(result, alternatives=alternatives, confined=(reason != 0) & ~free)
        if everywhere(finite := np.isfinite(value)):
            return result
        overflowed = np.isinf(value)
        for item in operands:
            overflowed = overflowed & np.isfinite(item.value)
        if anywhere(again := overflowed & result.confined):  # its reason hides the mark below
            beyond = Alternatives(np.True_, (Span(value, value).stretched(0.0),))
            result = replace(result, alternatives=result.alternatives.joined(beyond.only(again)))
        total = total and total.map(lambda radius: np.where(finite, radius, 0.0))
        return replace(result, radii=total, reason=marked(reason, overflowed, _OVERFLOWED, value.shape))


def _in_common(operands: Sequence[Real]) -> tuple[bool, Reason, bool]:
    """Returns whether all are bounded, their highest hazard, and whether any has reason codes."""
    bounded, hazard, has_reason = True, Reason.NONE, False
    for item in operands:
        bounded = bounded and item.bounded
        hazard = item.hazard if item.hazard > hazard else hazard
        has_reason = has_reason or item.reason is not None
    return bounded, hazard, has_reason


@functools.lru_cache(maxsize=256)
def _zeros(shape: tuple[int, ...]) -> Array:
    return np.broadcast_to(0.0, shape)


def _values_within_errors(function: Callable[..., Array], operands: list[Real]) -> Alternatives:
    """Returns all that the function gives within its operands' errors."""
    pairs = []
    for item in operands:
        kept, flushed = item._unflushed()
        zeros = tuple(Span(zero, zero).only(flushed) for zero in (0.0, -0.0) if anywhere(flushed))
        pairs.append((kept.span, Alternatives(spans=zeros)))
    return image(function, *(span for span, _ in pairs)).joined(carried(function, pairs))
