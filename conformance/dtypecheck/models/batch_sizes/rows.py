"""Evaluates a model at its usual batch size and at twice that, and follows where each tensor has its rows."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dtypecheck_reference.errors import InvalidInput
from dtypecheck_reference.graphs.loading import Graph, Node
from dtypecheck_reference.graphs.walking import subgraphs
from dtypecheck_reference.interpreter.operators import conventional
from dtypecheck_reference.interpreter.traits import has_trait
from dtypecheck_reference.nesting import tensors_in
from dtypecheck_reference.traits import Trait

from ..evaluating.fed_model import FedModel
from ..evaluating.slabs import SlabEvaluator
from ..spread.drift import agrees
from ..structure.decoders import Role
from ..structure.flow import random_values
from .growth import FACTOR, Growth, RowLayout, Shift, doubled_axis, grown
from .probes import probes
from .row_mixing import INDEXING, bounds_the_rows, indexed_axes, links_rows, slice_bounds, works_along

Values = dict[str, Any]
# A decoder's other vectors, such as the flag that chooses its branch, hold for the whole batch.
_ROLES_OF_A_ROW = (Role.TOKENS, Role.PAST_LENGTH, Role.LAST_POSITION)


def batched_inputs(fed_model: FedModel) -> list[str]:
    """Returns the first input that has elements, and those that start with the same dimension."""
    inputs: Values = fed_model.data.inputs
    ports = (port for port in fed_model.graph.inputs if isinstance(inputs.get(port.name), np.ndarray))
    shapes = {port.name: port.shape for port in ports if port.shape}
    first = next((name for name in shapes if np.size(inputs[name])), None)
    if first is None:
        return []
    later = {extent for shape in shapes.values() for extent in shape[1:]} - {None}

    def is_batched(name: str) -> bool:
        extents = shapes[first][0], shapes[name][0]
        are_open = all(not isinstance(one, int) and one not in later for one in extents)
        return np.shape(inputs[name])[0] == np.shape(inputs[first])[0] and (are_open or len({*extents}) == 1)

    return list(filter(is_batched, shapes))


def batch_axes(fed_model: FedModel) -> dict[str, int]:
    """Returns each input's axis with the rows. Only a decoder's can be another than the first."""
    axes, step = dict.fromkeys(batched_inputs(fed_model), 0), fed_model.data.step
    if not (axes and step):
        return axes
    shapes = {port.name: port.shape or () for port in fed_model.graph.inputs}
    first = next(iter(axes))
    symbol = shapes[first][0]
    for name, role in step.decoder.roles.items():
        shape = shapes[name]
        if isinstance(symbol, str) and symbol in shape:
            axes[name] = shape.index(symbol)
        elif role is Role.CACHE and isinstance(shape[0], str) and (name, 0) not in step.decoder.lengths:
            axes[name] = 0  # It may merge the batch with the heads.
        elif len(shape) == 1 and role not in _ROLES_OF_A_ROW and name != first:
            axes.pop(name, None)
    return axes


class BatchStart(NamedTuple):
    """Says how the values with which a graph starts differ in the larger batch."""

    size: int
    larger: Values
    layouts: dict[str, RowLayout]


def _start_of(fed_model: FedModel) -> BatchStart:
    axes = batch_axes(fed_model)
    names = list(axes)
    blocks = [fed_model.varied(names, number) for number in range(FACTOR)]
    stacked = {name: np.concatenate([block[name] for block in blocks], axes[name]) for name in names}
    layouts = {name: RowLayout(axis) for name, axis in axes.items()}
    return BatchStart(len(blocks[0][names[0]]) if names else 0, stacked, layouts)


class BatchPair:
    """Holds a graph's values at two batch sizes. The first rows of the larger batch are the usual ones."""

    def __init__(self, fed_model: FedModel, start: BatchStart | None = None) -> None:
        self.fed_model, self.indexed = fed_model, fed_model.indexed
        self.size, larger, self.layouts = start or _start_of(fed_model)
        self.batched = list(self.layouts)
        self.random = random_values(fed_model.graph)
        self.static = self.indexed.static - self.random  # Noise of a static shape is data like any other.
        self.usual: Values = {**fed_model.graph.initializers, **fed_model.data.inputs}
        self.larger: Values = self.usual | larger
        self.uncompared: list[Node] = []  # These nodes cannot be run on a part of the batch.

    def attempt(self, index: int, growths: Sequence[Growth] = ()) -> Values | None:
        return self.outputs(index, ChainMap(grown(growths, self.larger, 1, FACTOR), self.larger))

    def outputs(self, index: int, values: Mapping[str, Any]) -> Values | None:
        """Returns the node's outputs, or None if these operands are invalid.

        What a runtime merely tolerates does not count, since it may read past a constant that is too short.
        """
        try:
            if self.indexed.is_judged(index):
                names = self.indexed.outputs(index)
                allowed = SlabEvaluator([self.indexed.nodes[index]], values).allowed(names, bounded=False)
                return dict(zip(names, map(conventional, allowed), strict=True))
            return self.fed_model.evaluator.outputs(self.indexed, index, values)
        except InvalidInput:
            return None

    def keeps_rows(self, index: int, outputs: Values, growths: Sequence[Growth] = ()) -> bool:
        """Tells whether the node keeps rows apart, by its structure if possible, or else by its results."""
        node, static = self.indexed.nodes[index], self.static
        if has_trait(node.op, Trait.MEASURES) or node.op == "CastLike":
            return True
        batched = {
            name: self.layouts[name] for name in node.reads if name in self.layouts and name not in static
        }
        operands = ChainMap(grown(growths, self.larger, 1, FACTOR), self.larger)
        tensors = {name: x for name, x in outputs.items() if isinstance(x, np.ndarray)}
        axes = {name: axis for name, x in tensors.items() if (axis := self.grown_axis(name, x)) is not None}
        drops_rows = any(tensor.size for name, tensor in tensors.items() if name not in axes)
        # To take one row of a static tensor is harmless, as its rows are alike.
        if (batched or not drops_rows) and self._crosses_rows(node, operands, growths):
            return False
        if not batched:
            return True
        if drops_rows or "DynamicQuantize" in node.op:
            return False
        for name, axis in axes.items():
            is_linked = links_rows(node, operands, batched, tensors[name].shape, axis)
            if is_linked is False:
                return False
            leads = {layout.lead for layout in batched.values()}
            is_plain = not growths and all(x in batched or self.is_unchanged(x) for x in node.reads)
            if is_linked and is_plain and len(leads) == 1:
                self.layouts[name] = RowLayout(axis, *leads)
                return True
        if not axes or random_values(Graph((), (), {}, (node,))):
            return True
        if any(map(self._is_shared, node.reads)):
            return True  # The node that made that operand is the one that mixes the rows.
        # Other values could keep a loop from ending.
        stand_ins = {} if subgraphs(node.proto) else probes(node, self.larger, batched)
        probed = stand_ins and self.outputs(index, ChainMap(stand_ins, operands))
        if probed and all(np.shape(probed[name]) == tensors[name].shape for name in axes):
            return self._gives_rows_alone(index, ChainMap(stand_ins, self.larger), batched, probed, axes)
        return self._gives_rows_alone(index, self.larger, batched, outputs, axes)

    def _is_shared(self, name: str) -> bool:
        """Tells whether a tensor is computed from the batch as a whole."""
        is_apart = name in self.layouts or name in self.static or self.is_unchanged(name)
        return not is_apart and isinstance(self.larger[name], np.ndarray)

    def _crosses_rows(self, node: Node, operands: Mapping[str, Any], growths: Sequence[Growth]) -> bool:
        """Tells whether the node works along the batch axis.

        A constant on that axis may do no harm at these two sizes, and still do so at another.
        """
        layout = self.layouts.get(node.inputs[0]) if node.inputs else None
        if layout is None:
            return False
        is_static = self.static.issuperset(
            filter(None, node.inputs[1 : 2 if has_trait(node.op, INDEXING) else None])
        )
        if node.op == "Slice":
            is_cut = any(bounds.axis == layout.axis for bounds in slice_bounds(node, operands))
            return is_cut and (not is_static or bounds_the_rows(node, self.usual, operands, layout.axis))
        if has_trait(node.op, INDEXING) and layout.axis in indexed_axes(node, operands):
            follows_rows = is_static and not self.is_unchanged(node.inputs[1])
            return not (follows_rows or any(isinstance(growth, Shift) for growth in growths))
        return works_along(node, operands, layout.axis)

    def _gives_rows_alone(
        self,
        index: int,
        values: Mapping[str, Any],
        batched: Mapping[str, RowLayout],
        together: Values,
        axes: Mapping[str, int],
    ) -> bool:
        """Tells whether each part of the batch gets the same results when it is run alone.

        The parts are taken from the larger operands, so an earlier node's fault is not blamed on this one.
        """
        node, static = self.indexed.nodes[index], self.static
        shared = {name: (self.usual if name in static else values)[name] for name in node.reads}
        rows = {name: layout.rows(values[name], FACTOR) for name, layout in batched.items()}
        answers = (self.outputs(index, shared | {x: rows[x][n] for x in rows}) for n in range(FACTOR))
        alone = [answer for answer in answers if answer]
        if len(alone) < FACTOR or any(np.shape(alone[0][x]) != self.usual[x].shape for x in axes):
            # An operand that is no tensor, or a shape from values, still has the whole batch.
            self.uncompared.append(node)
            return True
        found = {}
        for name, axis in axes.items():
            room = self.usual[name].shape[axis] // self.size
            leads = [
                self.inherited_lead(node, name, axis),
                *(n for n in range(1, room + 1) if room % n == 0),
            ]
            for layout in (RowLayout(axis, lead) for lead in dict.fromkeys(leads)):
                if agrees([one[name] for one in alone], layout.rows(together[name], FACTOR)):
                    found[name] = layout
                    break
            else:
                return False
        self.layouts |= found
        return True

    def is_unchanged(self, name: str) -> bool:
        return self.larger[name] is self.usual[name]

    def grown_axis(self, name: str, larger: Any) -> int | None:
        return doubled_axis(self.usual[name].shape, larger.shape)

    def inherited_lead(self, node: Node, name: str, axis: int) -> int:
        layouts = ((self.usual[x].shape, self.layouts[x]) for x in node.reads if x in self.layouts)
        return next(
            (one.lead for shape, one in layouts if shape[one.axis] == self.usual[name].shape[axis]), 1
        )


def have_equal_tensors(first: Any, second: Any) -> bool:
    ours, theirs = tensors_in(first), tensors_in(second)
    return len(ours) == len(theirs) and all(map(np.array_equal, ours, theirs))
