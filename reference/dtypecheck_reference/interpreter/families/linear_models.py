"""Implements the linear classifiers and regressors."""

from __future__ import annotations

from ...allowed import Allowance, Real, Reason, carry
from ...attributes.ml import class_labels
from ...errors import InvalidInput
from ...graphs.loading import Node
from ..evaluation import Scope
from ..formulas.class_scores import (
    SCORES,
    feature_matrix,
    score_allowance,
    side_by_side,
    top_class,
    transformed,
    weights,
    with_matching_label,
    with_other_class,
)
from ..operators import Family

family = Family("linear_models")


def _scores(x: Real, rows: int | None, node: Node) -> Real:
    products = x @ weights(node, "coefficients", rows, x.shape[1]).transpose()
    if not node.attributes.get("intercepts"):
        return products
    return products.accumulated(weights(node, "intercepts", 1, products.shape[1]), x.shape[1])


@family.operator("ai.onnx.ml.LinearRegressor", SCORES, unspecified="from a vector, a vector of scores")
def linear_regressor(x: Allowance, *, targets: int, node: Node, scope: Scope, **_: object) -> Allowance:
    scores = score_allowance(transformed(_scores(feature_matrix(x, scope.bounded), targets, node), node))
    if len(x.shape) > 1:
        return scores
    return scores.or_else(carry(lambda part: part[0], scores), Reason.CONVENTION)


@family.operator(
    "ai.onnx.ml.LinearClassifier",
    SCORES,
    unspecified="tied classes; with one row of coefficients for two classes, the score of the first",
)
def linear_classifier(x: Allowance, *, node: Node, scope: Scope, **_: object) -> tuple[Allowance, Allowance]:
    labels, scores = class_labels(node), _scores(feature_matrix(x, scope.bounded), None, node)
    if (scores.shape[1], labels.size) == (1, 2):
        label = top_class(labels, side_by_side(-scores, scores))
        return with_matching_label(label, with_other_class(scores, node), labels, node)
    if scores.shape[1] != labels.size:
        raise InvalidInput(f"{scores.shape[1]} rows of coefficients do not fit {labels.size} classes.")
    shown = score_allowance(transformed(scores, node))
    return with_matching_label(top_class(labels, scores, shown), shown, labels, node)
