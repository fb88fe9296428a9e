"""Follows the values that a model computes from its batch size, to the sizes at which something changes.

Such a value is known at the two sizes of the search. As long as it is linear, that tells it at every size.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from dtypecheck_reference.dtypes import BOOL, INT32, Array, dtype_of
from dtypecheck_reference.graphs.loading import Node
from dtypecheck_reference.interpreter.traits import has_trait
from dtypecheck_reference.traits import Trait

from .growth import FACTOR
from .row_mixing import indexed_axes, slice_bounds, takes_positions
from .rows import BatchPair, have_equal_tensors

# An operator has its extents in this input. A change in them shows in the shape of the result.
_EXTENTS = {"ConstantOfShape": 0, "Expand": 1, "Pad": 1, "Reshape": 1, "Resize": 3, "Split": 1, "Tile": 1}


class UnknownThreshold(Exception):
    """The sizes at which a node changes its behaviour cannot be told."""


class _Line(NamedTuple):
    usual: Array
    larger: Array

    @staticmethod
    def of(usual: object, larger: object) -> _Line:
        """A tensor that grows with the batch is followed by its least and its greatest element."""
        ends = [np.asarray(one).astype(np.float64) for one in (usual, larger)]
        return _Line(*ends) if ends[0].shape == ends[1].shape else _Line(*ends).extremes()

    def extremes(self) -> _Line:
        return _Line(*(np.array([x.min(), x.max()] if x.size else [0.0, 0.0], np.float64) for x in self))

    def negated(self) -> _Line:
        return _Line(-self.usual, -self.larger)


_ZERO = _Line.of(0, 0)


class Thresholds:
    def __init__(self, rows: BatchPair, nonlinear: Collection[str] = ()) -> None:
        self._rows = rows
        self.nonlinear = set(nonlinear)  # These values follow the batch size, but not along one line.

    def varies(self, name: str) -> bool:
        """Tells whether it is a static value whose elements tell the batch size, or the position of a row."""
        rows = self._rows
        if name in self.nonlinear:
            return True
        if name not in rows.static or rows.is_unchanged(name):
            return False
        layout = rows.layouts.get(name)
        return not (
            layout
            and all(have_equal_tensors(x, rows.usual[name]) for x in layout.rows(rows.larger[name], FACTOR))
        )

    def at(self, node: Node) -> set[int]:
        """Gives the batch sizes on both sides of each change. Nodes come in order, without control flow."""
        results = [name for name in node.outputs if name in self._rows.static and name]
        if not any(map(self.varies, node.reads)):
            if not has_trait(node.op, Trait.MEASURES) and any(map(self.varies, results)):
                raise UnknownThreshold
            return set()
        extents = _EXTENTS.get(node.op)
        operands = [x for n, x in enumerate(node.inputs) if x and n != extents and self.varies(x)]
        pairs = list(self._meeting(node, operands, bool(results))) if operands else []
        if pairs and any(name in self.nonlinear and not self._is_flag(name) for name in operands):
            raise UnknownThreshold
        crossings = {size for pair in pairs for size in self._crossings(*pair)}
        if crossings or any(x in self.nonlinear or (self.varies(x) and self._is_flag(x)) for x in node.reads):
            self.nonlinear.update(results)
        return {size for one in crossings for size in range(math.ceil(one) - 1, math.floor(one) + 2)}

    def _meeting(self, node: Node, varying: list[str], is_static: bool) -> Iterator[tuple[_Line, _Line]]:
        """Yields the pairs of values whose order decides what the node does."""
        op, first = node.op, node.inputs[0]
        if takes_positions(op) and (is_static or {*varying}.isdisjoint(self._moved(node))):
            yield from self._indexing(node) if {*varying} - {*self._moved(node)} else ()
        elif not is_static:
            raise UnknownThreshold
        elif has_trait(op, Trait.COMPARES | Trait.CLAMPS):
            lines = [self._line(name) for name in node.inputs if name]
            lines += [_Line.of(bound, bound) for bound in node.attributes.values()]
            is_grown = any(name in self._rows.layouts for name in node.reads)
            for one, other in itertools.combinations(lines, 2):
                yield (_column(one.extremes()), other.extremes()) if is_grown else (one, other)
        elif has_trait(op, Trait.BRANCHES_ON_SIGN) or (op == "Cast" and self._is_flag(node.outputs[0])):
            yield self._line(first), _ZERO
        elif op in ("Div", "Mod"):
            if not self._divides_exactly(node):
                if any(name in self._rows.layouts for name in node.reads) or varying != [first]:
                    raise UnknownThreshold
                self.nonlinear.update(node.outputs)
                yield from ((self._line(first), x) for x in (self._line(node.inputs[1]), _ZERO))
                yield self._line(first).negated(), self._line(node.inputs[1])
        elif not self._is_linear(node, varying):
            raise UnknownThreshold

    def _moved(self, node: Node) -> tuple[str, ...]:
        return node.inputs[:1] if node.op == "Slice" else (node.inputs[0], *node.inputs[2:])

    def _indexing(self, node: Node) -> Iterator[tuple[_Line, _Line]]:
        usual, larger = self._rows.usual, self._rows.larger
        places: list[tuple[int, _Line]] = []
        if node.op == "Slice":
            for old, new in zip(slice_bounds(node, usual), slice_bounds(node, larger), strict=True):
                if (old.axis, old.step) != (new.axis, new.step):
                    raise UnknownThreshold
                bounds = [_Line.of(old.start, new.start), _Line.of(old.end, new.end)]
                places += [(old.axis, bound) for bound in bounds]
                yield bounds[0], bounds[1]
        else:
            for n, axis in enumerate(indexed_axes(node, usual)):
                both = [values[node.inputs[1]] for values in (usual, larger)]
                if has_trait(node.op, Trait.TUPLE_INDICES):
                    both = [indices[..., n] for indices in both]
                places.append((axis, _Line.of(*both)))
        for axis, place in places:
            extent = _Line.of(*(values[node.inputs[0]].shape[axis] for values in (usual, larger)))
            yield from ((place.extremes(), limit) for limit in (extent, extent.negated(), _ZERO))

    def _is_linear(self, node: Node, varying: list[str]) -> bool:
        rows, first = self._rows, node.inputs[0]
        if node.op == "Cast" or has_trait(node.op, Trait.ROUNDS):
            result = dtype_of(rows.usual[node.outputs[0]])
            is_exact = node.op == "Cast" and result.is_float
            return result.bits >= 32 and (is_exact or self._is_multiple(first, np.ones((), np.float64)))
        if node.op == "Range":
            return node.outputs[0] in rows.layouts and node.inputs[2] not in varying
        if node.op == "ReduceProd":
            return (
                first not in rows.layouts and np.count_nonzero(rows.usual[first] != rows.larger[first]) == 1
            )
        if has_trait(node.op, Trait.LINEAR | Trait.RESHAPES | Trait.MEASURES):
            return True
        return _follows_flags(node) or (node.op == "Mul" and len(varying) == 1)

    def _divides_exactly(self, node: Node) -> bool:
        dividend, divisor = node.inputs
        if dividend in self.nonlinear or divisor in self.nonlinear:
            return False
        if self.varies(divisor):  # The size of a batch over the number of its rows is a constant.
            return all(
                have_equal_tensors(self._rows.usual[name] * FACTOR, self._rows.larger[name])
                for name in node.inputs
            )
        if node.op == "Div" and dtype_of(self._rows.usual[dividend]).is_float:
            return True
        return self._is_multiple(dividend, self._rows.usual[divisor])

    def _is_multiple(self, name: str, unit: Array) -> bool:
        """Tells whether the value is a multiple of `unit` at every batch size."""
        line, usual = self._line(name), self._rows.usual[name]
        slope = (line.larger - line.usual) / (self._rows.size * (FACTOR - 1))
        if name in self._rows.layouts and unit.size > 1:
            return False
        with np.errstate(all="ignore"):
            return not (np.any(usual.astype(np.float64) % unit) or np.any(slope % unit))

    def _crossings(self, one: _Line, other: _Line) -> list[float]:
        """Gives the sizes above 1 at which they are equal. No batch is as large as int32's limit."""
        with np.errstate(all="ignore"):
            before, after = one.usual - other.usual, one.larger - other.larger
            sizes = np.ravel(self._rows.size * (1 + (FACTOR - 1) * before / (before - after)))
        is_reached = (sizes > 1) & (sizes < INT32.max)
        return list(np.unique(np.round(sizes[is_reached], 6)).tolist())

    def _line(self, name: str) -> _Line:
        return _Line.of(self._rows.usual[name], self._rows.larger[name])

    def _is_flag(self, name: str) -> bool:
        value = self._rows.usual[name]
        return isinstance(value, np.ndarray) and dtype_of(value) is BOOL


def _follows_flags(node: Node) -> bool:
    """Tells whether the node changes its behaviour only where a bool operand changes."""
    types = {kind.dtype for kinds in node.signature.constraints.values() for kind in kinds}
    return node.op == "Where" or (has_trait(node.op, Trait.ELEMENTWISE) and types == {BOOL})


def _column(line: _Line) -> _Line:
    return _Line(line.usual[:, None], line.larger[:, None])
