"""Classification losses."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...allowed import Allowance, Real, Reason
from ...dtypes import Array
from ...errors import InvalidInput, InvalidModel
from ...shapes import axis_of
from ..alternatives import admitting
from ..operators import FORMULA, operator
from .softmax import log_probabilities, log_softmax_over, underflows

_MEANS = "a mean of nothing; whether ignored samples count in a mean"


@operator("NegativeLogLikelihoodLoss", FORMULA, unspecified=_MEANS)
def negative_log_likelihood_loss(
    x: Real, target: Array, weight: Real | None = None, *, reduction: str, ignore_index: int | None = None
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
    mean = (loss.sum() / weights_at(counted).sum()).allowance()
    if counted.all() or not x.bounded:
        return mean
    # The function body leaves ignored samples out of the divisor; the text divides by all.
    everything = weights_at(known | (weight is None)).sum()
    return admitting(mean, (loss.sum() / everything).allowance(), Reason.CONTRADICTION)


@operator(
    "SoftmaxCrossEntropyLoss", FORMULA, unspecified=f"a probability that underflows; no scores; {_MEANS}"
)
def softmax_cross_entropy_loss(
    scores: Real, labels: Array, weights: Real | None = None, **options: Any
) -> tuple[Allowance, Allowance]:
    logarithm = log_softmax_over(scores, (axis_of(1, scores.ndim),))
    usable = logarithm.unspecified(underflows(logarithm), Reason.FLUSHED_SUBNORMAL)
    loss = negative_log_likelihood_loss(usable, labels, weights, **options)
    # The function body reshapes the scores in a way that fails when there are none.
    return loss.unspecified(scores.value.size == 0, Reason.CONTRADICTION), log_probabilities(logarithm)
