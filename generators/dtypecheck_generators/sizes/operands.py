"""These operands are for large cases.

They repeat with a prime period, so that results compress in a run file.
"""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from dtypecheck_reference.dtypes import Array, DType

from ..recipes.operands import Data, Operand, Slot
from ..values.draws import Draw
from ..values.limits import as_dtype, cycled
from .declaring import Shape

_PERIOD = 251
_ROWS = 11
_MARKS = 4  # in bfloat16, a term is missed only if it is a sixteenth of the sum
_BLOCK = 64
_VANISHING = -2000.0  # its exponential is 0 in every type


@dataclass(frozen=True)
class PeriodicData(Data):
    """Repeats a short run of values from the case's class of values."""

    def make(self, slot: Slot) -> Array:
        period = replace(self, shape=(min(math.prod(self.shape), _PERIOD),))
        return cycled(Data.make(period, slot), self.shape)


@dataclass(frozen=True)
class SmallFactors(Operand):
    """Each element is one or two units, of either sign, so as a factor it hides no term."""

    shape: Shape
    unit: float = 1
    _: KW_ONLY
    positive: bool = False

    def make(self, slot: Slot) -> Array:
        draw, count = slot.draw(self.shape), min(math.prod(self.shape), _PERIOD)
        sizes = draw.integers(1, 2, count) * self.unit
        values = sizes * _signs(draw, slot.dtype.is_signed and not self.positive, count)
        return cycled(as_dtype(values, slot.dtype), self.shape)


@dataclass(frozen=True)
class Levels(Operand):
    """Each element is `unit` times a whole number from `low` to `high` that the type holds."""

    shape: Shape
    low: int
    high: int
    unit: float = 1

    def make(self, slot: Slot) -> Array:
        dtype, count = slot.dtype, min(math.prod(self.shape), _PERIOD)
        low, high = int(max(self.low, dtype.min / self.unit)), int(min(self.high, dtype.max / self.unit))
        values = slot.draw(self.shape).integers(low, high, count) * self.unit
        return cycled(as_dtype(values, dtype), self.shape)


