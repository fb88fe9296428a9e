"""Divides a region of interest into bins. The usual way comes first, then the other readings."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ...allowed import Reason
from ...dtypes import Array, DType
from ...limits import checked_shape
from .interpolation_weights import Positions
from .sampling import adds_up_exactly

_ROUNDINGS = 6  # on the way to a sample's position

# Along one axis: each bin's first pixel, and the one past its last.
Bins: TypeAlias = tuple[tuple[int, int], ...]


class BinSamples(NamedTuple):
    """Holds where the bins are sampled along one axis, under one reading."""

    positions: Positions  # by bin and sample
    reason: Reason  # why this is a reading
    may_be_empty: bool  # the formula for the number of samples gives none


def bin_samples(
    ends: Array, position_error: float, extent: int, bins: int, ratio: int, shifted: bool, dtype: DType
) -> list[BinSamples]:
    start, length, reach = ends[0] - 0.5 * shifted, ends[1] - ends[0], np.abs(ends).max() + 1
    error = _ROUNDINGS * 2.0**-dtype.precision * reach + 3 * position_error
    doubt = 0.0 if position_error == 0 and adds_up_exactly(ends, reach, dtype).all() else error
    # The first implementations widen a region to a pixel; those with the shift do not.
    lengths = [length, max(length, 1.0)] if shifted else [max(length, 1.0), length]
    readings: dict[tuple[float, int], Reason] = {}
    for size in lengths[:1] if shifted and length > 0 else lengths:
        usual, least, most = (
            ratio if ratio > 0 else max(math.ceil((size + step) / bins), 1) for step in (0, -doubt, doubt)
        )
        readings.setdefault((size, usual), Reason.NOT_STATED if readings else Reason.NONE)
        for count in (least, most, max(usual - 1, least), min(usual + 1, most)):
            readings.setdefault((size, count), Reason.ILL_CONDITIONED)

    def positions(size: float, count: int) -> Positions:
        steps = np.arange(math.prod(checked_shape((bins, count))), dtype=np.float64).reshape(bins, count)
        value = start + (steps + 0.5) * (size / bins / count)
        return Positions(np.clip(value, -2, extent + 1), np.full(value.shape, error))

    return [BinSamples(positions(*key), reason, length <= doubt) for key, reason in readings.items()]


def pixel_bins(
    corners: Array, extents: Sequence[int], counts: Sequence[int], every: bool
) -> list[tuple[Bins, ...]]:
    """Returns the bins of rows and of columns for corners x1, y1, x2, y2, under one or `every` reading."""
    axes = (_pixel_bins(corners[1 - axis :: 2], extents[axis], counts[axis]) for axis in range(2))
    return list(dict.fromkeys(itertools.islice(zip(*axes, strict=True), None if every else 1)))


def _pixel_bins(ends: Array, extent: int, count: int) -> Iterator[Bins]:
    ends = np.clip(ends, -(2**31), 2**31)
    outwards = np.array([np.floor(ends[0]), np.ceil(ends[1])])
    for rounded in (np.trunc(ends + np.copysign(0.5, ends)), np.rint(ends), np.floor(ends), outwards):
        for first, last in (rounded, np.clip(rounded, 0, extent - 1)):
            for bins in _divided(max(int(last - first) + 1, 1), count):
                edges = np.clip(np.array(bins, np.int64).reshape(-1, 2) + int(first), 0, extent)
                yield tuple((low, high) for low, high in edges.tolist())


def _divided(length: int, count: int) -> Iterator[list[tuple[int, int]]]:
    """Yields bins that overlap where an edge cuts a pixel, also for a rounded size, then disjoint ones."""
    yield [(i * length // count, -(-(i + 1) * length // count)) for i in range(count)]
    for kind in (np.float32, np.float64):
        edges = np.multiply(np.arange(count + 1, dtype=kind), kind(length) / kind(max(count, 1)))
        yield [(math.floor(low), math.ceil(high)) for low, high in itertools.pairwise(edges)]
    yield [(i * length // count, (i + 1) * length // count) for i in range(count)]
