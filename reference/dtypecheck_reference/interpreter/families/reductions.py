from __future__ import annotations

from ...allowed import Number, Reason, Whole
from ...dtypes import Array
from ...shapes import axes_of
from ..operators import SUM, ints, operator


def reduced_axes(rank: int, axes: Array | None, noop_with_empty_axes: int) -> tuple[int, ...]:
    given = [] if axes is None else ints(axes)
    return axes_of(given, rank) if given or noop_with_empty_axes else tuple(range(rank))


@operator("ReduceSum", SUM, defines_nan=True)
def reduce_sum(
    data: Number, axes: Array | None = None, *, keepdims: int, noop_with_empty_axes: int = 0
) -> Number:
    return data.sum(reduced_axes(data.ndim, axes, noop_with_empty_axes), bool(keepdims))


@operator(
    "ReduceMean",
    f"{SUM}, divided",
    defines_nan=True,
    unspecified="no elements; an integer mean that is not whole",
)
def reduce_mean(
    data: Number, axes: Array | None = None, *, keepdims: int, noop_with_empty_axes: int = 0
) -> Number:
    chosen = reduced_axes(data.ndim, axes, noop_with_empty_axes)
    total, count = data.sum(chosen, bool(keepdims)), data.count(chosen)
    mean = total / count
    if isinstance(total, Whole) and count:
        mean = mean.unspecified(total.value % count != 0, Reason.FRACTIONAL_INTEGER)
    return mean.unspecified(count == 0, Reason.EMPTY_REDUCTION)
