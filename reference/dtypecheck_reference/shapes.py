"""Reading axes and shapes as the spec writes them."""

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
    result = []
    for extents in zip(*((1,) * (rank - len(shape)) + tuple(shape) for shape in shapes), strict=True):
        stretched = set(extents) - {1}
        if len(stretched) > 1:
            raise InvalidInput(f"The shapes {[list(shape) for shape in shapes]} do not broadcast.")
        result.append(stretched.pop() if stretched else 1)
    return checked_shape(result)
