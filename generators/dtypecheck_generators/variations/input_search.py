"""Finds other inputs for a model, with other values, extents or settings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from functools import cached_property
from typing import TypeAlias

import numpy as np
import onnx
from onnx import ModelProto

from dtypecheck_reference.allowed import Allowance, Allowed
from dtypecheck_reference.dtypes import BOOL, INT64, Array, dtype_of
from dtypecheck_reference.graphs.loading import Graph, load_model
from dtypecheck_reference.graphs.protos import forget_extents
from dtypecheck_reference.graphs.walking import subgraphs
from dtypecheck_reference.interpreter import evaluate
from dtypecheck_reference.nesting import Map
from dtypecheck_reference.tensors import Value, to_proto

from ..editing import REJECTIONS
from ..values.limits import as_dtype
from .graph_edits import tensors_in
from .neighbour_editor import NeighbourEditor

Feeds: TypeAlias = dict[str, Value]
Axes: TypeAlias = tuple[tuple[str, int], ...]

_MOST_GROUPS = 4
_MOST_GROWTH = 40  # of the inputs, when all their axes grow at once


class InputSearch:
    """Finds other inputs that the model takes as it is now, and about which the spec says as much.

    What the interpreter and onnx say goes into the editor's notes.
    """

    def __init__(self, editor: NeighbourEditor) -> None:
        self.editor, self.feeds = editor, dict(editor.feeds)
        self._recall = editor.notes.recall
        self._model = deepcopy(editor.model)
        for port in (*self._model.graph.input, *self._model.graph.output):
            forget_extents(port)

    def admits(self, feeds: Feeds, *, same_shapes: bool = False) -> bool:
        return self._recall(lambda: self._is_admitted(feeds, same_shapes))

    def other_values(self, number: int, *, same_shapes: bool = False) -> Feeds:
        """Returns the feeds of another seed or, if the model does not take those, its own."""
        drawn = self.editor.redrawn(number)
        feeds = {name: drawn.get(name, value) for name, value in self.feeds.items()}
        return feeds if self.admits(feeds, same_shapes=same_shapes) else self.feeds

    def other_contents(self) -> list[Feeds]:
        """Returns runs with shorter sequences, and optionals with nothing in them."""
        optional = {port.name for port in self._model.graph.input if port.type.HasField("optional_type")}
        shorter = {name: x[:-1] for name, x in self.feeds.items() if isinstance(x, list) and len(x) > 1}
        runs = (
            {**self.feeds, **changes} for changes in (shorter, dict.fromkeys(sorted(optional))) if changes
        )
        return list(filter(self.admits, runs))

    def telling_values(self) -> list[Feeds]:
        """Returns a run with equal, infinite and NaN floats, if the model gives only booleans.

        Drawn floats are none of those, so a test for them would say no in every run.
        """
        floats = {name: x for name, x in tensors_in(self.feeds).items() if dtype_of(x).is_float and x.size}
        if not floats or not self._recall(self._gives_only_booleans):
            return []
        feeds = dict(self.feeds)
        for name, x in floats.items():
            points = np.resize(np.array([np.nan, np.inf, 1.0, -np.inf], np.float64), x.size)[::-1]
            feeds[name] = as_dtype(points, dtype_of(x)).reshape(x.shape)
        return [feeds] if self.admits(feeds) else []

    def other_shapes(self, *, batch_only: bool = False) -> list[Feeds]:
        """Returns runs with smaller and with larger inputs.

        Some are larger in only one way, since a cache may look at only some extents.
        """
        if any(map(subgraphs, self._model.graph.node)):  # They declare their own shapes.
            return []
        if self._recall(self._gives_an_empty_tensor):
            return []  # An empty result would not tell of a window that no longer fits.
        feeds, larger, smaller = self.other_values(1), dict[Axes, int](), dict[Axes, int]()
        used: set[tuple[str, int]] = set()
        for extent, axes in _groups(tensors_in(feeds), batch_only):
            if len(larger) == _MOST_GROUPS or not used.isdisjoint(axes):
                continue
            if grown := self._fitting(feeds, axes, (2 * extent + 1, 2 * extent)):
                used.update(axes)
                larger[axes] = grown
                fewer = (n for n in dict.fromkeys((extent // 2, extent - 1)) if n > 1 or (n and extent == 2))
                smaller[axes] = self._fitting(feeds, axes, list(fewer)) or extent
        alone = [_resized(feeds, {axes: extent}) for axes, extent in larger.items()]
        together = [_resized(feeds, extents) for extents in (smaller, larger) if extents]
        most = _MOST_GROWTH * _size(feeds)
        runs = [run for run in together if _size(run) <= most and self.admits(run)]
        return runs + alone if len(alone) > 1 else runs

    def other_settings(self, names: Sequence[str]) -> list[Feeds]:
        """Returns one run for each of these settings that can change by itself."""
        tensors = tensors_in(self.feeds)
        tries = (({**self.feeds, name: other} for other in _settings_near(tensors[name])) for name in names)
        return [run for runs in tries if (run := next(filter(self.admits, runs), None))]

    @cached_property
    def _graph(self) -> Graph:
        return load_model(self._model)

    @cached_property
    def _first(self) -> list[Allowed]:
        return evaluate(self._graph, self.feeds)

    def _is_admitted(self, feeds: Feeds, same_shapes: bool) -> bool:
        try:
            answers = evaluate(self._graph, feeds)
            onnx.shape_inference.infer_shapes(self._made_for(feeds), check_type=True, strict_mode=True)
        except REJECTIONS:
            return False
        pairs = zip(self._first, answers, strict=True)
        return all(_is_as_good(first, other, same_shapes) for first, other in pairs)

    def _gives_only_booleans(self) -> bool:
        return all(isinstance(one, Allowance) and one.dtype is BOOL for one in self._first)

    def _gives_an_empty_tensor(self) -> bool:
        return not all(one.value.size for one in self._first if isinstance(one, Allowance))

    def _fitting(self, feeds: Feeds, axes: Axes, extents: Sequence[int]) -> int:
        return next((extent for extent in extents if self.admits(_resized(feeds, {axes: extent}))), 0)

    def _made_for(self, feeds: Feeds) -> ModelProto:
        """Returns the model with the feeds' shapes and int64 values, so that shape inference checks them."""
        model, tensors = deepcopy(self._model), tensors_in(feeds)
        for port in (port for port in model.graph.input if port.name in tensors):
            array = tensors[port.name]
            for dim, extent in zip(port.type.tensor_type.shape.dim, array.shape, strict=False):
                dim.dim_value = extent
            if dtype_of(array) is INT64 and port.type.HasField("tensor_type"):
                model.graph.initializer.append(to_proto(array, port.name, raw=True))
        return model


