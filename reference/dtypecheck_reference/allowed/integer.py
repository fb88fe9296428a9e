"""Computes on Python's unbounded integers, and wraps and marks each step that leaves the type."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..dtypes import Array, DType
from ..reasons import Reason
from .allowance import Allowance
from .number import Number
from .reason_codes import marked, merged
from .rounding import widened


def unbounded(values: Any) -> Array:
    """Returns the values as an array of Python integers."""
    return (
        values.astype(object, copy=False) if isinstance(values, np.ndarray) else np.array(int(values), object)
    )


@dataclass(frozen=True, eq=False)
class Integer(Number):
    value: Array  # Python integers, always within the type's range
    dtype: DType
    reason: Array | None = None

    @staticmethod
    def of(allowance: Allowance, dtype: DType | None = None) -> Integer:
        """`dtype` is the type of the arithmetic, where that is wider than the tensor's."""
        reason = allowance.open_codes
        if allowance.bands is not None:
            reason = marked(reason, allowance.uncertain(), Reason.UNCERTAIN_INPUT, allowance.shape)
        return Integer(unbounded(widened(allowance.value)), dtype or allowance.dtype, reason)

    def allowance(self) -> Allowance:
        carrier = np.int64 if self.dtype.is_signed else np.uint64
        return Allowance(self.value.astype(carrier).astype(self.dtype.numpy), reason=self.reason)

    def unspecified(self, where: Array | bool, reason: Reason) -> Integer:
        return replace(self, reason=marked(self.reason, where, reason, self.shape))

    def step(self, exact: Any, *reasons: Array | None) -> Integer:
        """Returns the result of one step whose true value is `exact`, given its operands' reason codes."""
        exact = unbounded(exact)
        low, high = self.dtype.min, self.dtype.max
        result = Integer(exact, self.dtype, merged(list(reasons), exact.shape))
        if not exact.size or (low <= exact.min() and exact.max() <= high):
            return result
        wrapped = unbounded((exact - low) % 2**self.dtype.bits + low)
        return replace(result, value=wrapped).unspecified(wrapped != exact, Reason.INTEGER_OVERFLOW)

    def move(self, function: Callable[..., Array], *others: Integer) -> Integer:
        value = unbounded(function(self.value, *(other.value for other in others)))
        return Integer(value, self.dtype, self._moved_reasons(function, others))

    def linear(self, function: Callable[[Array], Array], terms: int | Array) -> Integer:
        total = self.step(function(self.value), self.reasons_through(function))
        return total._in_any_order(function(self.value), function(unbounded(abs(self.value))))

    def bilinear(
        self, function: Callable[[Array, Array], Array], other: Integer, terms: int | Array
    ) -> Integer:
        a, b = self.value, other.value
        size_a, size_b = unbounded(abs(a)), unbounded(abs(b))
        largest = size_a.max(initial=0) * size_b.max(initial=0) * int(np.max(terms, initial=0))
        if 0 < largest < 2**53 or not (a.size and b.size):  # float64 is exact here, and far quicker
            a, b = a.astype(np.float64), b.astype(np.float64)
            exact, magnitude = (
                np.asarray(x).astype(np.int64) for x in (function(a, b), function(abs(a), abs(b)))
            )
        else:
            exact, magnitude = function(a, b), function(size_a, size_b)
        return self.step(exact, *self.reasons_of_products(function, other))._in_any_order(exact, magnitude)

    def product(self, function: Callable[[Array], Array], terms: int | Array) -> Integer:
        result = self.step(function(self.value), self.reasons_of_factors(function))
        without_zeros = unbounded(function(unbounded(np.where(self.value == 0, 1, abs(self.value)))))
        return result.unspecified(without_zeros > self.dtype.max, Reason.INTEGER_OVERFLOW)

    def accumulated(self, start: Integer, terms: int | Array) -> Integer:
        return self + start

    def __add__(self, other: Any) -> Integer:
        other = self._operand(other)
        return self.step(self.value + other.value, self.reason, other.reason)

    def __sub__(self, other: Any) -> Integer:
        other = self._operand(other)
        return self.step(self.value - other.value, self.reason, other.reason)

    def __mul__(self, other: Any) -> Integer:
        other = self._operand(other)
        return self.step(self.value * other.value, self.reason, other.reason)

    def __truediv__(self, other: Any) -> Integer:
        """Divides and truncates. By convention, x / 0 is 0."""
        other = self._operand(other)
        by_zero = other.value == 0
        divisor = np.where(by_zero, 1, other.value)
        size = unbounded(abs(self.value) // abs(divisor))
        quotient = np.where(by_zero, 0, np.where((self.value < 0) != (divisor < 0), unbounded(-size), size))
        return self.step(quotient, self.reason, other.reason).unspecified(by_zero, Reason.DIVISION_BY_ZERO)

    def __neg__(self) -> Integer:
        return self.step(-self.value, self.reason)

    def __abs__(self) -> Integer:
        return self.step(abs(self.value), self.reason)

    def _operand(self, other: Any) -> Integer:
        return other if isinstance(other, Integer) else Integer(unbounded(other), self.dtype)

    def _in_any_order(self, total: Any, magnitude: Any) -> Integer:
        """Some order adds all the terms of one sign first."""
        total, magnitude = unbounded(total), unbounded(magnitude)
        overflows = (magnitude + total > 2 * self.dtype.max) | (total - magnitude < 2 * self.dtype.min)
        return self.unspecified(overflows, Reason.INTEGER_OVERFLOW)
