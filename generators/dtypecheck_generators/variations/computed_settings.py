"""Computes a case's shapes, axes, counts and indices from a Shape node, as exporters write them.

Runtimes work such values out while they infer shapes, with separate code for each operator on the way.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from onnx import NodeProto

from dtypecheck_reference.dtypes import INT32, INT64, Array, dtype_of

from ..cases import Question
from .declaring import Neighbour, variation, with_equal_weights
from .graph_edits import is_plain, plain_inputs, raise_opset, replace_with_nodes, setting
from .neighbour_editor import NeighbourEditor

_OPSET, _OPSET_WITH_BOUNDS = 13, 15
_MOST_SETTING, _MOST_EXTENT, _MOST_SHAPE_SOURCE = 8, 64, 4096  # elements


class _Computation:
    """Collects the nodes that compute one setting."""

    def __init__(self, editor: NeighbourEditor, is_symbolic: bool) -> None:
        self.editor, self._is_symbolic = editor, is_symbolic
        self.nodes: list[NodeProto] = []

    def add(self, op: str, *inputs: str | Any, **attributes: Any) -> str:
        names = (item if isinstance(item, str) else setting(self.editor, item) for item in inputs)
        self.nodes.append(self.editor.make(op, *names, **attributes))
        return self.nodes[-1].output[0]

    def shape_source(self, extents: list[int]) -> str:
        """Adds an input that is there for its shape."""
        name = self.editor.add_operand(np.zeros(extents, np.float32), "ruler")
        for axis, dim in enumerate(self.editor.graph.input[-1].type.tensor_type.shape.dim):
            if self._is_symbolic and axis % 2 == 0:
                dim.dim_param = f"{name}_axis{axis}"
        return name

    def shape_with(self, extents: list[int]) -> tuple[str, list[int]]:
        """Adds the Shape of an input that has these extents among its own, if possible one of the case's.

        It returns the node's output and that shape.
        """
        for name, array in plain_inputs(self.editor.original).items():
            if set(array.shape).issuperset(extents) and name in self.editor.feeds:
                return self.add("Shape", name), list(array.shape)
        shape = list(dict.fromkeys([2, *extents]))
        return self.add("Shape", self.shape_source(shape)), shape

    def fitted(self, result: str, extents: list[int], target: Array) -> None:
        """Adds the difference between the target and the extents, which cannot be just any numbers."""
        rest = target - np.array(extents, np.int64).reshape(target.shape)
        if rest.any():
            self.add("Sub", result, -rest)


def _extents(target: Array) -> list[int]:
    """Returns the target's numbers, with 1 for any that is not positive or makes the product too large."""
    extents: list[int] = []
    for number in target.reshape(-1).tolist():
        extents.append(number if 0 < number * math.prod(extents) <= _MOST_SHAPE_SOURCE else 1)
    return extents


def _gathered(f: _Computation, target: Array, from_end: bool = False) -> None:
    shape, held = f.shape_with(extents := _extents(target))
    places = np.array([held.index(n) - (len(held) if from_end else 0) for n in extents], np.int64)
    f.fitted(f.add("Gather", shape, places.reshape(target.shape)), extents, target)


def _sliced(f: _Computation, target: Array, has_bounds: bool = False) -> None:
    shape_source = f.shape_source([2, *(extents := _extents(target)), 3])
    if has_bounds:
        result = f.add("Shape", shape_source, start=1, end=-1)
    else:
        result = f.add("Slice", f.add("Shape", shape_source), [1], [-1])
    f.fitted(result if target.ndim else f.add("Squeeze", result, [0]), extents, target)


def _reversed(f: _Computation, target: Array) -> None:
    shape = f.add("Shape", f.shape_source([3, *(extents := _extents(target))[::-1]]))
    result = f.add("Slice", shape, [-1], [0], [0], [-1])
    f.fitted(result if target.ndim else f.add("Squeeze", result), extents, target)


def _pieced(f: _Computation, target: Array) -> None:
    numbers, extents = target.reshape(-1).tolist(), _extents(target)
    shape, held = f.shape_with([n for n, extent in zip(numbers, extents, strict=True) if n == extent])
    pieces = [
        f.add("Unsqueeze", f.add("Gather", shape, held.index(n)), [0]) if n in held else [n] for n in numbers
    ]
    result = f.add("Concat", *pieces, axis=0)
    if not target.ndim:
        f.add("Squeeze", result, [0])


def _calculated(f: _Computation, target: Array) -> None:
    """Computes the target by arithmetic on a Size, with a division that leaves a remainder."""
    size = f.add("Cast", f.add("Cast", f.add("Size", f.shape_source([2, 3])), to=INT32.code), to=INT64.code)
    f.add("Div", f.add("Add", f.add("Mul", size, target), np.sign(target) * 5), 6)


_WAYS: dict[str, tuple[Callable[[_Computation, Array], None], str]] = {
    "gathered": (_gathered, "Shape Gather"),
    "gathered-from-end": (partial(_gathered, from_end=True), "Shape Gather"),
    "sliced": (_sliced, "Shape Slice"),
    "bounded": (partial(_sliced, has_bounds=True), "Shape"),
    "reversed": (_reversed, "Shape Slice"),
    "pieced": (_pieced, "Shape Concat"),
    "reckoned": (_calculated, "Size Cast Mul Add Div"),
}


@variation(makes_graphs=True)
def measured_settings(question: Question) -> Iterator[Neighbour]:
    targets = {
        name: value
        for name, value in question.operands.items()
        if isinstance(value, np.ndarray) and name not in question.feeds and _is_a_setting(value)
    }

    def edit(way: str, is_symbolic: bool, opset: int, editor: NeighbourEditor) -> None:
        raise_opset(editor, opset)
        for name in targets:
            _WAYS[way][0](computation := _Computation(editor, is_symbolic), editor.tensors[name])
            replace_with_nodes(editor, name, computation.nodes)

    ways = [(way, is_symbolic) for is_symbolic in (False, True) for way in _WAYS]
    is_single = len(question.model.graph.node) == 1
    for (way, is_symbolic), weight in with_equal_weights(ways if targets and is_plain(question) else [], 2):
        name, ops = f"measured-{way}{'-symbolic' if is_symbolic else ''}", tuple(_WAYS[way][1].split())
        opset = _OPSET_WITH_BOUNDS if way == "bounded" else _OPSET
        # Gathering is how most exporters write it, so each operator meets that.
        weight = math.inf if is_single and way.startswith("gathered") and not is_symbolic else weight
        yield Neighbour(name, partial(edit, way, is_symbolic, opset), ops, weight=weight, opset=opset)


def _is_a_setting(array: Array) -> bool:
    return (
        dtype_of(array) is INT64
        and array.ndim < 2
        and 0 < array.size <= _MOST_SETTING
        and array.min() >= -_MOST_EXTENT
        and array.max() <= _MOST_EXTENT
    )
