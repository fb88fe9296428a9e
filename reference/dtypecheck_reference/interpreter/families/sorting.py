"""Operators that put elements in order."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ...allowed import Allowance, Reason, monotone
from ...allowed.rounding import is_subnormal, widened
from ...dtypes import Array, Kind, dtype_of
from ...errors import InvalidInput
from ...shapes import axis_of
from ..operators import ints, operator
from ..ranking import doubts, has_both_zeros, in_slice, order_of


@operator("TopK", unspecified="NaN; -0 against +0; with sorted=0, the order of the chosen elements")
def top_k(
    x: Allowance, k: Array | int, *, axis: int, largest: int = 1, sorted: int = 1
) -> tuple[Allowance, Allowance]:
    axis, counts = axis_of(axis, len(x.shape)), [k] if isinstance(k, int) else ints(k)
    if len(counts) != 1 or not 0 <= counts[0] <= x.shape[axis]:
        raise InvalidInput(f"K is {counts}, and not one count of at most {x.shape[axis]}.")
    first = (slice(None),) * axis + (slice(counts[0]),)

    def best(values: Array) -> Array:
        return np.take_along_axis(values, order_of(values, axis, bool(largest))[first], axis)

    def worst_reason(codes: Array) -> Array:
        return codes.max(axis, keepdims=True, initial=0)

    points, codes = widened(x.value), doubts(x, axis, bool(largest))
    indices = Allowance(order_of(points, axis, bool(largest))[first])
    indices = indices.inheriting(None if codes is None else codes[first])
    values = monotone(best, x.flushable(), reasons=worst_reason)
    if x.dtype.is_float:
        values = values.either_zero(has_both_zeros(points, axis))
        values = values.unspecified(in_slice(np.isnan(points), axis), Reason.NAN_ORDER)
    if sorted or counts[0] < 2:
        return values, indices
    return _in_any_order(values, axis), _in_any_order(indices, axis)


def _in_any_order(chosen: Allowance, axis: int) -> Allowance:
    settled = ~chosen.uncertain().any(axis, keepdims=True)

    def check(actual: Array) -> str | None:
        differs = np.sort(widened(actual), axis) != np.sort(widened(chosen.value), axis)
        return "these are not the top K elements in any order" if (differs & settled).any() else None

    return replace(chosen.unspecified(True, Reason.NOT_STATED), check=check)


@operator("Unique", unspecified="NaN; subnormals; -0 against +0; the order of complex numbers")
def unique(x: Array, *, sorted: int, axis: int | None = None) -> tuple[Allowance, ...]:
    x, axis = (x.reshape(-1), 0) if axis is None else (x, axis_of(axis, x.ndim))
    is_complex = dtype_of(x).kind is Kind.COMPLEX
    parts = np.stack([x.real, x.imag], -1) if is_complex else x
    first, inverse, counts = _groups(np.moveaxis(widened(parts), axis, 0))
    if not sorted:
        order = np.argsort(first)
        first, inverse, counts = first[order], np.argsort(order)[inverse], counts[order]
    results = [Allowance(x.take(first, axis))]
    results += [Allowance(positions.astype(np.int64)) for positions in (first, inverse, counts)]
    if is_complex and sorted and len(first) > 1:
        results = [result.unspecified(True, Reason.NOT_STATED) for result in results]
    if reason := _unclear_equality(parts):
        results = [replace(result, shape_known=False).unspecified(True, reason) for result in results]
    return tuple(results)


def _groups(slices: Array) -> tuple[Array, Array, Array]:
    """For equal slices on axis 0, in rising order: the first of each group, each one's group, the sizes."""
    ranks = np.unique(slices.reshape(-1), return_inverse=True)[1]
    rows = np.zeros((len(slices), 1 + math.prod(slices.shape[1:])), np.int64)  # numpy needs one column
    rows[:, 1:] = ranks.reshape(rows[:, 1:].shape)
    _, first, inverse, counts = np.unique(rows, True, True, True, axis=0)
    return first, inverse.reshape(-1), counts


def _unclear_equality(parts: Array) -> Reason:
    dtype, values = dtype_of(parts), widened(parts)
    if not dtype.is_float:
        return Reason.NONE
    if np.isnan(values).any():
        return Reason.NAN_ORDER
    if is_subnormal(values, dtype).any():
        return Reason.FLUSHED_SUBNORMAL
    return Reason.ZERO_SIGN if has_both_zeros(values, None).any() else Reason.NONE
