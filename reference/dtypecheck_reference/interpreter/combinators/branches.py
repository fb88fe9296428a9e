"""Chooses between the two cases of a formula, where an inexact input may fall on either side."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ...allowed import Real, Reason
from ...allowed.masks import anywhere
from ...allowed.radii import Radii
from ...allowed.rounding import nearest
from ...dtypes import Array


def picking(condition: Array) -> Callable[[Array, Array], Array]:
    """Returns a function for `move` and `carry` that takes its first operand where the condition holds."""
    return lambda first, second: np.asarray(np.where(condition, first, second))


def where(condition: Array, chosen: Real, otherwise: Real) -> Real:
    """Chooses between two formulas by a condition that is certain."""
    return chosen.move(picking(condition), otherwise)


def if_below(
    x: Real, threshold: float, then: Real | float, otherwise: Real | float, *, defines_nan: bool = False
) -> Real:
    """Returns `then` where x < threshold. A runtime may round the threshold to the type of `x` first.

    `defines_nan` is for a text that says "otherwise", and so gives NaN the second case.
    """
    x = x.rounded
    first, second = (y if isinstance(y, Real) else Real.constant(y, x.dtype) for y in (then, otherwise))
    below = x.value < threshold
    result = first.move(picking(below), second)
    if not (x.bounded and result.bounded):
        return Real(result.value, result.dtype, bounded=False)
    x = x.or_non_finite(Reason.NOT_A_NUMBER, np.isnan(x.value) & (not defines_nan))
    for reason, here in _regions(x):
        result = result.unspecified(here & x.takes_anything, reason)
        result = result.or_non_finite(reason, here & x.alternatives.non_finite)
        for branch in (first, second):  # an alternative may fall on either side
            result = result.or_else(branch, reason, here & x.confined)

    slack = abs(float(nearest(np.asarray(threshold), x.dtype)) - threshold)
    gap = np.abs(x.value - threshold)
    doubts = (x.radii or Radii()).map(lambda radius: (radius + slack > 0) & (gap <= radius + slack))
    if not any(anywhere(doubt) for doubt in doubts):
        return result
    other = second.rounded.move(picking(below), first.rounded)
    jump = np.where(other.value == result.value, 0.0, np.abs(other.value - result.value))
    bridged = np.isfinite(jump)

    def reaching_over(doubt: Array, own: Any, far: Any) -> Array:
        return np.where(doubt & bridged, np.maximum(own, jump + far), own)

    radii = Radii(*map(reaching_over, doubts, result.radii or Radii(), other.radii or Radii()))
    result = replace(result, radii=radii)
    for reason, here in _regions(other):
        result = result.or_else(other, reason, here & doubts.hazard)
    result = result.or_else(other, Reason.ILL_CONDITIONED, (doubts.hazard | doubts.coarse) & ~bridged)
    return replace(result, hazard=max(result.hazard, x.hazard))


def if_above(
    x: Real, threshold: float, then: Real | float, otherwise: Real | float, *, defines_nan: bool = False
) -> Real:
    """Returns `then` where x > threshold, as `if_below` does for the other side."""
    return if_below(-x, -threshold, then, otherwise, defines_nan=defines_nan)


def _regions(x: Real) -> list[tuple[Reason, Array]]:
    """Returns each reason that a rounded `x` has, with the elements that have it."""
    codes = () if x.reason is None else np.unique(x.reason)
    return [(Reason(int(code)), x.reason == code) for code in codes if code]
