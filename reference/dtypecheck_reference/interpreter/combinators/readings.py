"""Adds other readings of the spec to an allowance, also those that give another shape."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...allowed import Allowance, Band, Reason, Tier, carry
from ...allowed.rounding import greater, lesser, narrowed, widened
from ...dtypes import STRING, Array, Kind

_MOST_WRITERS = 64  # each costs a copy of the tensor


def open_shape(result: Allowance, reason: Reason) -> Allowance:
    return replace(result, shape_known=False).unspecified(True, reason) if reason else result


def or_other_formula(result: Allowance, other: Allowance, hazard: Reason = Reason.NONE) -> Allowance:
    """Also allow what another formula gives: as `unspecified` if there is a `hazard`, else as a pass."""
    bands = list(result.spans)
    is_open = np.isnan(widened(other.value)) | (other.reason is not None and other.reason != 0)
    for tier in range(Tier.UNSPECIFIED if hazard else Tier.PASS, len(Tier)):
        ours, theirs = bands[tier], other.spans[min(tier, Tier.UNSPECIFIED)]
        bands[tier] = Band(
            np.where(is_open, ours.low, lesser(ours.low, theirs.low)),
            np.where(is_open, ours.high, greater(ours.high, theirs.high)),
        )
    result = replace(result, bands=tuple(bands), hazard=hazard or result.hazard)
    result = replace(result, readings=result.readings + other.readings)
    only_ours_is_nan = np.isnan(widened(result.value)) & ~np.isnan(widened(other.value))
    result = result.or_else(other, hazard or Reason.NOT_A_NUMBER, only_ours_is_nan)
    if hazard and other.reason is not None:
        return result.unspecified((other.reason != 0) & (result.reason is None or result.reason == 0), hazard)
    return result.inheriting(other.reason)


def exactly(result: Allowance, where: Array | bool, value: Array | float) -> Allowance:
    """Sets the result to `value` at `where`, since the spec names it whatever the formula gives."""
    if not np.any(where):
        return result
    named = Allowance(narrowed(np.broadcast_to(value, result.shape), result.dtype))
    return carry(lambda fixed, usual: np.asarray(np.where(where, fixed, usual)), named, result)


def or_if_different(
    result: Allowance, other: Allowance, reason: Reason, where: Array | bool = True
) -> Allowance:
    """Adds a reading as `or_else` does, but only where it makes a difference."""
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
        return or_if_different(first, second, Reason.TIE, where)
    apart = np.isnan(widened(first.value)) | np.isnan(widened(second.value))  # no band holds NaN
    bands = tuple(
        Band(np.where(apart, a.low, lesser(a.low, b.low)), np.where(apart, a.high, greater(a.high, b.high)))
        for a, b in zip(first.spans, second.spans, strict=True)
    )
    if second.readings:
        apart = apart | (second.open_codes != 0)
    return or_if_different(
        replace(first.inheriting(second.reason), bands=bands), second, Reason.TIE, where & apart
    )


def any_writer(places: Array, updates: Allowance) -> tuple[Array, Allowance]:
    """Returns the written places and their values. The last update wins by convention, but any may."""
    order = np.argsort(places, axis=None, kind="stable")
    written, starts, counts = np.unique(places.reshape(-1)[order], return_index=True, return_counts=True)

    def before_last(steps: int) -> Allowance:
        chosen = order[starts + np.maximum(counts - 1 - steps, 0)]
        return carry(lambda part: part.reshape(-1)[chosen], updates)

    result = before_last(0)
    if updates.is_exact and len(written) < len(order):  # The order of equal writes does not matter.
        counts = np.where(_are_all_equal(updates.value.reshape(-1)[order], starts, counts), 1, counts)
    for steps in range(1, min(int(counts.max(initial=0)), _MOST_WRITERS)):
        result = result.or_else(before_last(steps), Reason.WRITE_ORDER, counts > steps)
    return written, result.unspecified(counts > _MOST_WRITERS, Reason.WRITE_ORDER)


def _are_all_equal(values: Array, starts: Array, counts: Array) -> Array:
    """Tells for each run of values whether all have the bits of its first."""
    rows = values[:, None] if values.dtype == object else values.view(np.uint8).reshape(len(values), -1)
    return np.logical_and.reduceat((rows == np.repeat(rows[starts], counts, 0)).all(1), starts)


def or_no_maximum(
    result: Allowance, where: Array | bool, reason: Reason = Reason.EMPTY_REDUCTION
) -> Allowance:
    """Also allows, at `where`, each value from which a search for a maximum may start."""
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
    """Also allows, at `where`, any value in the range of `source`, since the place read is unknown."""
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
