"""Lowers the operators that put elements in order."""

from __future__ import annotations

import math

from ...dtypes import BOOL, INT64, STRING, Kind, part_of
from ...shapes import axis_of
from .. import ir
from ..ir import Tensor
from ..lowering import lowering


@lowering("TopK")
def top_k(
    x: Tensor, k: Tensor | int, *, axis: int, largest: int = 1, sorted: int = 1
) -> tuple[Tensor, Tensor]:
    axis, count = axis_of(axis, x.rank), k if isinstance(k, int) else k.item()
    ir.require(0 <= count <= x.shape[axis], f"K is {count}, and not a count of at most {x.shape[axis]}.")
    order = ir.argsort(x, axis, ir.exceeds if largest else ir.undercuts)[*[slice(None)] * axis, :count]
    return x.along(axis, order), order


@lowering("Unique")
def unique(x: Tensor, *, sorted: int, axis: int | None = None) -> tuple[Tensor, ...]:
    x, axis = (x.reshape([x.size]), 0) if axis is None else (x, axis_of(axis, x.rank))
    count, keys = x.shape[axis], _keys(x.moveaxis(axis, 0))
    if count == 0:
        return x, *[ir.full([0], 0)] * 3

    def precedes(a: Tensor, b: Tensor) -> Tensor:
        def step(verdict: Tensor, column: Tensor) -> list[Tensor]:
            left, right = keys[a, column], keys[b, column]
            here = ir.exceeds(right, left).cast(INT64) - ir.exceeds(left, right).cast(INT64)
            return [ir.where(verdict == 0, here, verdict)]

        return ir.fold([keys.shape[1]], [0], step)[0] > 0

    order = ir.order_by([count], 0, precedes)
    (place,) = ir.indices([count])
    opens_group = ((place == 0) | precedes(order.get([place - 1]), order)).stored()
    first = order[ir.nonzero(opens_group)].stored()
    group = ir.scan(opens_group.cast(INT64), 0, lambda a, b: a + b) - 1
    if not sorted:
        arrival = ir.argsort(first, 0, ir.undercuts)
        first, group = first[arrival].stored(), ir.argsort(arrival, 0, ir.undercuts)[group]
    counts = ir.scatter(ir.full(first.shape, 0), [group], 1, lambda a, b: a + b)
    chosen = first.reshape([first.size] + [1] * (x.rank - axis - 1))
    return x.along(axis, chosen), first, ir.scatter(order, [order], group), counts


def _keys(slices: Tensor) -> Tensor:
    """Returns a matrix of numbers whose rows compare as the slices on axis 0 do."""
    shape = [slices.shape[0], math.prod(slices.shape[1:])]
    if slices.dtype is STRING:
        texts = slices.tolist()
        ranks = {text: rank for rank, text in enumerate(sorted(set(texts)))}
        return ir.vector([ranks[text] for text in texts]).reshape(shape)
    if slices.dtype.kind is Kind.COMPLEX:
        parts = slices.dense().memory().reshape(-1).view(part_of(slices.dtype).numpy)
        return Tensor.of(parts).reshape([shape[0], 2 * shape[1]])
    return (slices.cast(INT64) if slices.dtype is BOOL else slices.widened()).reshape(shape).stored()
