"""Bounds a maximum or minimum, for which the spec leaves NaN, the two zeros and subnormals open."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from ...allowed import Allowance, Reason, Tier, monotone
from ...allowed.rounding import widened
from ...dtypes import Array


def selected(
    choose: Callable[..., Array], *inputs: Allowance, reasons: Callable[..., Array] | None = None
) -> Allowance:
    """Returns a maximum or minimum. `choose` works on `widened` values and lets NaN win."""
    if not inputs[0].dtype.is_float:
        return monotone(choose, *inputs, reasons=reasons)
    inputs = tuple(item.flushable() for item in inputs)
    result = monotone(choose, *inputs, reasons=reasons).either_zero()
    met_nan = np.isnan(widened(result.value))
    return _or_without_nan(result, met_nan, choose, inputs) if met_nan.any() else result


def _or_without_nan(
    result: Allowance, met_nan: Array, choose: Callable[..., Array], inputs: Sequence[Allowance]
) -> Allowance:
    """NaN may lose. As it fails every comparison, it may also displace the best so far and then lose.

    So any other candidate may come out, or the value that a search starts from and pads with.
    """
    gaps = [np.isnan(widened(item.value)) for item in inputs]
    lows, highs = zip(*(item.spans[Tier.UNSPECIFIED] for item in inputs), strict=True)

    def chosen(values: Iterable[Array | float], fill: float) -> Array:
        return np.asarray(choose(*(np.where(gap, fill, x) for gap, x in zip(gaps, values, strict=True))))

    zeros = [0.0] * len(gaps)
    for fill, limit in ((-np.inf, result.dtype.min), (np.inf, result.dtype.max)):
        loses = met_nan & (chosen(zeros, fill) != fill)
        best, worst = (highs, lows) if fill < 0 else (lows, highs)
        ends = chosen(best, fill), -chosen((-end for end in worst), fill)
        low, high = np.minimum(*ends), np.maximum(*ends)
        result = result.or_between(-(0.0 - low), high + 0.0, Reason.NAN_ORDER, loses)
        starts_here = met_nan & (chosen(zeros, -fill) == -fill)
        for start in (fill, limit):
            result = result.or_else(start, Reason.NAN_ORDER, starts_here)
    return result
