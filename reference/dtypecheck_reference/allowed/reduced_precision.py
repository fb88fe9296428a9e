"""Describes the narrower types in which a backend may declare that it computes float32."""

from __future__ import annotations

from contextvars import ContextVar
from dataclasses import replace

import numpy as np

from ..dtypes import BFLOAT16, FLOAT16, FLOAT32, DType
from ..nesting import each
from ..reasons import Reason
from .allowance import Allowance, Allowed, Band, Tier
from .rounding import downward, greater, is_subnormal, lesser, nearest, ulp, upward, widened

# Each rounds as the narrower type does, and is held in float32 arrays.
REDUCED_PRECISIONS = {
    "tf32": replace(FLOAT32, mantissa_bits=FLOAT16.mantissa_bits),
    "bfloat16": replace(FLOAT32, mantissa_bits=BFLOAT16.mantissa_bits),
    "float16": replace(FLOAT16, name=FLOAT32.name, bits=FLOAT32.bits),
}
ARITHMETIC: ContextVar[DType] = ContextVar("the type that float32 is computed in", default=FLOAT32)


def computed_in(dtype: DType) -> DType:
    return ARITHMETIC.get() if dtype is FLOAT32 else dtype


def as_stored(allowed: Allowed) -> Allowed:
    """Between two nodes, float32 may be rounded to the reduced precision, or may not."""
    narrow = ARITHMETIC.get()
    return allowed if narrow is FLOAT32 else each(lambda tensor: _maybe_rounded(tensor, narrow), allowed)


def _maybe_rounded(x: Allowance, narrow: DType) -> Allowance:
    if x.dtype is not FLOAT32:
        return x
    point = widened(x.value)
    with np.errstate(all="ignore"):
        bands = _bands(x, narrow)
    is_exact = x.bands is None and all(np.array_equal(end, point, equal_nan=True) for end in bands[-1])
    readings = tuple(one._replace(result=_maybe_rounded(one.result, narrow)) for one in x.readings)
    x = replace(x, bands=None if is_exact else bands, readings=readings)
    tiny = is_subnormal(point, narrow)
    x = x.also(np.copysign(0.0, point), Tier.UNSPECIFIED, tiny, Reason.FLUSHED_SUBNORMAL)
    # Past its range a value may be kept, or clamped, or become infinite.
    beyond = (np.abs(point) > narrow.max) & (np.isfinite(point) | (narrow.bias < FLOAT32.bias))
    x = x.or_between(narrow.max, np.inf, Reason.OUT_OF_RANGE, beyond & (point > 0))
    return x.or_between(-np.inf, narrow.min, Reason.OUT_OF_RANGE, beyond & (point < 0))


def _bands(x: Allowance, narrow: DType) -> tuple[Band, ...]:
    def stretched(band: Band, low: np.ndarray, high: np.ndarray) -> Band:
        low, high = (np.where(np.isinf(new), old, new) for old, new in zip(band, (low, high), strict=True))
        return Band(lesser(band.low, low), greater(band.high, high))

    (low, high), hazard, coarse = x.spans
    # The band of a result has been rounded already, but the backend's result may not be.
    low = greater(hazard.low, low - ulp(low, narrow) / 2)
    high = lesser(hazard.high, high + ulp(high, narrow) / 2)
    rounded = (stretched(band, *(nearest(end, narrow) for end in band)) for band in (Band(low, high), hazard))
    return *rounded, stretched(coarse, downward(coarse.low, narrow), upward(coarse.high, narrow))
