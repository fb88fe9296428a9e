"""Finds the constants that pin a model's batch size, by running it at two sizes side by side.

Each row that a node gives for the larger batch must be what it gives for that row alone. Where it is not, the
constant to blame is noted and grown, so that one pass finds them all.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dtypecheck_reference.graphs.loading import Node
from dtypecheck_reference.interpreter.traits import has_trait
from dtypecheck_reference.traits import Trait

from ...judging.outputs.text import value_text
from ...support.text import counted
from ..evaluating.fed_model import FedModel
from ..structure.flow import sizing_values
from .growth import Growth, Repeat, RowLayout, Scale, grown, places_after_reshape
from .guesses import likely_growths
from .pins import BatchReport, Pin, source_constant
from .row_mixing import takes_positions
from .rows import BatchPair, BatchStart, Values, have_equal_tensors


class BatchSearch(BatchPair):
    def __init__(self, fed_model: FedModel, start: BatchStart | None = None) -> None:
        super().__init__(fed_model, start)
        ports = (port for port in fed_model.graph.inputs if port.name in self.batched)
        self.fixed_inputs = tuple(
            port.name
            for port in ports
            if port.shape and isinstance(port.shape[self.layouts[port.name].axis], int)
        )
        # Each layout's axis has this extent at the usual size.
        self.extents = dict.fromkeys(self.batched, self.size)
        # Each node's growths are kept with its usual operands.
        self.growths: dict[int, tuple[Sequence[Growth], Values]] = {}
        self.unresolved: list[Pin] = []  # No growth frees these pins.
        self.mixing: list[Node] = []
        self._sizing = sizing_values(fed_model.graph)
        self.pins: dict[str, Pin] = {}
        self.lost: set[str] = set()  # Rows can no longer be told apart in these tensors.
        self._stopped, self._skipped = "", 0

    def run(self) -> BatchReport:
        """Searches the whole graph. It raises if the model does not run at its usual size."""
        deque(self.steps(), maxlen=0)
        stopped = f"{self._stopped}; {counted(self._skipped, 'node')} after it went unsearched."
        pins, mixing = tuple(self.pins.values()), tuple(map(str, self.mixing))
        return BatchReport(self.size, self.fixed_inputs, pins, stopped if self._skipped else "", mixing)

    def steps(self) -> Iterator[int]:
        """Yields each node's position once it is searched, while its operands and results are at hand."""
        graph = self.indexed.graph
        for index, node in enumerate(graph.nodes if self.size else ()):
            if self.lost.isdisjoint(node.reads):
                reason = self._step(index)
                self._stopped = self._stopped or reason
            elif not self._step_without_rows(index):
                self._skipped += 1
            yield index
            for name in set(graph.last_uses[index]) - self.indexed.static:
                self.usual.pop(name, None)
                self.larger.pop(name, None)

    def _step(self, index: int) -> str:
        """Searches one node, and returns the reason if the search cannot go on past it."""
        node = self.indexed.nodes[index]
        usual = self.fed_model.evaluator.outputs(self.indexed, index, self.usual)
        self.usual |= usual
        if all(map(self.is_unchanged, node.inputs[:1] if node.op == "CastLike" else node.reads)):
            self.larger |= usual
            return ""
        if has_trait(node.op, Trait.FILTERS) and not self.indexed.static.issuperset(node.reads):
            self.lost.update(usual)
            self.larger |= self.attempt(index) or {}
            return f"the shape that {node} gives depends on values"
        larger = self._reshaped(index) if node.op == "Reshape" else self._with_rows_kept(index)
        if larger is None:
            self.lost.update(usual)
            return f"{node} cannot take another batch size"
        if node.op == "ReduceMax" and node in self.mixing and self._sizing.issuperset(larger):
            self.usual |= larger  # This is the length of the longest row, to which each is then padded.
        self._note(node, larger)
        if self.lost.isdisjoint(larger):
            return ""
        return f"the shape that {node} gives does not follow the batch size"

    def _step_without_rows(self, index: int) -> bool:
        """Tells whether the node puts selected elements back in their rows, as `x[mask] = y` does."""
        node = self.indexed.nodes[index]
        is_known = all(name in self.usual and name in self.larger for name in node.reads)
        usual = self.outputs(index, self.usual) if is_known else None
        larger = self.attempt(index) if usual else None
        self.usual |= usual or {}
        data = node.inputs[0] if has_trait(node.op, Trait.SCATTERS) else ""
        if usual and larger is None and data and self.is_unchanged(data):
            axes = (axis for axis, extent in enumerate(self.usual[data].shape) if extent == self.size)
            for growths in ([Repeat(data, axis)] for axis in axes):
                if larger := self.attempt(index, growths):
                    self._blame(index, growths, silent=False)
                    self._note(node, larger)
                    return True
        if larger and data in self.layouts:
            self._note(node, larger)
            return True
        if usual and larger is None:
            extents = node.inputs[1] if node.op in ("Expand", "Reshape") and len(node.inputs) > 1 else ""
            self._give_up(node, extents if extents and self.is_unchanged(extents) else "")
        self.larger |= larger or {}
        self.lost.update(self.indexed.outputs(index))
        return False

    def _note(self, node: Node, larger: Values) -> None:
        for name, value in larger.items():
            is_same = name in self.indexed.static and have_equal_tensors(value, self.usual[name])
            self.larger[name] = self.usual[name] if is_same else value
            if not isinstance(value, np.ndarray):
                continue
            if (axis := self.grown_axis(name, value)) is not None:
                self.layouts.setdefault(name, RowLayout(axis, self.inherited_lead(node, name, axis)))
                self.extents[name] = self.usual[name].shape[axis]
            elif value.shape != self.usual[name].shape:
                self.lost.add(name)

    def _reshaped(self, index: int) -> Values | None:
        """Searches a Reshape, whose target may also swallow the batch without an error, as [1, -1] does."""
        node = self.indexed.nodes[index]
        data, output = node.inputs[0], node.outputs[0]
        outputs, result = self.attempt(index), self.usual[output].shape
        if data not in self.layouts or not math.prod(result):
            return self._with_rows_kept(index)
        axis, lead = self.layouts[data]
        outer = math.prod(self.usual[data].shape[:axis]) * lead
        places = places_after_reshape(outer, self.size, result)
        taken = outputs and self.grown_axis(output, outputs[output])
        target = node.inputs[1] if len(node.inputs) > 1 else ""
        is_frozen = target and have_equal_tensors(self.larger[target], self.usual[target])
        if places and is_frozen and not self._may_hold_the_batch(taken, places, result):
            growths = [Scale(target, places[0])]
            if self.usual[target][places[0]] > 0 and (mended := self.attempt(index, growths)):
                self._blame(index, growths, silent=outputs is not None)
                outputs, taken = mended, places[0]
        if outputs is None:
            self._give_up(node, target)
        elif taken in places:
            self.layouts[output] = RowLayout(taken, outer // math.prod(result[:taken]))
        elif taken is not None and data not in self.indexed.static:
            self.mixing.append(node)
        return outputs

    def _may_hold_the_batch(self, taken: Any, places: Sequence[int], result: Sequence[int]) -> bool:
        """Tells whether the axis that a 0 or -1 gives to the batch is one that was meant for it."""
        if taken not in places:
            return False
        has_own_axis = result[places[0]] == self.size
        return (
            taken == places[0] or not has_own_axis or (result[taken] == self.size and not self.fixed_inputs)
        )

    def _with_rows_kept(self, index: int) -> Values | None:
        node, plain = self.indexed.nodes[index], self.attempt(index)
        if plain is not None and self.keeps_rows(index, plain):
            return plain
        if plain is None or _may_misplace_rows(node.op):
            for growths in likely_growths(self, node):
                outputs = self.attempt(index, growths)
                shares_a_scale = plain is None and "DynamicQuantize" in node.op
                if outputs and (shares_a_scale or self.keeps_rows(index, outputs, growths)):
                    self._blame(index, growths, silent=plain is not None)
                    self.mixing += [node] if shares_a_scale else []
                    return outputs
        constants = [name for name in node.inputs[1:] if name and self.is_unchanged(name)]
        if plain is None:
            self._give_up(node, constants[0] if constants and node.op == "Squeeze" else "")
        elif constants and takes_positions(node.op) and node.inputs[0] in self.layouts:
            self._give_up(node, constants[0], silent=True)
        else:
            self.mixing.append(node)
        return plain

    def _blame(self, index: int, growths: Sequence[Growth], silent: bool) -> None:
        node = self.indexed.nodes[index]
        origins = (
            source_constant(self, one.operand, one.place if isinstance(one, Scale) else 0) for one in growths
        )
        pins = [self._pin(node, name, silent) for name in origins]
        rebuilt = grown(growths, self.usual, self.size, self.size)
        # The rows of an operand that is not static may be equal on these inputs alone.
        are_alike = (
            x in self.indexed.static and have_equal_tensors(one, self.usual[x]) for x, one in rebuilt.items()
        )
        if self.size == 1 or all(are_alike):
            self.growths[index] = growths, {name: self.usual[name] for name in rebuilt}
        else:  # Each row has values of its own, and nothing tells those of a further row.
            self.unresolved += dict.fromkeys(pins)

    def _give_up(self, node: Node, constant: str, silent: bool = False) -> None:
        self.unresolved.append(self._pin(node, source_constant(self, constant, 0), silent))

    def _pin(self, node: Node, name: str, silent: bool) -> Pin:
        pin = Pin(name, value_text(self.usual[name]) if name in self.usual else "", str(node), silent)
        return self.pins.setdefault(name or str(node), pin)


def _may_misplace_rows(op: str) -> bool:
    """Tells whether a constant that is too small can make the operator give wrong rows without an error."""
    return op == "Resize" or (
        has_trait(op, Trait.MOVES | Trait.SCATTERS) and not has_trait(op, Trait.RESHAPES)
    )
