from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...allowed import Number
from ...dtypes import Array, at
from ...errors import InvalidInput
from ...limits import checked_shape
from ..operators import SUM, operator
from ..windows import Windows


@operator("Conv", SUM)
def conv(
    x: Number,
    w: Number,
    b: Number | None = None,
    *,
    group: int,
    kernel_shape: tuple[int, ...] | None = None,
    **geometry: Any,
) -> Number:
    (batch, channels), (filters, per_group) = x.shape[:2], w.shape[:2]
    if (
        group < 1
        or channels != per_group * group
        or filters % group
        or kernel_shape not in (None, w.shape[2:])
    ):
        raise InvalidInput(f"Weights of shape {list(w.shape)} do not fit an input of shape {list(x.shape)}.")
    windows = Windows.over(x.shape[2:], w.shape[2:], **geometry)
    shape, positions = checked_shape((batch, filters, *windows.shape)), math.prod(windows.shape)

    def correlate(image: Array, weights: Array) -> Array:
        total = np.zeros((batch, group, filters // group, positions), image.dtype)
        for offsets, seen in windows.taps(image):
            tap = np.ascontiguousarray(weights[at(..., *offsets)]).reshape(group, filters // group, per_group)
            total += tap @ seen.reshape(batch, group, per_group, positions)
        return total.reshape(shape)

    terms = per_group * windows.size
    y = x.bilinear(correlate, w, terms)
    return y if b is None else y.accumulated(b.reshape((filters,) + (1,) * len(windows.axes)), terms)
