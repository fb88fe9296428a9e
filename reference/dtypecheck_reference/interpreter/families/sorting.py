"""Implements the operators that put elements in order."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ...allowed import Allowance, Reason, monotone
from ...allowed.rounding import is_subnormal, widened
from ...dtypes import Array, DType, Kind, dtype_of
from ...errors import InvalidInput
from ...shapes import axis_of
from ...traits import Trait
from ..operators import Family, ints
from ..ordering.ranking import doubts, has_both_zeros, in_slice, misplaced, order_of

family = Family("sorting")


@family.operator(
    "TopK",
    unspecified="with NaN, any K elements of that slice; -0 against +0; "
    "with sorted=0, the order of the chosen elements",
    traits=Trait.CHOOSES | Trait.ALONG_AN_AXIS,
    sized_by=(1,),
)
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
        # A sort that compares with NaN may misplace the numbers too.
        values = values.unspecified(in_slice(np.isnan(points), axis), Reason.NAN_ORDER)
    in_order = bool(sorted) or counts[0] < 2
    if in_order and values.reason is None and indices.reason is None:
        return values, indices
    wrong_value = partial(_wrong_value, x, values, axis, in_order)
    wrong_index = partial(_wrong_index, x, values, indices, axis, in_order)
    return (
        replace(values.unspecified(not in_order, Reason.NOT_STATED), check=wrong_value),
        replace(indices.unspecified(not in_order, Reason.NOT_STATED), check=wrong_index),
    )


def _wrong_value(x: Allowance, top: Allowance, axis: int, in_order: bool, actual: Array) -> str | None:
    unranked = np.zeros(top.shape, np.bool_) if top.reason is None else top.reason != 0
    if not in_order:
        low, high = (np.sort(end, axis) for end in top.spans[-1])
        rising = np.sort(widened(actual), axis)
        if (~((low <= rising) & (rising <= high)) & ~unranked).any():
            return "these are not the top K elements in any order"
    has_nan = in_slice(unranked, axis) & ~in_slice(x.uncertain(), axis)
    if has_nan.any():
        slices = np.moveaxis(has_nan, axis, -1)[..., 0]
        given, chosen = (np.moveaxis(widened(part), axis, -1)[slices] for part in (x.value, actual))
        if any(
            _tally(some, x.dtype) - _tally(all_, x.dtype) for some, all_ in zip(chosen, given, strict=True)
        ):
            return "these are not K elements of the input"
    return None


def _tally(values: Array, dtype: DType) -> Counter[float | None]:
    flushed = np.where(is_subnormal(values, dtype), 0.0, values)
    return Counter(None if math.isnan(number) else number for number in flushed.tolist())


def _wrong_index(
    x: Allowance, top: Allowance, indices: Allowance, axis: int, in_order: bool, actual: Array
) -> str | None:
    rising = np.sort(actual, axis)
    if ((actual < 0) | (actual >= x.shape[axis])).any() or (np.diff(rising, axis=axis) == 0).any():
        return "these are not K different positions along the axis"
    if not actual.size:
        return None
    wrong = misplaced(x.flushable(), top, actual, axis, in_order)
    wrong = wrong if top.reason is None else wrong & (top.reason == 0)
    wrong |= (rising != np.sort(indices.value, axis)) & ~in_slice(indices.uncertain(), axis)
    return "these are not the positions of the top K elements" if wrong.any() else None


@family.operator(
    "Unique",
    unspecified="NaNs apart or as one, first or last; -0 apart from +0; subnormals as zeros; "
    "complex numbers by magnitude or unsorted",
    traits=Trait.FILTERS | Trait.ANY_EXTENTS,
    sized_by=(0,),
)
def unique(x: Array, *, sorted: int, axis: int | None = None) -> tuple[Allowance, ...]:
    x, along = (x.reshape(-1), 0) if axis is None else (x, axis_of(axis, x.ndim))
    is_complex = dtype_of(x).kind is Kind.COMPLEX
    parts = np.moveaxis(np.stack([x.real, x.imag], -1) if is_complex else x, along, 0)

    def outputs(keys: Array, in_order: bool, precedence: Array | None = None) -> list[Allowance]:
        first, inverse, counts = _groups(keys if precedence is None else keys[precedence])
        if precedence is not None:
            first, inverse = precedence[first], inverse[np.argsort(precedence)]
        if not in_order:
            order = np.argsort(first)
            first, inverse, counts = first[order], np.argsort(order)[inverse], counts[order]
        positions = (Allowance(part.astype(np.int64)) for part in (first, inverse, counts))
        return [Allowance(x.take(first, along)), *positions]

    values = widened(parts)
    results, unclear = outputs(values, bool(sorted)), _unclear_equality(parts)
    keys = list(_other_keys(parts)) if unclear else []
    readings = [outputs(key, bool(sorted)) for key in keys]
    if is_complex and unclear is Reason.NAN_ORDER:
        # NaN in either part may make the whole number NaN. The first or the least of them stands for all.
        whole = np.where(np.isnan(parts).any(-1, keepdims=True), parts.dtype.type(np.nan), parts)
        precedences = None, np.argsort(_groups(values)[1], kind="stable")
        readings += [outputs(key, bool(sorted), one) for key in _other_keys(whole) for one in precedences]
    if is_complex and sorted and len(results[1].value) > 1:
        real, imaginary = values[..., 0], values[..., 1]
        readings.append(outputs(np.stack([np.hypot(real, imaginary), np.arctan2(imaginary, real)], -1), True))
        readings += [outputs(key, False) for key in (values, *keys)]
    for y, *positions in readings:
        others = (y.flushable().either_zero(), *positions)  # any of the equal elements may stand for them
        pairs = zip(results, others, strict=True)
        results = [result.or_else(other, unclear or Reason.NOT_STATED) for result, other in pairs]
    return tuple(replace(result, shape_known=False) if unclear else result for result in results)


def _groups(slices: Array) -> tuple[Array, Array, Array]:
    """Sorts equal slices on axis 0 into groups. Returns their firsts, each slice's group, and the sizes."""
    ranks = np.unique(slices.reshape(-1), return_inverse=True)[1]
    rows = np.zeros((len(slices), 1 + math.prod(slices.shape[1:])), np.int64)  # numpy needs one column
    rows[:, 1:] = ranks.reshape(rows[:, 1:].shape)
    _, first, inverse, counts = np.unique(rows, True, True, True, axis=0)
    return first, inverse.reshape(-1), counts


