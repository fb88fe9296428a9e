"""These tree ensembles try every way to branch, to number the nodes and to add up the votes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from dtypecheck_reference.attributes.forests import BranchMode
from dtypecheck_reference.dtypes import FLOAT64, STRING

from ..recipes.choices import FLAG, changed, choices, chosen
from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.operands import Data, Operand
from ..recipes.predictors import (
    EXAMPLES,
    LABELS,
    LIMITS,
    WEIGHT_RANGES,
    around,
    form,
    from_pool,
    has_usual_labels,
    main_values,
    numbers,
    relabelled,
)
from ..recipes.trees import (
    Branch,
    Tree,
    TreeBuilder,
    TreeShape,
    balanced,
    each_of,
    encoded,
    one_of,
    tree_shapes,
)
from ..values.classes import Work
from ..values.draws import Draw
from ..values.limits import as_dtype

_FEATURES, _TARGETS = 5, 3
_ROWS = (37, _FEATURES)
_THRESHOLDS = (-2.5, -1.0, -0.25, 0.0, 0.5, 1.0, 2.0, 3.0)
_COMPARISONS = tuple(mode for mode in BranchMode if mode is not BranchMode.MEMBER)
_FOUR = (balanced(3),) * 4


def _builder(name: str, **changes: Any) -> TreeBuilder:
    usual: dict[str, Any] = {"thresholds": _THRESHOLDS, "votes": each_of(_TARGETS)}
    return TreeBuilder(Draw("trees", name), _FEATURES, **usual | changes)


@lru_cache(maxsize=128)  # every listing of every type asks for the same trees
def _built(name: str, shapes: tuple[TreeShape, ...] = _FOUR, **changes: Any) -> tuple[Tree, ...]:
    return tuple(map(_builder(name, **changes).tree, shapes))


def _form(
    op: Op,
    name: str,
    trees: Sequence[Tree],
    x: Operand | None = None,
    targets: int = _TARGETS,
    every_type: bool = False,
    **options: Any,
) -> Form:
    x = x or from_pool(_ROWS, around(_THRESHOLDS, op.dtype))
    every_type &= op.output_type().dtype is not STRING
    return form(op, name, x, every_type=every_type, **encoded(op, trees, targets, **options))


@recipe(
    "ai.onnx.ml.TreeEnsemble ai.onnx.ml.TreeEnsembleRegressor ai.onnx.ml.TreeEnsembleClassifier", Work.ORDERS
)
def trees(op: Op) -> Forms:
    yield form(op, "main", Data(_ROWS), values=main_values(op), **encoded(op, _built("main"), _TARGETS))
    yield from _branching(op)
    yield from _shaped(op)
    yield from _scored(op)
    yield from _two_classes(op) if op.name == "TreeEnsembleClassifier" else _aggregated(op)


def _branching(op: Op) -> Forms:
    """A runtime may have a loop for each mode, and another for trees that mix them."""
    modes = tuple(BranchMode) if op.name == "TreeEnsemble" else _COMPARISONS
    gappy = from_pool(_ROWS, around(_THRESHOLDS, op.dtype), nan_in=4)
    for name, some in {**{mode.name.lower(): (mode,) for mode in modes}, "mixed": modes}.items():
        is_mixed = name == "mixed"
        yield _form(op, f"mode-{name}", _built(name, modes=some), every_type=is_mixed)
        if op.dtype.is_float:
            trees = _built(name, modes=some, tracks_missing=True)
            yield _form(op, f"missing-{name}", trees, gappy, every_type=is_mixed)
            yield _form(op, f"missing-by-default-{name}", _built(name, modes=some), gappy)
    limits = [limit for limit in LIMITS if abs(limit) <= op.dtype.max]
    builder = _builder("limits")
    stumps = [
        Branch(0, mode, limit, builder.leaf(), builder.leaf())
        for limit in limits
        for mode in (BranchMode.LEQ, BranchMode.LT)
    ]
    near = around(limits, op.dtype)
    yield _form(op, "limits", stumps, from_pool((len(near), 1), near), every_type=True)
    if op.name == "TreeEnsemble":
        sets = [[1.0, 31.0, 32.0, 33.0, 64.0], [0.0], [-1.0, 2.0], [2.0, 5.0, 7.0]]
        tests = [
            Branch(0, BranchMode.MEMBER, 0.0, builder.leaf(), builder.leaf(), members=one) for one in sets
        ]
        for name, steps in {"categories": (0, 1, 32), "fractions-among-categories": (0, 0.5)}.items():
            near = as_dtype([x + step for one in sets for x in one for step in steps], op.dtype)
            yield _form(op, name, tests, from_pool((len(near), 1), near), every_type=True)
        test = Branch(0, BranchMode.MEMBER, 0.0, builder.leaf(), builder.leaf(), members=_THRESHOLDS)
        yield _form(op, "set-of-fractions", [test])
    elif op.dtype is FLOAT64:
        fine = (0.1, 1 + 2.0**-40, -1e-60, 1e60)
        trees, x = _built("fine", thresholds=fine, modes=modes), from_pool(_ROWS, around(fine, op.dtype))
        yield _form(
            op, "float64-attributes", trees, x, every_type=True, as_tensors=True, base=[0.1, -0.2, 0.3]
        )


def _shaped(op: Op) -> Forms:
    def whole_numbers(count: int) -> Operand:
        return from_pool((count + 2, 1), as_dtype(list(range(-1, count + 1)), op.dtype))

    builder = _builder("outlines")
    for name, goes_true in (("true", True), ("false", False)):
        yield _form(op, f"lopsided-{name}", [builder.chain(67, goes_true)], whole_numbers(67))
    yield _form(op, "deep", [builder.search(balanced(8))[0]], whole_numbers(256))
    yield _form(op, "only-leaves", _built("leaves", (None, None)))
    yield _form(op, "leaves-among-trees", _built("among", (None, balanced(2), None, balanced(1))))
    for order in ("false-first", "by-level"):
        yield _form(op, order, _built(order, (*tree_shapes(3), *_FOUR)), order=order)
    if op.name == "TreeEnsembleClassifier":
        yield _form(op, "ids-that-do-not-restart", _built("ids"), shift=100)
    # Branches and leaves are numbered apart, so in the smallest trees their numbers meet in every way.
    for branches in (1, 2, 3) if op.name == "TreeEnsemble" else ():
        for number, shape in enumerate(tree_shapes(branches)):
            for shift in range(branches + 1):
                tree, x = builder.search(shape)[0], whole_numbers(branches)
                yield _form(
                    op, f"branches-{branches}-outline-{number}-leaves-from-{shift}", [tree], x, shift=shift
                )
    yield _form(op, "one-row", _built("row"), Data((1, _FEATURES)))
    yield _form(op, "no-rows", _built("row"), Data((0, _FEATURES)))


def _scored(op: Op) -> Forms:
    for transform in ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"):
        yield _form(op, transform.lower().replace("_", "-"), _built("scores"), transform=transform)
    sparse = _built("sparse", _FOUR[:2], votes=one_of(4))
    yield _form(op, "targets-without-votes", sparse, targets=4)
    yield _form(op, "softmax-zero-with-zeros", sparse, targets=4, transform="SOFTMAX_ZERO")
    shares = _built(
        "shares", _FOUR * 3, votes=each_of(2 if op.name == "TreeEnsemble" else _TARGETS, 0.001, 0.08)
    )
    yield _form(
        op,
        "probit",
        shares,
        targets=2 if op.name == "TreeEnsemble" else _TARGETS,
        transform="PROBIT",
        every_type=op.name == "TreeEnsemble",
    )
    yield _form(
        op, "softmax-of-large-scores", _built("large", votes=each_of(_TARGETS, -90, 90)), transform="SOFTMAX"
    )
    if op.name != "TreeEnsemble":
        yield _form(op, "base", _built("base"), base=[0.5, -1.25, 3.0])
        yield _form(op, "base-then-logistic", _built("base"), base=[0.5, -1.25, 3.0], transform="LOGISTIC")


def _aggregated(op: Op) -> Forms:
    base = None if op.name == "TreeEnsemble" else [0.5, -1.25, 3.0]
    for aggregate in ("SUM", "AVERAGE", "MIN", "MAX"):
        name, sign = aggregate.lower(), -1 if aggregate == "MAX" else 1  # a start from 0 would win
        trees = _built(name, votes=each_of(_TARGETS, sign, 2 * sign))
        yield _form(op, name, trees, aggregate=aggregate, base=base)
        single = _built(name, votes=one_of(1, sign, 2 * sign))
        yield _form(
            op,
            f"{name}-of-one-target",
            single,
            targets=1,
            aggregate=aggregate,
            base=base and base[:1],
            every_type=name == "average",
        )
    for transform in ("LOGISTIC", "SOFTMAX", "PROBIT"):
        single = _built("one", votes=one_of(1, 0.01, 0.24))
        yield _form(op, f"{transform.lower()}-of-one-target", single, targets=1, transform=transform)


def _two_classes(op: Op) -> Forms:
    """Forests and boosted trees are converted with votes for one class only."""

    def two(name: str, votes: Any, **options: Any) -> Form:
        return _form(op, f"two-classes-{name}", _built(name, votes=votes), targets=2, **options)

    yield two("both-voted", each_of(2))
    yield two("both-voted-shares", each_of(2, 0, 0.25))
    yield two("both-voted-with-base", each_of(2), base=[0.5, -0.25])
    yield two("shares", one_of(1, 0, 0.25))
    yield two("margins", one_of(1))
    yield two("margins-logistic", one_of(1), transform="LOGISTIC", base=[0.25])
    # A runtime may guess from the weights' signs whether they are probabilities, and skip the transform.
    yield two("margins-softmax", one_of(1), transform="SOFTMAX")
    yield two("shares-probit", one_of(1, 0.01, 0.24), transform="PROBIT")
    for transform in ("LOGISTIC", "SOFTMAX"):
        yield two(f"positive-{transform.lower()}", one_of(1, 0, 0.3), transform=transform)
    yield two("second-voted", lambda builder: [(1, builder.weight())], transform="LOGISTIC")
    yield _form(op, "tied-classes", _built("ties", votes=lambda builder: [(builder.below(_TARGETS), 1.0)]))


_FORESTS: dict[str, tuple[TreeShape, ...]] = {
    "few": (balanced(2),) * 4,
    "stump": (balanced(1),),
    "leaf": (None,),
    "many": (balanced(1),) * 83,  # Runtimes share out so many trees among threads.
}
_MODES = {"leq": (BranchMode.LEQ,), "lt": (BranchMode.LT,), "mixed": _COMPARISONS}
_FOREST_CHOICES: dict[str, Any] = {
    "transform": (None, "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO", "PROBIT"),
    "weights": tuple(WEIGHT_RANGES),
    "base": FLAG,
    "forest": tuple(_FORESTS),
    "modes": tuple(_MODES),
    "missing": FLAG,
    "tensors": FLAG,
    "examples": ("many", "one", "past-a-batch"),
}
_FOREST_RULES = (
    lambda transform, weights: transform != "PROBIT" or weights == "shares",
    lambda weights, forest: weights != "shares" or forest != "many",  # Their sum stays below 1.
    lambda op, missing: op.dtype.is_float or not missing,
    lambda op, tensors: op.version == 3 or not tensors,
    lambda op, base: op.name != "TreeEnsemble" or not base,
)


def _chosen_forest(
    op: Op, targets: int, votes: Any, base_count: int, picks: dict[str, Any], **attributes: Any
) -> Form:
    """`attributes` replace those of the trees."""
    modes, missing, shapes = _MODES[picks["modes"]], picks["missing"], _FORESTS[picks["forest"]]
    trees = _built("chosen", shapes, votes=votes, modes=modes, tracks_missing=missing)
    shape = (*EXAMPLES[picks["examples"]], _FEATURES)
    x = from_pool(shape, around(_THRESHOLDS, op.dtype), nan_in=4 if missing else 0)
    base_range = (0.01, 0.1) if picks["weights"] == "shares" else (-1.0, 1.0)
    own = encoded(
        op,
        trees,
        targets,
        as_tensors=picks["tensors"],
        aggregate=picks.get("aggregate"),
        transform=picks["transform"],
        base=numbers("base", base_count, *base_range) if picks["base"] else None,
    )
    return chosen(x, **own | attributes)


@choices(
    "ai.onnx.ml.TreeEnsemble ai.onnx.ml.TreeEnsembleRegressor",
    *_FOREST_RULES,
    targets=(3, 1, 2),
    aggregate=(None, "AVERAGE", "MIN", "MAX"),
    **_FOREST_CHOICES,
)
def any_regressing_forest(op: Op, targets: int, **picks: Any) -> Form:
    return _chosen_forest(op, targets, each_of(targets, *WEIGHT_RANGES[picks["weights"]]), targets, picks)


@choices(
    "ai.onnx.ml.TreeEnsembleClassifier",
    *_FOREST_RULES,
    partners=has_usual_labels,
    classes=(3, 2, 5),
    labels=LABELS,
    **_FOREST_CHOICES,
)
def any_classifying_forest(op: Op, classes: int, labels: str, **picks: Any) -> Form:
    votes = each_of(classes, *WEIGHT_RANGES[picks["weights"]])
    return _chosen_forest(op, classes, votes, classes, picks, **relabelled(op, classes, labels))


@choices(
    "ai.onnx.ml.TreeEnsembleClassifier",
    *_FOREST_RULES,
    name="one-score",
    partners=has_usual_labels,
    labels=("from-0", "confusable", "down-to-0", "from-1"),
    **changed(_FOREST_CHOICES, forest=("few", "stump"), modes=("leq",), missing=(False,)),
)
def any_forest_with_one_score(op: Op, labels: str, **picks: Any) -> Form:
    """Converters write a binary classifier with votes for one class. It has a table, so all pairs meet it."""
    votes = one_of(1, *WEIGHT_RANGES[picks["weights"]])
    return _chosen_forest(op, 2, votes, 1, picks, **relabelled(op, 2, labels))
