"""Lowers the classification losses."""

from __future__ import annotations

from typing import Any

from ...dtypes import INT64
from .. import ir
from ..ir import Tensor
from ..lowering import lowering
from .softmax import log_softmax_over


@lowering("NegativeLogLikelihoodLoss")
def negative_log_likelihood_loss(
    x: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    reduction: str,
    ignore_index: int | None = None,
) -> Tensor:
    ir.require(reduction in ("none", "sum", "mean"), f"The reduction {reduction!r} is not none, sum or mean.")
    fits = x.rank > 1 and target.shape == x.shape[:1] + x.shape[2:]
    fits = fits and (weight is None or weight.shape == x.shape[1:2])
    ir.require(fits, f"The targets or weights do not fit an input of shape {list(x.shape)}.")
    counted = ir.full(target.shape, True) if ignore_index is None else target.cast(INT64) != ignore_index
    label = ir.where(counted, target.cast(INT64), 0).stored()
    sample, *rest = ir.indices(target.shape)
    weights = ir.where(counted, 1.0 if weight is None else weight[label].double(), 0.0).stored()
    loss = (-ir.where(counted, x[sample, label, *rest].double(), 0.0) * weights).stored()
    if reduction == "none":
        return loss
    total = ir.total(loss, keepdims=False)
    return total if reduction == "sum" else total / ir.total(weights, keepdims=False)


@lowering("SoftmaxCrossEntropyLoss")
def softmax_cross_entropy_loss(
    scores: Tensor, labels: Tensor, weights: Tensor | None = None, **options: Any
) -> tuple[Tensor, Tensor]:
    logarithm = log_softmax_over(scores, [1]).stored()
    return negative_log_likelihood_loss(logarithm, labels, weights, **options), logarithm
