"""Implements the operators that read elements at given indices, or find or mark indices."""

from __future__ import annotations

import math

import numpy as np

from ...allowed import Allowance, Reason, carry
from ...allowed.rounding import widened
from ...dtypes import INT64, STRING, Array, dtype_of
from ...errors import InvalidInput
from ...graphs.loading import Node
from ...limits import checked_shape
from ...shapes import axis_of
from ...traits import Trait
from ..casting.conversion import fits, truncated
from ..operators import Data, Family

family = Family("indexing")


def checked_indices(indices: Array, extent: int) -> Array:
    """Returns the indices as int64, with negative ones counted from the end."""
    indices = indices.astype(np.int64)
    outside = (indices < -extent) | (indices >= extent)
    if outside.any():
        raise InvalidInput(f"Index {indices[outside][0]} is out of range for an extent of {extent}.")
    return np.where(indices < 0, indices + extent, indices)


def element_places(shape: tuple[int, ...], indices: Array, axis: int) -> Array:
    """Returns the row-major place that each index names. That is its own place, except along `axis`."""
    axis = axis_of(axis, len(shape))
    if indices.ndim != len(shape) or any(n > shape[a] for a, n in enumerate(indices.shape) if a != axis):
        raise InvalidInput(f"Indices of shape {list(indices.shape)} do not fit the shape {list(shape)}.")
    coordinates: list[Array] = list(np.indices(indices.shape, np.int64, sparse=True))
    coordinates[axis] = checked_indices(indices, shape[axis])
    return _row_major(coordinates, shape)


def tuple_places(shape: tuple[int, ...], indices: Array, batch_dims: int = 0) -> tuple[Array, int]:
    """Returns the row-major number of the slice that each tuple names, and how many axes that uses up."""
    if not (
        0 <= batch_dims < indices.ndim
        and batch_dims + indices.shape[-1] <= len(shape)
        and indices.shape[:batch_dims] == shape[:batch_dims]
    ):
        raise InvalidInput(f"Indices of shape {list(indices.shape)} do not fit the shape {list(shape)}.")
    used = batch_dims + indices.shape[-1]
    checked_shape(indices.shape[:-1] + shape[used:])
    coordinates = list(np.indices(indices.shape[:-1], np.int64, sparse=True))[:batch_dims]
    coordinates += [checked_indices(indices[..., n], size) for n, size in enumerate(shape[batch_dims:used])]
    return np.broadcast_to(_row_major(coordinates, shape[:used]), indices.shape[:-1]), used


def _row_major(coordinates: list[Array], shape: tuple[int, ...]) -> Array:
    places: Array = np.zeros((), np.int64)
    for coordinate, extent in zip(coordinates, shape, strict=True):
        places = places * np.int64(extent) + coordinate
    return places


@family.operator("Gather", traits=Trait.MOVES | Trait.GATHERS)
def gather(data: Data, indices: Array, *, axis: int) -> Array:
    axis = axis_of(axis, data.ndim)
    shape = checked_shape(data.shape[:axis] + indices.shape + data.shape[axis + 1 :])
    return data[(slice(None),) * axis + (checked_indices(indices, data.shape[axis]).reshape(-1),)].reshape(
        shape
    )


@family.operator("GatherElements", traits=Trait.MOVES | Trait.GATHERS)
def gather_elements(data: Data, indices: Array, *, axis: int) -> Array:
    return data.reshape(-1)[element_places(data.shape, indices, axis)]


@family.operator("GatherND", traits=Trait.MOVES | Trait.GATHERS | Trait.TUPLE_INDICES)
def gather_nd(data: Data, indices: Array, *, batch_dims: int = 0) -> Array:
    places, used = tuple_places(data.shape, indices, batch_dims)
    slices = data.reshape(math.prod(data.shape[:used]), *data.shape[used:])
    return slices[places.reshape(-1)].reshape(places.shape + data.shape[used:])


@family.operator("Compress", traits=Trait.MOVES | Trait.FILTERS, sized_by=(1,))
def compress(x: Data, condition: Array, *, axis: int | None = None) -> Array:
    return np.compress(condition, x, None if axis is None else axis_of(axis, x.ndim))


@family.operator("NonZero", traits=Trait.FILTERS | Trait.ANY_EXTENTS, sized_by=(0,))
def non_zero(x: Array) -> Array:
    chosen = np.asarray(widened(x) != ("" if dtype_of(x) is STRING else 0))
    return np.argwhere(chosen).T.astype(np.int64)


@family.operator(
    "OneHot",
    unspecified="on or off, for a float index that int64 does not hold; "
    "in version 9, whether a negative index counts from the end",
    traits=Trait.SETTING_FIRST,
    sized_by=(1,),
)
def one_hot(indices: Array, depth: Array, values: Allowance, *, axis: int, node: Node) -> Allowance:
    axis, classes = axis_of(axis, indices.ndim + 1), widened(depth).item()
    if values.shape != (2,) or not math.isfinite(classes):
        raise InvalidInput("OneHot needs a finite depth and two values.")
    shape = checked_shape((*indices.shape[:axis], classes, *indices.shape[axis:]))
    wanted = np.expand_dims(widened(indices), axis)
    lost = np.zeros((), np.bool_)
    if dtype_of(indices).is_float:
        lost, wanted = ~fits(np.trunc(wanted), INT64), truncated(wanted, INT64)
    elif wanted.dtype == np.uint64:
        wanted = np.minimum(wanted, np.uint64(INT64.max))
    wanted = wanted.astype(np.int64)
    places = np.arange(shape[axis], dtype=np.int64).reshape(-1, *[1] * (indices.ndim - axis))
    from_end = wanted == places - shape[axis]
    hot = (wanted == places) | (from_end & (node.version >= 11))

    def filled(is_on: Array) -> Allowance:
        return carry(lambda pair: pair[is_on.astype(np.uint8)], values)

    result = filled(hot)
    for where, reason in (
        (lost, Reason.OUT_OF_RANGE),
        (from_end & (node.version < 11), Reason.OUTSIDE_DOMAIN),
    ):
        if where.any():
            result = result.or_else(filled(~hot), reason, where)
    return result
