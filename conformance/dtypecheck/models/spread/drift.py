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
from dtypecheck_reference.tensors import Value

from ...judging.outputs.elements import same_elements
from ...judging.outputs.grading import judge
from ...support.nested import flattened
from ..evaluating.slabs import regions_of
from .limits import FINEST, Samples, within_spread

_UNBOUNDED = sys.float_info.max  # It stands for infinity, which JSON lacks.


class Drift(NamedTuple):
    """Says how far the floats of some outputs are off. If a finite one is lost, `relative` is unbounded."""

    largest: float  # This is the largest difference between two finite elements.
    # This is the root mean square of the differences over that of the values, in the worst tensor.
    relative: float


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
        _drift(wanted, got)
        for wanted, got in zip(flattened(expected), flattened(actual), strict=False)
        if wanted.shape == got.shape and dtype_of(wanted).is_float and dtype_of(got).is_float
    ]
    return Drift(*map(max, zip(*drifts, strict=True))) if drifts else None


def error_text(relative_error: float) -> str:
    return "inf" if relative_error == _UNBOUNDED else f"{relative_error:.2g}"


def distance_text(relative_error: float, spread: float | None) -> str:
    rounding = f" (rounding alone gives {error_text(spread)})" if spread else ""
    return f"relative error {error_text(relative_error)} from the interpreter{rounding}"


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
    return Drift(largest, _UNBOUNDED if is_lost else min(error / (size or error or 1.0), _UNBOUNDED))


def _norm(points: Array) -> float:
    unit = float(np.abs(points).max(initial=0.0)) or 1.0  # This keeps the squares from overflowing.
    return unit * float(np.linalg.norm(points / unit))


def _widened_slabs(tensor: Array) -> Iterator[Array]:
    return (np.atleast_1d(widened(np.asarray(tensor[region]))) for region in regions_of(tensor.shape))
