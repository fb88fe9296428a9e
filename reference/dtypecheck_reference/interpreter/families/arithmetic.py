from __future__ import annotations

import functools
import math
from dataclasses import replace

import numpy as np

from ...allowed import Allowance, Budget, Number, Real, Reason, Whole
from ...allowed.real import DIVISION
from ...allowed.rounding import greater, lesser, widened
from ...allowed.whole import unbounded
from ...dtypes import FLOAT64, Array, DType
from ...shapes import broadcast_shape
from ..broadcasting import aligned
from ..conversion import truncated
from ..operators import CORRECTLY_ROUNDED, operator
from ..ordering import selected

POWER = Budget(8)


@operator("Add", CORRECTLY_ROUNDED, defines_nan=True)
def add(a: Number, b: Number, **legacy: int) -> Number:
    return a + aligned(a, b, **legacy)


@operator("Sub", CORRECTLY_ROUNDED, defines_nan=True)
def sub(a: Number, b: Number, **legacy: int) -> Number:
    return a - aligned(a, b, **legacy)


@operator("Mul", CORRECTLY_ROUNDED, defines_nan=True)
def mul(a: Number, b: Number, **legacy: int) -> Number:
    return a * aligned(a, b, **legacy)


@operator("Div", DIVISION, defines_nan=True, unspecified="division by zero")
def div(a: Number, b: Number, **legacy: int) -> Number:
    return a / aligned(a, b, **legacy)


@operator("Max", unspecified="NaN; the sign of a zero")
def max_(*inputs: Allowance) -> Allowance:
    broadcast_shape(*(item.shape for item in inputs))
    return selected(lambda *values: functools.reduce(greater, values), *inputs)


@operator("Min", unspecified="NaN; the sign of a zero")
def min_(*inputs: Allowance) -> Allowance:
    broadcast_shape(*(item.shape for item in inputs))
    return selected(lambda *values: functools.reduce(lesser, values), *inputs)


@operator(
    "Pow",
    POWER,
    unspecified="0 to a power of 0 or less; a negative base to an infinite or fractional power; "
    "an integer result that is not whole",
)
def pow_(x: Allowance, y: Allowance, **legacy: int) -> Number:
    y = aligned(x, y, **legacy)
    base, exponent = widened(x.value), widened(y.value)
    result = _float_power(x, y) if x.dtype.is_float else _integer_power(x, y)
    result = result.unspecified((base == 0) & (exponent == 0), Reason.OUTSIDE_DOMAIN)
    return result.unspecified((base == 0) & (exponent < 0), Reason.DIVISION_BY_ZERO)


def _float_power(x: Allowance, y: Allowance) -> Real:
    base, exponent = Real.of(x), Real.of(y)
    if y.dtype.is_float:
        result = base.apply(np.power, POWER, exponent)
    else:
        odd = widened(y.value) % 2 == 1  # float64 would lose the parity of a large exponent
        result = base.apply(
            lambda a, b: np.where(odd & np.signbit(a), -1, 1) * np.abs(a) ** b, POWER, exponent
        )
    # C defines these by convention; as limits they do not exist.
    whole = np.isfinite(exponent.value) & (exponent.value == np.trunc(exponent.value))
    no_limit = ((base.value < 0) & ~whole) | ((base.value == 1) & np.isinf(exponent.value))
    return result.unspecified(
        no_limit | (np.isinf(base.value) & (exponent.value == 0)), Reason.OUTSIDE_DOMAIN
    )


def _integer_power(x: Allowance, y: Allowance) -> Whole:
    base = Whole.of(x)
    powers = np.frompyfunc(functools.partial(_power, dtype=x.dtype), 2, 2)
    value, codes = powers(base.value, widened(y.value).astype(object))
    doubt = np.where(y.uncertain(), np.uint8(Reason.UNCERTAIN_INPUT), np.uint8(0))
    result = base.step(unbounded(value), base.reason, np.asarray(codes, np.uint8), doubt)
    return result if np.any(result.reason) else replace(result, reason=None)


def _power(base: int, exponent: float, dtype: DType) -> tuple[int, Reason]:
    if isinstance(exponent, float) and not (abs(exponent) < 2**63 and exponent == math.trunc(exponent)):
        return int(truncated(_real_power(base, exponent), dtype)), Reason.FRACTIONAL_INTEGER
    times = int(exponent)
    if abs(base) == 1:
        return base ** (times % 2), Reason.NONE
    if times < 0:
        return 0, Reason.FRACTIONAL_INTEGER
    if base and times > dtype.bits:
        return pow(base, times, 2**dtype.bits), Reason.INTEGER_OVERFLOW
    return base**times, Reason.NONE


def _real_power(base: int, exponent: float) -> Array:
    return np.asarray(np.power(np.asarray(base, FLOAT64.numpy), exponent))
