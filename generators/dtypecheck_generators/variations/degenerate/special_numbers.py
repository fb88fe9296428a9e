"""Names the numbers at which algebra that holds for all others fails."""

from __future__ import annotations

import math

from dtypecheck_reference.dtypes import Array, DType, dtype_of

from ...values.limits import as_dtype


def special_numbers(dtype: DType) -> dict[str, float]:
    """Returns those that the type has, by name. The square of `huge` overflows, and that of `tiny` is 0."""
    infinite = {"inf": math.inf, "-inf": -math.inf} if dtype.has_infinity else {}
    undefined = {"nan": math.nan} if dtype.has_nan else {}
    return infinite | undefined | {"0": 0.0, "huge": dtype.max / 2, "tiny": dtype.smallest_normal}


def with_number(array: Array, number: float, is_whole: bool) -> Array:
    """Puts the number in every element, or in the middle one."""
    flat = array.flatten()
    flat[slice(None) if is_whole else flat.size // 2] = as_dtype(number, dtype_of(array))
    return flat.reshape(array.shape)
