"""Lowers the operators that read at indices given as data, or that find or mark indices."""

from __future__ import annotations

import math

from ...dtypes import INT64, UINT64, Kind
from ...graphs.loading import Node
from ...shapes import axis_of
from .. import ir
from ..ir import Tensor
from ..lowering import lowering


def parts(x: Tensor) -> tuple[Tensor, Tensor]:
    """Returns views of the real and the imaginary part."""
    return Tensor.of(x.memory().real), Tensor.of(x.memory().imag)


def element_index(data: Tensor, indices: Tensor, axis: int) -> list[Tensor]:
    """Returns each index's own position, with its value in place of the position on the axis."""
    axis = axis_of(axis, data.rank)
    ir.require(indices.rank == data.rank, f"The indices have rank {indices.rank}, the data {data.rank}.")
    index = list(ir.indices(indices.shape))
    index[axis] = ir.from_end(indices, data.shape[axis])
    return index


def tuple_index(data: Tensor, indices: Tensor, batch_dims: int = 0) -> tuple[tuple[int, ...], list[Tensor]]:
    """Returns the shape of the slices that the tuples name, and where in `data` their elements are."""
    ir.require(0 <= batch_dims < indices.rank, f"Indices of rank {indices.rank} hold no tuples.")
    *outer, length = indices.shape
    ir.require(batch_dims + length <= data.rank, f"Tuples of {length} are too long for rank {data.rank}.")
    ir.require(indices.shape[:batch_dims] == data.shape[:batch_dims], "The batch extents differ.")
    shape = (*outer, *data.shape[batch_dims + length :])
    index = ir.indices(shape)
    named = [ir.from_end(indices[*index[: len(outer)], n], data.shape[batch_dims + n]) for n in range(length)]
    return shape, [*index[:batch_dims], *named, *index[len(outer) :]]


@lowering("Gather")
def gather(data: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    axis = axis_of(axis, data.rank)
    index = ir.indices((*data.shape[:axis], *indices.shape, *data.shape[axis + 1 :]))
    chosen = indices[index[axis : axis + indices.rank]]
    return data[*index[:axis], ir.from_end(chosen, data.shape[axis]), *index[axis + indices.rank :]]


@lowering("GatherElements")
def gather_elements(data: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    return data[element_index(data, indices, axis)]


@lowering("GatherND")
def gather_nd(data: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    shape, index = tuple_index(data, indices, batch_dims)
    return data[index].expand(shape)


@lowering("Compress")
def compress(x: Tensor, condition: Tensor, *, axis: int | None = None) -> Tensor:
    ir.require(condition.rank == 1, f"The condition has rank {condition.rank}, not 1.")
    return gather(x.reshape([x.size]) if axis is None else x, ir.nonzero(condition), axis=axis or 0)


@lowering("NonZero")
def non_zero(x: Tensor) -> Tensor:
    if x.dtype.kind is Kind.COMPLEX:
        real, imaginary = parts(x)
        x = (real != 0) | (imaginary != 0)
    places = ir.nonzero(x)
    strides = ir.vector([math.prod(x.shape[axis + 1 :]) for axis in range(x.rank)])
    axis, found = ir.indices([x.rank, places.size])
    return places[found] / strides[axis] % ir.vector(x.shape)[axis]


@lowering("OneHot")
def one_hot(indices: Tensor, depth: Tensor, values: Tensor, *, axis: int, node: Node) -> Tensor:
    ir.require(values.shape == (2,), f"The values have shape {list(values.shape)}, not [2].")
    ir.require(math.isfinite(depth.item()), "The depth is not a finite number.")
    axis, classes = axis_of(axis, indices.rank + 1), int(depth.item())
    wanted = (ir.minimum(indices, INT64.max) if indices.dtype is UINT64 else indices).cast(INT64)
    # Stored, so that the kernels depend on one type variable each, and not on their product.
    wanted = (ir.from_end(wanted, classes) if node.version >= 11 else wanted).stored()
    index = ir.indices((*indices.shape[:axis], classes, *indices.shape[axis:]))
    return values[wanted[*index[:axis], *index[axis + 1 :]] == index[axis]]
