"""The primitives that write in an order or to computed places. They compute their result at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...dtypes import INT64, DType
from ...errors import InvalidInput
from ...shapes import axis_of
from ..expressions import CLOCK, Expr, Store, address, axes_for
from ..native.launch import launch
from . import maths
from .folds import fold
from .tensor import Binary, Operand, Tensor, as_tensor, indices, joint_shape


def full(shape: Sequence[int], value: Operand, dtype: DType | None = None) -> Tensor:
    return as_tensor(value, dtype).expand(shape)


def concat(parts: Sequence[Tensor], axis: int) -> Tensor:
    first = parts[0]
    axis = axis_of(axis, first.rank)
    before, after = first.shape[:axis], first.shape[axis + 1 :]
    if any(p.rank != first.rank or (p.shape[:axis], p.shape[axis + 1 :]) != (before, after) for p in parts):
        raise InvalidInput(f"The shapes {[list(part.shape) for part in parts]} do not join on axis {axis}.")
    result = Tensor.empty((*before, sum(part.shape[axis] for part in parts), *after), first.dtype)
    start = 0
    for part in parts:
        result[*[slice(None)] * axis, start : start + part.shape[axis]].assign(part.cast(first.dtype))
        start += part.shape[axis]
    return result


def stack(parts: Sequence[Tensor], axis: int = 0) -> Tensor:
    axis = axis_of(axis, parts[0].rank + 1)
    return concat([part.reshape((*part.shape[:axis], 1, *part.shape[axis:])) for part in parts], axis)


def scatter(
    base: Tensor,
    index: Sequence[Operand],
    updates: Operand,
    combine: Binary | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    """A copy of `base` with `copy[index] = combine(copy[index], updates)`, in the updates' row-major order.

    Where `mask` is false nothing is written, and the index may be out of range.
    """
    result, value = base.copy(), as_tensor(updates)
    shape, safe, inside = result.locate(index)
    shape = joint_shape([full(shape, 0), value, as_tensor(True) if mask is None else mask])
    if result.size == 0:  # every index is out of range, and element 0 is no place to divert them to
        inside, place = as_tensor(False), address(Tensor.empty((), base.dtype).memory(), base.dtype, ())
    else:
        place = address(result.memory(), base.dtype, safe)
    if combine is not None:
        value = combine(Tensor(shape, base.dtype, Expr("load", base.dtype, (place, CLOCK))), value)
    value = value.cast(base.dtype)
    if inside is not None:
        value = (inside if mask is None else inside | ~mask).apply("check", base.dtype, value)
    launch(shape, Store(place, value.expr, None if mask is None else mask.expr), in_order=True)
    return result


def recurrence(initial: Tensor, element: Callable[..., Operand]) -> Tensor:
    """Overwrites a copy of `initial` in row-major order with `element(copy, *index)`, which may read it."""
    result = initial.copy()
    place = address(result.memory(), result.dtype, axes_for(result.shape))
    so_far = Tensor(result.shape, result.dtype, Expr("load", result.dtype, (place, CLOCK)))
    value = as_tensor(element(so_far, *indices(result.shape)), result.dtype).expand(result.shape)
    launch(result.shape, Store(place, value.expr), in_order=True)
    return result


def scan(x: Tensor, axis: int, combine: Binary) -> Tensor:
    """Running results along the axis, each element included, in the dtype of `x`."""
    axis = axis_of(axis, x.rank)

    def element(so_far: Tensor, *index: Tensor) -> Tensor:
        previous = so_far.get((*index[:axis], index[axis] - 1, *index[axis + 1 :]))
        return (index[axis] == 0).select(so_far, combine(previous, so_far).cast(x.dtype))

    return recurrence(x, element)


def nonzero(mask: Tensor) -> Tensor:
    """The row-major positions of the elements that are not zero: counted, then filled in."""
    chosen = (mask != 0).reshape([mask.size]).stored()
    counts = scan(chosen.cast(INT64), 0, lambda a, b: a + b)
    found = counts[-1:].item() if mask.size else 0
    return scatter(full([found], 0), [counts - 1], indices(chosen.shape)[0], mask=chosen)


def argsort(x: Tensor, axis: int, precedes: Binary) -> Tensor:
    """The stable order along an axis, where `precedes(a, b)` says that value a goes strictly before b."""
    keys = x.widened().stored()
    return order_by(x.shape, axis, lambda i, j: precedes(keys.along(axis, i), keys.along(axis, j)))


def order_by(shape: Sequence[int], axis: int, precedes: Binary) -> Tensor:
    """A stable merge sort of the positions on an axis. `precedes` is given two tensors of positions."""
    axis = axis_of(axis, len(shape))
    order, width = indices(shape)[axis].stored(), 1
    while width < shape[axis]:
        order, width = _merge_runs(order, axis, width, precedes), width * 2
    return order


def _merge_runs(order: Tensor, axis: int, width: int, precedes: Binary) -> Tensor:
    """Each element finds its place by a binary search in the run that its own is merged with."""
    index, extent = list(indices(order.shape)), order.shape[axis]
    own = index[axis] & -width
    other = own ^ width
    is_left = own < other

    def narrow(low: Tensor, high: Tensor, _: Tensor) -> list[Tensor]:
        middle = low + high >> 1
        rival = order.along(axis, maths.minimum(middle, extent - 1))
        strict = precedes(is_left.select(rival, order), is_left.select(order, rival))
        ahead = (low < high) & (strict == is_left)
        return [ahead.select(middle + 1, low), ahead.select(high, middle)]

    end = maths.maximum(other, maths.minimum(other + width, extent))
    passed = fold([width.bit_length()], [other, end], narrow)[0] - other
    index[axis] = maths.minimum(own, other) + (index[axis] - own) + passed
    return scatter(order, index, order)
