"""The classifiers and regressors of ai.onnx.ml share these steps. Scores are float64 matrices."""

from __future__ import annotations

import math

from ...attributes.ml import TRANSFORMS, choice, class_labels, rows_and_features, table
from ...dtypes import INT64
from ...graphs.loading import Node
from .. import ir
from ..ir import Tensor, TensorLike

_NEWTON_STEPS = 10


def as_rows(x: Tensor) -> Tensor:
    return x.reshape(rows_and_features(x.shape))


def matrix(node: Node, name: str, rows: int | None, columns: int) -> Tensor:
    return Tensor.of(table(node, name, rows, columns)).double()


def comparable(x: Tensor, limit: TensorLike) -> tuple[Tensor, Tensor]:
    """Returns two float64 that compare as x and the limit do, even for an int64 that no float64 holds."""
    near, limit = x.double(), ir.as_tensor(limit).double()
    if x.dtype is not INT64:
        return near, limit
    lost = ((x >> 32 << 32).double() - near) + (x & 0xFFFFFFFF).double()
    return ir.where(near == limit, lost, near), ir.where(near == limit, 0.0, limit)


def sigmoid(x: Tensor) -> Tensor:
    return 1 / (1 + ir.exp(-x))


def transform(scores: Tensor, node: Node) -> Tensor:
    name, scores = choice(node, "post_transform", TRANSFORMS), scores.stored()
    if name == "LOGISTIC":
        return sigmoid(scores)
    if name == "PROBIT":
        return _probit(scores)
    if name == "NONE":
        return scores
    counts = ir.full(scores.shape, True) if name == "SOFTMAX" else scores != 0
    top = ir.largest(ir.where(counts, scores, -math.inf), [1])
    powers = ir.where(counts, ir.exp(scores - top), 0.0).stored()
    return ir.where(counts, powers / ir.total(powers, [1]), 0.0)


def best_label(scores: Tensor, node: Node) -> Tensor:
    return Tensor.of(class_labels(node))[ir.arg_best(scores.stored(), 1).stored().reshape(scores.shape[:1])]


def _probit(p: Tensor) -> Tensor:
    """Uses Newton's method on the logarithm of the tail, which is concave, so it converges from above."""
    tail = ir.minimum(p, 1 - p)

    def step(z: Tensor, _: Tensor) -> list[Tensor]:
        area = ir.erfc(z * math.sqrt(0.5)) / 2
        return [z + ir.log(area / tail) * area * math.sqrt(2 * math.pi) / ir.exp(z * z / -2)]

    (z,) = ir.fold([_NEWTON_STEPS], [ir.minimum(ir.sqrt(-2 * ir.log(tail)), 38.0)], step)
    return ir.copysign(ir.where(tail == 0, math.inf, ir.where(tail == 0.5, 0.0, z)), p - 0.5)
