"""What the subgraphs of a node receive at the two batch sizes of a search."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from dtypecheck_reference.graphs.loading import Graph, Node

from .foreign import standard_op
from .growth import Layout
from .rows import Rows, Values


@dataclass
class BodyInputs:
    usual: Values = field(default_factory=dict)
    larger: Values = field(default_factory=dict)
    layouts: dict[str, Layout] = field(default_factory=dict)


def body_inputs(node: Node, rows: Rows) -> list[tuple[Graph, BodyInputs]]:
    """Gives each run of a subgraph that is worth a search, or none if the node may step through the rows.

    A loop's body is run on the first and on the last carried values, as those may get their rows on the way.
    """
    op = standard_op(node)
    if op == "If":
        return [(branch, BodyInputs()) for branch in node.attributes.values()]
    if op == "Loop":
        body, carried = node.attributes["body"], node.inputs[2:]
        counters = {body.inputs[0].name: np.zeros((), np.int64), body.inputs[1].name: np.ones((), np.bool_)}
        shared, ports = BodyInputs(counters, counters), [port.name for port in body.inputs[2:]]
    elif node.op == "Scan" and node.version >= 9:
        body, carried = node.attributes["body"], node.inputs[: -node.attributes["num_scan_inputs"]]
        ports = [port.name for port in body.inputs]
        if (steps := _first_steps(node, rows, node.inputs[len(carried) :], ports[len(carried) :])) is None:
            return []
        shared = steps
    else:
        return []
    last = [new or old for old, new in zip(carried, node.outputs, strict=False)]
    return [(body, _with_carried(shared, rows, dict(zip(ports, x, strict=False)))) for x in (carried, last)]


def _with_carried(shared: BodyInputs, rows: Rows, names: dict[str, str]) -> BodyInputs:
    return BodyInputs(
        shared.usual | {port: rows.usual[name] for port, name in names.items()},
        shared.larger | {port: rows.larger[name] for port, name in names.items()},
        shared.layouts | {port: rows.layouts[name] for port, name in names.items() if name in rows.layouts},
    )


def _first_steps(node: Node, rows: Rows, scanned: Sequence[str], ports: Sequence[str]) -> BodyInputs | None:
    found = BodyInputs()
    axes = node.attributes.get("scan_input_axes") or [0] * len(scanned)
    for port, name, given in zip(ports, scanned, axes, strict=True):
        axis, layout = given % rows.usual[name].ndim, rows.layouts.get(name)
        if (layout and layout.axis == axis) or not rows.usual[name].shape[axis]:
            return None
        found.usual[port] = found.larger[port] = np.asarray(rows.usual[name].take(0, axis))
        if layout:
            found.larger[port] = rows.larger[name].take(0, axis)
            found.layouts[port] = Layout(layout.axis - (layout.axis > axis), layout.lead)
    return found
