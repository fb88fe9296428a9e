"""Measures how far two sets of values lie apart."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dtypecheck_reference.allowed import Allowed
from dtypecheck_reference.allowed.rounding import widened
from dtypecheck_reference.dtypes import Array, dtype_of
from dtypecheck_reference.spread.limits import FINEST, Samples
from dtypecheck_reference.tensors import Value

from ...judging.outputs.elements import same_elements
from ...judging.outputs.grading import judge
from ...support.nested import flattened
from ..evaluating.slabs import regions_of
from .limits import within_spread

UNBOUNDED = sys.float_info.max  # It stands for infinity, which JSON lacks.
# From here down, a value is a mask, which only has to be very low. In float16, some stop at the second.
LOWEST_UNMASKED, _LOWEST_UNMASKED_IN_FLOAT16 = -1e9, -1e4
_MOST_MASK_VALUES = 64  # Low values that vary more than this are data.
_MOST_AT_ONCE = 2**22


class Drift(NamedTuple):
    """Says how far the floats of some outputs are off. If a finite one is lost, `relative` is unbounded."""

    largest: float  # This is the largest difference between two finite elements.
    # This is the root mean square of the differences over that of the values, in the worst tensor.
    relative: float
    unequal: int = 0  # So many elements differ where no tolerance applies. Only `difference_of` counts them.


def near(value: Value, precision: int, rule: str, *, defer: bool = False) -> Allowed:
    """Allows what half the bits of that precision cannot tell from the value."""
    return within_spread(value, Samples(), precision, rule, defer=defer)


def agrees(expected: Sequence[Value], actual: Sequence[Value], precision: int = FINEST) -> bool:
    """Tells whether they have the same types and shapes, and values that are `near`."""
    allowed = [near(value, precision, "") for value in expected]
    return not judge(allowed, actual, [""] * len(allowed)).verdict.fails(strict=True)


def have_same_forms(expected: Sequence[Value], actual: Sequence[Value]) -> bool:
    """Tells whether their tensors have the same types and shapes."""
    ours, theirs = ([(dtype_of(x), x.shape) for x in flattened(values)] for values in (expected, actual))
    return ours == theirs


def are_same(expected: Sequence[Value], actual: Sequence[Value]) -> bool:
    """Tells whether they are the same bit for bit, except that all NaNs are equal."""
    pairs = zip(flattened(expected), flattened(actual), strict=False)
    return have_same_forms(expected, actual) and all(same_elements(*pair).all() for pair in pairs)


def drift_of(expected: Sequence[Value], actual: Sequence[Value]) -> Drift | None:
    """Returns None if there are no floats to compare."""
    drifts = [
        _ordinary_drift(wanted, got) or _drift(wanted, got)
        for wanted, got in zip(flattened(expected), flattened(actual), strict=False)
        if wanted.shape == got.shape and dtype_of(wanted).is_float and dtype_of(got).is_float
    ]
    return Drift(*map(max, zip(*drifts, strict=True))) if drifts else None


def difference_of(wanted: Array, got: Array) -> Drift:
    """Compares two tensors of any types, from two models. Two masks are equal, however low each is.

    Anything but floats has to be equal; `relative` is then the root of the share that is not.
    """
    if wanted.shape != got.shape:
        return Drift(0.0, UNBOUNDED, wanted.size)
    if not (dtype_of(wanted).is_float and dtype_of(got).is_float):
        is_same = same_elements(wanted, got) if wanted.dtype == got.dtype else widened(wanted) == widened(got)
        unequal = wanted.size - int(np.count_nonzero(is_same))
        return Drift(0.0, math.sqrt(unequal / (wanted.size or 1)), unequal)
    if drift := _ordinary_drift(wanted, got):
        return drift
    ours, theirs = widened(wanted), widened(got)
    is_mask = (ours <= LOWEST_UNMASKED) & (theirs <= _LOWEST_UNMASKED_IN_FLOAT16)
    if is_mask.any() and len(np.unique(ours[is_mask].astype(np.float32))) <= _MOST_MASK_VALUES:
        ours, theirs = np.where(is_mask, 0.0, ours), np.where(is_mask, 0.0, theirs)
    is_special = ~(np.isfinite(ours) & np.isfinite(theirs))
    unequal = int(np.count_nonzero(is_special & (ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs))))
    drift = _drift(ours, theirs)
    return Drift(drift.largest, UNBOUNDED, unequal) if unequal else drift


def error_text(relative_error: float) -> str:
    return "inf" if relative_error == UNBOUNDED else f"{relative_error:.2g}"


def distance_text(relative_error: float, spread: float | None) -> str:
    rounding = f" (rounding alone gives {error_text(spread)})" if spread else ""
    return f"relative error {error_text(relative_error)} from the interpreter{rounding}"


def _ordinary_drift(wanted: Array, got: Array) -> Drift | None:
    """Measures quickly in float32, or returns None if that could overflow or vanish, or there is a mask."""
    if wanted.itemsize > 4 or got.itemsize > 4 or wanted.size > _MOST_AT_ONCE:
        return None
    with np.errstate(all="ignore"):
        ours = wanted.astype(np.float32, copy=False).ravel()
        gaps = ours - got.astype(np.float32, copy=False).ravel()
        size, error = math.sqrt(np.dot(ours, ours)), math.sqrt(np.dot(gaps, gaps))
    if not (1e-9 < size < -LOWEST_UNMASKED and error < math.inf):
        return None
    return Drift(max(float(gaps.max()), -float(gaps.min())) + 0.0, error / size)


def _drift(wanted: Array, got: Array) -> Drift:
    largest = error = size = 0.0
    is_lost = False
    with np.errstate(all="ignore"):
        for ours, theirs in zip(_widened_slabs(wanted), _widened_slabs(got), strict=True):
            gaps = np.abs(ours - theirs)
            is_finite = np.isfinite(gaps)
            largest = max(largest, float(gaps.max(initial=0.0, where=is_finite)))
            error = math.hypot(error, _norm(gaps[is_finite]))
            is_lost |= bool((np.isfinite(ours) & ~is_finite).any())
            size = math.hypot(size, _norm(ours[is_finite]))
    return Drift(largest, UNBOUNDED if is_lost else min(error / (size or error or 1.0), UNBOUNDED))


def _norm(points: Array) -> float:
    unit = float(np.abs(points).max(initial=0.0)) or 1.0  # This keeps the squares from overflowing.
    return unit * float(np.linalg.norm(points / unit))


def _widened_slabs(tensor: Array) -> Iterator[Array]:
    return (np.atleast_1d(widened(np.asarray(tensor[region]))) for region in regions_of(tensor.shape))
