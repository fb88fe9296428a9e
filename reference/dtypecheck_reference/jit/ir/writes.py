"""These primitives write in an order or to computed places. They compute their result at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...dtypes import INT64, DType
from ...errors import InvalidInput
from ...shapes import axis_of
from ..expressions import EVERY_STEP, Expr, Store, address, axes_for
from ..native.launch import launch
from ..native.loops import loops_over
from .tensor import Binary, Tensor, TensorLike, as_tensor, indices, joint_shape


def full(shape: Sequence[int], value: TensorLike, dtype: DType | None = None) -> Tensor:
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
    index: Sequence[TensorLike],
    updates: TensorLike,
    combine: Binary | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    """Copies `base`, and sets `copy[index] = combine(copy[index], updates)` in row-major order.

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
        value = combine(Tensor(shape, base.dtype, Expr("load", base.dtype, (place, EVERY_STEP))), value)
    value = value.cast(base.dtype)
    if inside is not None:
        value = (inside if mask is None else inside | ~mask).apply("check", base.dtype, value)
    launch(loops_over(shape), Store(place, value.expr, None if mask is None else mask.expr), in_order=True)
    return result


def recurrence(initial: Tensor, element: Callable[..., TensorLike]) -> Tensor:
    """Overwrites a copy of `initial` in row-major order with `element(copy, *index)`, which may read it."""
    result = initial.copy()
    place = address(result.memory(), result.dtype, axes_for(result.shape))
    so_far = Tensor(result.shape, result.dtype, Expr("load", result.dtype, (place, EVERY_STEP)))
    value = as_tensor(element(so_far, *indices(result.shape)), result.dtype).expand(result.shape)
    launch(loops_over(result.shape), Store(place, value.expr), in_order=True)
    return result


def scan(x: Tensor, axis: int, combine: Binary) -> Tensor:
    """Returns the running results along the axis, each element included, in the dtype of `x`."""
    axis = axis_of(axis, x.rank)

    def element(so_far: Tensor, *index: Tensor) -> Tensor:
        previous = so_far.get((*index[:axis], index[axis] - 1, *index[axis + 1 :]))
        return (index[axis] == 0).select(so_far, combine(previous, so_far).cast(x.dtype))

    return recurrence(x, element)


def nonzero(mask: Tensor) -> Tensor:
    """Returns the row-major positions of the elements that are not zero."""
    chosen = (mask != 0).reshape([mask.size]).stored()
    counts = scan(chosen.cast(INT64), 0, lambda a, b: a + b)
    found = counts[-1:].item() if mask.size else 0
    return scatter(full([found], 0), [counts - 1], indices(chosen.shape)[0], mask=chosen)
