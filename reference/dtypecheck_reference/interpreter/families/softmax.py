from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ...allowed import Allowance, Budget, Real, Reason, Tier, carry
from ...allowed.rounding import narrowed
from ...dtypes import Array
from ...model import Node
from ...shapes import axis_of
from ..operators import FORMULA, operator
from ..ranking import best_position

# The text takes the logarithm of a rounded probability, which may be near 1.
_LOG_OF_PROBABILITY = Budget(4, floor=1.0)


def normalised_axes(x: Real | Allowance, axis: int, node: Node) -> tuple[int, ...]:
    """Before version 13, the input is flattened to a matrix at `axis`."""
    axis = axis_of(axis, len(x.shape))
    return (axis,) if node.version >= 13 else tuple(range(axis, len(x.shape)))


def shifted(x: Real, axes: tuple[int, ...]) -> Real:
    """Less its maximum, as in the function body. Any shift would do, so this one has no error."""
    return x - Real(np.asarray(x.value.max(axes, keepdims=True, initial=-np.inf)), x.dtype)


def softmax_over(x: Real, axes: tuple[int, ...]) -> Real:
    powers = shifted(x, axes).exp()
    return powers / powers.sum(axes, keepdims=True)


def log_of_powers(lowered: Real, axes: tuple[int, ...]) -> Real:
    """log(sum(exp(x))) where the largest x is 0. Its value keeps terms that vanish beside that 1."""
    is_top = lowered.value == 0
    rest = np.where(is_top, 0.0, np.exp(lowered.value)).sum(axes, keepdims=True)
    value = np.log1p(rest + (is_top.sum(axes, np.float64, keepdims=True) - 1))
    return replace(lowered.exp().sum(axes, keepdims=True).log(), value=np.asarray(value))


def log_softmax_over(x: Real, axes: tuple[int, ...]) -> Real:
    lowered = shifted(x, axes)
    return lowered.apply(np.subtract, _LOG_OF_PROBABILITY, log_of_powers(lowered, axes))


def underflows(logarithm: Real) -> Array:
    """Where the probability is too small for the type, so that Log(Softmax(x)) loses it."""
    return np.isfinite(logarithm.value) & (logarithm.value < math.log(logarithm.dtype.smallest_normal))


def log_probabilities(logarithm: Real) -> Allowance:
    result, lost = logarithm.allowance(), underflows(logarithm) & logarithm.bounded
    result = result.also(-np.inf, Tier.UNSPECIFIED, lost, Reason.FLUSHED_SUBNORMAL)
    return result.also(logarithm.value + 1, Tier.UNSPECIFIED, lost)  # rounded up to a subnormal


@operator("Softmax", FORMULA)
def softmax(x: Real, *, axis: int, node: Node) -> Real:
    return softmax_over(x, normalised_axes(x, axis, node))


@operator("LogSoftmax", FORMULA, unspecified="minus infinity, where the probability underflows")
def log_softmax(x: Real, *, axis: int, node: Node) -> Allowance:
    return log_probabilities(log_softmax_over(x, normalised_axes(x, axis, node)))


@operator("Hardmax", unspecified="NaN; -0 against +0")
def hardmax(x: Allowance, *, axis: int, node: Node) -> Allowance:
    axes = normalised_axes(x, axis, node)
    if x.value.size == 0:
        return Allowance(x.value)
    shape = (math.prod(x.shape[: axes[0]]), -1, math.prod(x.shape[axes[-1] + 1 :]))
    rows = carry(lambda part: part.reshape(shape), x)
    best = best_position(rows, 1, largest=True)
    is_best = np.arange(rows.shape[1], dtype=np.int64)[:, np.newaxis] == best.value
    result = Allowance(narrowed(is_best.astype(np.float64), x.dtype)).inheriting(best.reason)
    return carry(lambda part: part.reshape(x.shape), result)
