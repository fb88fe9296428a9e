"""Draws a network's weights and inputs."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from dtypecheck_reference.dtypes import Array

from ..recipes.operands import Operand, Slot
from ..values.limits import as_dtype


@dataclass(frozen=True)
class Uniform(Operand):
    """Holds values from `low` to `high`. Integers include both ends."""

    shape: tuple[int, ...]
    low: float
    high: float

    def make(self, slot: Slot) -> Array:
        draw, count = slot.draw("network", self.shape), math.prod(self.shape)
        if slot.dtype.is_integer:
            values = draw.integers(int(self.low), int(self.high), count)
        else:
            values = draw.uniform(self.low, self.high, count)
        return as_dtype(values, slot.dtype).reshape(self.shape)


@dataclass(frozen=True)
class Padding(Operand):
    """Holds a mask of ones for a batch of sequences. Each after the first ends two tokens earlier."""

    shape: tuple[int, ...]

    def make(self, slot: Slot) -> Array:
        rows, length = (np.arange(extent, dtype=np.int64) for extent in self.shape)
        return as_dtype(length < np.maximum(len(length) - 2 * rows, 1)[:, None], slot.dtype)


@dataclass(frozen=True)
class Positions(Operand):
    """Counts from `start` along the last axis."""

    shape: tuple[int, ...]
    start: int

    def make(self, slot: Slot) -> Array:
        steps = np.arange(self.shape[-1], dtype=np.int64) + self.start
        return as_dtype(np.broadcast_to(steps, self.shape), slot.dtype)
