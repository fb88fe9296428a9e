"""A copy of a case to edit, and the way back to a question."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import onnx
from onnx import GraphProto, ModelProto, NodeProto, TensorProto

from dtypecheck_reference.dtypes import Array, dtype_of
from dtypecheck_reference.errors import InvalidInput, ModelError, Unsupported
from dtypecheck_reference.feeds import type_of
from dtypecheck_reference.graphs.loading import default_opset, opsets_of
from dtypecheck_reference.nesting import Map, Nested
from dtypecheck_reference.tensors import Value, from_proto, to_proto

from ..builder import declare, make_node, outlined_type, output_extents, with_later_runs
from ..cases import Question
from ..notes import Notes, Outline, outlines_of
from ..values.draws import Draw


class Workpiece:
    """Outputs are declared anew at the end, so an edit need only name them."""

    def __init__(
        self,
        question: Question,
        seed: int,
        rebuild: Callable[[int, Notes], Question] | None = None,
        notes: Notes | None = None,
    ) -> None:
        self.original, self._rebuild, self.notes = question, rebuild, notes or Notes()
        self._redrawn: dict[int, Mapping[str, Value]] = {}
        self.model = ModelProto()
        self.model.CopyFrom(question.model)
        self.graph: GraphProto = self.model.graph
        self.feeds = dict(question.feeds)
        self.later: list[dict[str, Value]] = [dict(rerun.feeds) for rerun in question.later]
        self.threads, self.seed = question.threads, seed
        self._taken = set(_names(self.graph))

    @property
    def opset(self) -> int:
        return default_opset(self.model)

    def draw(self, *key: object) -> Draw:
        return Draw(self.seed, "variation", *key)

    def name(self, wish: str) -> str:
        candidates = itertools.chain([wish], (f"{wish}_{n}" for n in itertools.count(1)))
        self._taken.add(name := next(name for name in candidates if name not in self._taken))
        return name

    def tensors(self) -> dict[str, Array]:
        """The main graph's operands, however they arrive."""
        fed = {name: value for name, value in self.feeds.items() if isinstance(value, np.ndarray)}
        return {name: from_proto(tensor) for name, tensor in self._stored()} | fed

    def redrawn(self, number: int) -> dict[str, Value]:
        """The original's operands with other values, which are as valid: those of another seed."""
        own = self.original.operands
        if self._rebuild and number not in self._redrawn:
            self._redrawn[number] = self._rebuild(self.seed + number, self.notes).operands
        other = self._redrawn.get(number, own)
        is_alike = all(_layout(other.get(name)) == _layout(value) for name, value in own.items())
        return dict(other if is_alike else own)

    def set(self, name: str, array: Array) -> None:
        """Gives an operand other values or another shape."""
        old = self.tensors()[name]
        if name in self.feeds:
            self.feeds[name] = array
        for tensor in (tensor for own, tensor in self._stored() if own == name):
            tensor.CopyFrom(to_proto(array, tensor.name, raw=tensor.HasField("raw_data")))
        for port in (port for port in self.graph.input if port.name == name):
            if (old.dtype, old.shape) != (array.dtype, array.shape):
                port.type.Clear()
                self._declare(port, array)

    def constant(self, array: Array, wish: str = "c") -> str:
        self.graph.initializer.append(to_proto(array, name := self.name(wish), raw=True))
        self._needs_ir(4, array)
        return name

    def input(self, array: Array, wish: str = "x") -> str:
        self.feeds[name := self.name(wish)] = array
        self._declare(self.graph.input.add(name=name), array)
        return name

    def node(self, op: str, /, *inputs: str, **attributes: Any) -> NodeProto:
        """With one new output. The caller puts it in a graph."""
        return make_node(op, inputs, [self.name(op.lower())], opsets_of(self.model), **attributes)

    def question(self) -> Question:
        """Raises one of REJECTIONS if the edits have made the model invalid."""
        ports = (dim for port in self.graph.input for dim in port.type.tensor_type.shape.dim)
        is_symbolic = any(dim.dim_param for dim in ports)
        optional = [port.type.HasField("optional_type") for port in self.graph.output]
        for port in self.graph.output:
            if port.type.HasField("tensor_type"):
                port.ClearField("type")
        expected = self.notes.expected(self.model, self.feeds)
        for position, (port, outline) in enumerate(
            zip(self.graph.output, outlines_of(expected), strict=True)
        ):
            if not optional[position] and not port.HasField("type"):
                self._declare_output(position, outline, is_symbolic)
        question = Question(
            self.model, self.feeds, expected, self.feeds | self.tensors(), threads=self.threads
        )
        question = with_later_runs(question, self.later, self.notes)
        if not self.notes.is_replay:
            onnx.checker.check_model(question.model, full_check=True)
        return question

    def _stored(self) -> Iterator[tuple[str, TensorProto]]:
        yield from ((tensor.name, tensor) for tensor in self.graph.initializer)
        for node in self.graph.node:
            if node.op_type == "Constant" and node.attribute[0].name == "value":
                yield node.output[0], node.attribute[0].t

    def _declare(self, port: onnx.ValueInfoProto, array: Array) -> None:
        kind = type_of(array)
        assert kind is not None
        declare(port, port.name, kind, array.shape)
        self._needs_ir(1, array)

    def _declare_output(self, position: int, outline: Nested[Outline], is_symbolic: bool) -> None:
        port, kind = self.graph.output[position], outlined_type(outline)
        if kind is None:
            raise InvalidInput(f"The type of {port.name} cannot be told.")
        declare(port, port.name, kind, output_extents(outline, position, is_symbolic))
        self.model.ir_version = max(self.model.ir_version, kind.dtype.first_ir_version)

    def _needs_ir(self, version: int, array: Array) -> None:
        self.model.ir_version = max(self.model.ir_version, version, dtype_of(array).first_ir_version)


REJECTIONS = (ModelError, Unsupported, onnx.checker.ValidationError, onnx.shape_inference.InferenceError)


def _layout(value: Value) -> object:
    if isinstance(value, list):
        return list(map(_layout, value))
    if isinstance(value, Map):
        return _layout(value.keys), _layout(value.values)
    return None if value is None else (value.dtype, value.shape)


def _names(graph: GraphProto) -> Iterator[str]:
    yield from (item.name for item in (*graph.input, *graph.initializer))
    for node in graph.node:
        yield from node.output
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _names(attribute.g)
