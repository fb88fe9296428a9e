"""What a control-flow node hands to its subgraph, so that a branch or one step can be run by itself."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from onnx import GraphProto, NodeProto

from ..tensors import Value
from .protos import find_attribute
from .walking import is_standard


class Series(NamedTuple):
    """A value of which each step gets one element. SequenceMap hands on a tensor whole, and has no axis."""

    name: str
    axis: int | None = None
    is_backwards: bool = False

    def element(self, value: Value, step: int) -> Value:
        """Returns None past the last step."""
        if isinstance(value, list):
            return value[step] if step < len(value) else None
        if self.axis is None or not isinstance(value, np.ndarray):
            return value
        if step >= value.shape[self.axis]:
            return None
        return np.asarray(value.take(-1 - step if self.is_backwards else step, self.axis), value.dtype)


class LoopBody(NamedTuple):
    """The subgraph of a Loop, a Scan or a SequenceMap. The tables go by the names of its inputs."""

    graph: GraphProto
    counters: list[str]  # A Loop has the step's number and its condition.
    initial: dict[str, str]  # These outer values are the first states.
    updates: dict[str, str]  # These outputs of the subgraph are the next states.
    series: dict[str, Series]
    condition: str = ""

    @staticmethod
    def of(node: NodeProto) -> LoopBody | None:
        """Returns None for other nodes, and for the Scan before opset 9, which takes a batch of series."""
        graph, given = find_attribute(node, "body").g, list(node.input)
        ports, results = [port.name for port in graph.input], [port.name for port in graph.output]
        if not is_standard(node, "Loop", "Scan", "SequenceMap") or len(ports) != len(given):
            return None
        if node.op_type == "Loop":
            initial = dict(zip(ports[2:], given[2:], strict=True))
            updates = dict(zip(initial, results[1:], strict=False))
            return LoopBody(graph, ports[:2], initial, updates, {}, "".join(given[1:2]))
        if node.op_type == "SequenceMap":
            return LoopBody(graph, [], {}, {}, dict(zip(ports, map(Series, given), strict=True)))
        count = find_attribute(node, "num_scan_inputs").i
        axes, directions = (
            find_attribute(node, name).ints or [0] * count
            for name in ("scan_input_axes", "scan_input_directions")
        )
        initial = dict(zip(ports[:-count], given, strict=False))
        series = dict(
            zip(ports[-count:], map(Series, given[-count:], axes, map(bool, directions)), strict=False)
        )
        return LoopBody(graph, [], initial, dict(zip(initial, results, strict=False)), series)

    def inputs(
        self, outer: Mapping[str, Any], step: int = 0, before: Mapping[str, Value] | None = None
    ) -> dict[str, Value] | None:
        """Returns the inputs of a step, whether or not a Loop gets so far, or None past the end of a series.

        A later step needs `before`, the outputs of the step before it.
        """
        going = np.ones(np.shape(outer[self.condition]) if self.condition else (), np.bool_)
        found: dict[str, Value] = dict(zip(self.counters, (np.array(step, np.int64), going), strict=False))
        source, names = (outer, self.initial) if before is None else (before, self.updates)
        found |= {port: source[name] for port, name in names.items()}
        elements = {port: one.element(outer[one.name], step) for port, one in self.series.items()}
        return None if any(one is None for one in elements.values()) else found | elements


def first_run(node: NodeProto, outer: Mapping[str, Any]) -> tuple[str, dict[str, Value]] | None:
    """Returns the attribute whose subgraph runs first, with that run's inputs, or None if none runs."""
    if is_standard(node, "If"):
        return "then_branch" if outer[node.input[0]].item() else "else_branch", {}
    limits = node.input[:2] if node.op_type == "Loop" else ()
    if (body := LoopBody.of(node)) is None or any(outer[name].item() < 1 for name in limits if name):
        return None
    inputs = body.inputs(outer)
    return None if inputs is None else ("body", inputs)
