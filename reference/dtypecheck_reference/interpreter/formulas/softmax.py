"""Computes Softmax and its logarithm, which attention, losses and classifiers use too."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...allowed import Allowance, ErrorBudget, Real, Reason
from ...allowed.alternatives import Span
from ...allowed.radii import Radii
from ...allowed.rounding import widened
from ...dtypes import Array
from ...graphs.loading import Node

# The text takes the logarithm of a rounded probability, which may be near 1.
_LOG_OF_PROBABILITY = ErrorBudget(4, floor=1.0)
_POWER_AND_LOG = 16  # roundings: 4 ULP each


def shifted(x: Real, axes: tuple[int, ...]) -> Real:
    """Subtracts the maximum, as the function body does. Any shift would do, so this one has no error."""
    return x - Real(np.asarray(x.value.max(axes, keepdims=True, initial=-np.inf)), x.dtype)


def softmax_over(x: Real, axes: tuple[int, ...]) -> Real:
    powers = shifted(x, axes).exp()
    result = powers / powers.sum(axes, keepdims=True)
    # Whatever stands in for a power is part of the sum too, so a finite share stays between 0 and 1.
    shares = tuple(Span(*np.clip(np.broadcast_arrays(*span), 0.0, 1.0)) for span in result.alternatives.spans)
    result = replace(result, alternatives=result.alternatives._replace(spans=shares))
    return result.or_between(0.0, 1.0, Reason.NOT_A_NUMBER, _is_infinite_top(x, axes))


def _is_infinite_top(x: Real, axes: tuple[int, ...]) -> Array:
    """Finds the elements that share the probability in the limit, where the formula itself gives NaN."""
    return np.asarray(np.isinf(x.value) & (x.value == x.value.max(axes, keepdims=True, initial=-np.inf)))


def log_of_powers(lowered: Real, axes: tuple[int, ...]) -> Real:
    """Returns log(sum(exp(x))) where the largest x is 0. Its value keeps terms that vanish beside that 1."""
    is_top = lowered.value == 0
    rest = np.where(is_top, 0.0, np.exp(lowered.value)).sum(axes, keepdims=True)
    value = np.log1p(rest + (is_top.sum(axes, np.float64, keepdims=True) - 1))
    return replace(lowered.exp().sum(axes, keepdims=True).log(), value=np.asarray(value))


def log_softmax_over(x: Real, axes: tuple[int, ...], node: Node) -> Real:
    lowered = shifted(x, axes)
    result = lowered.apply(np.subtract, _LOG_OF_PROBABILITY, log_of_powers(lowered, axes))
    if not may_lose_small_ones(node):
        result = _precise_near_zero(result, lowered, axes)
    least = -math.log(max(x.count(axes), 1))
    return result.or_between(least, 0.0, Reason.NOT_A_NUMBER, _is_infinite_top(x, axes))


def _precise_near_zero(logarithm: Real, lowered: Real, axes: tuple[int, ...]) -> Real:
    """The function body rounds a probability near 1, and so loses a logarithm that ONNX's own tests keep."""
    radii, dtype = logarithm.radii, logarithm.dtype
    if radii is None:
        return logarithm
    size, count = np.abs(logarithm.value), logarithm.count(axes)
    doubt = np.where(np.exp(lowered.value) > 0, (lowered.rounded.radii or Radii()).error, 0.0)
    share = max(2.0 ** (-dtype.precision / 2), (count + _POWER_AND_LOG) * 2.0**-dtype.precision)
    error = size * (share + np.expm1(2 * doubt.max(axes, keepdims=True, initial=0.0)))
    error = error + count * dtype.smallest_subnormal
    is_lost = (size >= dtype.smallest_normal) & (size < 0.5) & (error < radii.error)
    if not is_lost.any():
        return logarithm
    radii = radii._replace(error=np.where(is_lost, error, radii.error))
    return replace(logarithm, radii=radii, hazard=Reason.CONTRADICTION)


def underflows(logarithm: Real) -> Array:
    """Tells where the probability is too small for the type, so that Log(Softmax(x)) loses it."""
    is_small = logarithm.value < math.log(logarithm.dtype.smallest_normal)
    return np.asarray(np.isfinite(logarithm.value) & is_small & logarithm.bounded)


def may_lose_small_ones(node: Node) -> bool:
    """From version 13, the function body and ONNX's own tests keep the logarithm of any probability."""
    return node.version < 13


def log_of_rounded(logarithm: Real, upward: bool) -> Real:
    """Returns the logarithm of a probability that underflowed to the subnormal above it, or the one below."""
    step = logarithm.dtype.smallest_subnormal
    steps = np.exp(logarithm.value - math.log(step))
    rounded = np.log(
        np.floor(steps + 0.5) + (steps > 0.25) if upward else np.maximum(np.ceil(steps - 1.5), 1)
    )
    moved = np.where(steps > 0.25, rounded + math.log(step), logarithm.value)
    return replace(logarithm, value=np.where(underflows(logarithm), moved, logarithm.value))


def or_underflowed(result: Allowance, logarithm: Real, finish: Callable[[Real], Allowance]) -> Allowance:
    """Also allows what the monotone `finish` makes of the logarithms of probabilities that underflow."""
    lost = underflows(logarithm)
    if not lost.any():
        return result
    flushed = finish(replace(logarithm, value=np.where(lost, -np.inf, logarithm.value)))
    differs = widened(flushed.value) != widened(result.value)
    (low_a, high_a), (low_b, high_b) = (
        finish(log_of_rounded(logarithm, up)).spans[-1] for up in (False, True)
    )
    result = result.or_between(
        np.fmin(low_a, low_b), np.fmax(high_a, high_b), Reason.FLUSHED_SUBNORMAL, differs
    )
    return result.or_else(flushed, Reason.FLUSHED_SUBNORMAL, differs)


def log_probabilities(logarithm: Real, node: Node) -> Allowance:
    result = logarithm.allowance()
    return or_underflowed(result, logarithm, Real.allowance) if may_lose_small_ones(node) else result
