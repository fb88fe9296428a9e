"""Sorts stably by merging. One kernel carries out every round."""

from __future__ import annotations

from collections.abc import Sequence

from ...dtypes import INT64
from ...shapes import axis_of
from ..expressions import Store, address, variable
from ..native.buffers import allocate
from ..native.launch import launch
from ..native.loops import Loop, loops_over
from .maths import maximum, minimum
from .tensor import Binary, Tensor, indices

# An entry's low bits hold a position. The others say how far its merge has come in the left run.
_POSITION_BITS = 32
_POSITION = (1 << _POSITION_BITS) - 1


def argsort(x: Tensor, axis: int, precedes: Binary) -> Tensor:
    """Returns the stable order along an axis. `precedes(a, b)` says that value a goes strictly before b."""
    keys = x.widened().stored()
    return order_by(x.shape, axis, lambda i, j: precedes(keys.along(axis, i), keys.along(axis, j)))


def order_by(shape: Sequence[int], axis: int, precedes: Binary) -> Tensor:
    """Sorts the positions on an axis. `precedes` is given two tensors of positions."""
    axis = axis_of(axis, len(shape))
    index = list(indices(shape))
    place, extent = index[axis], shape[axis]
    if extent == 1 or place.size == 0:
        return place.stored()

    # The axis is doubled: each round reads one half and writes the other.
    doubled = (*shape[:axis], 2 * extent, *shape[axis + 1 :])
    entries = Tensor(doubled, INT64, allocate(doubled, INT64.numpy))
    entries[*[slice(None)] * axis, :extent].assign(place)
    rounds = Loop(variable(), (extent - 1).bit_length())
    number = Tensor((), INT64, rounds.index)
    source = (number & 1) * extent
    index[axis] = extent - source + place

    def position_at(cursor: Tensor) -> Tensor:
        return entries.along(axis, source + minimum(cursor, extent - 1)) & _POSITION

    width = 1 << number
    start = place & width * -2
    middle, end = minimum(start + width, extent), minimum(start + width * 2, extent)
    before = entries.along(axis, maximum(index[axis] - 1, 0))
    left = (place == start).select(start, before >> _POSITION_BITS)
    right = middle + place - left
    a, b = position_at(left), position_at(right)
    takes_right = (right < end) & ((left == middle) | precedes(b, a))
    entry = takes_right.select(b, a) | takes_right.select(left, left + 1) << _POSITION_BITS

    target = address(entries.memory(), INT64, entries.locate(index)[1])
    launch([rounds, *loops_over(place.shape)], Store(target, entry.expr), in_order=True)
    return (entries.along(axis, place + rounds.extent % 2 * extent) & _POSITION).stored()
