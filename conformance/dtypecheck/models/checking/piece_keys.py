"""Gives equal keys to parts of a model that ask a backend the same thing, as the layers of a network do."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from dtypecheck_reference.allowed.rounding import widened
from dtypecheck_reference.dtypes import FLOAT16, Array, dtype_of
from dtypecheck_reference.feeds import type_of
from dtypecheck_reference.mapping.maps import once_for_weights, parts_of
from dtypecheck_reference.nesting import tensors_in
from dtypecheck_reference.tensors import Value

from ..evaluating.indexed_graph import IndexedGraph

# At these magnitudes float16, float32, int32, uint32 or float64 ends, or stops holding every integer.
_FLOAT_STEPS = (FLOAT16.smallest_normal, math.sqrt(FLOAT16.max), FLOAT16.max, 2.0**64, 2.0**128)
_INTEGER_STEPS = (2**11, 2**24, 2**31, 2**32, 2**53)
_SMALL_INTEGER = 4


def window_key(
    indexed: IndexedGraph, indices: Sequence[int], values: Mapping[str, Value], loosely: bool
) -> Hashable:
    """Returns what an optimiser goes by: operators, attributes, wiring, types, shapes and scalar constants.

    `loosely` leaves out what tells one layer from the next: extents above 1, and the scales of quantising.
    """
    parts: list[Hashable] = [_wiring_key(indexed, indices, values, 2 if loosely else math.inf)]
    for name in indexed.boundary(indices):
        value = values[name]
        if name in indexed.static and isinstance(value, np.ndarray) and value.size == 1:
            parts.append(_range_of(value) if loosely and _is_arbitrary(value) else repr(value.item()))
    return tuple(parts)


def node_key(indexed: IndexedGraph, index: int, values: Mapping[str, Value]) -> Hashable:
    """Returns what a kernel goes by: attributes, types, shapes, integer constants and operands' ranges."""
    parts: list[Hashable] = [_wiring_key(indexed, [index], values)]
    for name in indexed.nodes[index].reads:
        for tensor in tensors_in(values[name]):
            is_setting = name in indexed.static and tensor.dtype.kind == "i" and tensor.size <= 16
            parts.append(tensor.tobytes() if is_setting else _range_of(tensor))
    return tuple(parts)


def _is_arbitrary(scalar: Array) -> bool:
    """Tells whether a number is unlike those that a person would write, such as 0.5, 2 or 1e-5."""
    dtype = dtype_of(scalar)
    if dtype.is_float:
        number = float(scalar.item())
        return not math.isclose(number, float(f"{number:.3g}"), rel_tol=2.0 ** (1 - dtype.precision))
    return dtype.is_integer and abs(int(scalar.item())) > _SMALL_INTEGER


def _wiring_key(
    indexed: IndexedGraph, indices: Sequence[int], values: Mapping[str, Value], most: float = math.inf
) -> Hashable:
    numbers: dict[str, int] = {"": -1}
    parts: list[Hashable] = []
    for node in (indexed.nodes[index] for index in indices):
        names = (*node.inputs, *node.reads, *node.outputs)
        attributes = b"".join(entry.SerializeToString() for entry in node.proto.attribute)
        wiring = tuple(numbers.setdefault(name, len(numbers)) for name in names)
        parts.append((node.op, wiring, hashlib.blake2b(attributes).digest()))
    for name in indexed.boundary(indices):
        value = values[name]
        shapes = tuple(tuple(min(extent, most) for extent in tensor.shape) for tensor in tensors_in(value))
        parts.append((type_of(value), shapes, name in indexed.static))
    return tuple(parts)


@once_for_weights
def _range_of(tensor: Array) -> Hashable:
    if not tensor.size:
        return None
    if tensor.dtype.kind in "Oc":
        return object()  # It equals no other key.
    ends = np.array([_ends_of(np.asarray(tensor[part])) for part in parts_of(tensor)])
    low, high = ends.min().item(), ends.max().item()
    if not (math.isfinite(low) and math.isfinite(high)):
        return repr((low, high))
    size, steps = max(-low, high), _FLOAT_STEPS if dtype_of(tensor).is_float else _INTEGER_STEPS
    return low < 0, size == 0, sum(size >= step for step in steps)


def _ends_of(tensor: Array) -> tuple[Array, Array]:
    if tensor.dtype == np.float16:  # numpy compares these one at a time.
        tensor = tensor.astype(np.float32)
    points = tensor if tensor.dtype.kind in "biuf" else widened(tensor)
    return points.min(), points.max()
