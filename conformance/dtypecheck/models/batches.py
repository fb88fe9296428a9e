"""Finding the constants that pin a model's batch size, by running it at two sizes side by side.

Each row that a node gives for the larger batch must be what it gives for that row alone. Where it is not, the
constant to blame is noted and grown, so that one pass finds them all.
"""

from __future__ import annotations

import math
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dtypecheck_reference.errors import InvalidInput
from dtypecheck_reference.interpreter.operators import conventional
from dtypecheck_reference.model import Graph, Node
from dtypecheck_reference.nesting import tensors_in

from ..judging.describe import value_text
from ..support.text import counted
from .drift import agrees
from .flow import random_values
from .growth import Growth, Layout, Repeat, Scale, Shift, grown, places_after_reshape
from .slabs import Piece
from .specimens import Specimen

_FACTOR = 2
_LARGEST_COMPARED = 2**14  # elements, past which arithmetic is only seen to give the right shape
_PASSES_ELEMENTS = {"Cast", "Identity", "Reshape", "Squeeze", "Unsqueeze"}
_READS_NO_ELEMENTS = {"CastLike", "Shape", "Size"}
_INDEXES = {"Gather", "GatherElements", "GatherND", "Scatter", "ScatterElements", "ScatterND"}
_MOVES = _INDEXES | {"Concat", "Expand", "Flatten", "Pad", "Resize", "Slice", "Split", "Tile", "Transpose"}
_SELECTS = {"Compress", "NonMaxSuppression", "NonZero", "Unique"}
_EXTENTS = {"Expand": 1, "Slice": 2, "Resize": 3}  # the input that holds them
_RECURRENT_ROWS = {4: 0, 5: 1, 6: 1}  # by input, the axis: of lengths and initial states
Values = dict[str, Any]


@dataclass(frozen=True)
class Pin:
    constant: str  # the tensor to change; empty if an attribute of the node is to blame
    value: str
    node: str  # the first that it breaks
    silent: bool = False  # that node raises nothing, and gives rows that are wrong


@dataclass(frozen=True)
class BatchReport:
    size: int = 0  # at which the model runs; 0 if that could not be found
    fixed_inputs: tuple[str, ...] = ()
    pins: tuple[Pin, ...] = ()
    stopped: str = ""  # why the search did not reach the end of the graph
    mixing: tuple[str, ...] = ()  # the nodes at which rows affect one another, by no constant's fault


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


