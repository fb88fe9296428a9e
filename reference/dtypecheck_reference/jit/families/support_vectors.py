"""Lowers the support vector machines."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from ...attributes.ml import class_labels, kernel_of
from ...dtypes import INT64
from ...errors import InvalidModel
from ...graphs.loading import Node
from .. import ir
from ..formulas.scoring import as_rows, best_label, matrix, sigmoid, transform
from ..ir import Tensor
from ..lowering import lowering


def _similarities(x: Tensor, count: int, node: Node) -> Tensor:
    kernel, gamma, coef0, degree = kernel_of(node)
    vectors = matrix(node, "support_vectors", count, x.shape[1]).stored()
    if kernel == "RBF":
        row, vector = ir.indices((x.shape[0], count))

        def square(feature: Tensor) -> Tensor:
            gap = x[row, feature] - vectors[vector, feature]
            return gap * gap

        return ir.exp(-gamma * ir.sum_over([x.shape[1]], square)).stored()
    dots = ir.matmul(x, vectors.moveaxis(0, 1))
    if kernel == "POLY":
        return ir.power(gamma * dots + coef0, degree).stored()
    return ir.tanh(gamma * dots + coef0).stored() if kernel == "SIGMOID" else dots


def _linear_scores(x: Tensor, count: int, node: Node) -> Tensor:
    return ir.matmul(x, matrix(node, "coefficients", count, x.shape[1]).moveaxis(0, 1)) + matrix(
        node, "rho", 1, 1
    )


@lowering("ai.onnx.ml.SVMRegressor")
def svm_regressor(x: Tensor, *, n_supports: int, one_class: int, node: Node, **_: object) -> Tensor:
    rows = as_rows(x).double().stored()
    score = _linear_scores(_similarities(rows, n_supports, node) if n_supports else rows, 1, node)
    return transform(ir.where(score > 0, 1.0, -1.0) if one_class else score, node)


@lowering("ai.onnx.ml.SVMClassifier")
def svm_classifier(
    x: Tensor, *, vectors_per_class: Sequence[int] = (), prob_a: Sequence[float] = (), node: Node, **_: object
) -> tuple[Tensor, Tensor]:
    rows, classes = as_rows(x).double().stored(), class_labels(node).size
    if not any(vectors_per_class):
        scores = _linear_scores(rows, classes, node).stored()
        return best_label(scores, node), transform(scores, node)
    if classes < 2 or len(vectors_per_class) != classes or min(vectors_per_class) < 0:
        raise InvalidModel(f"Each of {classes} classes needs its number of vectors.")
    pairs = list(itertools.combinations(range(classes), 2))
    first, second = (ir.vector(side) for side in zip(*pairs, strict=True))
    scores = _pair_scores(rows, vectors_per_class, first, second, node)
    row, pair = ir.indices(scores.shape)
    winner = ir.where(scores > 0, first[pair], second[pair])
    votes = ir.scatter(ir.full((rows.shape[0], classes), 0, INT64), [row, winner], 1, lambda a, b: a + b)
    if prob_a:
        slope, shift = (matrix(node, name, 1, len(pairs)) for name in ("prob_a", "prob_b"))
        wins = ir.clamp(sigmoid(-(scores * slope + shift)), 1e-7, 1 - 1e-7).stored()
        beats = ir.scatter(
            ir.full((rows.shape[0], classes, classes), 0.0), [row, first[pair], second[pair]], wins
        )
        scores = _class_probabilities(ir.scatter(beats, [row, second[pair], first[pair]], 1 - wins))
    elif classes == 2:
        scores = ir.concat([-scores, scores], 1)
    return best_label(votes, node), transform(scores, node)


def _pair_scores(x: Tensor, counts: Sequence[int], first: Tensor, second: Tensor, node: Node) -> Tensor:
    """Scores each pair of classes. A vector has one coefficient against each class but its own."""
    similar, sizes = _similarities(x, sum(counts), node), ir.vector(counts)
    starts = ir.vector([0, *itertools.accumulate(counts)])
    coefficients = matrix(node, "coefficients", len(counts) - 1, sum(counts)).stored()
    row, pair = ir.indices((x.shape[0], first.size))

    def part(own: Tensor, against: Tensor) -> Tensor:
        def term(k: Tensor) -> Tensor:
            return similar.get((row, starts[own] + k)) * coefficients.get((against, starts[own] + k))

        return ir.sum_over([sizes[own]], term)

    i, j = first[pair], second[pair]
    return (part(i, j - 1) + part(j, i) + matrix(node, "rho", 1, first.size)).stored()


def _class_probabilities(beats: Tensor) -> Tensor:
    """Finds class probabilities by coordinate descent, which stops for a row once its gradient is small."""
    rows, classes, _ = beats.shape
    n, i, j = ir.indices(beats.shape)
    losses = ir.total(beats * beats, [1], keepdims=False)
    form = ir.where(i == j, losses[n, i], -beats * beats[n, j, i]).stored()
    row, column = ir.indices((rows, classes))

    def slopes(p: Tensor) -> Tensor:
        product = ir.sum_over([classes], lambda k: form[row, column, k] * p[row, k]).stored()
        return (product - ir.total(p * product, [1])).stored()

    p = ir.full((rows, classes), 1 / classes).stored()
    for _ in range(max(100, classes) if rows else 0):
        is_done = (ir.largest(abs(slopes(p)), [1]) < 0.005 / classes).stored()
        if ir.smallest(is_done | p.is_nan()).item():
            break
        moved = p
        for t in range(classes):
            step = -slopes(moved)[:, t : t + 1] / losses[:, t : t + 1]
            moved = (ir.where(column == t, moved + step, moved) / (1 + step)).stored()
        p = ir.where(is_done, p, moved).stored()
    return p
