"""Results for which the spec gives two formulas, or no rounding to an integer."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..allowed import Allowance, Band, Reason, Tier, carry
from ..allowed.rounding import greater, lesser, narrowed, widened
from ..dtypes import Array, DType
from .conversion import fits, truncated


def admitting(result: Allowance, other: Allowance, hazard: Reason = Reason.NONE) -> Allowance:
    """Also allow what another formula gives: as `unspecified` if there is a `hazard`, else as a pass."""
    bands = list(result.spans)
    is_open = np.isnan(widened(other.value)) | (other.reason is not None and other.reason != 0)
    for tier in range(Tier.UNSPECIFIED if hazard else Tier.PASS, len(Tier)):
        ours, theirs = bands[tier], other.spans[min(tier, Tier.UNSPECIFIED)]
        bands[tier] = Band(
            np.where(is_open, ours.low, lesser(ours.low, theirs.low)),
            np.where(is_open, ours.high, greater(ours.high, theirs.high)),
        )
    result = replace(result, bands=tuple(bands), hazard=hazard or result.hazard)
    result = replace(result, readings=result.readings + other.readings)
    only_ours_is_nan = np.isnan(widened(result.value)) & ~np.isnan(widened(other.value))
    result = result.or_else(other, hazard or Reason.NOT_A_NUMBER, only_ours_is_nan)
    if hazard and other.reason is not None:
        return result.unspecified((other.reason != 0) & (result.reason is None or result.reason == 0), hazard)
    return result.inheriting(other.reason)


def exactly(result: Allowance, where: Array | bool, value: Array | float) -> Allowance:
    """The spec names the value at `where`, whatever the formula makes of it."""
    if not np.any(where):
        return result
    named = Allowance(narrowed(np.broadcast_to(value, result.shape), result.dtype))
    return carry(lambda fixed, usual: np.asarray(np.where(where, fixed, usual)), named, result)


def either_integer(real: Array, dtype: DType, error: Array | float = 0.0) -> Allowance:
    """A float64 result that becomes an integer: truncated by convention, but either neighbour will do."""
    below, above = np.floor(real - error), np.ceil(real + error)
    result = Allowance(np.asarray(truncated(real, dtype)))
    for end in (below, above):
        nearest = truncated(np.clip(end, float(dtype.min), float(dtype.max)), dtype)
        result = result.also(nearest, Tier.UNSPECIFIED, hazard=Reason.FRACTIONAL_INTEGER)
    return result.unspecified(~fits(np.trunc(real), dtype), Reason.OUT_OF_RANGE)
