"""Compares a tensor exactly with the floats in an attribute, whatever the two types are."""

from __future__ import annotations

import numpy as np

from ...dtypes import Array


def side_of(values: Array, thresholds: Array | float) -> Array:
    """Returns -1, 0 or 1 as each `widened` value is below, at or above its threshold, and NaN for NaN."""
    values, limits = np.broadcast_arrays(values, np.asarray(thresholds, np.float64))
    near = values.astype(np.float64)
    side = np.asarray(np.where(near == limits, 0.0, np.sign(near - limits)))
    if values.dtype.kind == "i" and (unsure := (side == 0) & (np.abs(near) >= 2.0**53)).any():
        pairs = zip(values[unsure].tolist(), limits[unsure].tolist(), strict=True)
        side[unsure] = [(whole > limit) - (whole < limit) for whole, limit in pairs]  # Python is exact here
    return side
