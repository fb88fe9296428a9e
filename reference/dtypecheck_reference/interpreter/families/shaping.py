"""Implements the operators that rearrange elements by shape alone."""

from __future__ import annotations

import math

import numpy as np

from ...allowed import Allowed
from ...dtypes import Array, at
from ...errors import InvalidInput
from ...limits import checked_shape
from ...shapes import axes_of, axis_of, broadcast_shape
from ...traits import Trait
from ..operators import Data, Family, ints

family = Family("shaping")


@family.operator("Identity", traits=Trait.MOVES | Trait.RESHAPES | Trait.ANY_EXTENTS)
def identity(x: Allowed) -> Allowed:
    return x


@family.operator("Reshape", traits=Trait.MOVES | Trait.RESHAPES, sized_by=(1,))
def reshape(data: Data, shape: Array, *, allowzero: int = 0) -> Array:
    extents = [data.shape[axis] if n == 0 and not allowzero else n for axis, n in enumerate(ints(shape))]
    if min(extents, default=0) < -1:
        raise InvalidInput(f"{extents} is not a shape.")
    return data.reshape(extents)


@family.operator("Flatten", traits=Trait.MOVES | Trait.RESHAPES | Trait.ANY_EXTENTS)
def flatten(x: Data, *, axis: int) -> Array:
    split = axis if axis == x.ndim else axis_of(axis, x.ndim)
    return x.reshape(math.prod(x.shape[:split]), math.prod(x.shape[split:]))


@family.operator("Squeeze", traits=Trait.MOVES | Trait.RESHAPES, sized_by=(1,))
def squeeze(data: Data, axes: Array | None = None) -> Array:
    return data.squeeze(None if axes is None else axes_of(ints(axes), data.ndim))


@family.operator("Unsqueeze", traits=Trait.MOVES | Trait.RESHAPES | Trait.ANY_EXTENTS, sized_by=(1,))
def unsqueeze(data: Data, axes: Array) -> Array:
    return np.expand_dims(data, ints(axes))


@family.operator("Transpose", traits=Trait.MOVES | Trait.LINEAR | Trait.ANY_EXTENTS)
def transpose(data: Data, *, perm: tuple[int, ...] | None = None) -> Array:
    return data.transpose(perm)


@family.operator("Expand", traits=Trait.MOVES | Trait.LINEAR, sized_by=(1,))
def expand(x: Data, shape: Array) -> Array:
    return np.broadcast_to(x, broadcast_shape(x.shape, ints(shape))).copy()


@family.operator("Concat", traits=Trait.MOVES | Trait.LINEAR | Trait.ANY_EXTENTS)
def concat(*inputs: Data, axis: int = 1) -> Array:
    checked_shape([sum(item.size for item in inputs)])
    return np.concatenate(inputs, axis)


@family.operator("Slice", traits=Trait.MOVES, sized_by=(1, 2, 3, 4))
def slice_(
    data: Data, starts: Array, ends: Array, axes: Array | None = None, steps: Array | None = None
) -> Array:
    count = len(starts)
    chosen = axes_of(range(count) if axes is None else ints(axes), data.ndim)
    picks = [slice(None)] * data.ndim
    for axis, *bounds in zip(
        chosen, ints(starts), ints(ends), [1] * count if steps is None else ints(steps), strict=True
    ):
        picks[axis] = _clamped(data.shape[axis], *bounds)
    return data[at(*picks, ...)]


def _clamped(extent: int, start: int, end: int, step: int) -> slice:
    start, end = (position + extent if position < 0 else position for position in (start, end))
    if step > 0:
        return slice(max(start, 0), max(end, 0), step)
    # Unlike numpy, the spec clamps a start below the first element to that element.
    return slice(max(start, 0), end if end >= 0 else None, step)
