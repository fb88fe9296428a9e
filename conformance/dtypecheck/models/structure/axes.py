"""Tells along which axes a part of a node's output follows from parts of its inputs."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from dtypecheck_reference.graphs.loading import Node
from dtypecheck_reference.interpreter.traits import family_of, has_trait
from dtypecheck_reference.tensors import Value
from dtypecheck_reference.traits import Trait

Shape: TypeAlias = tuple[int, ...]
# Each axis of the output has a dict from an input's position to the axis of it that runs along.
Links: TypeAlias = list[dict[int, int]]


def links_of(
    node: Node, shapes: Sequence[Shape], output: Shape | None, values: Mapping[str, Value] = {}
) -> Links:
    """Returns, for each axis of the node's output, the axes of its inputs that run along with it.

    An input that is left out has the shape (). Shapes that do not fit give no links, and are left for the
    node to refuse. `values` has the operands that are known, since some of them name an axis.
    """
    if any(node.outputs[1:]) or not shapes or (node.version < 7 and "broadcast" in node.attributes):
        return []
    links = _links(node, shapes, output) or _further_links(node, shapes, values)
    for link in links:
        extents = {shapes[position][axis] for position, axis in link.items()}
        if len(extents - {1}) > 1:
            return []
    return [{n: axis for n, axis in link.items() if shapes[n][axis] != 1} for link in links]


def inner_size(node: Node, shapes: Sequence[Shape]) -> int:
    """Returns the elements of a tensor inside the node that may dwarf its inputs and outputs."""
    if node.op == "GridSample" and len(shapes[0]) > 2:  # It holds the corners of each sample.
        return int(math.prod(shapes[1]) * shapes[0][1])
    if node.op != "Attention" or min(map(len, shapes[:2])) < 3:
        return 0
    heads = node.attributes.get("q_num_heads", 1) if len(shapes[0]) == 3 else 1
    return int(math.prod(shapes[0][:-1]) * heads * shapes[1][-2])


def _links(node: Node, shapes: Sequence[Shape], output: Shape | None) -> Links:
    op, attributes, rank = node.op, node.attributes, len(shapes[0])
    own: Links = [{0: axis} for axis in range(rank)]
    if has_trait(op, Trait.ELEMENTWISE) and op != "BitCast" and (op != "PRelu" or node.version >= 7):
        return _broadcast(shapes[:1] if op == "CastLike" else shapes)
    if rank < 2:
        return []
    is_softmax = family_of(op) == "softmax" and has_trait(op, Trait.ALONG_AN_AXIS)
    if is_softmax or has_trait(op, Trait.LAYER_NORM):
        first = attributes["axis"] % rank
        last = first if is_softmax and node.version >= 13 else rank
        links = _broadcast(shapes) if max(map(len, shapes)) == rank else []
        return [{} if first <= axis <= last else link for axis, link in enumerate(links)]
    if has_trait(op, Trait.REDUCES) and attributes.get("axes"):
        gone = {axis % rank for axis in attributes["axes"]}
        return [{} if n in gone else own[n] for n in range(rank) if attributes["keepdims"] or n not in gone]
    if has_trait(op, Trait.REDUCES) and output and len(output) == rank:
        return [own[axis] if output[axis] == shapes[0][axis] else {} for axis in range(rank)]
    if op == "MatMul" and len(shapes[1]) >= 2:
        return [*_broadcast([shape[:-2] for shape in shapes]), own[-2], {1: len(shapes[1]) - 1}]
    if op == "Transpose" and sorted(order := attributes.get("perm") or range(rank)[::-1]) == [*range(rank)]:
        return [own[axis] for axis in order]
    if op == "Reshape" and output and node.version >= 5:
        starts = {(math.prod(shapes[0][:axis]), shapes[0][axis]): own[axis] for axis in range(rank)}
        return [starts.get((math.prod(output[:axis]), extent), {}) for axis, extent in enumerate(output)]
    if op == "Attention" and node.version <= 24 and len(shapes) <= 4:
        return _attention(node, shapes)
    spatial: Links = [{} for _ in range(rank - 2)]
    if op == "Conv" and len(shapes[1]) == rank:
        filters = {n: 0 for n in range(1, len(shapes)) if shapes[n]} if attributes["group"] == 1 else {}
        return [own[0], filters, *spatial]
    may_train = op == "BatchNormalization" and (node.version < 9 or attributes.get("training_mode"))
    if has_trait(op, Trait.POOLS) or (has_trait(op, Trait.CHANNEL_NORM) and not may_train and all(shapes)):
        return [own[0], {0: 1} | dict.fromkeys(range(1, len(shapes)), 0), *spatial]
    return []


def _further_links(node: Node, shapes: Sequence[Shape], values: Mapping[str, Value]) -> Links:
    op, attributes, rank = node.op, node.attributes, len(shapes[0])
    own: Links = [{0: axis} for axis in range(rank)]

    def but(axis: int) -> Links:
        return [{} if n == axis % rank else link for n, link in enumerate(own)]

    if rank < 2:
        return []
    if op in ("QuantizeLinear", "DequantizeLinear") and not attributes.get("block_size"):
        per_axis = {n: 0 for n in range(1, len(shapes)) if math.prod(shapes[n]) != 1}
        if per_axis and ("axis" not in attributes or max(map(len, shapes[1:])) > 1):
            return []
        return [
            link | per_axis if n == attributes.get("axis", 0) % rank else link for n, link in enumerate(own)
        ]
    if op in ("LRN", "LpNormalization"):
        return but(attributes.get("axis", 1))
    if op in ("CumSum", "CumProd") and isinstance(axis := values.get(node.inputs[1]), np.ndarray):
        return but(int(axis.item())) if axis.size == 1 else []
    if op in ("ArgMax", "ArgMin"):
        return [link for link in but(attributes["axis"]) if link or attributes["keepdims"]]
    if (
        op == "Gemm"
        and node.version >= 7
        and [*map(len, shapes[:2])] == [2, 2]
        and max(map(len, shapes)) == 2
    ):
        rows, columns = _broadcast([(1, 1), (), *shapes[2:]])
        return [
            rows | {0: int(bool(attributes["transA"]))},
            {1: int(not attributes["transB"])} | _without(columns, 0),
        ]
    if len(shapes) < 2 or len(shapes[1]) != rank or rank < 3:
        return []
    if op == "GridSample":
        return [{0: 0, 1: 0}, {0: 1}, *({1: axis} for axis in range(1, rank - 1))]
    if op == "ConvTranspose":
        filters = (
            {1: 1} | {n: 0 for n in range(2, len(shapes)) if shapes[n]} if attributes["group"] == 1 else {}
        )
        return [own[0], filters, *({} for _ in range(rank - 2))]
    return []


def _without(link: dict[int, int], position: int) -> dict[int, int]:
    return {n: axis for n, axis in link.items() if n != position}


def _broadcast(shapes: Sequence[Shape]) -> Links:
    return [
        {position: len(shape) - back for position, shape in enumerate(shapes) if len(shape) >= back}
        for back in range(max(map(len, shapes)), 0, -1)
    ]


def _attention(node: Node, shapes: Sequence[Shape]) -> Links:
    query, key, value, mask = (*shapes, ())[:4]
    if not len(query) == len(key) == len(value) or len(query) not in (3, 4):
        return []
    batch, heads, rows = ({3: len(mask) - back} if len(mask) >= back else {} for back in (4, 3, 2))
    batch |= {0: 0, 1: 0, 2: 0}
    rows = {} if node.attributes["is_causal"] else rows | {0: len(query) - 2}
    if len(query) == 3:
        return [batch, rows, {}]
    return [batch, heads | {0: 1, 1: 1, 2: 1} if query[1] == key[1] else {}, rows, {}]


def row_shape(axis: int, rank: int) -> list[int]:
    """Returns the shape with which a vector broadcasts along that axis of a tensor of that rank."""
    return [-1 if one == axis else 1 for one in range(rank)]
