"""Rounds to each float format. The work is done in float64, which holds every value of all of them."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..dtypes import FLOAT16, FLOAT32, FLOAT64, Array, DType, dtype_of

_NATIVE = (FLOAT16, FLOAT32, FLOAT64)  # numpy's own casts to these round correctly


def widened(array: Array) -> Array:
    """Returns the same values in a type that numpy can compare and compute with."""
    dtype = dtype_of(array)
    if dtype.is_float:
        if array.dtype == FLOAT64.numpy:
            return array
        with np.errstate(invalid="ignore"):  # signalling NaNs
            return array.astype(np.float64)
    if dtype.bits in (2, 4):
        return array.astype(np.int8 if dtype.is_signed else np.uint8)
    return array


def narrowed(values: Array, dtype: DType) -> Array:
    """Inverts `widened`, for values that the type holds exactly."""
    values = np.asarray(values)
    if values.dtype == dtype.numpy:
        return values
    with np.errstate(invalid="ignore", over="ignore"):
        return values.astype(dtype.numpy)


def ulp(values: Array, dtype: DType) -> Array:
    """Returns the gap between floats at each value's magnitude."""
    return np.ldexp(1.0, _ulp_exponent(values, dtype))


def nearest(values: Array, dtype: DType) -> Array:
    """Rounds to nearest, with ties to even. Past the largest value comes infinity, in every type."""
    if dtype not in _NATIVE:
        return _rounded(values, dtype, np.rint)
    with np.errstate(invalid="ignore", over="ignore"):
        return np.asarray(values).astype(dtype.numpy, copy=False).astype(np.float64, copy=False)


def stored(values: Array, dtype: DType) -> Array:
    """Returns the `nearest` values in an array of that type."""
    return narrowed(values if dtype in _NATIVE else nearest(values, dtype), dtype)


def downward(values: Array, dtype: DType) -> Array:
    return _rounded(values, dtype, np.floor)


def upward(values: Array, dtype: DType) -> Array:
    return _rounded(values, dtype, np.ceil)


def lesser(a: Array, b: Array) -> Array:
    """Returns the minimum, where NaN wins and -0 is below +0."""
    least = np.minimum(a, b)
    return np.where(a == b, np.where(np.signbit(a), a, b), least) if least.dtype.kind == "f" else least


def greater(a: Array, b: Array) -> Array:
    """Returns the maximum, where NaN wins and +0 is above -0."""
    most = np.maximum(a, b)
    return np.where(a == b, np.where(np.signbit(a), b, a), most) if most.dtype.kind == "f" else most


def is_subnormal(values: Array, dtype: DType) -> Array:
    return (np.abs(values) < dtype.smallest_normal) & (values != 0)


def fits_precision(values: Array, precision: int) -> Array:
    """Tells whether each float64 has at most that many significant bits."""
    with np.errstate(invalid="ignore"):
        significand = np.ldexp(np.frexp(values)[0], precision)
        return (significand == np.rint(significand)) | ~np.isfinite(values)


def _ulp_exponent(values: Array, dtype: DType) -> Array:
    magnitude = np.fmin(np.maximum(np.abs(values), dtype.smallest_normal), FLOAT64.max)
    return np.frexp(magnitude)[1] - np.int32(dtype.precision)


def _rounded(values: Array, dtype: DType, to_integer: Callable[[Array], Array]) -> Array:
    with np.errstate(invalid="ignore", over="ignore"):
        exponent = _ulp_exponent(values, dtype)
        result = np.ldexp(to_integer(np.ldexp(values, -exponent)), exponent)
        return np.where(np.abs(result) > dtype.max, np.copysign(np.inf, result), result)
