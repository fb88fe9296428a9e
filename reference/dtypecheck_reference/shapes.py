"""Reads axes and shapes as the spec writes them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .errors import InvalidInput
from .limits import checked_shape


def axis_of(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise InvalidInput(f"Axis {axis} is out of range for rank {rank}.")
    return axis % rank


def axes_of(axes: Iterable[int], rank: int) -> tuple[int, ...]:
    return tuple(axis_of(axis, rank) for axis in axes)


def broadcast_shape(*shapes: Sequence[int]) -> tuple[int, ...]:
    rank = max(map(len, shapes))
    result = [1] * rank
    for shape in shapes:
        for axis, extent in enumerate(shape, rank - len(shape)):
            if result[axis] == 1:
                result[axis] = extent
            elif extent != 1 and extent != result[axis]:
                raise InvalidInput(f"The shapes {[list(shape) for shape in shapes]} do not broadcast.")
    return checked_shape(result)