class BatchSearch:
    def __init__(self, specimen: Specimen) -> None:
        self._specimen, self._anatomy = specimen, specimen.anatomy
        self.batched = batched_inputs(specimen)
        self._usual: Values = {**specimen.graph.initializers, **specimen.data.inputs}
        blocks = [specimen.varied(self.batched, number) for number in range(_FACTOR)]
        stacked = {name: np.concatenate([block[name] for block in blocks]) for name in self.batched}
        self._larger: Values = self._usual | stacked
        self.size = len(self._usual[self.batched[0]]) if self.batched else 0
        ports = (port for port in specimen.graph.inputs if port.name in self.batched)
        self._fixed = tuple(port.name for port in ports if port.shape and isinstance(port.shape[0], int))
        self.layouts = dict.fromkeys(self.batched, Layout(0))
        self.extents = dict.fromkeys(self.batched, self.size)  # of each layout's axis, at the usual size
        self.growths: dict[int, tuple[Sequence[Growth], Values]] = {}  # by node, with its usual operands
        self.stubborn: list[Pin] = []  # those that no growth frees
        self.mixing: list[Node] = []
        self._pins: dict[str, Pin] = {}
        self.lost: set[str] = set()  # the tensors in which rows can no longer be told

    def run(self) -> BatchReport:
        """Raises if the model does not run at its usual size."""
        graph, stopped, skipped = self._anatomy.graph, "", 0
        for index, node in enumerate(graph.nodes if self.batched else ()):
            if self.lost.isdisjoint(node.reads):
                reason = self._step(index)
                stopped = stopped or reason
            else:
                self.lost.update(self._anatomy.outputs(index))
                skipped += 1
            for name in set(graph.last_uses[index]) - self._anatomy.static:
                self._usual.pop(name, None)
                self._larger.pop(name, None)
        stopped = f"{stopped}; {counted(skipped, 'node')} after it went unsearched." if skipped else ""
        pins, mixing = tuple(self._pins.values()), tuple(map(str, self.mixing))
        return BatchReport(self.size, self._fixed, pins, stopped, mixing)

    def _step(self, index: int) -> str:
        """Gives the reason if the search cannot go on past the node."""
        node = self._anatomy.nodes[index]
        usual = self._specimen.computer.outputs(self._anatomy, index, self._usual)
        self._usual |= usual
        if all(map(self._is_unchanged, node.reads)):
            self._larger |= usual
            return ""
        if node.op in _SELECTS and not self._anatomy.static.issuperset(node.reads):
            self.lost.update(usual)
            return f"the shape that {node} gives depends on values"
        larger = self._reshaped(index) if node.op == "Reshape" else self._with_rows_kept(index)
        if larger is None:
            self.lost.update(usual)
            return f"{node} cannot take another batch size"
        for name, value in larger.items():
            is_same = name in self._anatomy.static and _equal(value, usual[name])
            self._larger[name] = usual[name] if is_same else value
            if not isinstance(value, np.ndarray):
                continue
            if (axis := self._grown_axis(name, value)) is not None:
                self.layouts.setdefault(name, Layout(axis, self._inherited_lead(node, name, axis)))
                self.extents[name] = self._usual[name].shape[axis]
            elif value.shape != self._usual[name].shape:
                self.lost.add(name)
        return f"the shape that {node} gives does not follow the batch size" * bool(self.lost & {*larger})

    def _reshaped(self, index: int) -> Values | None:
        """A target shape may also swallow the batch without an error, as [1, -1] does."""
        node = self._anatomy.nodes[index]
        data, output = node.inputs[0], node.outputs[0]
        outputs, result = self._attempt(index), self._usual[output].shape
        if data not in self.layouts or not math.prod(result):
            return self._with_rows_kept(index)
        axis, lead = self.layouts[data]
        outer = math.prod(self._usual[data].shape[:axis]) * lead
        places = places_after_reshape(outer, self.size, result)
        taken = outputs and self._grown_axis(output, outputs[output])
        target = node.inputs[1] if len(node.inputs) > 1 else ""
        is_frozen = target and _equal(self._larger[target], self._usual[target])
        if places and is_frozen and not self._may_hold_the_batch(taken, places, result):
            growths = [Scale(target, places[0])]
            if self._usual[target][places[0]] > 0 and (mended := self._attempt(index, growths)):
                self._blame(index, growths, silent=outputs is not None)
                outputs, taken = mended, places[0]
        if outputs is None:
            self._give_up(node, target)
        elif taken in places:
            self.layouts[output] = Layout(taken, outer // math.prod(result[:taken]))
        return outputs

    def _may_hold_the_batch(self, taken: Any, places: Sequence[int], result: Sequence[int]) -> bool:
        """Whether the axis that a 0 or -1 gives to the batch is one that was meant for it."""
        if taken not in places:
            return False
        has_own_axis = result[places[0]] == self.size
        return taken == places[0] or not has_own_axis or (result[taken] == self.size and not self._fixed)

    def _with_rows_kept(self, index: int) -> Values | None:
        node, plain = self._anatomy.nodes[index], self._attempt(index)
        if plain is not None and self._keeps_rows(index, plain):
            return plain
        if plain is None or node.op in _MOVES:
            for growths in self._candidates(node):
                if (outputs := self._attempt(index, growths)) and self._keeps_rows(index, outputs):
                    self._blame(index, growths, silent=plain is not None)
                    return outputs
        constants = [name for name in node.inputs[1:] if name and self._is_unchanged(name)]
        if plain is None:
            self._give_up(node, constants[0] if constants and node.op == "Squeeze" else "")
        elif constants and node.op in (*_INDEXES, "Slice") and node.inputs[0] in self.layouts:
            self._give_up(node, constants[0], silent=True)
        else:
            self.mixing.append(node)
        return plain

    def _attempt(self, index: int, growths: Sequence[Growth] = ()) -> Values | None:
        return self._outputs(index, ChainMap(grown(growths, self._larger, 1, _FACTOR), self._larger))

    def _outputs(self, index: int, values: Mapping[str, Any]) -> Values | None:
        """What a runtime merely tolerates does not count: it may read past a constant that is too short."""
        try:
            if self._anatomy.is_judged(index):
                names = self._anatomy.outputs(index)
                allowed = Piece([self._anatomy.nodes[index]], values).allowed(names, bounded=False)
                return dict(zip(names, map(conventional, allowed), strict=True))
            return self._specimen.computer.outputs(self._anatomy, index, values)
        except InvalidInput:
            return None

    def _keeps_rows(self, index: int, outputs: Values) -> bool:
        """Its rows are run alone on their part of the larger operands, so no earlier node is blamed here."""
        node, static = self._anatomy.nodes[index], self._anatomy.static
        batched = [name for name in node.reads if name in self.layouts and name not in static]
        if not batched or node.op in _READS_NO_ELEMENTS:
            return True
        tensors = {name: x for name, x in outputs.items() if isinstance(x, np.ndarray) and x.size}
        axes = {name: axis for name, x in tensors.items() if (axis := self._grown_axis(name, x)) is not None}
        if len(axes) < len(tensors):
            return False
        is_costly = node.op not in _MOVES and any(x.size > _LARGEST_COMPARED for x in tensors.values())
        if is_costly or random_values(Graph((), (), {}, (node,))):
            return True
        shared = {name: (self._usual if name in static else self._larger)[name] for name in node.reads}
        rows = {name: self.layouts[name].rows(self._larger[name], _FACTOR) for name in batched}
        answers = (self._outputs(index, shared | {x: rows[x][n] for x in rows}) for n in range(_FACTOR))
        alone = [answer for answer in answers if answer]
        if len(alone) < _FACTOR or any(np.shape(alone[0][x]) != self._usual[x].shape for x in axes):
            return True  # an operand that is no tensor, or a shape from values, still has the whole batch
        found = {}
        for name, axis in axes.items():
            room = self._usual[name].shape[axis] // self.size
            leads = [
                self._inherited_lead(node, name, axis),
                *(n for n in range(1, room + 1) if room % n == 0),
            ]
            for layout in (Layout(axis, lead) for lead in dict.fromkeys(leads)):
                if agrees([one[name] for one in alone], layout.rows(tensors[name], _FACTOR)):
                    found[name] = layout
                    break
            else:
                return False
        self.layouts |= found
        return True

    def _candidates(self, node: Node) -> Iterator[Sequence[Growth]]:
        unchanged = [name for name in dict.fromkeys(node.inputs) if name and self._is_unchanged(name)]
        shapes = {x: self._usual[x].shape for x in unchanged if isinstance(self._usual[x], np.ndarray)}
        for name in shapes.keys() & node.inputs[_EXTENTS.get(node.op, len(node.inputs)) :][:1]:
            extents = enumerate(self._usual[name].tolist() if len(shapes[name]) == 1 else ())
            yield from ([Scale(name, n)] for n, one in extents if 0 < one < 2**31 and one % self.size == 0)
        if node.op in _EXTENTS:
            return
        if node.op in _INDEXES:
            yield from self._shifts(node, shapes)
        if node.op in ("GRU", "LSTM", "RNN"):
            states = ((name, _RECURRENT_ROWS.get(n)) for n, name in enumerate(node.inputs) if name in shapes)
            first = node.attributes.get("layout")
            yield list({Repeat(name, 0 if first else axis): 0 for name, axis in states if axis is not None})
        batched = (name for name in node.reads if name in self.layouts)
        sizes = {self.size, *(self._usual[name].shape[self.layouts[name].axis] for name in batched)}
        for axis in range(max(map(len, shapes.values()), default=0)):
            repeats: list[Growth] = [
                Repeat(name, axis) for name, shape in shapes.items() if sizes & {*shape[axis : axis + 1]}
            ]
            yield from ([one] for one in repeats)
            yield from [repeats] * (len(repeats) > 1)

    def _shifts(self, node: Node, unchanged: Mapping[str, Sequence[int]]) -> Iterator[list[Growth]]:
        data, indices, *updates = node.inputs
        shape, data_axis = self._usual[indices].shape, self.layouts.get(data, Layout(0)).axis
        component = data_axis - node.attributes.get("batch_dims", 0) if node.op.endswith("ND") else None
        others = [x for x in (data, *updates) if x in unchanged and unchanged[x][:1] == (self.size,)]
        for axis, extent in enumerate(shape if component is None else shape[:-1]):
            if extent == self.size and (indices in unchanged or self.layouts.get(indices) == Layout(axis)):
                repeats = [Repeat(name, 0 if name == data else axis) for name in others]
                repeats += [Repeat(indices, axis)] * (indices in unchanged)
                yield [*repeats, Shift(indices, axis, data, data_axis, component)]

    def _is_unchanged(self, name: str) -> bool:
        return self._larger[name] is self._usual[name]

    def _grown_axis(self, name: str, larger: Any) -> int | None:
        usual = self._usual[name].shape
        shapes = ((*usual[:n], usual[n] * _FACTOR, *usual[n + 1 :]) for n in range(len(usual)))
        return next((n for n, shape in enumerate(shapes) if shape == larger.shape and usual[n]), None)

    def _inherited_lead(self, node: Node, name: str, axis: int) -> int:
        layouts = ((self._usual[x].shape, self.layouts[x]) for x in node.reads if x in self.layouts)
        return next(
            (one.lead for shape, one in layouts if shape[one.axis] == self._usual[name].shape[axis]), 1
        )

    def _origin(self, name: str, element: int) -> str:
        """The constant from which that element of a shape, or a tensor's first extent, comes."""
        while name in self._anatomy.producers and name in self._anatomy.static:
            node = self._anatomy.nodes[self._anatomy.producers[name]]
            if node.op == "Concat" and np.ndim(self._usual[name]) == 1:
                for name in node.inputs:
                    if element < self._usual[name].size:
                        break
                    element -= self._usual[name].size
            elif node.op in _PASSES_ELEMENTS or node.op in ("ConstantOfShape", "Expand"):
                name = node.inputs[node.op == "Expand"]
            else:
                break
        return name

    def _blame(self, index: int, growths: Sequence[Growth], silent: bool) -> None:
        node = self._anatomy.nodes[index]
        origins = (self._origin(one.operand, one.place if isinstance(one, Scale) else 0) for one in growths)
        pins = [self._pin(node, name, silent) for name in origins]
        rebuilt = grown(growths, self._usual, self.size, self.size)
        if all(_equal(tensor, self._usual[name]) for name, tensor in rebuilt.items()):
            self.growths[index] = growths, {name: self._usual[name] for name in rebuilt}
        else:  # each row has values of its own, and nothing tells those of a further row
            self.stubborn += dict.fromkeys(pins)

    def _give_up(self, node: Node, constant: str, silent: bool = False) -> None:
        self.stubborn.append(self._pin(node, self._origin(constant, 0), silent))

    def _pin(self, node: Node, name: str, silent: bool) -> Pin:
        pin = Pin(name, value_text(self._usual[name]) if name in self._usual else "", str(node), silent)
        return self._pins.setdefault(name or str(node), pin)


def _equal(first: Any, second: Any) -> bool:
    ours, theirs = tensors_in(first), tensors_in(second)
    return len(ours) == len(theirs) and all(map(np.array_equal, ours, theirs))
