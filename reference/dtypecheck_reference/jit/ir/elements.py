"""Defines the element-wise operators, and the types that they compute in."""

# mypy takes `==` on a type variable for a plain comparison.
# mypy: no-strict-equality

from __future__ import annotations

import math
from collections.abc import Callable

from ...dtypes import BOOL, DTYPES, FLOAT32, FLOAT64, INT64, STRING, DType, Kind
from ...errors import Unsupported
from .elementwise import Elementwise, PythonNumber, T

# LLVM's instructions work on these directly. Values of other types are held as bit patterns.
ARITHMETIC_TYPES = frozenset((BOOL, FLOAT32, FLOAT64, *(dtype for dtype in DTYPES if dtype.is_integer)))
_NUMBERS = (int, float)


def working_type(dtype: DType) -> DType:
    """Narrow floats compute in float32."""
    if dtype in ARITHMETIC_TYPES:
        return dtype
    if dtype.kind is Kind.COMPLEX:
        raise Unsupported("The JIT moves complex numbers, but does not compute with them.")
    return FLOAT32 if dtype.is_float else dtype


def type_of_number(number: PythonNumber) -> DType:
    return BOOL if isinstance(number, bool) else FLOAT64 if isinstance(number, float) else INT64


def common_type(a: Elementwise | PythonNumber, b: Elementwise | PythonNumber) -> DType:
    """Floats win over integers, then the wider type wins. A Python number adapts to a tensor."""
    if isinstance(a, _NUMBERS):
        if isinstance(b, _NUMBERS):
            return max(type_of_number(a), type_of_number(b), key=_seniority)
        a, b = b, a
    assert not isinstance(a, _NUMBERS)
    if not isinstance(b, _NUMBERS):
        return a.dtype if a.dtype is b.dtype else working_type(max(a.dtype, b.dtype, key=_seniority))
    if a.dtype.is_float or a.dtype is STRING or (a.dtype.is_integer and not isinstance(b, float)):
        return working_type(a.dtype)
    return type_of_number(b) if b != 0 or a.dtype.kind is not Kind.COMPLEX else a.dtype


def _seniority(dtype: DType) -> tuple[bool, bool, int, bool]:
    return dtype.is_float, dtype is not BOOL, dtype.bits, dtype.is_signed


def representable(number: PythonNumber, dtype: DType) -> PythonNumber:
    """Returns the Python number as a constant of a type that has arithmetic."""
    if dtype.is_float:
        overflows = dtype is FLOAT32 and abs(number) >= 2.0**128 - 2.0**103
        return math.copysign(math.inf, number) if overflows else float(number)
    if dtype.is_integer:
        whole = int(number)
        return whole if dtype.min <= whole <= dtype.max else (whole - dtype.min) % 2**dtype.bits + dtype.min
    return bool(number)


def arithmetic(on_integers: str, on_floats: str = "") -> Callable[[T, T], T]:
    return lambda a, b: a.apply(on_floats if a.dtype.is_float else on_integers, a.dtype, b)


def comparison(relation: str) -> Callable[[T, T], T]:
    def compare(a: T, b: T) -> T:
        if a.dtype.is_float:
            return a.apply("fcmp une" if relation == "ne" else f"fcmp o{relation}", BOOL, b)
        sign = "" if relation in ("eq", "ne") else "s" if a.dtype.is_signed else "u"
        return a.apply(f"icmp {sign}{relation}", BOOL, b)

    return compare


def divide(a: T, b: T) -> T:
    """Integers truncate; x / 0 is 0 and MIN / -1 is MIN."""
    if a.dtype.is_float:
        return a.apply("fdiv", a.dtype, b)
    if not a.dtype.is_signed:
        return (b == 0).select(0, a.apply("udiv", a.dtype, _safe_divisor(b)))
    return _traps(b).select(a * b, a.apply("sdiv", a.dtype, _safe_divisor(b)))


def truncated_remainder(a: T, b: T) -> T:
    """The result has the sign of the dividend. For integers, x % 0 is 0."""
    if a.dtype.is_float:
        return a.double().apply("libm", FLOAT64, b.double(), data="fmod").cast(a.dtype)
    return a.apply("srem" if a.dtype.is_signed else "urem", a.dtype, _safe_divisor(b))


def floored_remainder(a: T, b: T) -> T:
    rest = truncated_remainder(a, b)
    return _rounded_up(rest, b).select(rest + b, rest) if a.dtype.is_signed else rest


def floor_divide(a: T, b: T) -> T:
    if a.dtype.is_float:
        return (a / b).apply("intrinsic", a.dtype, data="floor")
    return a / b - _rounded_up(truncated_remainder(a, b), b) if a.dtype.is_signed else a / b


def _rounded_up(rest: T, divisor: T) -> T:
    return (rest != 0) & ((rest < 0) != (divisor < 0))


def _traps(divisor: T) -> T:
    return (divisor == 0) | (divisor == -1) if divisor.dtype.is_signed else divisor == 0


def _safe_divisor(divisor: T) -> T:
    return _traps(divisor).select(1, divisor)


def shift_left(a: T, count: T) -> T:
    """A count past the width, or a negative one, shifts everything out."""
    return count.is_below(a.dtype.bits).select(a.apply("shl", a.dtype, count), 0)


def shift_right(a: T, count: T) -> T:
    fits = count.is_below(a.dtype.bits)
    if a.dtype.is_signed:
        return a.apply("ashr", a.dtype, fits.select(count, a.dtype.bits - 1))
    return fits.select(a.apply("lshr", a.dtype, count), 0)
