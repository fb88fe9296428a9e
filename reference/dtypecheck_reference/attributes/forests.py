"""Reads the trees of an ensemble, from either of the two ways in which attributes encode them."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..dtypes import Array, DType, dtype_of
from ..errors import InvalidInput, InvalidModel, TypeConflict
from ..graphs.loading import Node
from .ml import class_labels

AGGREGATES = ("AVERAGE", "SUM", "MIN", "MAX")


class BranchMode(enum.IntEnum):
    LEQ, LT, GTE, GT, EQ, NEQ, MEMBER = range(7)


class Forest(NamedTuple):
    """A place is the number of a branch, or ~n for leaf n. Floats are float64, which holds them all."""

    roots: Array  # a place for each tree
    features: Array  # from here on, for each branch
    modes: Array
    thresholds: Array
    missing_is_true: Array
    if_true: Array
    if_false: Array
    member_starts: Array  # where its set starts in `members`; a last entry ends the last set
    members: Array
    vote_starts: Array  # likewise for each leaf, in the next two
    vote_targets: Array
    vote_weights: Array
    targets: int
    base: Array  # empty if there is none
    depth: int = 0  # the most branches on one path
    most_votes: int = 0  # of one leaf


_FORESTS: WeakKeyDictionary[Node, Forest] = WeakKeyDictionary()


def forest_of(node: Node, dtype: DType, features: int) -> Forest:
    """Reads the node's trees, for an input of that type and width."""
    is_split = "tree_roots" in node.attributes
    if node not in _FORESTS:
        _FORESTS[node] = _checked(
            _from_split_lists(node.attributes) if is_split else _from_numbered_nodes(node)
        )
    for name in ("nodes_splits", "leaf_weights", "membership_values") if is_split else ():
        if name in node.attributes and dtype_of(node.attributes[name]) is not dtype:
            raise TypeConflict(f"`{name}` must have the type of the input, {dtype}.")
    if not _are_below(_FORESTS[node].features, features):
        raise InvalidInput(f"A tree tests a feature that is not among the input's {features}.")
    return _FORESTS[node]


def _from_split_lists(attributes: Mapping[str, Any]) -> Forest:
    def places(side: str) -> Array:
        ids, is_leaf = _columns(attributes, f"nodes_{side}nodeids", f"nodes_{side}leafs")
        if (ids < 0).any():
            raise InvalidModel("A branch leads to a negative position.")
        return np.where(is_leaf != 0, ~ids, ids)

    modes, roots = attributes["nodes_modes"].reshape(-1).astype(np.int64), _ints(attributes, "tree_roots")
    listed, sets = _floats(attributes, "membership_values"), np.flatnonzero(modes == BranchMode.MEMBER)
    is_end = np.isnan(listed)
    owners = (np.cumsum(is_end) - is_end)[~is_end]
    if len(sets) != is_end.sum() + (listed.size > 0 and not is_end[-1]) or (roots < 0).any():
        raise InvalidModel("Each root must be a branch, and each BRANCH_MEMBER needs one set of values.")
    targets = _ints(attributes, "leaf_targetids")
    return Forest(
        roots,
        _ints(attributes, "nodes_featureids"),
        modes,
        _floats(attributes, "nodes_splits"),
        _missing(attributes, len(modes)),
        places("true"),
        places("false"),
        _starts(sets[owners], len(modes)),
        listed[~is_end],
        np.arange(len(targets) + 1, dtype=np.int64),
        targets,
        _floats(attributes, "leaf_weights"),
        attributes.get("n_targets", int(targets.max(initial=0)) + 1),
        np.zeros(0, np.float64),
    )


