"""Implements support vector machines.

The text names only the attributes. Their layout is the one that every converter writes.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from ...allowed import Allowance, Real, Reason
from ...allowed.budgets import ELEMENTARY
from ...attributes.ml import class_labels, kernel_of
from ...dtypes import FLOAT32, Array
from ...errors import InvalidModel
from ...graphs.loading import Node
from ...limits import checked_shape
from ..combinators.readings import or_if_different
from ..evaluation import Scope
from ..formulas.class_scores import (
    LOGISTIC,
    SCORES,
    contenders,
    feature_matrix,
    or_classes,
    score_allowance,
    side_by_side,
    top_class,
    transformed,
    weights,
    with_matching_label,
    with_other_class,
)
from ..formulas.pairwise_coupling import COUPLING, coupled
from ..operators import Family
from .activations import tanh

family = Family("support_vectors")


def _kernel(x: Real, count: int, node: Node) -> Real:
    """Returns the kernel of each example with each support vector."""
    name, gamma, coef0, degree = kernel_of(node)
    vectors = weights(node, "support_vectors", count, x.shape[1])
    if name == "RBF":
        checked_shape((x.shape[0], *vectors.shape))
        gaps = x[:, None] - vectors
        return ((gaps * gaps).sum(2) * -gamma).exp()
    products = x @ vectors.transpose()
    if name == "LINEAR":
        return products
    inner = products * gamma + coef0
    return tanh(inner) if name == "SIGMOID" else inner.apply(lambda base: np.power(base, degree), ELEMENTARY)


def _linear_scores(x: Real, rows: int, node: Node) -> Real:
    """Without support vectors, the coefficients weigh the features themselves."""
    products = x @ weights(node, "coefficients", rows, x.shape[1]).transpose()
    return products.accumulated(weights(node, "rho", 1, 1), x.shape[1])


def _signs(scores: Real) -> tuple[Array, Array]:
    """Returns where a score may be positive, and where it may not be."""
    zero = Real(np.zeros(scores.shape, np.float64), scores.dtype)
    possible = contenders(side_by_side(scores.reshape((-1, 1)), zero.reshape((-1, 1))))
    return possible[:, 0].reshape(scores.shape), possible[:, 1].reshape(scores.shape)


@family.operator(
    "ai.onnx.ml.SVMRegressor", SCORES, unspecified="with `one_class`, the score in place of its sign"
)
def svm_regressor(
    x: Allowance, *, n_supports: int, one_class: int, node: Node, scope: Scope, **_: object
) -> Allowance:
    rows = feature_matrix(x, scope.bounded)
    scores = _linear_scores(_kernel(rows, n_supports, node) if n_supports else rows, 1, node)
    if not one_class:
        return score_allowance(transformed(scores, node))
    signs = np.where(scores.value > 0, 1.0, -1.0)
    result, flipped = (score_allowance(transformed(Real(one, FLOAT32), node)) for one in (signs, -signs))
    result = result.or_else(flipped, Reason.TIE, np.logical_and(*_signs(scores)))
    return or_if_different(result, score_allowance(transformed(scores, node)), Reason.CONVENTION)


@family.operator(
    "ai.onnx.ml.SVMClassifier",
    f"{SCORES}; probabilities {COUPLING}",
    unspecified="tied votes; the label with the top probability; probabilities coupled more exactly; "
    "votes in place of each pair's raw score; for two classes, which gets the one score",
)
def svm_classifier(
    x: Allowance,
    *,
    vectors_per_class: Sequence[int] = (),
    prob_a: Sequence[float] = (),
    node: Node,
    scope: Scope,
    **_: object,
) -> tuple[Allowance, Allowance]:
    labels, rows = class_labels(node), feature_matrix(x, scope.bounded)
    if not any(vectors_per_class):
        scores = _linear_scores(rows, labels.size, node)
        shown = score_allowance(transformed(scores, node))
        return with_matching_label(top_class(labels, scores, shown), shown, labels, node)
    if len(vectors_per_class) != labels.size or labels.size < 2 or min(vectors_per_class) < 0:
        raise InvalidModel(f"`vectors_per_class` does not fit {labels.size} classes.")
    scores = _pair_scores(rows, vectors_per_class, node)
    votes, possible = _votes(scores, labels.size)
    label = or_classes(Allowance(labels[votes.argmax(1)]), labels, possible, Reason.TIE)
    if prob_a:
        slope, shift = (weights(node, name, 1, scores.shape[1]) for name in ("prob_a", "prob_b"))
        wins = (scores * slope + shift).apply(lambda z: np.exp(-np.logaddexp(0.0, z)), LOGISTIC)
        chances = coupled(wins, labels.size)
        is_top = chances.value == chances.value.max(1, keepdims=True)
        return or_classes(label, labels, is_top, Reason.CONVENTION), score_allowance(
            transformed(chances, node)
        )
    if labels.size == 2:  # a positive score is a vote for the first class, yet converters put it second
        swapped = score_allowance(transformed(side_by_side(scores, -scores), node))
        return label, or_if_different(with_other_class(scores, node), swapped, Reason.CONVENTION)
    counted = score_allowance(transformed(Real(votes.astype(np.float64), FLOAT32), node))
    return label, score_allowance(transformed(scores, node)).or_else(counted, Reason.CONVENTION)


def _pair_scores(x: Real, counts: Sequence[int], node: Node) -> Real:
    """Row j - 1 of the coefficients weighs class i's vectors against class j, and row i those of j."""
    kernel, ends = _kernel(x, sum(counts), node), [0, *itertools.accumulate(counts)]
    coefficients = weights(node, "coefficients", len(counts) - 1, sum(counts))
    pairs = list(itertools.combinations(range(len(counts)), 2))
    rho, columns = weights(node, "rho", 1, len(pairs)), []
    for number, (i, j) in enumerate(pairs):
        vectors = np.r_[ends[i] : ends[i + 1], ends[j] : ends[j + 1]]
        factors = coefficients[np.where(vectors < ends[j], j - 1, i), vectors]
        columns.append((kernel[:, vectors] @ factors[:, None]).accumulated(rho[:, [number]], len(vectors)))
    return side_by_side(*columns)


def _votes(scores: Real, classes: int) -> tuple[Array, Array]:
    """Returns each class's votes, and whether it may have the most."""
    first, second = (np.eye(classes, dtype=np.int64)[side] for side in np.triu_indices(classes, 1))

    def counted(for_first: Array, for_second: Array) -> Array:
        return for_first.astype(np.int64) @ first + for_second.astype(np.int64) @ second

    up, down = _signs(scores)
    possible = counted(up, down) >= counted(~down, ~up).max(1, keepdims=True)
    return counted(scores.value > 0, ~(scores.value > 0)), possible
