"""Cuts a large table down to the rows that a few nodes gather from it, so that it need not be copied."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping, Sequence

import numpy as np

from dtypecheck_reference.dtypes import Array
from dtypecheck_reference.tensors import Value

from .indexed_graph import IndexedGraph

LARGE_TABLE = 2**22  # This is in bytes.


def with_short_tables(
    indexed: IndexedGraph, positions: Sequence[int], values: Mapping[str, Value]
) -> tuple[tuple[int, ...], Mapping[str, Value]]:
    """Returns nodes and operands that give the same results, or else these very `values`.

    The nodes that only work out the indices are left out, since the indices change.
    """
    positions = tuple(positions)
    for position in reversed(positions):
        node = indexed.nodes[position]
        if node.op != "Gather" or position not in positions:
            continue
        table, indices = map(values.get, node.inputs)
        if not (isinstance(table, np.ndarray) and isinstance(indices, np.ndarray)):
            continue
        kept = _needed(indexed, positions, node.inputs[1])
        others = {name for one in kept if one != position for name in indexed.reads[one]}
        is_own = others.isdisjoint(node.inputs) and set(node.inputs) <= set(indexed.boundary(kept))
        if table.nbytes > LARGE_TABLE and is_own and node.inputs[0] != node.inputs[1]:
            short = _shortened(table, indices, node.attributes["axis"])
            if short and all(name in values for name in indexed.boundary(kept)):
                positions = kept
                values = ChainMap(dict(zip(node.inputs, short, strict=True)), values)  # type: ignore[arg-type]
    return positions, values


def _needed(indexed: IndexedGraph, positions: Sequence[int], given: str) -> tuple[int, ...]:
    """Returns those of the nodes that the last one still needs if it is given that tensor."""
    needed = {positions[-1]}
    for position in reversed(positions):
        if position in needed:
            names = (name for name in indexed.reads[position] if name != given)
            needed.update(indexed.producers[name] for name in names if name in indexed.producers)
    return tuple(position for position in positions if position in needed)


def _shortened(table: Array, indices: Array, axis: int) -> tuple[Array, Array] | None:
    """Keeps the rows that are gathered, and the first and last. A negative index stays negative."""
    if not -table.ndim <= axis < table.ndim:
        return None
    wide, extent = indices.astype(np.int64), table.shape[axis]
    if ((wide < -extent) | (wide >= extent)).any():
        return None
    rows = np.union1d(wide % extent, [0, extent - 1])
    places = np.searchsorted(rows, wide % extent) - np.where(wide < 0, len(rows), 0)
    # `take` would first copy a table that is transposed.
    short = np.moveaxis(np.moveaxis(table, axis, 0)[rows], 0, axis)
    return short, np.asarray(places, indices.dtype)