def stretched(array: Array, axis: int, extent: int) -> Array:
    """Cuts or repeats the array along an axis, so that it has no value that was not valid before."""
    return np.take(array, np.arange(extent, dtype=np.int64) % array.shape[axis], axis)


def _is_as_good(first: Allowed, other: Allowed, same_shapes: bool) -> bool:
    if isinstance(first, list) and isinstance(other, list):
        return all(_is_as_good(*pair, same_shapes) for pair in zip(first, other, strict=False))
    if isinstance(first, Map) and isinstance(other, Map):
        return _is_as_good(first.values, other.values, same_shapes)
    if not (isinstance(first, Allowance) and isinstance(other, Allowance)):
        return first is other
    return (
        (first.shape == other.shape if same_shapes else len(first.shape) == len(other.shape))
        and other.shape_known >= first.shape_known
        and bool(other.value.size) >= bool(first.value.size)
        and _reasons(other) <= _reasons(first)
    )


def _reasons(allowance: Allowance) -> set[int]:
    codes = allowance.open_codes
    return set() if codes is None else set(np.unique(codes).tolist()) - {0}


def _groups(tensors: Mapping[str, Array], batch_only: bool) -> Iterator[tuple[int, Axes]]:
    """Yields an extent with sets of axes that may have to change together.

    Axes of one extent usually have to match. Where that is chance, some of them may still.
    """
    shapes = {name: array.shape for name, array in tensors.items() if array.ndim}
    every = [(name, axis) for name, shape in shapes.items() for axis in range(len(shape))]
    for extent in dict.fromkeys(shapes[name][axis] for name, axis in every[: 1 if batch_only else None]):
        alike = [(name, axis) for name, axis in every if shapes[name][axis] == extent]
        if extent == 1 or batch_only:  # Elsewhere, an extent of 1 is there to be broadcast.
            alike = [(name, axis) for name, axis in alike if axis == 0 and len(shapes[name]) > 1 - batch_only]
        subsets = [alike]
        for first, place in alike[:4]:
            from_end = place - len(shapes[first])
            subsets.append([(name, axis) for name, axis in alike if axis == place])
            subsets.append([(name, axis) for name, axis in alike if axis - len(shapes[name]) == from_end])
        yield from ((extent, axes) for axes in dict.fromkeys(map(tuple, subsets)) if axes and extent)


def _resized(feeds: Feeds, extents: Mapping[Axes, int]) -> Feeds:
    tensors = tensors_in(feeds)
    for axes, extent in extents.items():
        for name, axis in axes:
            tensors[name] = stretched(tensors[name], axis, extent)
    return {**feeds, **tensors}


def _size(feeds: Feeds) -> int:
    return sum(array.size for array in tensors_in(feeds).values())


def _settings_near(array: Array) -> Iterator[Array]:
    dtype = dtype_of(array)
    others = [np.flip(array)]
    if dtype.is_float and dtype.bits >= 16:
        with np.errstate(all="ignore"):  # This keeps signs, zeros, ones, and fractions below one.
            others.insert(0, np.where(np.abs(array) < 16, array * np.abs(array), array))
    elif dtype.is_integer and dtype.bits >= 8:
        small = (array > 0) & (array < 100)
        others += [np.where(small, array + np.ones_like(array), array)]
        others += [np.where(small, array - np.ones_like(array), array)]
    arrays = (np.array(other, array.dtype) for other in others)
    return (other for other in arrays if other.tobytes() != array.tobytes() and array.dtype != object)
