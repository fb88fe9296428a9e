"""Lowers the linear classifier and regressor."""

from __future__ import annotations

from ...attributes.ml import class_labels
from ...graphs.loading import Node
from .. import ir
from ..formulas.scoring import as_rows, best_label, matrix, transform
from ..ir import Tensor
from ..lowering import lowering


def _affine(x: Tensor, count: int | None, node: Node) -> Tensor:
    rows = as_rows(x).double()
    scores = ir.matmul(rows, matrix(node, "coefficients", count, rows.shape[1]).moveaxis(0, 1))
    return (
        scores + matrix(node, "intercepts", 1, scores.shape[1])
        if node.attributes.get("intercepts")
        else scores
    )


@lowering("ai.onnx.ml.LinearRegressor")
def linear_regressor(x: Tensor, *, targets: int, node: Node, **_: object) -> Tensor:
    return transform(_affine(x, targets, node), node)


@lowering("ai.onnx.ml.LinearClassifier")
def linear_classifier(x: Tensor, *, node: Node, **_: object) -> tuple[Tensor, Tensor]:
    scores, classes = _affine(x, None, node), class_labels(node).size
    if classes == 2 and scores.shape[1] == 1:
        scores = ir.concat([-scores, scores], 1)
    ir.require(scores.shape[1] == classes, f"The coefficients do not fit {classes} classes.")
    return best_label(scores, node), transform(scores, node)
