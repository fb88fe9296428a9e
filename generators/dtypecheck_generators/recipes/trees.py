"""Builds decision trees of any shape, and encodes them as attributes in the two ways that ONNX has."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from dtypecheck_reference.attributes.forests import AGGREGATES, BranchMode
from dtypecheck_reference.attributes.ml import TRANSFORMS
from dtypecheck_reference.dtypes import FLOAT32, FLOAT64, DType

from ..values.draws import Draw
from ..values.limits import as_dtype
from .forms import Op
from .predictors import labelled

TreeShape: TypeAlias = "tuple[TreeShape, TreeShape] | None"  # the true side and the false one; None is a leaf
Votes: TypeAlias = Sequence[tuple[int, float]]  # targets and weights


@dataclass(frozen=True, eq=False)
class Leaf:
    votes: Votes


@dataclass(frozen=True, eq=False)
class Branch:
    feature: int
    mode: BranchMode
    threshold: float
    if_true: Branch | Leaf
    if_false: Branch | Leaf
    missing_is_true: bool = False
    members: Sequence[float] = ()


Tree: TypeAlias = Branch | Leaf


def balanced(depth: int) -> TreeShape:
    return (balanced(depth - 1),) * 2 if depth else None


def tree_shapes(branches: int) -> list[TreeShape]:
    """Lists every shape of tree with so many branches."""
    splits = (itertools.product(tree_shapes(n), tree_shapes(branches - 1 - n)) for n in range(branches))
    return [pair for split in splits for pair in split] if branches else [None]


@dataclass
class TreeBuilder:
    """Fills shapes of trees with tests and votes, from a stream that no seed changes."""

    draw: Draw
    features: int
    thresholds: Sequence[float]
    modes: Sequence[BranchMode] = (BranchMode.LEQ,)
    votes: Callable[[TreeBuilder], Votes] = lambda builder: [(0, builder.weight())]
    tracks_missing: bool = False

    def below(self, count: int) -> int:
        return self.draw.below(count)

    def weight(self, low: float = -1.0, high: float = 1.0) -> float:
        return self.draw.between(low, high)

    def leaf(self) -> Leaf:
        return Leaf(self.votes(self))

    def tree(self, shape: TreeShape) -> Tree:
        if shape is None:
            return self.leaf()
        mode, size = self.modes[self.below(len(self.modes))], 1 + self.below(len(self.thresholds) - 1)
        threshold, *members = self.draw.deal(self.thresholds, 1 + size).tolist()
        members = sorted({float(math.floor(member)) for member in members})  # some runtimes take no others
        feature, missing = self.below(self.features), self.tracks_missing and bool(self.below(2))
        return Branch(feature, mode, threshold, self.tree(shape[0]), self.tree(shape[1]), missing, members)

    def search(self, shape: TreeShape, first: int = 0) -> tuple[Tree, int]:
        """Builds a search tree on feature 0, with a leaf for each whole number from `first` on.

        It also returns the next number.
        """
        if shape is None:
            return self.leaf(), first + 1
        low, middle = self.search(shape[0], first)
        high, end = self.search(shape[1], middle)
        return Branch(0, BranchMode.LT, float(middle), low, high), end

    def chain(self, depth: int, goes_true: bool) -> Tree:
        """Builds a tree with a leaf on one side of each branch. Feature 0 says how deep an example goes."""
        tree: Tree = self.leaf()
        for level in reversed(range(depth)):
            sides = (tree, self.leaf()) if goes_true else (self.leaf(), tree)
            tree = Branch(0, BranchMode.GT if goes_true else BranchMode.LEQ, float(level), *sides)
        return tree


def listed(tree: Tree, order: str) -> list[Tree]:
    """Lists the tree's nodes from the root on, in the order `depth-first`, `false-first` or `by-level`."""
    found, pending = [], [tree]
    while pending:
        found.append(node := pending.pop(0 if order == "by-level" else -1))
        if isinstance(node, Branch):
            pending += (node.if_false, node.if_true)[:: 1 if order == "depth-first" else -1]
    return found


def encoded(
    op: Op,
    trees: Sequence[Tree],
    targets: int,
    *,
    order: str = "depth-first",
    shift: int = 0,
    as_tensors: bool = False,
    aggregate: str | None = None,
    transform: str | None = None,
    base: Sequence[float] | None = None,
) -> dict[str, Any]:
    """Returns the attributes of any of the three tree operators.

    `shift` renumbers the leaves, or all nodes.
    """
    if op.name == "TreeEnsemble":
        return _split_lists(trees, op.dtype, order, shift) | {
            "n_targets": targets,
            "aggregate_function": aggregate and AGGREGATES.index(aggregate),
            "post_transform": transform and TRANSFORMS.index(transform),
        }
    is_classifier = op.name == "TreeEnsembleClassifier"
    votes = "class" if is_classifier else "target"
    attributes = _numbered_nodes(trees, votes, order, shift) | {"base_values": base}
    for name in ("nodes_values", f"{votes}_weights", "base_values"):
        if (floats := attributes.pop(name)) is not None:
            array = as_dtype(floats, FLOAT64 if as_tensors and op.dtype is FLOAT64 else FLOAT32)
            attributes |= {f"{name}_as_tensor": array} if as_tensors else {name: array.tolist()}
    own = labelled(op, targets) if is_classifier else {"n_targets": targets}
    return attributes | own | {"aggregate_function": aggregate, "post_transform": transform}


