"""Tells from the structure of a node whether it keeps the rows of a batch apart."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from dtypecheck_reference.dtypes import INT32
from dtypecheck_reference.graphs.loading import Node
from dtypecheck_reference.interpreter.traits import has_trait
from dtypecheck_reference.traits import Trait

from ..structure.axes import Shape, links_of
from .growth import RowLayout

INDEXING = Trait.GATHERS | Trait.SCATTERS


class SliceBounds(NamedTuple):
    """A Slice takes this part of one axis."""

    axis: int
    start: int
    end: int
    step: int


def takes_positions(op: str) -> bool:
    """Tells whether the operator's later inputs name positions in its first."""
    return has_trait(op, INDEXING) or op == "Slice"


def slice_bounds(node: Node, values: Mapping[str, Any]) -> Iterator[SliceBounds]:
    parts = [node.attributes.get(name) for name in ("starts", "ends", "axes", "steps")]
    for position, name in enumerate(node.inputs[1:]):
        parts[position] = np.ravel(values[name]).tolist() if name else None
    starts, ends, axes, steps = (list(part or ()) for part in parts)
    rank = np.ndim(values[node.inputs[0]])
    for axis, *rest in zip(
        axes or range(len(starts)), starts, ends, steps or [1] * len(starts), strict=False
    ):
        yield SliceBounds(axis % rank, *rest)


def indexed_axes(node: Node, values: Mapping[str, Any]) -> range:
    """Gives the axes of its data into which the indices of a Gather or Scatter point."""
    data, indices = (values[name] for name in node.inputs[:2])
    if has_trait(node.op, Trait.TUPLE_INDICES):
        first = node.attributes.get("batch_dims", 0)
        return range(first, first + indices.shape[-1])
    axis = node.attributes["axis"] % data.ndim
    return range(axis, axis + 1)


def works_along(node: Node, values: Mapping[str, Any], axis: int) -> bool:
    """Tells whether the results depend on the order or position of the elements on that axis of the data."""
    rank = np.ndim(values[node.inputs[0]])
    if has_trait(node.op, Trait.RECURRENT):
        return axis != (0 if node.attributes.get("layout") else 1)
    if has_trait(node.op, Trait.ALONG_AN_AXIS):
        own = node.attributes["axis"] if "axis" in node.attributes else values[node.inputs[1]].item()
        return bool(axis == own % rank)
    if node.op == "ReverseSequence":
        return bool(axis == node.attributes["time_axis"])
    if node.op in ("Resize", "Upsample"):
        name = (*node.inputs, "", "")[2 if node.version >= 11 else 1]
        scales = values[name].tolist() if name else node.attributes.get("scales", ())
        axes = node.attributes.get("axes") or range(rank)
        return any(one % rank == axis and scale != 1 for one, scale in zip(axes, scales, strict=False))
    return (node.op == "LRN" and axis == 1) or (node.op in ("EyeLike", "Trilu") and axis >= rank - 2)


def bounds_the_rows(node: Node, usual: Mapping[str, Any], larger: Mapping[str, Any], axis: int) -> bool:
    """Tells whether a Slice cuts that axis at a constant, which some batch is large enough to reach."""
    for old, new in zip(slice_bounds(node, usual), slice_bounds(node, larger), strict=True):
        has_fixed_start = old.start == new.start and new.start != 0 and new.start > -INT32.max
        has_fixed_end = old.end == new.end and new.end < INT32.max
        if new.axis == axis and (new.step != 1 or has_fixed_start or has_fixed_end):
            return True
    return False


def links_rows(
    node: Node, values: Mapping[str, Any], layouts: Mapping[str, RowLayout], output: Shape, axis: int
) -> bool | None:
    """Tells whether `axis` of the output runs along with each operand's rows, or returns None if unknown."""
    operands = [values[name] if name else np.zeros((), np.int64) for name in node.inputs]
    if node.op == "Reshape" or not all(isinstance(operand, np.ndarray) for operand in operands):
        return None
    links = links_of(node, [operand.shape for operand in operands], output)
    if len(links) != len(output):
        return None
    wanted = {n: layouts[name].axis for n, name in enumerate(node.inputs) if name in layouts}
    return wanted.items() <= links[axis].items()
