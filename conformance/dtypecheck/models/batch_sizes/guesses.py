"""Proposes growths of a node's constants that may let it take a larger batch, the likeliest first."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from dtypecheck_reference.graphs.loading import Node
from dtypecheck_reference.interpreter.traits import has_trait, operators_with
from dtypecheck_reference.traits import Trait

from .growth import Growth, Repeat, RowLayout, Scale, Shift
from .row_mixing import INDEXING
from .rows import BatchPair

_EXTENTS = {"Expand": 1, "Slice": 2, "Resize": 3}  # The input at this position holds the extents.
# The lengths and initial states at these positions have their rows on these axes.
_RECURRENT_ROWS = {4: 0, 5: 1, 6: 1}


def likely_growths(rows: BatchPair, node: Node) -> Iterator[Sequence[Growth]]:
    unchanged = [name for name in dict.fromkeys(node.inputs) if name and rows.is_unchanged(name)]
    shapes = {x: rows.usual[x].shape for x in unchanged if isinstance(rows.usual[x], np.ndarray)}
    for name in shapes.keys() & node.inputs[_EXTENTS.get(node.op, len(node.inputs)) :][:1]:
        extents = enumerate(rows.usual[name].tolist() if len(shapes[name]) == 1 else ())
        limit = 2 ** (4 * rows.usual[name].itemsize - 1)  # No product with a batch size wraps below this.
        yield from ([Scale(name, n)] for n, one in extents if 0 < one < limit and one % rows.size == 0)
    if node.op == "Expand":  # TorchScript freezes the zero state of an LSTM, and expands that.
        extents = enumerate(shapes.get(node.inputs[0], ()))
        yield from ([Repeat(node.inputs[0], axis)] for axis, extent in extents if extent == rows.size)
    if node.op in _EXTENTS:
        return
    if has_trait(node.op, INDEXING):
        yield from _shifts(rows, node, shapes)
    if node.op.endswith(tuple(operators_with(Trait.RECURRENT))):  # onnxruntime's quantised ones end so too.
        states = ((name, _RECURRENT_ROWS.get(n)) for n, name in enumerate(node.inputs) if name in shapes)
        first = node.attributes.get("layout")
        yield list({Repeat(name, 0 if first else axis): 0 for name, axis in states if axis is not None})
    batched = (name for name in node.reads if name in rows.layouts)
    sizes = {rows.size, *(rows.usual[name].shape[rows.layouts[name].axis] for name in batched)}
    for axis in range(max(map(len, shapes.values()), default=0)):
        repeats: list[Growth] = [
            Repeat(name, axis) for name, shape in shapes.items() if sizes & {*shape[axis : axis + 1]}
        ]
        yield from ([one] for one in repeats)
        yield from [repeats] if len(repeats) > 1 else []


def _shifts(rows: BatchPair, node: Node, unchanged: Mapping[str, Sequence[int]]) -> Iterator[list[Growth]]:
    data, indices, *updates = node.inputs
    shape, data_axis = rows.usual[indices].shape, rows.layouts.get(data, RowLayout(0)).axis
    component = (
        data_axis - node.attributes.get("batch_dims", 0) if has_trait(node.op, Trait.TUPLE_INDICES) else None
    )
    may_be_negative = indices not in rows.indexed.static or bool(np.any(rows.usual[indices] < 0))
    others = [x for x in (data, *updates) if x in unchanged and unchanged[x][:1] == (rows.size,)]
    for axis, extent in enumerate(shape if component is None else shape[:-1]):
        if extent == rows.size and (indices in unchanged or rows.layouts.get(indices) == RowLayout(axis)):
            repeats = [Repeat(name, 0 if name == data else axis) for name in others]
            repeats += [Repeat(indices, axis)] if indices in unchanged else []
            yield [*repeats, Shift(indices, axis, data, data_axis, component, may_be_negative)]