def _missing(nodes: Sequence[Tree]) -> list[int] | None:
    flags = [int(isinstance(node, Branch) and node.missing_is_true) for node in nodes]
    return flags if any(flags) else None


def _split_lists(trees: Sequence[Tree], dtype: DType, order: str, shift: int) -> dict[str, Any]:
    roots = [
        tree if isinstance(tree, Branch) else Branch(0, BranchMode.LEQ, 0.0, tree, tree) for tree in trees
    ]
    nodes = list(dict.fromkeys(node for root in roots for node in listed(root, order)))
    branches = [node for node in nodes if isinstance(node, Branch)]
    leaves = [node for node in nodes if isinstance(node, Leaf)]
    leaves = [leaves[(n - shift) % len(leaves)] for n in range(len(leaves))]
    number: dict[Tree, int] = {node: n for n, node in enumerate(branches)}
    number.update((node, n) for n, node in enumerate(leaves))
    members = [x for node in branches if node.mode is BranchMode.MEMBER for x in (*node.members, math.nan)]
    return {
        "tree_roots": [number[root] for root in roots],
        "nodes_featureids": [node.feature for node in branches],
        "nodes_modes": np.array([node.mode for node in branches], np.uint8),
        "nodes_splits": as_dtype([node.threshold for node in branches], dtype),
        "nodes_truenodeids": [number[node.if_true] for node in branches],
        "nodes_trueleafs": [int(isinstance(node.if_true, Leaf)) for node in branches],
        "nodes_falsenodeids": [number[node.if_false] for node in branches],
        "nodes_falseleafs": [int(isinstance(node.if_false, Leaf)) for node in branches],
        "nodes_missing_value_tracks_true": _missing(branches),
        "membership_values": as_dtype(members, dtype) if members else None,
        "leaf_targetids": [leaf.votes[0][0] for leaf in leaves],
        "leaf_weights": as_dtype([leaf.votes[0][1] for leaf in leaves], dtype),
    }


def _numbered_nodes(trees: Sequence[Tree], votes: str, order: str, shift: int) -> dict[str, Any]:
    nodes = [(owner, node) for owner, tree in enumerate(trees) for node in listed(tree, order)]
    number = {
        node: n + shift * owner
        for owner, tree in enumerate(trees)
        for n, node in enumerate(listed(tree, order))
    }

    def column(read: Callable[[Branch], object], of_leaves: object) -> list[object]:
        return [read(node) if isinstance(node, Branch) else of_leaves for _, node in nodes]

    def cast() -> Iterator[tuple[int, int, int, float]]:
        for owner, node in nodes:
            yield from (
                (owner, number[node], *vote) for vote in (node.votes if isinstance(node, Leaf) else ())
            )

    names = (f"{votes}_{name}" for name in ("treeids", "nodeids", "ids", "weights"))
    return dict(zip(names, map(list, zip(*cast(), strict=True)), strict=True)) | {
        "nodes_treeids": [owner for owner, _ in nodes],
        "nodes_nodeids": [number[node] for _, node in nodes],
        "nodes_featureids": column(lambda node: node.feature, 0),
        "nodes_modes": column(lambda node: f"BRANCH_{node.mode.name}", "LEAF"),
        "nodes_values": column(lambda node: node.threshold, 0.0),
        "nodes_truenodeids": column(lambda node: number[node.if_true], 0),
        "nodes_falsenodeids": column(lambda node: number[node.if_false], 0),
        "nodes_missing_value_tracks_true": _missing([node for _, node in nodes]),
    }


@cache
def one_of(targets: int, low: float = -1.0, high: float = 1.0) -> Callable[[TreeBuilder], Votes]:
    return lambda builder: [(builder.below(targets), builder.weight(low, high))]


@cache
def each_of(targets: int, low: float = -1.0, high: float = 1.0) -> Callable[[TreeBuilder], Votes]:
    """Votes for every target, from a random one on, since TreeEnsemble takes only a leaf's first vote."""

    def votes(builder: TreeBuilder) -> Votes:
        first = builder.below(targets)
        return [((first + n) % targets, builder.weight(low, high)) for n in range(targets)]

    return votes
