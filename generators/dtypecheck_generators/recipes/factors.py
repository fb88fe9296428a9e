"""These operands keep products within range while one factor is extreme."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from dtypecheck_reference.dtypes import Array

from ..values.limits import as_dtype
from .operands import Data, Slot

_FEW = 6


@dataclass(frozen=True)
class Factors(Data):
    """One element of each product follows the class of values. The rest are small, so that it still fits."""

    axes: tuple[int, ...] = (-1,)

    def make(self, slot: Slot) -> Array:
        draw, size = slot.draw(self.shape, slot.values), math.prod(self.shape)
        count = max(math.prod(self.shape[axis] for axis in self.axes), 1)
        if slot.dtype.is_float:
            spread = min(0.5, 2 / count)
            others = draw.uniform(1 - spread, 1 + spread, size)
        else:
            others = 1 + draw.one_in(2 if count <= _FEW else count, size).astype(np.int64)
        if slot.dtype.is_signed:
            others = np.where(draw.one_in(2, size), -others, others)
        ranks = draw.permutation(size).reshape(self.shape)
        leads = ranks == ranks.max(self.axes, keepdims=True, initial=0)
        return np.where(leads, super().make(slot), as_dtype(others.reshape(self.shape), slot.dtype))


@dataclass(frozen=True)
class Leading(Data):
    """Gets the extreme values of a class, as otherwise only the first operand does."""

    def make(self, slot: Slot) -> Array:
        return super().make(slot._replace(place=0))
