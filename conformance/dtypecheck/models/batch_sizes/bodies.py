"""Works out what the subgraphs of a node receive at the two batch sizes of a search."""

from __future__ import annotations

from dataclasses import dataclass, field

from dtypecheck_reference.graphs.lifting import LoopBody
from dtypecheck_reference.graphs.loading import Graph, Node

from ..structure.foreign import standard_op
from .growth import RowLayout
from .rows import BatchPair, Values


@dataclass
class BodyInputs:
    usual: Values = field(default_factory=dict)
    larger: Values = field(default_factory=dict)
    layouts: dict[str, RowLayout] = field(default_factory=dict)


def body_inputs(node: Node, rows: BatchPair) -> list[tuple[Graph, BodyInputs]]:
    """Gives each run of a subgraph that is worth a search, or none if the node may step through the rows.

    A loop's body is run on the first and on the last carried values, as those may get their rows on the way.
    """
    op = standard_op(node)
    if op == "If":
        return [(branch, BodyInputs()) for branch in node.attributes.values()]
    loop = LoopBody.of(node.proto) if op == "Loop" or node.op == "Scan" else None
    if loop is None or (first := _first_step(loop, rows)) is None:
        return []
    last = {port: new for port, new in zip(loop.initial, node.outputs, strict=False) if new}
    return [(node.attributes["body"], _with_carried(first, rows, loop.initial | x)) for x in ({}, last)]


def _with_carried(shared: BodyInputs, rows: BatchPair, names: dict[str, str]) -> BodyInputs:
    return BodyInputs(
        shared.usual | {port: rows.usual[name] for port, name in names.items()},
        shared.larger | {port: rows.larger[name] for port, name in names.items()},
        shared.layouts | {port: rows.layouts[name] for port, name in names.items() if name in rows.layouts},
    )


def _first_step(loop: LoopBody, rows: BatchPair) -> BodyInputs | None:
    if (usual := loop.inputs(rows.usual)) is None:
        return None
    found = BodyInputs(usual, dict(usual))
    for port, series in loop.series.items():
        if layout := rows.layouts.get(series.name):
            axis = (series.axis or 0) % rows.usual[series.name].ndim
            if layout.axis == axis:
                return None
            found.larger[port] = series.element(rows.larger[series.name], 0)
            found.layouts[port] = RowLayout(layout.axis - (layout.axis > axis), layout.lead)
    return found
