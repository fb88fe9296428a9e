"""Turns the scores of ai.onnx.ml's classifiers and regressors into outputs. See docs/domains.md."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from ...allowed import Allowance, ErrorBudget, Joint, Real, Reason
from ...allowed.radii import Radii
from ...allowed.rounding import widened
from ...attributes.ml import TRANSFORMS, choice, rows_and_features, table
from ...dtypes import FLOAT32, Array
from ...graphs.loading import Node
from ..combinators.branches import where
from ..combinators.readings import or_if_different
from .softmax import softmax_over

PROBIT = ErrorBudget(16, floor=1.0)
LOGISTIC = ErrorBudget(4, floor=1.0)
SCORES = f"sums in any order, in float32 unless the result is wider; LOGISTIC {LOGISTIC}; PROBIT {PROBIT}"

_NEARLY_ZERO = 1e-7  # what SOFTMAX_ZERO may take for zero: the float32 spacing at 1
_NEARLY_TIED = 2.0 ** (-FLOAT32.precision / 2)  # A transform's own error may swap scores that are this close.


def feature_matrix(x: Allowance, bounded: bool) -> Real:
    """Returns the examples as a float32 matrix, since the coefficients and the scores have that type."""
    return Real.of(x, FLOAT32, bounded).reshape(rows_and_features(x.shape))


def weights(node: Node, name: str, rows: int | None, columns: int) -> Real:
    return Real.of(Allowance(table(node, name, rows, columns)))


def side_by_side(*columns: Real) -> Real:
    first, *others = (column.rounded for column in columns)
    return first.move(lambda *parts: np.concatenate(parts, axis=1), *others)


def transformed(scores: Real, node: Node) -> Real:
    match choice(node, "post_transform", TRANSFORMS):
        case "SOFTMAX":
            return softmax_over(scores, (1,))
        case "SOFTMAX_ZERO":
            return _softmax_of_the_rest(scores.rounded)
        case "LOGISTIC":
            return scores.apply(lambda x: np.exp(-np.logaddexp(0.0, -x)), LOGISTIC)
        case "PROBIT":
            result = scores.apply(np.vectorize(_probit, otypes=[np.float64]), PROBIT)
            return result.unspecified((scores.value < 0) | (scores.value > 1), Reason.OUTSIDE_DOMAIN)
    return scores


def score_allowance(scores: Real) -> Allowance:
    """Nothing says how a score of zero comes about, so it may have either sign."""
    result = scores.allowance()
    return result.either_zero() if scores.bounded and result.bands is None else result


def with_other_class(
    score: Real, node: Node, is_probability: bool = False, may_be_margin: bool = True
) -> Allowance:
    """Makes two columns from the second class's score. The text does not say what the first class gets."""
    opposed, complemented = (side_by_side(first, score) for first in (-score, 1 - score))
    result = score_allowance(transformed(complemented if is_probability else opposed, node))
    if not score.bounded:
        return result
    alone, zero = transformed(score, node), Real(np.zeros(score.shape, np.float64), score.dtype)
    others = [transformed(opposed if is_probability else complemented, node)] if may_be_margin else []
    others.append(transformed(side_by_side(zero, score), node))
    if not choice(node, "post_transform", TRANSFORMS).startswith("SOFTMAX"):
        others.append(side_by_side(1 - alone, alone))
    for other in others:
        result = or_if_different(result, score_allowance(other), Reason.CONVENTION)
    return result


def contenders(scores: Real) -> Array:
    """Tells which classes may have the top score of their row, in some sound arithmetic."""
    scores = scores.rounded
    radius = np.where(np.isfinite(scores.value), (scores.radii or Radii()).hazard, 0.0)
    low, high = scores.value - radius, scores.value + radius
    is_open = np.isnan(low) | (scores.reason is not None and scores.reason != 0)
    return np.asarray((high >= low.max(1, keepdims=True)) | is_open.any(1, keepdims=True))


def top_class(labels: Array, scores: Real, shown: Allowance | None = None) -> Allowance:
    """Returns the first label with the top score. Any may win that ties, before or after the transform."""
    winners = scores.value.argmax(1)
    result = Allowance(labels[winners])
    if not scores.bounded:
        return result
    result = or_classes(result, labels, contenders(scores), Reason.TIE)
    if shown is None:
        return result
    final = widened(shown.value)
    return or_classes(result, labels, final == final.max(1, keepdims=True), Reason.TIE)


def or_classes(
    result: Allowance, labels: Array | Sequence[object], possible: Array, reason: Reason
) -> Allowance:
    """`possible` has a column for each label."""
    for label, column in zip(labels, possible.T, strict=True):
        other = np.full(result.shape, label, result.value.dtype)
        result = result.or_else(Allowance(other), reason, column & (other != result.value))
    return result


def with_matching_label(
    label: Allowance, scores: Allowance, labels: Array, node: Node
) -> tuple[Allowance, Allowance]:
    """Whichever reading a runtime takes, its label must have the top one of the scores that it gives."""
    if label.is_exact and not scores.readings:
        return label, scores
    keeps_zeros = choice(node, "post_transform", TRANSFORMS) == "SOFTMAX_ZERO"

    def check(named: Array, given: Array) -> str | None:
        with np.errstate(invalid="ignore"):
            top = given.max(1, keepdims=True)
            # Beside NaN no class is lower, and a zero that was kept says nothing of its rank.
            is_lower = top - given > _NEARLY_TIED * np.clip(np.abs(top), 1, FLOAT32.max)
        is_lower &= (given != 0) | (not keeps_zeros)
        is_named = named[:, None] == labels
        rows = np.flatnonzero(is_named.any(1) & (is_lower | ~is_named).all(1))
        if not rows.size:
            return None
        return f"in row {rows[0]} the label {named.tolist()[rows[0]]!r} does not have the top score"

    return (
        replace(label, joint=Joint(check, 0), onward=label),
        replace(scores, joint=Joint(check, 1), onward=scores),
    )


def _probit(p: float) -> float:
    if 0 < p < 1:
        return NormalDist().inv_cdf(p)
    return -math.inf if p == 0 else math.inf if p == 1 else math.nan


def _softmax_of_the_rest(scores: Real) -> Real:
    """Scores of zero stay zero, and the others share the probability."""
    is_zero = scores.value == 0
    none_left = is_zero.all(1, keepdims=True)
    zero, barred = (Real(np.asarray(value), scores.dtype) for value in (0.0, -np.inf))
    result = where(is_zero, zero, softmax_over(where(is_zero & ~none_left, barred, scores), (1,)))
    for other in (np.nan, 1 / max(scores.shape[1], 1)):
        result = result.or_else(other, Reason.EMPTY_REDUCTION, none_left)
    radius = (scores.radii or Radii()).hazard
    doubtful = np.where(is_zero, radius > _NEARLY_ZERO, np.abs(scores.value) <= radius + _NEARLY_ZERO)
    doubtful = doubtful | (is_zero & (scores.reason is not None and scores.reason != 0))
    result = result.or_between(-_NEARLY_ZERO, 1.0, Reason.CONVENTION, doubtful.any(1, keepdims=True))
    return replace(result, bounded=scores.bounded)
