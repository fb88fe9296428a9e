"""Implements the classification losses."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...allowed import Allowance, Real, Reason
from ...dtypes import Array
from ...errors import InvalidInput, InvalidModel
from ...graphs.loading import Node
from ...shapes import axis_of
from ..formulas.softmax import log_probabilities, log_softmax_over, may_lose_small_ones, or_underflowed
from ..operators import FORMULA, Family

family = Family("losses")

_NO_SAMPLES = "0 for a mean of nothing"
_IGNORED = "a mean that counts ignored samples"


@family.operator(
    "NegativeLogLikelihoodLoss", FORMULA, unspecified=f"{_NO_SAMPLES}; before version 22, {_IGNORED}"
)
def negative_log_likelihood_loss(
    x: Real, target: Array, weight: Real | None = None, *, node: Node, **options: Any
) -> Allowance:
    return _loss(x, target, weight, may_count_ignored=node.version < 22, **options)


@family.operator(
    "SoftmaxCrossEntropyLoss",
    FORMULA,
    unspecified=f"{_NO_SAMPLES}; no scores; before version 13, {_IGNORED}; as LogSoftmax",
)
def softmax_cross_entropy_loss(
    scores: Real, labels: Array, weights: Real | None = None, *, node: Node, **options: Any
) -> tuple[Allowance, Allowance]:
    logarithm = log_softmax_over(scores, (axis_of(1, scores.ndim),), node)

    def loss_of(x: Real) -> Allowance:
        return _loss(x, labels, weights, may_count_ignored=node.version < 13, **options)

    loss = loss_of(logarithm)
    if may_lose_small_ones(node):
        loss = or_underflowed(loss, logarithm, loss_of)
    # The function body reshapes the scores in a way that fails when there are none: it gives no other value.
    loss = loss.or_else(loss, Reason.CONTRADICTION, scores.value.size == 0)
    return loss, log_probabilities(logarithm, node)


def _loss(
    x: Real,
    target: Array,
    weight: Real | None,
    *,
    may_count_ignored: bool,
    reduction: str,
    ignore_index: int | None = None,
) -> Allowance:
    if reduction not in ("none", "sum", "mean"):
        raise InvalidModel(f"The reduction {reduction!r} is not none, sum or mean.")
    classes = x.shape[axis_of(1, x.ndim)]
    weights = Real(np.ones(classes), x.dtype) if weight is None else weight
    if target.shape != x.shape[:1] + x.shape[2:] or weights.shape != (classes,):
        raise InvalidInput(f"The targets or weights do not fit an input of shape {list(x.shape)}.")
    target = target.astype(np.int64)
    counted = np.ones(target.shape, np.bool_) if ignore_index is None else target != ignore_index
    known = (target >= 0) & (target < classes)
    if (counted & ~known).any():
        raise InvalidInput(f"The target {target[counted & ~known][0]} is not one of {classes} classes.")
    label = np.where(known, target, 0)

    def of_labels(part: Array) -> Array:
        return np.where(counted, np.take_along_axis(part, label[:, np.newaxis], 1)[:, 0], 0)

    def weights_at(where: Array) -> Real:
        return weights.move(lambda part: np.where(where, part[label], 0))

    loss = -x.move(of_labels) * weights_at(counted)
    if reduction != "mean":
        return (loss if reduction == "none" else loss.sum()).allowance()
    mean = _weighted_mean(loss, weights_at(counted))
    if counted.all() or not (x.bounded and may_count_ignored):
        return mean
    # The text divides by all samples. The function body leaves the ignored out, and so do ONNX's own tests,
    # which are of the latest version.
    everything = weights_at(known | (weight is None))
    return mean.or_else(_weighted_mean(loss, everything), Reason.CONTRADICTION)


def _weighted_mean(loss: Real, weights: Real) -> Allowance:
    is_weightless = not any(np.any(end) for end in weights.span) and weights.reason is None
    if is_weightless:  # a sum of zeros has no rounding error that could stand in as the divisor
        return (loss.sum() / 0.0).allowance().or_else(0.0, Reason.EMPTY_REDUCTION)
    return (loss.sum() / weights.sum()).allowance()
