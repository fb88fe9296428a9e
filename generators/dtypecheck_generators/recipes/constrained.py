"""These operands are too small, or too constrained, to be filled at random."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass

import numpy as np

from dtypecheck_reference.dtypes import BOOL, Array, Kind

from ..values.limits import as_dtype, edges, specials
from .operands import Data, Operand, Slot

FAR = 2**16 + 4465  # an extent whose indices no 16-bit type holds


@dataclass(frozen=True)
class WideValues(Data):
    """Makes a fill value or another tiny tensor, of elements that no narrower type holds."""

    def make(self, slot: Slot) -> Array:
        dtype, pool = slot.dtype, edges(slot.dtype)
        if dtype is BOOL:
            return np.resize(pool if self.shape else pool[1:], self.shape)
        if slot.values == "ordinary":
            return super().make(slot)
        if slot.values == "special" and dtype.has_negative_zero and dtype.has_nan:
            return np.resize(as_dtype([-0.0, math.nan], dtype), self.shape)
        if slot.values == "special" and (dtype.is_float or dtype.kind is Kind.COMPLEX):
            return np.resize(specials(dtype)[::-1], self.shape)
        # An integer's very limit would survive a saturating trip through a float.
        return np.resize(pool[[-2 if dtype.is_integer else -1, 1 if dtype.is_signed else -3]], self.shape)


@dataclass(frozen=True)
class IndexTuples(Operand):
    """Makes a tensor of `shape` tuples that index `extents`. None repeats until all have been used."""

    shape: tuple[int, ...]
    extents: tuple[int, ...]
    _: KW_ONLY
    negative: bool = False

    def make(self, slot: Slot) -> Array:
        draw, count = slot.draw(self.shape, self.extents), math.prod(self.shape)
        places = draw.deal(np.arange(math.prod(self.extents), dtype=np.int64), count)
        tuples = np.zeros((count, len(self.extents)), np.int64)
        for axis, extent in enumerate(self.extents):
            tuples[:, axis] = places // math.prod(self.extents[axis + 1 :]) % extent
            tuples[axis % 2 :: 2, axis] -= extent * self.negative
        return as_dtype(tuples.reshape(*self.shape, len(self.extents)), slot.dtype)


@dataclass(frozen=True)
class SmallIntegers(Data):
    """Holds whole numbers within `reach` of zero, whatever their class: they tie, and add up exactly."""

    reach: int = 2

    def make(self, slot: Slot) -> Array:
        low = max(slot.dtype.min, -self.reach)
        numbers = slot.draw(self.shape).integers(low, self.reach, math.prod(self.shape))
        return as_dtype(numbers.reshape(self.shape), slot.dtype)
