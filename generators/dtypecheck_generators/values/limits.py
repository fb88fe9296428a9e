"""Lists the values of each dtype at which implementations go wrong."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np

from dtypecheck_reference.allowed.rounding import narrowed, nearest, ulp, widened
from dtypecheck_reference.dtypes import (
    BOOL,
    DTYPES,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    STRING,
    Array,
    DType,
    Kind,
    part_of,
)
from dtypecheck_reference.tensors import from_bits, strings

# At these powers of two an integer type ends, or a float type stops holding every integer.
_LIMIT_BITS = (1, 2, 3, 4, 7, 8, 11, 15, 16, 24, 31, 32, 53, 63, 64)
_NUMPY_FLOATS = (FLOAT16, FLOAT32, FLOAT64)  # numpy rounds to these as `nearest` does.

WORDS = ("a", "b", "ab", "Ab", "cat", "dog", "one two", "x1", "Zed", "0", "42", "tensor")
_ODD_TEXTS = (
    "",
    " ",
    " padded ",
    "a",
    "A",
    "é",
    "e\u0301",
    "Straße",
    "日本語",
    "🙂",
    "tab\there",
    "line\nbreak",
    '"\\',
    "y" * 300,
)


def as_dtype(numbers: Any, dtype: DType) -> Array:
    """Converts Python numbers or an array to the dtype.

    Floats are rounded, and saturate if they were finite.
    """
    if dtype is STRING:
        return np.array(numbers, object)
    if dtype.is_integer:
        return np.array(numbers, np.int64 if dtype.is_signed else np.uint64).astype(dtype.numpy)
    if not dtype.is_float:
        return np.array(numbers, dtype.numpy)
    values = np.array(numbers, np.float64)
    if dtype.is_signed and np.abs(values).max(initial=0) <= dtype.max:  # Nothing saturates or is NaN.
        return (values if dtype in _NUMPY_FLOATS else np.asarray(nearest(values, dtype))).astype(dtype.numpy)
    inside = np.clip(values if dtype.is_signed else np.abs(values), dtype.min, dtype.max)
    rounded = nearest(np.where(np.isinf(values) & dtype.has_infinity, values, inside), dtype)
    # Arithmetic gives NaNs of either sign, depending on the CPU.
    return narrowed(np.where(np.isnan(values), math.nan, rounded), dtype)


def cycled(array: Array, shape: Sequence[int]) -> Array:
    """Repeats the elements to fill the shape, as `np.resize` does, which is slow for many repeats."""
    count = math.prod(shape)
    repeats = -(-count // array.size) if count else 0
    return array.reshape(1, array.size).repeat(repeats, 0).reshape(-1)[:count].reshape(shape)


@cache
def every_value(dtype: DType) -> Array:
    """Lists every value of a type of 16 bits or fewer."""
    return from_bits(np.arange(2 if dtype is BOOL else 2**dtype.bits, dtype=np.uint32), dtype)


@cache
def edges(dtype: DType) -> Array:
    """Lists the type's limits and both sides of every narrower type's, rising.

    Floats are finite and normal.
    """
    if dtype is STRING:
        return strings(_ODD_TEXTS)
    if dtype.kind is Kind.COMPLEX:
        return complex_from(edges(part_of(dtype)), np.roll(edges(part_of(dtype)), 7), dtype)
    if dtype is BOOL:
        return every_value(dtype)
    if dtype.is_integer:
        return as_dtype(sorted({n for n in _integer_edges() if dtype.min <= n <= dtype.max}), dtype)
    values = widened(every_value(dtype) if dtype.bits <= 8 else as_dtype(list(_float_edges(dtype)), dtype))
    usable = np.isfinite(values) & ((np.abs(values) >= dtype.smallest_normal) | (values == 0))
    return narrowed(np.unique(values[usable] + 0.0), dtype)


@cache
def specials(dtype: DType) -> Array:
    """Lists whichever a float type has of NaN, infinities, zeros and subnormals."""
    if dtype.kind is Kind.COMPLEX:
        return complex_from(specials(part_of(dtype)), np.roll(specials(part_of(dtype)), 3), dtype)
    tiny = dtype.smallest_subnormal
    numbers = [0.0, tiny, -tiny, dtype.smallest_normal - tiny]
    if dtype.has_negative_zero:
        numbers.append(-0.0)
    if dtype.has_infinity:
        numbers += [math.inf, -math.inf]
    if dtype.has_nan:
        numbers.append(math.nan)
    values = as_dtype(numbers, dtype)
    if dtype.has_infinity:  # a NaN with every bit set, which rounding by addition carries into a zero
        values = np.concatenate([values, from_bits(np.array([2**dtype.bits - 1], np.uint64), dtype)])
    return values


def ties_of(target: DType, source: DType) -> Array:
    """Lists the values of `source` at and next to the midpoints between neighbours in a float `target`."""
    if target.bits <= 8:
        grid = widened(every_value(target))
        grid = np.unique(np.abs(grid[np.isfinite(grid)]))
    else:
        exponents = (target.min_exponent, 0, target.precision, target.precision + 6, 30, 60)
        starts = np.array([0.0, *(2.0**exponent for exponent in exponents)], np.float64)
        grid = np.concatenate([starts + step * ulp(starts, target) for step in (0, 1, 2)] + [[target.max]])
    with np.errstate(over="ignore"):
        midpoints = grid + ulp(grid, target) / 2
    midpoints = midpoints[midpoints <= float(source.max)]
    if source.is_float:
        points = np.concatenate([midpoints + step * ulp(midpoints, source) for step in (-1, 0, 1)])
        return as_dtype(np.concatenate([points, -points]), source)
    around = {sign * (int(point) + step) for point in midpoints for step in (-1, 0, 1) for sign in (1, -1)}
    return as_dtype(sorted(n for n in around | {0} if source.min <= n <= source.max), source)


def complex_from(real: Array, imaginary: Array, dtype: DType) -> Array:
    return np.stack([real, imaginary], axis=-1).view(dtype.numpy)[..., 0]


def _integer_edges() -> Iterable[int]:
    for bits in _LIMIT_BITS:
        for step in (-1, 0, 1):
            yield from (2**bits + step, -(2**bits) - step)
    for n in (
        0,
        10,
        100,
        2**32 + 2**31,
        2**40 + 12345,
        2**62 + 1,
        2**63 - 2,
        2**64 - 2,
        3_037_000_499,
        46_340,
    ):
        yield from (n, -n)


def _float_edges(dtype: DType) -> Iterable[float]:
    def beside(x: float) -> tuple[float, ...]:
        step = float(ulp(np.array(x), dtype))
        return x - (step / 2 if math.frexp(x)[0] == 0.5 else step), x, min(x + step, dtype.max)

    sizes = [0.0, 0.25, 1.5, 2.0, 2.5, 3.0, 6.0, 20.0, 100.0, 5e9, *beside(0.5), *beside(1.0)]
    for bits in _LIMIT_BITS[4:]:
        sizes += [2.0**bits - 1, 2.0**bits + 1] if bits < dtype.precision else beside(2.0**bits)[::2]
        sizes.append(2.0**bits)
    for other in DTYPES:
        if other.is_float and other.bits >= 16 and other.max <= dtype.max:
            sizes += [other.max, other.max * 2, other.smallest_normal, other.smallest_subnormal / 4]
    return (sign * size for size in sizes if size <= dtype.max for sign in (1, -1))
