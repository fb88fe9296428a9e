"""Lowers the operators that write into a copy of a tensor."""

from __future__ import annotations

from collections.abc import Sequence
from operator import add, and_, mul, or_

from ...dtypes import BOOL, INT64, Kind
from ...errors import InvalidInput
from ...graphs.loading import Node
from ...shapes import axis_of
from .. import ir
from ..ir import Tensor
from ..ir.tensor import Binary
from ..lowering import lowering
from .indexing import element_index, parts, tuple_index

_ON_NUMBERS: dict[str, Binary] = {"add": add, "mul": mul, "max": ir.maximum, "min": ir.minimum}
_ON_TRUTHS: dict[str, Binary] = {"add": or_, "mul": and_, "max": or_, "min": and_}
_ADDED_IN = {1: ("none",), 16: ("add", "mul"), 18: ("max", "min"), 29: ("mean",)}


@lowering("Scatter", "ScatterElements")
def scatter_elements(
    data: Tensor, indices: Tensor, updates: Tensor, *, axis: int, reduction: str = "none", node: Node
) -> Tensor:
    ir.require(indices.shape == updates.shape, "The indices and the updates differ in shape.")
    return _scatter(data, element_index(data, indices, axis), updates, reduction, node.version)


@lowering("ScatterND")
def scatter_nd(
    data: Tensor, indices: Tensor, updates: Tensor, *, reduction: str = "none", node: Node
) -> Tensor:
    shape, index = tuple_index(data, indices)
    ir.require(updates.shape == shape, f"The indices name {list(shape)} elements, not {list(updates.shape)}.")
    return _scatter(data, index, updates, reduction, node.version)


@lowering("TensorScatter")
def tensor_scatter(
    cache: Tensor, update: Tensor, write_indices: Tensor | None = None, *, axis: int, mode: str
) -> Tensor:
    axis = axis_of(axis, cache.rank)
    ir.require(axis > 0 and mode in ("linear", "circular"), "The axis or the mode is not valid.")
    room, others = cache.shape[axis], (cache.shape[:axis], cache.shape[axis + 1 :])
    alike = update.rank == cache.rank and (update.shape[:axis], update.shape[axis + 1 :]) == others
    ir.require(alike and update.shape[axis] <= room, "The update does not fit the cache.")
    index = list(ir.indices(update.shape))
    if write_indices is not None:
        start = write_indices.reshape(cache.shape[:1])[index[0]]
        index[axis] = start + index[axis] if mode == "linear" else (start % room + index[axis]) % room
    return ir.scatter(cache, index, update)


def _scatter(data: Tensor, index: Sequence[Tensor], updates: Tensor, reduction: str, version: int) -> Tensor:
    known = any(reduction in names for since, names in _ADDED_IN.items() if since <= version)
    ir.require(known, f"This version has no reduction {reduction!r}.")
    dtype = data.dtype
    if reduction == "none":
        return ir.scatter(data, index, updates)
    if dtype is BOOL and reduction in _ON_TRUTHS:
        return ir.scatter(data, index, updates, _ON_TRUTHS[reduction])
    if dtype.kind is Kind.COMPLEX and reduction in ("add", "mul"):
        return _complex(data, index, updates, reduction)
    if dtype.is_float:
        data, updates = data.double(), updates.double()
    elif not dtype.is_integer:
        raise InvalidInput(f"The reduction {reduction!r} does not apply to {dtype}.")
    if reduction != "mean":
        return ir.scatter(data, index, updates, _ON_NUMBERS[reduction])
    counts = ir.scatter(ir.full(data.shape, 1), index, ir.full(updates.shape, 1), add)
    if dtype.is_float:
        return ir.scatter(data, index, updates, add) / counts
    # In two words, since the mean fits the type even where the sum does not.
    (old_high, old_low), (new_high, new_low) = _words(data), _words(updates)
    high, low = ir.scatter(old_high, index, new_high, add), ir.scatter(old_low, index, new_low, add)
    return (high // counts << 32) + ((high % counts << 32) + low) // counts


def _words(x: Tensor) -> tuple[Tensor, Tensor]:
    wide = x if x.dtype.bits == 64 else x.cast(INT64)
    return (wide >> 32).cast(INT64), wide.cast(INT64) & (2**32 - 1)


def _complex(data: Tensor, index: Sequence[Tensor], updates: Tensor, reduction: str) -> Tensor:
    """Each element goes through all the updates, because a scatter writes only one part at a time."""
    numbered = ir.indices([data.size])[0].reshape(data.shape)
    targets = numbered[index].expand(updates.shape).stored().reshape([updates.size])
    news = parts(updates.reshape([updates.size]))

    def step(a: Tensor, b: Tensor, n: Tensor) -> list[Tensor]:
        c, d, hit = news[0][n], news[1][n], targets[n] == numbered
        real, imaginary = (a + c, b + d) if reduction == "add" else (a * c - b * d, a * d + b * c)
        return [hit.select(real, a), hit.select(imaginary, b)]

    result = Tensor.empty(data.shape, data.dtype)
    totals = ir.fold([updates.size], [old.double() for old in parts(data)], step)
    for view, total in zip(parts(result), totals, strict=True):
        view.assign(total.cast(view.dtype))
    return result
