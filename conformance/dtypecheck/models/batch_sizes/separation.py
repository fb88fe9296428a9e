"""Shows from the structure of a graph that the rows of a batch stay apart, at sizes that nobody ran."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from dtypecheck_reference.errors import ModelError
from dtypecheck_reference.graphs.loading import Graph, Node
from dtypecheck_reference.graphs.walking import subgraphs
from dtypecheck_reference.interpreter.traits import has_trait
from dtypecheck_reference.nesting import tensors_in
from dtypecheck_reference.traits import Trait

from ..loading.reading import DataSet
from ..spread.drift import agrees
from ..structure.foreign import standard_op
from .bodies import BodyInputs, body_inputs
from .growth import doubled_axis
from .probes import probes
from .rows import BatchStart
from .search import BatchSearch
from .thresholds import Thresholds, UnknownThreshold


class RowSeparation:
    """Runs a search, and notes what the comparison of two batch sizes cannot settle."""

    def __init__(self, search: BatchSearch, nonlinear: Collection[str] = ()) -> None:
        self._search, self._thresholds = search, Thresholds(search, nonlinear)
        self._positions: set[str] = set()  # These hold positions of selected elements, and so row numbers.
        self._used = {*search.indexed.readers, *(port.name for port in search.fed_model.graph.outputs)}
        self._doubts: list[str] = []
        self.sizes: dict[int, Node] = {}  # Each batch size to try maps to the node that changes there.
        self.elements = 0  # The model computes this many at its usual size.
        for index in search.steps():
            self._examine(search.indexed.nodes[index])

    def doubts(self) -> list[str]:
        """Gives the reasons why rows may not stay apart. Pins are not among them."""
        search = self._search
        outputs = (port.name for port in search.fed_model.graph.outputs if port.name in search.lost)
        return [
            *(f"rows affect one another at {node}" for node in search.mixing),
            *self._doubts,
            *(f"a row cannot be run alone at {node}" for node in search.uncompared),
            *(f"the rows cannot be told apart in {name!r}" for name in outputs),
        ]

    def _examine(self, node: Node) -> None:
        search = self._search
        results = [name for name in node.outputs if name]
        made = (search.usual.get(name) for name in results if name not in search.indexed.constants)
        self.elements += sum(tensor.size for value in made for tensor in tensors_in(value))
        if not search.lost.isdisjoint((*node.reads, *results)):
            if not self._follows_selection(node):
                self._doubts.append(f"the rows cannot be told apart at {node}")
            return
        if all(search.is_unchanged(x) and not self._thresholds.varies(x) for x in node.reads):
            return
        if not all(self._has_rows(name) for name in results if name in self._used):
            self._doubts.append(f"the result of {node} has no part for each row")
        if any(name in search.random and search.is_unchanged(name) for name in node.reads):
            self._doubts.append(f"all rows would share one random draw at {node}")
        try:
            if subgraphs(node.proto):
                self._examine_control_flow(node)
            else:
                self.sizes = dict.fromkeys(self._thresholds.at(node), node) | self.sizes
        except UnknownThreshold:
            self._doubts.append(f"what {node} gives depends on the batch size")

    def _has_rows(self, name: str) -> bool:
        search = self._search
        if name in search.layouts or name in search.static or search.is_unchanged(name):
            return True
        usual, larger = tensors_in(search.usual[name]), tensors_in(search.larger[name])
        return len(usual) == len(larger) and all(
            doubled_axis(old.shape, new.shape) is not None for old, new in zip(usual, larger, strict=True)
        )

    def _follows_selection(self, node: Node) -> bool:
        """Tells whether the node is a step of `x[mask] = f(x[mask])`, where `f` is element-wise."""
        search, op, inputs = self._search, node.op, node.inputs
        lost = [name for name in node.reads if name in search.lost]
        others = [name for name in node.reads if name not in search.lost]
        counts = [name for name in lost if name in search.static]
        if any(map(self._thresholds.varies, others)):
            return False
        if op == "NonZero" or (op == "Transpose" and inputs[0] in self._positions):
            self._positions.update(node.outputs)
            return op == "Transpose" or inputs[0] in search.layouts
        if has_trait(op, Trait.TUPLE_INDICES):
            has_rows = (inputs[0] if op == "GatherND" else node.outputs[0]) in search.layouts
            return has_rows and inputs[1] in self._positions and self._positions.isdisjoint(inputs[2:])
        if has_trait(op, Trait.MEASURES):
            return bool(lost)
        if not lost or not self._positions.isdisjoint(lost) or not all(map(search.is_unchanged, others)):
            return False
        is_reshaping = has_trait(op, Trait.RESHAPES) or op == "Expand"
        if node.outputs[0] in search.static:  # Exporters build a shape from the count in these steps.
            return is_reshaping or op in ("Cast", "Concat", "Gather", "Slice")
        if op == "Slice":  # TorchScript cuts the new values to the number of selected elements.
            starts = search.usual.get(inputs[1]) if len(inputs) > 2 else None
            return counts == [inputs[2]] and not np.any(starts) and not any(inputs[4:]) if counts else False
        return is_reshaping or (has_trait(op, Trait.ELEMENTWISE) and not counts)

    def _examine_control_flow(self, node: Node) -> None:
        search, op = self._search, standard_op(node)
        deciding = [name for name in node.inputs[: {"If": 1, "Loop": 2}.get(op, 0)] if name]
        if op == "If" and deciding[0] not in search.static:
            self._doubts.append(f"{node} takes one branch for all rows, by a condition that is not static")
            return
        if op != "If" and any(map(self._thresholds.varies, filter(None, node.inputs))):
            raise UnknownThreshold
        if (op == "Loop" and not all(map(search.is_unchanged, deciding))) or not (
            runs := body_inputs(node, search)
        ):
            self._doubts.append(f"the steps of {node} are not the same for each row alone")
            return
        if op == "If" and self._thresholds.varies(deciding[0]) and not self._branches_agree(node):
            self._doubts.append(f"the batch size chooses between different results at {node}")
        for body, inputs in runs:
            try:
                self._doubts += (f"inside {node}, {doubt}" for doubt in self._body_doubts(node, body, inputs))
            except ModelError as error:
                # A branch may be valid only where it is taken.
                if op != "If" or self._thresholds.varies(deciding[0]):
                    self._doubts.append(f"the inside of {node} cannot be searched: {str(error).rstrip('.')}")
        if any(map(self._thresholds.varies, node.reads)):
            self._thresholds.nonlinear.update(search.static.intersection(node.outputs))

    def _branches_agree(self, node: Node) -> bool:
        """Compares an If's branches on small and large values. The model's own may hide a difference."""
        search = self._search
        index = search.indexed.nodes.index(node)
        layouts = {name: search.layouts[name] for name in node.reads if name in search.layouts}
        for scale in (2, 2000):
            values = search.larger | probes(node, search.larger, layouts, scale)
            flags = (np.full_like(values[node.inputs[0]], flag) for flag in (True, False))
            one, other = (search.outputs(index, values | {node.inputs[0]: flag}) for flag in flags)
            if not (one and other and agrees(list(one.values()), list(other.values()))):
                return False
        return True

    def _body_doubts(self, node: Node, body: Graph, inputs: BodyInputs) -> Iterator[str]:
        outer = self._search
        usual = {name: outer.usual[name] for name in body.outer_names} | inputs.usual
        larger = {name: outer.larger[name] for name in body.outer_names} | inputs.larger
        layouts = {x: outer.layouts[x] for x in body.outer_names if x in outer.layouts} | inputs.layouts
        static = outer.static.intersection(body.outer_names)
        graph = Graph(
            (), body.outputs, {**{name: usual[name] for name in static}, **body.initializers}, body.nodes
        )
        fed = {name: value for name, value in usual.items() if name not in static}
        fed_model = replace(outer.fed_model, graph=graph, data=DataSet("", fed))
        search = BatchSearch(fed_model, BatchStart(outer.size, larger, layouts))
        inner = RowSeparation(search, self._thresholds.nonlinear.intersection(body.outer_names))
        self.sizes = inner.sizes | self.sizes
        yield from inner.doubts()
        yield from (f"{pin.node} holds for one batch size only" for pin in search.pins.values())
        results = [port.name for port in body.outputs if port.name not in search.lost]
        if any(map(inner._thresholds.varies, results)):
            if not outer.static.issuperset(filter(None, node.outputs)):
                yield "a result depends on the batch size"
            self._thresholds.nonlinear.update(filter(None, node.outputs))
        if standard_op(node) == "Loop" and results and not search.is_unchanged(results[0]):
            yield "the rows decide together when it ends"
