"""Implements Softmax, LogSoftmax and Hardmax."""

from __future__ import annotations

import math

from ...allowed import Allowance, Real, carry
from ...graphs.loading import Node
from ...shapes import axis_of
from ...traits import Trait
from ..formulas.softmax import log_probabilities, log_softmax_over, softmax_over
from ..operators import FORMULA, Family
from ..ordering.arg_extrema import ArgExtremum

family = Family("softmax")


def normalised_axes(x: Real | Allowance, axis: int, node: Node) -> tuple[int, ...]:
    """Before version 13, the input is flattened to a matrix at `axis`."""
    axis = axis_of(axis, len(x.shape))
    return (axis,) if node.version >= 13 else tuple(range(axis, len(x.shape)))


@family.operator("Softmax", FORMULA, traits=Trait.ALONG_AN_AXIS)
def softmax(x: Real, *, axis: int, node: Node) -> Real:
    return softmax_over(x, normalised_axes(x, axis, node))


@family.operator(
    "LogSoftmax",
    FORMULA,
    unspecified="before version 13, the logarithm of a probability that has underflowed; "
    "from then on, what the function body loses of one near 1",
    traits=Trait.ALONG_AN_AXIS,
)
def log_softmax(x: Real, *, axis: int, node: Node) -> Allowance:
    return log_probabilities(log_softmax_over(x, normalised_axes(x, axis, node), node), node)


@family.operator(
    "Hardmax",
    unspecified="with NaN, any one element or none; -0 against +0",
    traits=Trait.ALONG_AN_AXIS | Trait.JUMPS,
)
def hardmax(x: Allowance, *, axis: int, node: Node) -> Allowance:
    axes = normalised_axes(x, axis, node)
    if x.value.size == 0:
        return Allowance(x.value)
    shape = (math.prod(x.shape[: axes[0]]), -1, math.prod(x.shape[axes[-1] + 1 :]))
    rows = carry(lambda part: part.reshape(shape), x)
    return ArgExtremum.of(rows, largest=True).one_hot(x.shape, x.dtype)
