"""Implements ensembles of decision trees."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...allowed import Allowance, Real, Reason
from ...allowed.rounding import widened
from ...attributes.forests import AGGREGATES, BranchMode, Forest, forest_of
from ...attributes.ml import TRANSFORMS, choice, class_labels, rows_and_features
from ...dtypes import FLOAT32, Array, DType
from ...graphs.loading import Node
from ...limits import checked_shape
from ..combinators.readings import or_if_different
from ..evaluation import Scope
from ..formulas.class_scores import (
    SCORES,
    contenders,
    or_classes,
    score_allowance,
    side_by_side,
    top_class,
    transformed,
    with_matching_label,
    with_other_class,
)
from ..operators import Family
from ..ordering.thresholds import side_of

family = Family("trees")

# For each mode, whether a value below, at and above the threshold goes the true way.
_GOES_TRUE = np.array([[1, 1, 0], [1, 0, 0], [0, 1, 1], [0, 0, 1], [0, 1, 0], [1, 0, 1], [0, 0, 0]], np.bool_)
_UNSPECIFIED = "an average over a target's votes, not over the trees; the least or largest of no votes"


class _LeafVotes(NamedTuple):
    """Holds the votes at the leaves that the examples reach."""

    forest: Forest
    cells: Array  # of each vote, in the flattened [example, target]
    weights: Real
    counts: Array  # [example, target]
    doubtful: Array  # [example, 1]: an uncertain feature lies by a threshold on the way

    def add_up(self, terms: Array) -> Array:
        return np.bincount(self.cells, terms, self.counts.size).astype(np.float64).reshape(self.counts.shape)

    @property
    def totals(self) -> Real:
        return self.weights.linear(self.add_up, self.counts)

    def or_any(self, scores: Allowance) -> Allowance:
        return scores.unspecified(self.doubtful, Reason.UNCERTAIN_INPUT)


def _goes_true(forest: Forest, branches: Array, values: Array) -> Array:
    side = np.nan_to_num(side_of(values, forest.thresholds[branches]), nan=2).astype(np.int64)
    modes = forest.modes[branches]
    answers = np.where(side == 2, modes == BranchMode.NEQ, _GOES_TRUE[modes, np.minimum(side, 1) + 1])
    for branch in np.unique(branches[modes == BranchMode.MEMBER]):
        members = forest.members[forest.member_starts[branch] : forest.member_starts[branch + 1]]
        answers[branches == branch] = np.isin(values[branches == branch], members)
    return np.where(np.isnan(values), forest.missing_is_true[branches], answers)


def _leaves(x: Allowance, forest: Forest) -> tuple[Array, Array]:
    """Returns each example's leaf in each tree, and whether another may be reached."""
    shape = rows_and_features(x.shape)
    point, low, high = (part.reshape(shape) for part in (widened(x.value), *x.spans[-1]))
    is_free = np.zeros(shape, np.bool_) if x.reason is None else (x.reason != 0).reshape(shape)
    places = np.broadcast_to(forest.roots, checked_shape((shape[0], len(forest.roots)))).copy()
    doubtful = np.zeros((shape[0], 1), np.bool_)
    for _ in range(forest.depth):
        rows, trees = np.nonzero(places >= 0)
        branches = places[rows, trees]
        read = rows, forest.features[branches]
        answers = _goes_true(forest, branches, point[read])
        places[rows, trees] = np.where(answers, forest.if_true[branches], forest.if_false[branches])
        if not x.is_exact:
            ends = [side_of(end[read], forest.thresholds[branches]) for end in (low, high)]
            straddles = (ends[0] != ends[1]) | (forest.modes[branches] == BranchMode.MEMBER)
            doubtful[rows[(straddles & (low[read] < high[read])) | is_free[read]]] = True
    return ~places, doubtful


def _leaf_votes(x: Allowance, dtype: DType, node: Node, scope: Scope) -> _LeafVotes:
    forest = forest_of(node, x.dtype, rows_and_features(x.shape)[1])
    leaves, doubtful = _leaves(x, forest)
    checked_shape((*leaves.shape, forest.most_votes))
    votes = forest.vote_starts[leaves][..., None] + np.arange(forest.most_votes, dtype=np.int64)
    is_cast = votes < forest.vote_starts[leaves + 1][..., None]
    shape, votes = checked_shape((len(leaves), forest.targets)), votes[is_cast]
    cells = np.nonzero(is_cast)[0] * forest.targets + forest.vote_targets[votes]
    counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
    weights = replace(Real.constant(forest.vote_weights[votes], dtype), bounded=scope.bounded)
    return _LeafVotes(forest, cells, weights, counts, doubtful)