def _from_numbered_nodes(node: Node) -> Forest:
    attributes, is_classifier = node.attributes, "class_ids" in node.signature.attribute_types
    votes = "class" if is_classifier else "target"
    names = ("treeids", "nodeids", "featureids", "truenodeids", "falsenodeids")
    trees, ids, features, *children = _columns(attributes, *(f"nodes_{name}" for name in names))
    codes = {f"BRANCH_{mode.name}": mode for mode in BranchMode if mode is not BranchMode.MEMBER} | {
        "LEAF": -1
    }
    modes = np.array(
        [codes.get(name, len(BranchMode)) for name in attributes.get("nodes_modes", ())], np.int64
    )
    thresholds, weights = _floats(attributes, "nodes_values"), _floats(attributes, f"{votes}_weights")
    *voters, targets = _columns(attributes, f"{votes}_treeids", f"{votes}_nodeids", f"{votes}_ids")
    if not len(modes) == len(thresholds) == len(ids) or len(weights) != len(targets):
        raise InvalidModel("The lists that describe the nodes, or the votes, differ in length.")
    is_branch = modes >= 0
    own = np.where(is_branch, np.cumsum(is_branch) - 1, -np.cumsum(~is_branch, dtype=np.int64)).astype(
        np.int64
    )
    known = dict(zip(zip(trees.tolist(), ids.tolist(), strict=True), own.tolist(), strict=True))

    def places(trees: Array, ids: Array) -> Array:
        try:
            return np.array([known[key] for key in zip(trees.tolist(), ids.tolist(), strict=True)], np.int64)
        except KeyError as error:
            raise InvalidModel(f"No node has the tree and id {error.args[0]}.") from None

    if_true, if_false = (places(trees[is_branch], child[is_branch]) for child in children)
    # A node that nothing leads to is a root. Where pruning has left several in a tree, it is the first.
    may_lead = is_branch | ~np.isin(trees, trees[is_branch])
    orphans = np.flatnonzero(may_lead & ~np.isin(own, np.concatenate([if_true, if_false])))
    roots = own[orphans[np.unique(trees[orphans], return_index=True)[1]]]
    if len(known) < len(ids) or len(roots) != len(np.unique(trees)):
        raise InvalidModel("Each tree needs a root, and distinct ids for its nodes.")
    leaves = ~places(*voters)
    order = np.flatnonzero(leaves >= 0)[np.argsort(leaves[leaves >= 0], kind="stable")]
    count = attributes.get("n_targets", int(targets.max(initial=0)) + 1)
    return Forest(
        roots,
        features[is_branch],
        modes[is_branch],
        thresholds[is_branch],
        _missing(attributes, len(modes))[is_branch],
        if_true,
        if_false,
        np.zeros(len(if_true) + 1, np.int64),
        np.zeros(0, np.float64),
        _starts(leaves[order], len(ids) - len(if_true)),
        targets[order],
        weights[order],
        len(class_labels(node)) if is_classifier else count,
        _floats(attributes, "base_values"),
    )


def _checked(forest: Forest) -> Forest:
    """Returns the forest with its depth. Finding that also shows that no path goes round in a circle."""
    branches, leaves = len(forest.modes), len(forest.vote_starts) - 1
    columns = forest.features, forest.thresholds, forest.if_true, forest.if_false
    if any(len(column) != branches for column in columns) or len(forest.vote_targets) != len(
        forest.vote_weights
    ):
        raise InvalidModel("The lists that describe the nodes, or the leaves, differ in length.")
    if not _are_below(np.concatenate([forest.roots, *columns[2:]]) + leaves, branches + leaves):
        raise InvalidModel("A tree leads to a node that does not exist.")
    if not (_are_below(forest.modes, len(BranchMode)) and _are_below(forest.vote_targets, forest.targets)):
        raise InvalidModel("A node's mode, or the target of a vote, is out of range.")
    if forest.base.size not in (0, forest.targets, forest.targets == 2):
        raise InvalidModel(f"{forest.base.size} base values do not fit {forest.targets} targets.")
    depth, level = 0, forest.roots
    while (level := np.unique(level[level >= 0])).size:
        if (depth := depth + 1) > branches:
            raise InvalidModel("A tree leads back to one of its own nodes.")
        level = np.concatenate([forest.if_true[level], forest.if_false[level]])
    return forest._replace(depth=depth, most_votes=int(np.diff(forest.vote_starts).max(initial=0)))


def _are_below(numbers: Array, limit: int) -> bool:
    return bool(((numbers >= 0) & (numbers < limit)).all())


def _starts(owners: Array, count: int) -> Array:
    return np.searchsorted(owners, np.arange(count + 1, dtype=np.int64)).astype(np.int64)


def _ints(attributes: Mapping[str, Any], name: str) -> Array:
    return np.array(attributes.get(name, ()), np.int64)


def _columns(attributes: Mapping[str, Any], *names: str) -> list[Array]:
    columns = [_ints(attributes, name) for name in names]
    if len(set(map(len, columns))) > 1:
        raise InvalidModel(f"The attributes {', '.join(names)} differ in length.")
    return columns


def _floats(attributes: Mapping[str, Any], name: str) -> Array:
    given = attributes.get(f"{name}_as_tensor", attributes.get(name, ()))
    return np.asarray(given).astype(np.float64).reshape(-1)


def _missing(attributes: Mapping[str, Any], count: int) -> Array:
    flags = _ints(attributes, "nodes_missing_value_tracks_true")
    if len(flags) not in (0, count):
        raise InvalidModel("`nodes_missing_value_tracks_true` needs one entry for each node.")
    return flags != 0 if len(flags) else np.zeros(count, np.bool_)
