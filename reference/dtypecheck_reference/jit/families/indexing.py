"""Operators that read or write at indices given as data."""

from __future__ import annotations

from ...shapes import axis_of
from .. import ir
from ..ir import Tensor
from ..lowering import lowering


@lowering("Gather")
def gather(data: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    axis = axis_of(axis, data.rank)
    index = ir.indices((*data.shape[:axis], *indices.shape, *data.shape[axis + 1 :]))
    chosen = indices[index[axis : axis + indices.rank]]
    return data[*index[:axis], ir.from_end(chosen, data.shape[axis]), *index[axis + indices.rank :]]
