"""Orders the elements along an axis, and finds the places that the spec does not settle."""

from __future__ import annotations

import numpy as np

from ...allowed import Allowance, Reason
from ...allowed.reason_codes import marked
from ...allowed.rounding import widened
from ...dtypes import Array


def order_of(values: Array, axis: int, largest: bool) -> Array:
    """Returns the stable order of `widened` values, best first. NaN beats every number."""
    if values.dtype.kind != "f":
        return np.argsort(~values if largest else values, axis, kind="stable").astype(np.int64)
    return np.lexsort((-values if largest else values, ~np.isnan(values)), axis).astype(np.int64)


def in_slice(mask: Array, axis: int | None) -> Array:
    """Tells whether each slice has an element of the mask. The axis stays, with extent 1."""
    return np.asarray(mask.any(axis, keepdims=True))


def has_both_zeros(values: Array, axis: int | None) -> Array:
    zero, negative = values == 0, np.signbit(values)
    return np.asarray(in_slice(zero & negative, axis) & in_slice(zero & ~negative, axis))


def doubts(x: Allowance, axis: int, largest: bool) -> Array | None:
    """Returns, for each place in `order_of`, the reason why another element may stand there."""
    codes = None
    if x.reason is not None or (x.bands is not None and not x.dtype.is_float):
        codes = marked(codes, in_slice(x.uncertain(), axis), Reason.UNCERTAIN_INPUT, x.shape)
    if not x.dtype.is_float:
        return codes
    values = widened(x.value)
    codes = marked(codes, in_slice(np.isnan(values), axis), Reason.NAN_ORDER, x.shape)
    low, high = x.flushable().spans[-1]
    loose = (low < high) | ((values == 0) & has_both_zeros(values, axis))
    if not loose.any():
        return codes
    order = order_of(values, axis, largest)
    ranges = (-high, -low, loose) if largest else (low, high, loose)
    low, high, loose = (np.moveaxis(np.take_along_axis(part, order, axis), axis, 0) for part in ranges)
    contested = (loose & _overlapped(low, high, np.ones_like(loose))) | _overlapped(low, high, loose)
    reason = Reason.TIE if x.bands is None else Reason.UNCERTAIN_INPUT
    return marked(codes, np.moveaxis(contested, 0, axis), reason, x.shape)


def misplaced(x: Allowance, ranked: Allowance, positions: Array, axis: int, in_order: bool) -> Array:
    """Tells where the element at `positions` cannot have its rank, or any of the ranks if not `in_order`."""
    low, high = (np.take_along_axis(end, positions, axis) for end in x.spans[-1])
    least, most = ranked.spans[-1]
    if not in_order:
        least, most = least.min(axis, keepdims=True), most.max(axis, keepdims=True)
    return np.asarray((high < least) | (low > most))


def _overlapped(low: Array, high: Array, competitors: Array) -> Array:
    """Tells whether each of the rising ranges on axis 0 meets another one that is among the `competitors`."""
    reach_up = np.fmax.accumulate(np.where(competitors, high, np.nan), 0)
    reach_down = np.fmin.accumulate(np.where(competitors, low, np.nan)[::-1], 0)[::-1]
    result = np.zeros(low.shape, np.bool_)
    result[1:] = reach_up[:-1] >= low[1:]
    result[:-1] |= reach_down[1:] <= high[:-1]
    return result
