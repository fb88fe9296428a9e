"""Makes operands for layers whose data passes through gates or a softmax."""

from __future__ import annotations

import math

import numpy as np

from dtypecheck_reference.dtypes import Array

from ..values.limits import as_dtype
from .operands import Computed, Slot


def strong(shape: tuple[int, ...], size: float = 16.0) -> Computed:
    """Makes a bias or another term that no rounding can hide: each element is at least half of `size`."""

    def make(slot: Slot) -> Array:
        draw, count = slot.draw(shape), math.prod(shape)
        signs = np.where(draw.one_in(2, count) & slot.dtype.is_signed, -1, 1)
        sizes = draw.uniform(size / 2, size, count)
        return as_dtype(
            (signs * (sizes if slot.dtype.is_float else np.rint(sizes))).reshape(shape), slot.dtype
        )

    return Computed(make)


def moderate(
    shape: tuple[int, ...], high: float = 1.0, low: float | None = None, fed: bool = True
) -> Computed:
    """Spreads values evenly over a range, whatever their class, so that nothing downstream saturates."""
    start = -high if low is None else low
    return Computed(
        lambda slot: as_dtype(
            slot.draw(shape).uniform(start, high, math.prod(shape)).reshape(shape), slot.dtype
        ),
        fed=fed,
    )
