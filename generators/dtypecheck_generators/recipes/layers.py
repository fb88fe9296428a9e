"""Operands for layers whose data passes through gates or a softmax."""

from __future__ import annotations

import math

from ..values.landmarks import as_dtype
from .operands import Made


def moderate(shape: tuple[int, ...], high: float = 1.0, low: float | None = None, fed: bool = True) -> Made:
    """Evenly within a range whatever the class of values, so that nothing downstream saturates."""
    start = -high if low is None else low
    return Made(
        lambda slot: as_dtype(
            slot.draw(shape).uniform(start, high, math.prod(shape)).reshape(shape), slot.dtype
        ),
        fed=fed,
    )
