"""Allowances for results that may be one of several, or whose very shape is open."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..allowed import Allowance, Band, Reason, carry
from ..allowed.rounding import greater, lesser, widened
from ..dtypes import STRING, Array, Kind

_MOST_WRITERS = 64  # each costs a copy of the tensor


def open_shape(result: Allowance, reason: Reason) -> Allowance:
    return replace(result, shape_known=False).unspecified(True, reason) if reason else result


def or_rival(result: Allowance, other: Allowance, reason: Reason, where: Array | bool = True) -> Allowance:
    """As `or_else`, but only where the other reading makes a difference."""
    if other.shape != result.shape:
        return result.or_else(other, reason)
    ours, theirs = widened(result.value), widened(other.value)
    differs = (ours != theirs) & ((ours == ours) | (theirs == theirs))
    if result.dtype.is_float:
        differs = differs | ((ours == 0) & (np.signbit(ours) != np.signbit(theirs)))
    if other.bands is not None:
        for own, their in zip(result.spans[-1], other.bands[-1], strict=True):
            differs = differs | ((own != their) & (their == their))
    if (codes := other.open_codes) is not None:
        differs = differs | (codes != 0)
    return result.or_else(other, reason, differs & where)


def either(first: Allowance, second: Allowance, where: Array) -> Allowance:
    """At `where`, rounding decides between the two. Elsewhere they are the same."""
    if first.dtype is STRING or first.dtype.kind is Kind.COMPLEX:
        return or_rival(first, second, Reason.TIE, where)
    apart = np.isnan(widened(first.value)) | np.isnan(widened(second.value))  # no band holds NaN
    bands = tuple(
        Band(np.where(apart, a.low, lesser(a.low, b.low)), np.where(apart, a.high, greater(a.high, b.high)))
        for a, b in zip(first.spans, second.spans, strict=True)
    )
    if second.readings:
        apart = apart | (second.open_codes != 0)
    return or_rival(replace(first.inheriting(second.reason), bands=bands), second, Reason.TIE, where & apart)


def any_writer(places: Array, updates: Allowance) -> tuple[Array, Allowance]:
    """The places that are written, and what each then holds: by convention the last update, or any."""
    order = np.argsort(places, axis=None, kind="stable")
    written, starts, counts = np.unique(places.reshape(-1)[order], return_index=True, return_counts=True)

    def before_last(steps: int) -> Allowance:
        chosen = order[starts + np.maximum(counts - 1 - steps, 0)]
        return carry(lambda part: part.reshape(-1)[chosen], updates)

    result = before_last(0)
    for steps in range(1, min(int(counts.max(initial=0)), _MOST_WRITERS)):
        result = result.or_else(before_last(steps), Reason.WRITE_ORDER, counts > steps)
    return written, result.unspecified(counts > _MOST_WRITERS, Reason.WRITE_ORDER)


def or_no_maximum(
    result: Allowance, where: Array | bool, reason: Reason = Reason.EMPTY_REDUCTION
) -> Allowance:
    """What a search for the largest of nothing may start from."""
    dtype = result.dtype
    for start in (0, dtype.min, *((-np.inf, np.nan) if dtype.is_float else ())):
        result = result.or_else(start, reason, where)
    return result


def or_spelled_zero(result: Allowance, where: Array) -> Allowance:
    """A string that is set to zero is empty by convention."""
    if result.dtype is not STRING:
        return result
    return result.or_else(Allowance(np.full(result.shape, "0", object)), Reason.NOT_STATED, where)


def or_any_element(result: Allowance, source: Allowance, where: Array, reason: Reason) -> Allowance:
    """For an element that is picked from an unknown place: it is within the range of them all."""
    if not where.any():
        return result
    if result.dtype is STRING or result.dtype.kind is Kind.COMPLEX or source.open_codes is not None:
        return result.unspecified(where, reason)
    low, high = source.spans[-1]
    result = result.or_between(np.fmin.reduce(low, None), np.fmax.reduce(high, None), reason, where)
    if result.dtype.is_float:
        result = result.or_between(-0.0, 0.0, reason, where & (low == 0).any())
        return result.or_else(np.nan, reason, where & np.isnan(low).any())
    return result
