"""Ensembles of decision trees."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...allowed import Allowance, Real, Reason
from ...allowed.rounding import widened
from ...attributes.forests import AGGREGATES, Forest, Mode, forest_of
from ...attributes.ml import TRANSFORMS, choice, class_labels, rows_and_features
from ...dtypes import FLOAT32, Array, DType
from ...graphs.loading import Node
from ...limits import checked_shape
from ..evaluation import Scope
from ..openings import or_rival
from ..operators import Family
from ..scoring import (
    SCORES,
    contenders,
    or_classes,
    settled,
    side_by_side,
    top_class,
    transformed,
    with_other_class,
)
from ..thresholds import side_of

family = Family("trees")

# For each mode, whether a value below, at and above the threshold goes the true way.
_GOES_TRUE = np.array([[1, 1, 0], [1, 0, 0], [0, 1, 1], [0, 0, 1], [0, 1, 0], [1, 0, 1], [0, 0, 0]], np.bool_)
_UNSPECIFIED = "an average over a target's votes, not over the trees; the least or largest of no votes"


class _Ballot(NamedTuple):
    """The votes at the leaves that the examples reach."""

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
    answers = np.where(side == 2, modes == Mode.NEQ, _GOES_TRUE[modes, np.minimum(side, 1) + 1])
    for branch in np.unique(branches[modes == Mode.MEMBER]):
        members = forest.members[forest.member_starts[branch] : forest.member_starts[branch + 1]]
        answers[branches == branch] = np.isin(values[branches == branch], members)
    return np.where(np.isnan(values), forest.missing_is_true[branches], answers)


def _leaves(x: Allowance, forest: Forest) -> tuple[Array, Array]:
    """For each example the leaf of each tree, and whether another may be reached."""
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
            straddles = (ends[0] != ends[1]) | (forest.modes[branches] == Mode.MEMBER)
            doubtful[rows[(straddles & (low[read] < high[read])) | is_free[read]]] = True
    return ~places, doubtful


def _ballot(x: Allowance, dtype: DType, node: Node, scope: Scope) -> _Ballot:
    forest = forest_of(node, x.dtype, rows_and_features(x.shape)[1])
    leaves, doubtful = _leaves(x, forest)
    checked_shape((*leaves.shape, forest.most_votes))
    votes = forest.vote_starts[leaves][..., None] + np.arange(forest.most_votes, dtype=np.int64)
    is_cast = votes < forest.vote_starts[leaves + 1][..., None]
    shape, votes = checked_shape((len(leaves), forest.targets)), votes[is_cast]
    cells = np.nonzero(is_cast)[0] * forest.targets + forest.vote_targets[votes]
    counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
    weights = replace(Real.constant(forest.vote_weights[votes], dtype), bounded=scope.bounded)
    return _Ballot(forest, cells, weights, counts, doubtful)


def _extreme(ballot: _Ballot, best: np.ufunc, start: float) -> Real:
    found = np.full(ballot.counts.size, start, np.float64)
    best.at(found, ballot.cells, ballot.weights.value)
    scores = Real.constant(
        np.where(ballot.counts > 0, found.reshape(ballot.counts.shape), 0.0), ballot.weights.dtype
    )
    scores = replace(scores, bounded=ballot.weights.bounded)
    for other in (start, np.copysign(scores.dtype.max, start)):
        scores = scores.or_else(other, Reason.EMPTY_REDUCTION, ballot.counts == 0)
    return scores


def _regressed(x: Allowance, dtype: DType, node: Node, scope: Scope) -> Allowance:
    ballot = _ballot(x, dtype, node, scope)
    forest, aggregate = ballot.forest, choice(node, "aggregate_function", AGGREGATES)

    def finished(scores: Real) -> Allowance:
        based = scores + Real.constant(forest.base, dtype) if forest.base.size else scores
        return settled(transformed(based, node))

    if aggregate == "AVERAGE":
        trees, own = max(len(forest.roots), 1), np.maximum(ballot.counts, 1)
        result = finished(ballot.totals / trees)
        if scope.bounded and ((own != trees) & (ballot.counts > 0)).any():
            result = or_rival(result, finished(ballot.totals / own), Reason.CONVENTION)
    elif aggregate == "SUM":
        result = settled(transformed(_with_base(ballot.totals, forest.base, ballot), node))
    else:
        result = finished(
            _extreme(ballot, *((np.minimum, np.inf) if aggregate == "MIN" else (np.maximum, -np.inf)))
        )
    return ballot.or_any(result)


def _with_base(totals: Real, base: Array, ballot: _Ballot) -> Real:
    terms = int(ballot.counts.max(initial=0))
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
    labels, ballot = class_labels(node), _ballot(x, FLOAT32, node, scope)
    scores = _with_base(ballot.totals, ballot.forest.base, ballot)
    shown = settled(transformed(scores, node))
    if labels.size == 2 and len(voted := np.unique(ballot.forest.vote_targets)) == 1:
        label, usual = _two_classes(scores[:, voted], labels, ballot.forest, node)
        label = or_classes(label, labels, contenders(scores), Reason.CONVENTION)
        shown = or_rival(usual, shown, Reason.CONVENTION)
    else:
        among_voted = np.where(ballot.counts > 0, scores.value, -np.inf)
        leaders = contenders(replace(scores, value=among_voted)) & (ballot.counts > 0)
        label = or_classes(top_class(labels, scores, shown), labels, leaders, Reason.CONVENTION)
    anyone = np.broadcast_to(ballot.doubtful, ballot.counts.shape)
    return or_classes(label, labels, anyone, Reason.UNCERTAIN_INPUT), ballot.or_any(shown)


def _two_classes(score: Real, labels: Array, forest: Forest, node: Node) -> tuple[Allowance, Allowance]:
    """Converters write only the second class's score, under either id: a probability, or a margin."""
    are_shares = bool((forest.vote_weights >= 0).all())
    is_probability = are_shares and choice(node, "post_transform", TRANSFORMS) in ("NONE", "PROBIT")
    opposed, complemented = (side_by_side(first, score) for first in (-score, 1 - score))
    label = top_class(labels, complemented if is_probability else opposed)
    for other in (opposed, complemented) if are_shares else ():
        label = or_classes(label, labels, contenders(other), Reason.CONVENTION)
    return label, with_other_class(score, node, is_probability)