def _other_keys(parts: Array) -> Iterator[Array]:
    """Yields, for each way to compare floats, integers that compare in that way."""
    values = widened(parts)
    is_nan, tiny = np.isnan(values), is_subnormal(values, dtype_of(parts))
    size, sign = np.abs(values).view(np.int64), np.where(np.signbit(values), np.int64(-1), np.int64(1))
    by_bits = np.where(sign < 0, ~size, size)
    numbers = [sign * size]
    numbers += [by_bits] if has_both_zeros(values, None).any() else []
    numbers += [np.where(tiny, np.int64(0), sign * size)] if tiny.any() else []
    beyond = np.full(values.shape, np.inf, np.float64).view(np.int64) + np.int64(1)
    place = np.arange(values.size, dtype=np.int64).reshape(values.shape)
    # As one or each apart; last or first. Or by their bits, as IEEE's total order has it.
    nans = [beyond, -beyond - 1, beyond + place, place - values.size - beyond, by_bits]
    for number, nan in itertools.product(numbers, nans if is_nan.any() else nans[:1]):
        yield np.where(is_nan, nan, number)


def _unclear_equality(parts: Array) -> Reason:
    dtype, values = dtype_of(parts), widened(parts)
    if not dtype.is_float:
        return Reason.NONE
    if np.isnan(values).any():
        return Reason.NAN_ORDER
    if is_subnormal(values, dtype).any():
        return Reason.FLUSHED_SUBNORMAL
    return Reason.ZERO_SIGN if has_both_zeros(values, None).any() else Reason.NONE
