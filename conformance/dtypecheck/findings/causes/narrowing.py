"""What passing through a narrower type does to a tensor. Each function keeps the tensor's own dtype."""

from __future__ import annotations

import numpy as np

from dtypecheck_reference.allowed.rounding import is_subnormal, narrowed, nearest, widened
from dtypecheck_reference.dtypes import Array, DType, dtype_of
from dtypecheck_reference.tensors import bits_of


def loses_precision(dtype: DType, narrow: DType) -> bool:
    if dtype.is_integer:
        return narrow.bits >= 32 and dtype.bits > narrow.precision
    return dtype.is_float and dtype.bits > narrow.bits


def through_float(array: Array, narrow: DType) -> Array:
    dtype = dtype_of(array)
    if not loses_precision(dtype, narrow):
        return array
    if dtype.is_float:
        return narrowed(nearest(widened(array), narrow), dtype)
    rounded = array.astype(narrow.numpy)
    too_large = rounded >= narrow.numpy.type(dtype.max + 1)
    return np.where(
        too_large, dtype.numpy.type(dtype.max), np.where(too_large, 0, rounded).astype(dtype.numpy)
    )


def through_clamped_float(array: Array, narrow: DType) -> Array:
    """As `through_float`, but what is too large, infinity too, becomes the largest value."""
    dtype = dtype_of(array)
    if dtype.is_float and loses_precision(dtype, narrow):
        array = narrowed(np.clip(widened(array), narrow.min, narrow.max), dtype)
    return through_float(array, narrow)


def through_flushing_float(array: Array, narrow: DType) -> Array:
    """As `through_float`, but what is subnormal there becomes zero."""
    rounded, dtype = through_float(array, narrow), dtype_of(array)
    if not (dtype.is_float and loses_precision(dtype, narrow)):
        return rounded
    numbers = widened(rounded)
    return narrowed(np.where(is_subnormal(numbers, narrow), numbers * 0, numbers), dtype)


def loses_range(dtype: DType, narrow: DType) -> bool:
    return dtype.is_integer and dtype.bits == 64 and (narrow.is_signed or not dtype.is_signed)


def wrapped(array: Array, narrow: DType) -> Array:
    return array.astype(narrow.numpy).astype(array.dtype) if loses_range(dtype_of(array), narrow) else array


def saturated(array: Array, narrow: DType) -> Array:
    return clamped(array, narrow) if loses_range(dtype_of(array), narrow) else array


def clamped(array: Array, narrow: DType) -> Array:
    """Brings numbers into the range of an integer type."""
    dtype = dtype_of(array)
    if not (dtype.is_float or dtype.is_integer):
        return array
    low, high = max(narrow.min, dtype.min), min(narrow.max, dtype.max)
    numbers = widened(array)
    return narrowed(np.asarray(np.clip(numbers, numbers.dtype.type(low), numbers.dtype.type(high))), dtype)


def bits_as_numbers(array: Array) -> Array:
    """Floats under 32 bits are stored as integers in `int32_data`, which invites this."""
    dtype = dtype_of(array)
    if not dtype.is_float or dtype.bits >= 32:
        return array
    return narrowed(nearest(bits_of(array).astype(np.float64), dtype), dtype)