@dataclass(frozen=True)
class MarkedRows(Operand):
    """A row runs over `axes`. A few elements stand out: the last, the first, and the ends of blocks."""

    shape: Shape
    axes: Shape = (-1,)

    def make(self, slot: Slot) -> Array:
        axes = sorted(axis % len(self.shape) for axis in self.axes)
        order = [*(axis for axis in range(len(self.shape)) if axis not in axes), *axes]
        length = math.prod(self.shape[axis] for axis in axes)
        draw, count = slot.draw(self.shape, axes), min(math.prod(self.shape) // length, _ROWS)
        usual = cycled(self.usual(draw, slot.dtype, length), (count, length))
        rows = as_dtype(usual, slot.dtype)
        marks = as_dtype(self.marks(draw, slot.dtype, count), slot.dtype)
        rows[np.arange(count, dtype=np.int64)[:, None], _places(draw, count, length)] = marks[:, -length:]
        whole = cycled(rows, [self.shape[axis] for axis in order])
        return np.ascontiguousarray(whole.transpose(np.argsort(order)))

    def usual(self, draw: Draw, dtype: DType, length: int) -> Array:
        return np.zeros(1, np.float64)

    def marks(self, draw: Draw, dtype: DType, rows: int) -> Array:
        return np.ones((rows, _MARKS), np.float64)


@dataclass(frozen=True)
class Terms(MarkedRows):
    """These rows are to be added up. In a narrow type all but a few elements are 0, to keep bounds tight.

    The few cancel if they are `balanced`, which leaves the zeros as they are when the mean is taken away.
    """

    unit: float = 1
    _: KW_ONLY
    positive: bool = False
    balanced: bool = False

    def usual(self, draw: Draw, dtype: DType, length: int) -> Array:
        if dtype.bits < 32:
            return super().usual(draw, dtype, length)
        signs = _signs(draw, dtype.is_signed and not self.positive, _PERIOD)
        if dtype.is_integer:
            return signs
        return signs * draw.integers(2, 3, _PERIOD) * self.unit / max(16, 2 ** (length.bit_length() - 3))

    def marks(self, draw: Draw, dtype: DType, rows: int) -> Array:
        count = rows * _MARKS
        if self.balanced:
            values = (_signs(draw, True, rows)[:, None] * np.array([1.0, -2.0, -1.0, 2.0])).ravel()
        else:
            values = draw.integers(1, 2, count) * _signs(draw, dtype.is_signed and not self.positive, count)
        return (values * self.unit * _fractions(draw, dtype, count)).reshape(rows, _MARKS)


@dataclass(frozen=True)
class Scores(MarkedRows):
    """The exponentials of these rows are like `Terms`."""

    def usual(self, draw: Draw, dtype: DType, length: int) -> Array:
        if dtype.bits < 32:
            return np.array([_VANISHING])
        return draw.integers(-8, -4, _PERIOD) / 4 - length.bit_length() / 2

    def marks(self, draw: Draw, dtype: DType, rows: int) -> Array:
        count = rows * _MARKS
        return (draw.integers(2, 4, count) / 2 * _fractions(draw, dtype, count)).reshape(rows, _MARKS)


@dataclass(frozen=True)
class Multipliers(MarkedRows):
    """These rows are to be multiplied, so all but a few elements are 1."""

    def usual(self, draw: Draw, dtype: DType, length: int) -> Array:
        return np.ones(1, np.float64)

    def marks(self, draw: Draw, dtype: DType, rows: int) -> Array:
        count = rows * _MARKS
        return (draw.integers(2, 3, count) * _signs(draw, dtype.is_signed, count)).reshape(rows, _MARKS)


@dataclass(frozen=True)
class Extremes(MarkedRows):
    """These rows are to be ordered. Each has its extremes elsewhere; in the first, the last element wins."""

    sign: int = 1  # -1 where the least wins
    _: KW_ONLY
    tied: bool = False

    def usual(self, draw: Draw, dtype: DType, length: int) -> Array:
        return self._centred(draw.integers(-20, 20, _PERIOD), dtype)

    def marks(self, draw: Draw, dtype: DType, rows: int) -> Array:
        ranks = (np.arange(rows, dtype=np.int64)[:, None] + np.arange(_MARKS, dtype=np.int64)) % _MARKS
        return self._centred(30 + (ranks // 2 if self.tied else ranks), dtype)

    def _centred(self, values: Array, dtype: DType) -> Array:
        return values * self.sign + (0 if dtype.is_signed else 128)


@dataclass(frozen=True)
class SpreadIndices(Operand):
    """Holds indices into `extent` elements, spread up to the last.

    Along `axis`, none repeats unless it must.
    """

    shape: Shape
    extent: int
    axis: int = 0
    _: KW_ONLY
    negative: bool = False

    def make(self, slot: Slot) -> Array:
        count, others = self.shape[self.axis], self.shape[: self.axis] + self.shape[self.axis + 1 :]
        line = slot.draw(count).permutation(count) * max(self.extent // count, 1)
        shifts = np.arange(math.prod(others), dtype=np.int64).reshape(*others, 1) % _ROWS
        places = (-1 - line - shifts) % self.extent - self.extent * self.negative
        return as_dtype(np.ascontiguousarray(np.moveaxis(places, -1, self.axis)), slot.dtype)


def _places(draw: Draw, rows: int, length: int) -> Array:
    """Picks the positions that stand out in each row: one in each part of it, and then the last."""
    if length <= _MARKS:
        return np.arange(length, dtype=np.int64)[None]
    ends = np.arange(_MARKS, dtype=np.int64) * (length - 1) // (_MARKS - 1)
    count = rows * (_MARKS - 1)
    places = ends[:-1] + draw.integers(0, 2**31, count).reshape(rows, -1) % np.diff(ends)
    at_a_block = places // _BLOCK * _BLOCK - draw.integers(0, 1, count).reshape(rows, -1)
    places = np.where(at_a_block > ends[:-1], at_a_block, places)
    places[::2, 0] = 0
    return np.concatenate([places, np.full((rows, 1), length - 1, np.int64)], axis=1)


def _signs(draw: Draw, is_signed: bool, count: int) -> Array:
    return np.where(draw.one_in(2, count) & is_signed, -1.0, 1.0)


def _fractions(draw: Draw, dtype: DType, count: int) -> Array | float:
    """A wide float has precision to spare, so its values also show arithmetic in a narrower one."""
    return 1 + draw.integers(1, 3, count) / 31 if dtype.is_float and dtype.bits >= 32 else 1.0
