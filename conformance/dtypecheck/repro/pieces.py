"""Cuts pieces out of a user's model that keep what it declares, since a runtime plans by those shapes.

A piece may hold nodes that no standard defines. The reducer's edits allow neither.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from copy import deepcopy
from typing import NamedTuple

import numpy as np
from onnx import ModelProto, TensorShapeProto, ValueInfoProto

from dtypecheck_generators.cases import Question
from dtypecheck_generators.editing import CaseEditor
from dtypecheck_generators.editing.extents import inferred_extents
from dtypecheck_generators.editing.simplifying import with_plain_names
from dtypecheck_reference.dtypes import Array, at, dtype_of
from dtypecheck_reference.feeds import type_of
from dtypecheck_reference.graphs.editing import FIRST_IR_WITH_CONSTANTS, GraphEditor
from dtypecheck_reference.graphs.protos import declare, remove_where
from dtypecheck_reference.graphs.walking import is_standard, subgraphs
from dtypecheck_reference.tensors import Value, from_proto, to_initializer

from ..models.evaluating.fed_model import FedModel
from ..models.structure.declared_shapes import declarations_in, forget_wrong_extents, wrong_shapes

_LONGEST_SHAPE = 8  # An int64 tensor with more elements holds data, and no extents.


class Piece(NamedTuple):
    model: ModelProto
    feeds: dict[str, Value]

    @property
    def tensors(self) -> dict[str, Array]:
        stored = {tensor.name: from_proto(tensor) for tensor in self.model.graph.initializer}
        return stored | {name: x for name, x in self.feeds.items() if isinstance(x, np.ndarray)}


class PieceCutter:
    """Makes a model of any of a graph's nodes. The interpreter's `values` stand in for the other nodes."""

    def __init__(self, fed_model: FedModel, values: Mapping[str, Value]) -> None:
        self._indexed, self._values, model = fed_model.indexed, values, fed_model.model
        self._empty = ModelProto(ir_version=max(model.ir_version, FIRST_IR_WITH_CONSTANTS))
        self._empty.opset_import.extend(model.opset_import)
        self._empty.graph.name = "piece"
        self._stored = {tensor.name: tensor for tensor in model.graph.initializer}
        self._declared = {info.name: info for info in reversed(declarations_in(model.graph))}
        self._outputs = {port.name for port in model.graph.output}
        self._ports = self._true_ports(inferred_extents(model), [port.name for port in model.graph.input])
        self._ports |= {port.name: port for port in model.graph.input}

    def piece(self, positions: Sequence[int]) -> Piece | None:
        """Returns None if the type of a value at its edge cannot be told."""
        indexed, model, feeds = self._indexed, deepcopy(self._empty), dict[str, Value]()
        graph, read = model.graph, {name for n in positions for name in indexed.reads[n]}
        graph.node.extend(indexed.protos[n] for n in positions)
        for name in indexed.boundary(positions):
            value = self._values[name]
            if name in self._stored and name not in indexed.fed:
                graph.initializer.append(self._stored[name])
            elif isinstance(value, np.ndarray) and indexed.is_fixed(name, value):
                graph.initializer.append(to_initializer(value, name))
            elif name in self._ports:
                graph.input.append(self._ports[name])
                feeds[name] = value
            else:
                return None
        for name in (name for n in positions for name in indexed.outputs(n)):
            is_last = name not in read and (name in indexed.readers or name in self._outputs)
            if is_last or name in self._outputs:
                if (port := self._declared.get(name) or self._ports.get(name)) is None:
                    return None
                graph.output.append(port)
            elif name in self._declared:
                graph.value_info.append(self._declared[name])
        return Piece(model, feeds) if graph.output else None

    def _true_ports(
        self, extents: Mapping[str, Sequence[int | str | None]], inputs: Sequence[str]
    ) -> dict[str, ValueInfoProto]:
        """Declares each value with the symbols that the model has for it, where those are right."""
        ports, shapes = {}, {}
        for name in dict.fromkeys([*inputs, *self._values]):
            value = self._values[name]
            if isinstance(value, np.ndarray):
                shapes[name] = value.shape
            if kind := type_of(value):
                ports[name] = declare(ValueInfoProto(), name, kind, extents.get(name, shapes.get(name)))
        forget_wrong_extents(ports.values(), list(wrong_shapes(ports.values(), shapes)))
        return ports


def with_a_branch_inlined(piece: Piece) -> Iterator[Piece]:
    """Yields each branch in the place of an If that is the whole graph, as in a merged decoder."""
    nodes = piece.model.graph.node
    for branch in subgraphs(nodes[-1]) if is_standard(nodes[-1], "If") else ():
        editor = GraphEditor(deepcopy(piece.model))
        names = editor.inline_subgraph(len(nodes) - 1, branch, nodes[-1].output)
        kept = (info for info in branch.value_info if names.get(info.name) == info.name)
        editor.graph.value_info.extend(kept)
        editor.prune()
        inputs = {port.name for port in editor.graph.input}
        yield Piece(editor.model, {name: x for name, x in piece.feeds.items() if name in inputs})


def with_only_declared(piece: Piece, names: Collection[str]) -> Piece:
    """Drops the declarations of all other inner tensors."""
    model = deepcopy(piece.model)
    remove_where(model.graph.value_info, lambda info: info.name not in names)
    return Piece(model, piece.feeds)


def with_shorter_axes(piece: Piece) -> Iterator[Piece]:
    """Yields pieces in which an extent shrinks, alone or with those that follow from it. Few are valid."""
    for extents in _shorter_extents(piece):
        smaller = _resized(piece, extents)
        if smaller.model != piece.model or _shapes_in(smaller) != _shapes_in(piece):
            yield smaller


def with_ones(piece: Piece, name: str) -> Piece:
    return _changed(piece, lambda own, x: np.ones_like(x) if own == name and dtype_of(x).is_float else x)


def with_short_names(piece: Piece) -> Piece:
    editor = with_plain_names(CaseEditor(piece.model, Question(piece.model, piece.feeds, None, {})))
    return Piece(editor.model, editor.feeds)


def _shapes_in(piece: Piece) -> dict[str, tuple[int, ...]]:
    return {name: tensor.shape for name, tensor in piece.tensors.items()}


def _shorter_extents(piece: Piece) -> Iterator[dict[int, int]]:
    extents = {extent for shape in _shapes_in(piece).values() for extent in shape}
    extents |= {x.dim_value for info in declarations_in(piece.model.graph) for x in _dims(info)}
    for extent in sorted((one for one in extents if one > 2), reverse=True):
        yield {extent: 2}
        if extent + 1 in extents:  # A cache grows by one.
            yield {extent: 2, extent + 1: 3}
        for factor in (one for one in dict.fromkeys([extent // 2, 2]) if one > 1 and extent % one == 0):
            yield {one: one // factor for one in extents if one and one % extent == 0}


def _resized(piece: Piece, extents: Mapping[int, int]) -> Piece:
    def cut(name: str, tensor: Array) -> Array:
        if tensor.dtype == np.int64 and tensor.ndim <= 1 and tensor.size <= _LONGEST_SHAPE:
            numbers = [extents.get(number, number) for number in tensor.ravel().tolist()]
            return np.array(numbers, np.int64).reshape(tensor.shape)
        return np.array(tensor[at(*(slice(extents.get(extent)) for extent in tensor.shape))], tensor.dtype)

    smaller = _changed(piece, cut)
    shapes = _shapes_in(smaller)
    for info in declarations_in(smaller.model.graph):
        for axis, dim in enumerate(_dims(info)):
            if dim.dim_value in extents:
                dim.dim_value = shapes[info.name][axis] if info.name in shapes else extents[dim.dim_value]
    return smaller


def _changed(piece: Piece, change: Callable[[str, Array], Array]) -> Piece:
    model = deepcopy(piece.model)
    for tensor in model.graph.initializer:
        old = from_proto(tensor)
        if (new := change(tensor.name, old)) is not old:
            tensor.CopyFrom(to_initializer(new, tensor.name))
    feeds = {name: change(name, x) if isinstance(x, np.ndarray) else x for name, x in piece.feeds.items()}
    return Piece(model, feeds)


def _dims(info: ValueInfoProto) -> Sequence[TensorShapeProto.Dimension]:
    return info.type.tensor_type.shape.dim
