"""Operators that read or write elements at given indices."""

from __future__ import annotations

import numpy as np

from ...dtypes import Array
from ...errors import InvalidInput
from ...limits import checked_shape
from ...shapes import axis_of
from ..operators import Data, operator


def checked_indices(indices: Array, extent: int) -> Array:
    """As int64, with negative ones counted from the end."""
    indices = indices.astype(np.int64)
    outside = (indices < -extent) | (indices >= extent)
    if outside.any():
        raise InvalidInput(f"Index {indices[outside][0]} is out of range for an extent of {extent}.")
    return np.where(indices < 0, indices + extent, indices)


@operator("Gather")
def gather(data: Data, indices: Array, *, axis: int) -> Array:
    axis = axis_of(axis, data.ndim)
    shape = checked_shape(data.shape[:axis] + indices.shape + data.shape[axis + 1 :])
    return data[(slice(None),) * axis + (checked_indices(indices, data.shape[axis]).reshape(-1),)].reshape(
        shape
    )
