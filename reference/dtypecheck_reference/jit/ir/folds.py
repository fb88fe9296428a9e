"""A fold is a loop inside an expression. The reductions are built on it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from ...dtypes import INT64
from ...errors import InvalidInput
from ...shapes import axes_of, axis_of
from ..expressions import Expr, Fold, variable
from ..native.launch import is_fast
from ..native.vectors import LANES
from . import maths
from .tensor import Binary, Tensor, TensorLike, as_tensor, indices, joint_shape

Axes = Iterable[int] | None  # None is every axis


def fold(
    extents: Sequence[int | Tensor], initial: Sequence[TensorLike], step: Callable[..., Sequence[TensorLike]]
) -> tuple[Tensor, ...]:
    """Repeats `states = step(*states, *position)` over the positions in row-major order, for each element.

    States keep the types of their initial values. An extent may differ from element to element.
    """
    starts = [as_tensor(value) for value in initial]
    states = [Tensor((), start.dtype, variable(start.dtype)) for start in starts]
    position = _position(extents)
    return _folded(extents, position, starts, states, step(*states, *position))


def sum_over(extents: Sequence[int | Tensor], term: Callable[..., Tensor]) -> Tensor:
    """Sums `term(*position)`. Floats add up in float64; integers wrap in their own type."""
    position = _position(extents)
    addend = _accumulated(term(*position))
    state = Tensor((), addend.dtype, variable(addend.dtype))
    return _folded(extents, position, [as_tensor(0, addend.dtype)], [state], [state + addend])[0]


def _position(extents: Sequence[int | Tensor]) -> list[Tensor]:
    return [Tensor((), INT64, variable(INT64, None if isinstance(n, Tensor) else n)) for n in extents]


def _folded(
    extents: Sequence[int | Tensor],
    position: Sequence[Tensor],
    starts: Sequence[Tensor],
    states: Sequence[Tensor],
    following: Sequence[TensorLike],
) -> tuple[Tensor, ...]:
    """`following` holds the next states, as formulas of the variables in `position` and `states`."""
    if not extents:
        extents, position = [1], _position([1])
    counts = [as_tensor(extent, INT64) for extent in extents]
    parts = [*counts, *starts, *(as_tensor(x, old.dtype) for x, old in zip(following, starts, strict=True))]
    shape = joint_shape(parts)
    loop = Fold(tuple([index.expr for index in position]), tuple([state.expr for state in states]))
    if any(index.bound is not None and index.bound <= 0 for index in loop.indices):
        return tuple(start.expand(shape) for start in starts)
    node = Expr("fold", INT64, tuple([part.expr for part in parts]), loop)
    return tuple(Tensor(shape, s.dtype, Expr("result", s.dtype, (node,), n)) for n, s in enumerate(starts))


def reduce(x: Tensor, axes: Axes, combine: Binary, initial: TensorLike, *, keepdims: bool = True) -> Tensor:
    """The result is computed at once where that is possible, since it is usually read many times."""
    reduced = sorted(set(range(x.rank) if axes is None else axes_of(axes, x.rank)))
    shape = [1 if axis in reduced else extent for axis, extent in enumerate(x.shape)]
    looped = [axis for axis in reduced if x.shape[axis] != 1]

    def step(state: Tensor, *position: Tensor) -> list[Tensor]:
        moving = dict(zip(looped, position, strict=True))
        return [combine(state, x[[moving.get(axis, kept) for axis, kept in enumerate(indices(shape))]])]

    result = fold([x.shape[axis] for axis in looped], [as_tensor(initial, x.widened().dtype)], step)[
        0
    ].expand(shape)
    result = result.stored() if result.is_closed else result
    return result if keepdims else result.reshape([n for axis, n in enumerate(shape) if axis not in reduced])


def _reduce_in_any_order(
    x: Tensor, axes: Axes, combine: Binary, neutral: TensorLike, keepdims: bool
) -> Tensor:
    """A long last axis is first folded onto LANES partial results, which a vector holds."""
    reduced = axes_of(range(x.rank) if axes is None else axes, x.rank)
    if not (x.rank - 1 in reduced and x.shape[-1] >= 2 * LANES and is_fast(x.size) and x.is_closed):
        return reduce(x, reduced, combine, neutral, keepdims=keepdims)
    rounds, rest = divmod(x.shape[-1], LANES)

    def part(start: Tensor, length: int) -> Tensor:
        (lane,) = indices([length])
        position = Expr("add", INT64, (start.expr, lane.expr), bound=x.shape[-1])
        return x.along(-1, Tensor(lane.shape, INT64, position))

    start = as_tensor(neutral, x.widened().dtype)
    (partial,) = fold([rounds], [start], lambda state, k: [combine(state, part(k * LANES, LANES))])
    result = reduce(partial.stored(), reduced, combine, neutral, keepdims=keepdims)
    if rest:
        tail = reduce(part(as_tensor(rounds * LANES), rest), reduced, combine, neutral, keepdims=keepdims)
        result = combine(result, tail).stored()
    return result


def total(x: Tensor, axes: Axes = None, *, keepdims: bool = True) -> Tensor:
    """Floats add up in float64; integers wrap in their own type."""
    # Only -0 leaves every term as it is, but the sum of nothing is +0.
    return _reduce_in_any_order(_accumulated(x), axes, lambda a, b: a + b, -0.0 if x.size else 0, keepdims)


def product(x: Tensor, axes: Axes = None, *, keepdims: bool = True) -> Tensor:
    return reduce(_accumulated(x), axes, lambda a, b: a * b, 1, keepdims=keepdims)


def mean(x: Tensor, axes: Axes = None, *, keepdims: bool = True) -> Tensor:
    """For integers, the sum wraps and the division truncates."""
    summed = total(x, axes, keepdims=keepdims)
    count = x.size // max(summed.size, 1)
    return (summed.cast(INT64) if x.dtype.bits < 64 and x.dtype.is_integer else summed) / count


def largest(x: Tensor, axes: Axes = None, *, keepdims: bool = True) -> Tensor:
    return _reduce_in_any_order(x, axes, maths.maximum, maths.lowest(x.dtype), keepdims)


def smallest(x: Tensor, axes: Axes = None, *, keepdims: bool = True) -> Tensor:
    return _reduce_in_any_order(x, axes, maths.minimum, maths.highest(x.dtype), keepdims)


def arg_best(x: Tensor, axis: int, beats: Binary = maths.exceeds) -> Tensor:
    """Finds the position of the first element that no later one beats. The axis stays, with extent 1."""
    extent = x.shape[axis_of(axis, x.rank)]
    if extent == 0 and x.shape.count(0) == 1:
        raise InvalidInput("An empty axis has no largest or smallest element.")
    x = x.widened()

    def step(best: Tensor, place: Tensor, k: Tensor) -> list[Tensor]:
        value = x.along(axis, k)
        wins = (k == 0) | beats(value, best)
        return [wins.select(value, best), wins.select(k, place)]

    # The expansion is for a vector, which indexed by a scalar has no axis left.
    shape = [1 if n == axis_of(axis, x.rank) else own for n, own in enumerate(x.shape)]
    return fold([extent], [as_tensor(0, x.dtype), 0], step)[1].expand(shape)


def _accumulated(x: Tensor) -> Tensor:
    return x.double() if x.dtype.is_float else x
