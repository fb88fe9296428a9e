"""A model at its usual batch size and at twice that, side by side, and where each tensor has its rows."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dtypecheck_reference.errors import InvalidInput
from dtypecheck_reference.interpreter.operators import conventional
from dtypecheck_reference.model import Graph, Node
from dtypecheck_reference.nesting import tensors_in

from .drift import agrees
from .flow import random_values
from .growth import Growth, Layout, grown
from .slabs import Piece
from .specimens import Specimen

FACTOR = 2
SCATTERS = {"Scatter", "ScatterElements", "ScatterND"}
INDEXES = SCATTERS | {"Gather", "GatherElements", "GatherND"}
MOVES = INDEXES | {"Concat", "Expand", "Flatten", "Pad", "Resize", "Slice", "Split", "Tile", "Transpose"}
_LARGEST_COMPARED = 2**14  # elements, past which arithmetic is only seen to give the right shape
_READS_NO_ELEMENTS = {"CastLike", "Shape", "Size"}
Values = dict[str, Any]


def batched_inputs(specimen: Specimen) -> list[str]:
    """The batch is the first axis of the first input, and of those that start with the same extent."""
    inputs: Values = specimen.data.inputs
    ports = (port for port in specimen.graph.inputs if isinstance(inputs.get(port.name), np.ndarray))
    shapes = {port.name: port.shape for port in ports if port.shape and np.size(inputs[port.name])}
    if not shapes:
        return []
    first, later = next(iter(shapes)), {extent for shape in shapes.values() for extent in shape[1:]} - {None}

    def is_batched(name: str) -> bool:
        extents = shapes[first][0], shapes[name][0]
        are_open = all(not isinstance(one, int) and one not in later for one in extents)
        return np.shape(inputs[name])[0] == np.shape(inputs[first])[0] and (are_open or len({*extents}) == 1)

    return list(filter(is_batched, shapes))


class Rows:
    """It starts with the inputs. The first rows of the larger batch are the usual ones."""

    def __init__(self, specimen: Specimen) -> None:
        self.specimen, self.anatomy = specimen, specimen.anatomy
        self.batched = batched_inputs(specimen)
        self.usual: Values = {**specimen.graph.initializers, **specimen.data.inputs}
        blocks = [specimen.varied(self.batched, number) for number in range(FACTOR)]
        stacked = {name: np.concatenate([block[name] for block in blocks]) for name in self.batched}
        self.larger: Values = self.usual | stacked
        self.size = len(self.usual[self.batched[0]]) if self.batched else 0
        self.layouts = dict.fromkeys(self.batched, Layout(0))

    def attempt(self, index: int, growths: Sequence[Growth] = ()) -> Values | None:
        return self.outputs(index, ChainMap(grown(growths, self.larger, 1, FACTOR), self.larger))

    def outputs(self, index: int, values: Mapping[str, Any]) -> Values | None:
        """What a runtime merely tolerates does not count: it may read past a constant that is too short."""
        try:
            if self.anatomy.is_judged(index):
                names = self.anatomy.outputs(index)
                allowed = Piece([self.anatomy.nodes[index]], values).allowed(names, bounded=False)
                return dict(zip(names, map(conventional, allowed), strict=True))
            return self.specimen.computer.outputs(self.anatomy, index, values)
        except InvalidInput:
            return None

    def keeps_rows(self, index: int, outputs: Values) -> bool:
        """Its rows are run alone on their part of the larger operands, so no earlier node is blamed here."""
        node, static = self.anatomy.nodes[index], self.anatomy.static
        batched = [name for name in node.reads if name in self.layouts and name not in static]
        if not batched or node.op in _READS_NO_ELEMENTS:
            return True
        tensors = {name: x for name, x in outputs.items() if isinstance(x, np.ndarray) and x.size}
        axes = {name: axis for name, x in tensors.items() if (axis := self.grown_axis(name, x)) is not None}
        if len(axes) < len(tensors):
            return False
        is_costly = node.op not in MOVES and any(x.size > _LARGEST_COMPARED for x in tensors.values())
        if is_costly or random_values(Graph((), (), {}, (node,))):
            return True
        shared = {name: (self.usual if name in static else self.larger)[name] for name in node.reads}
        rows = {name: self.layouts[name].rows(self.larger[name], FACTOR) for name in batched}
        answers = (self.outputs(index, shared | {x: rows[x][n] for x in rows}) for n in range(FACTOR))
        alone = [answer for answer in answers if answer]
        if len(alone) < FACTOR or any(np.shape(alone[0][x]) != self.usual[x].shape for x in axes):
            return True  # an operand that is no tensor, or a shape from values, still has the whole batch
        found = {}
        for name, axis in axes.items():
            room = self.usual[name].shape[axis] // self.size
            leads = [
                self.inherited_lead(node, name, axis),
                *(n for n in range(1, room + 1) if room % n == 0),
            ]
            for layout in (Layout(axis, lead) for lead in dict.fromkeys(leads)):
                if agrees([one[name] for one in alone], layout.rows(tensors[name], FACTOR)):
                    found[name] = layout
                    break
            else:
                return False
        self.layouts |= found
        return True

    def is_unchanged(self, name: str) -> bool:
        return self.larger[name] is self.usual[name]

    def grown_axis(self, name: str, larger: Any) -> int | None:
        usual = self.usual[name].shape
        shapes = ((*usual[:n], usual[n] * FACTOR, *usual[n + 1 :]) for n in range(len(usual)))
        return next((n for n, shape in enumerate(shapes) if shape == larger.shape and usual[n]), None)

    def inherited_lead(self, node: Node, name: str, axis: int) -> int:
        layouts = ((self.usual[x].shape, self.layouts[x]) for x in node.reads if x in self.layouts)
        return next(
            (one.lead for shape, one in layouts if shape[one.axis] == self.usual[name].shape[axis]), 1
        )


def equal(first: Any, second: Any) -> bool:
    ours, theirs = tensors_in(first), tensors_in(second)
    return len(ours) == len(theirs) and all(map(np.array_equal, ours, theirs))