def _extreme(leaf_votes: _LeafVotes, best: np.ufunc, start: float) -> Real:
    found = np.full(leaf_votes.counts.size, start, np.float64)
    best.at(found, leaf_votes.cells, leaf_votes.weights.value)
    scores = Real.constant(
        np.where(leaf_votes.counts > 0, found.reshape(leaf_votes.counts.shape), 0.0), leaf_votes.weights.dtype
    )
    scores = replace(scores, bounded=leaf_votes.weights.bounded)
    for other in (start, np.copysign(scores.dtype.max, start)):
        scores = scores.or_else(other, Reason.EMPTY_REDUCTION, leaf_votes.counts == 0)
    return scores


def _regressed(x: Allowance, dtype: DType, node: Node, scope: Scope) -> Allowance:
    leaf_votes = _leaf_votes(x, dtype, node, scope)
    forest, aggregate = leaf_votes.forest, choice(node, "aggregate_function", AGGREGATES)

    def finished(scores: Real) -> Allowance:
        based = scores + Real.constant(forest.base, dtype) if forest.base.size else scores
        return score_allowance(transformed(based, node))

    if aggregate == "AVERAGE":
        trees, own = max(len(forest.roots), 1), np.maximum(leaf_votes.counts, 1)
        result = finished(leaf_votes.totals / trees)
        if scope.bounded and ((own != trees) & (leaf_votes.counts > 0)).any():
            result = or_if_different(result, finished(leaf_votes.totals / own), Reason.CONVENTION)
    elif aggregate == "SUM":
        result = score_allowance(transformed(_with_base(leaf_votes.totals, forest.base, leaf_votes), node))
    else:
        result = finished(
            _extreme(leaf_votes, *((np.minimum, np.inf) if aggregate == "MIN" else (np.maximum, -np.inf)))
        )
    return leaf_votes.or_any(result)


def _with_base(totals: Real, base: Array, leaf_votes: _LeafVotes) -> Real:
    terms = int(leaf_votes.counts.max(initial=0))
    return totals.accumulated(Real.constant(base, totals.dtype), terms) if base.size else totals


@family.operator("ai.onnx.ml.TreeEnsemble", SCORES, unspecified=_UNSPECIFIED)
def tree_ensemble(x: Allowance, *, node: Node, scope: Scope, **_: object) -> Allowance:
    return _regressed(x, x.dtype, node, scope)


@family.operator("ai.onnx.ml.TreeEnsembleRegressor", SCORES, unspecified=_UNSPECIFIED)
def tree_ensemble_regressor(x: Allowance, *, node: Node, scope: Scope, **_: object) -> Allowance:
    return _regressed(x, FLOAT32, node, scope)


@family.operator(
    "ai.onnx.ml.TreeEnsembleClassifier",
    SCORES,
    unspecified="tied classes; a top class without votes; two classes of which only one gets votes",
)
def tree_ensemble_classifier(
    x: Allowance, *, node: Node, scope: Scope, **_: object
) -> tuple[Allowance, Allowance]:
    labels, leaf_votes = class_labels(node), _leaf_votes(x, FLOAT32, node, scope)
    scores = _with_base(leaf_votes.totals, leaf_votes.forest.base, leaf_votes)
    shown = score_allowance(transformed(scores, node))
    if labels.size == 2 and len(voted := np.unique(leaf_votes.forest.vote_targets)) == 1:
        label, usual = _two_classes(scores[:, voted], labels, leaf_votes.forest, node)
        label = or_classes(label, labels, contenders(scores), Reason.CONVENTION)
        shown = or_if_different(usual, shown, Reason.CONVENTION)
    else:
        among_voted = np.where(leaf_votes.counts > 0, scores.value, -np.inf)
        leaders = contenders(replace(scores, value=among_voted)) & (leaf_votes.counts > 0)
        label = or_classes(top_class(labels, scores, shown), labels, leaders, Reason.CONVENTION)
    anyone = np.broadcast_to(leaf_votes.doubtful, leaf_votes.counts.shape)
    label = or_classes(label, labels, anyone, Reason.UNCERTAIN_INPUT)
    return with_matching_label(label, leaf_votes.or_any(shown), labels, node)


def _two_classes(score: Real, labels: Array, forest: Forest, node: Node) -> tuple[Allowance, Allowance]:
    """Converters write only the second class's score, under either id: a probability, or a margin."""
    are_shares = bool((forest.vote_weights >= 0).all())
    is_probability = are_shares and choice(node, "post_transform", TRANSFORMS) in ("NONE", "PROBIT")
    opposed, complemented = (side_by_side(first, score) for first in (-score, 1 - score))
    label = top_class(labels, complemented if is_probability else opposed)
    # Neither the text nor a converter takes untransformed votes from 0 to 1 for a margin.
    may_be_margin = not is_probability or bool((forest.vote_weights > 1).any() or (forest.base < 0).any())
    for other in (opposed, complemented) if are_shares and may_be_margin else ():
        label = or_classes(label, labels, contenders(other), Reason.CONVENTION)
    return label, with_other_class(score, node, is_probability, may_be_margin)
