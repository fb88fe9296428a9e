"""Lowers ensembles of decision trees. One kernel walks every tree for every example."""

from __future__ import annotations

from ...attributes.forests import AGGREGATES, BranchMode, Forest, forest_of
from ...attributes.ml import TRANSFORMS, choice
from ...dtypes import INT64, Array
from ...graphs.loading import Node
from .. import ir
from ..formulas.scoring import as_rows, best_label, comparable, transform
from ..ir import Tensor
from ..lowering import lowering


def _reached_leaves(x: Tensor, forest: Forest) -> Tensor:
    row, tree = ir.indices((x.shape[0], len(forest.roots)))

    def descend(place: Tensor, _: Tensor) -> list[Tensor]:
        def of_branch(column: Array, offset: int = 0) -> Tensor:
            return Tensor.of(column).get([place + offset])

        feature, mode = x.get((row, of_branch(forest.features))), of_branch(forest.modes)
        a, b = comparable(feature, of_branch(forest.thresholds))
        tests = {
            BranchMode.LT: a < b,
            BranchMode.GTE: a >= b,
            BranchMode.GT: a > b,
            BranchMode.EQ: a == b,
            BranchMode.NEQ: a != b,
        }
        if BranchMode.MEMBER in forest.modes:
            start, members = of_branch(forest.member_starts), Tensor.of(forest.members)
            count = ir.where(place < 0, 0, of_branch(forest.member_starts, 1) - start)
            tests[BranchMode.MEMBER] = (
                ir.sum_over([count], lambda k: (members.get([start + k]) == a).cast(INT64)) > 0
            )
        holds = a <= b
        for code, test in tests.items():
            holds = ir.where(mode == int(code), test, holds)
        holds = ir.where(a.is_nan(), of_branch(forest.missing_is_true), holds)
        following = ir.where(holds, of_branch(forest.if_true), of_branch(forest.if_false))
        return [ir.where(place < 0, place, following)]

    return (~ir.fold([forest.depth], [Tensor.of(forest.roots)[tree]], descend)[0]).stored()


def _scores(x: Tensor, aggregate: str, node: Node) -> tuple[Tensor, Forest]:
    rows = as_rows(x)
    forest = forest_of(node, x.dtype, rows.shape[1])
    leaves, starts = _reached_leaves(rows, forest), Tensor.of(forest.vote_starts)
    row, tree, k = ir.indices((*leaves.shape, forest.most_votes))
    vote = starts[leaves[row, tree]] + k
    is_cast = vote < starts[leaves[row, tree] + 1]
    cell, weight = (
        [row, Tensor.of(forest.vote_targets).get([vote])],
        Tensor.of(forest.vote_weights).get([vote]),
    )
    scores = ir.full((rows.shape[0], forest.targets), 0.0)
    if aggregate in ("MIN", "MAX"):  # a target that has votes starts from one of them
        scores = ir.scatter(scores, cell, weight, mask=is_cast)
    combine = {"MIN": ir.minimum, "MAX": ir.maximum}.get(aggregate, lambda a, b: a + b)
    scores = ir.scatter(scores, cell, weight, combine, is_cast)
    if aggregate == "AVERAGE":
        scores = scores / max(len(forest.roots), 1)
    return (scores + Tensor.of(forest.base) if forest.base.size else scores).stored(), forest


@lowering("ai.onnx.ml.TreeEnsemble", "ai.onnx.ml.TreeEnsembleRegressor")
def tree_ensemble(x: Tensor, *, node: Node, **_: object) -> Tensor:
    return transform(_scores(x, choice(node, "aggregate_function", AGGREGATES), node)[0], node)


@lowering("ai.onnx.ml.TreeEnsembleClassifier")
def tree_ensemble_classifier(x: Tensor, *, node: Node, **_: object) -> tuple[Tensor, Tensor]:
    scores, forest = _scores(x, "SUM", node)
    if forest.targets == 2 and len(voted := set(forest.vote_targets.tolist())) == 1:
        column = voted.pop()  # whichever id it has, it is the score of the second class
        score = scores[:, column : column + 1]
        is_margin = choice(node, "post_transform", TRANSFORMS) not in ("NONE", "PROBIT")
        is_margin = is_margin or not all(weight >= 0 for weight in forest.vote_weights.tolist())
        scores = ir.concat([-score if is_margin else 1 - score, score], 1)
    return best_label(scores, node), transform(scores, node)
