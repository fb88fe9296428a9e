"""Putting a model together, with the lowest IR version that fits and the outputs that the spec gives it."""

from __future__ import annotations

import enum
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, ValueInfoProto, helper

from dtypecheck_reference.allowed import Allowed
from dtypecheck_reference.domains import Opsets, as_opsets, first_ir_version
from dtypecheck_reference.dtypes import DType
from dtypecheck_reference.errors import InvalidInput
from dtypecheck_reference.feeds import type_of
from dtypecheck_reference.graphs.loading import load_model
from dtypecheck_reference.interpreter import evaluate
from dtypecheck_reference.nesting import Nested, each
from dtypecheck_reference.signatures import ValueType, domain_for, signature_of
from dtypecheck_reference.tensors import Value, to_proto

from .cases import Question, Rerun
from .notes import Notes, Outline, outlines_of

Extents = Sequence[int | str | None]


class Arrival(enum.Enum):
    FED = enum.auto()
    INITIALIZER = enum.auto()  # in `raw_data`
    TYPED_INITIALIZER = enum.auto()  # in the typed field
    OVERRIDABLE = enum.auto()  # an initializer that is also an input, and is not fed
    CONSTANT = enum.auto()  # a Constant node
    TYPED_CONSTANT = enum.auto()


def declare(info: ValueInfoProto, name: str, kind: ValueType, shape: Extents | None) -> ValueInfoProto:
    info.name = name
    proto = info.type.optional_type.elem_type if kind.optional else info.type
    proto = proto.sequence_type.elem_type if kind.sequence else proto
    if kind.key:
        proto.map_type.key_type = kind.key.code
        proto, shape = proto.map_type.value_type, ()
    tensor = proto.tensor_type
    tensor.elem_type = kind.dtype.code
    if shape is not None:
        tensor.shape.SetInParent()
        for extent in shape:
            dim = tensor.shape.dim.add()
            if isinstance(extent, str):
                dim.dim_param = extent
            elif extent is not None:
                dim.dim_value = extent
    return info


def make_node(
    op: str, inputs: Sequence[str], outputs: Sequence[str], opset: int | Opsets, **attributes: Any
) -> NodeProto:
    """Attributes take the type that the schema gives them; an array becomes a tensor in `raw_data`."""
    signature = signature_of(op, opset if isinstance(opset, int) else opset[domain_for(op)])
    node = NodeProto(op_type=signature.schema.name, input=inputs, output=outputs)
    if signature.domain:
        node.domain = signature.domain
    types = signature.attribute_types
    for name, value in sorted(attributes.items()):
        if isinstance(value, np.ndarray):
            value = to_proto(value)
        elif types[name] == AttributeProto.FLOAT:
            value = float(value)
        node.attribute.append(helper.make_attribute(name, value, attr_type=types[name]))
    return node


class Builder:
    """With `symbolic`, extents other than 1 are declared as symbols; with `numeric`, names are numbers."""

    def __init__(self, opset: int | Opsets, *, symbolic: bool = False, numeric: bool = False) -> None:
        self.opsets = as_opsets(opset)
        self.opset = self.opsets.get("", 1)
        self.model = ModelProto(producer_name="dtypecheck", graph=GraphProto(name="case"))
        for domain, version in self.opsets.items():
            self.model.opset_import.add(domain=domain, version=version)
        self.feeds: dict[str, Value] = {}
        self.operands: dict[str, Value] = {}
        self._symbolic = symbolic
        self.undeclared: Sequence[int] = ()  # the outputs whose extents are only named
        self._numeric = numeric
        self._names: set[str] = set()
        self._ir_version = first_ir_version(opset)

    def name(self, wish: str) -> str:
        name = str(len(self._names)) if self._numeric else wish
        while name in self._names:
            name = f"{wish}_{len(self._names)}" if name == wish else name + "_"
        self._names.add(name)
        return name

    def operand(
        self, value: Value, arrival: Arrival = Arrival.FED, wish: str = "x", kind: ValueType | None = None
    ) -> str:
        """Add a tensor, or feed a sequence or optional of type `kind`. Gives its name."""
        name, graph = self.name(wish), self.model.graph
        kind = kind or type_of(value)
        assert kind is not None
        self.operands[name] = value
        self._uses(kind.dtype)
        if arrival is Arrival.FED or kind.optional or not isinstance(value, np.ndarray):
            shape = self._input_shape(value.shape) if isinstance(value, np.ndarray) else None
            declare(graph.input.add(), name, kind, shape)
            self.feeds[name] = value
            return name
        raw = arrival not in (Arrival.TYPED_INITIALIZER, Arrival.TYPED_CONSTANT)
        as_node = arrival in (Arrival.CONSTANT, Arrival.TYPED_CONSTANT)
        if as_node and kind in signature_of("Constant", self.opset).constraints["T"]:
            graph.node.append(make_node("Constant", [], [name], self.opset, value=to_proto(value, raw=raw)))
            return name
        graph.initializer.append(to_proto(value, name, raw=raw))
        if arrival is Arrival.OVERRIDABLE:
            declare(graph.input.add(), name, kind, value.shape)
        else:
            self._ir_version = max(self._ir_version, 4)  # before that, every initializer is an input
        return name

    def node(self, op: str, /, *inputs: str, **attributes: Any) -> str:
        """Add a node with one output. Gives its name."""
        return self.node_with([self.name(op.lower())], op, *inputs, **attributes)[0]

    def node_with(self, outputs: list[str], op: str, /, *inputs: str, **attributes: Any) -> list[str]:
        self.model.graph.node.append(make_node(op, inputs, outputs, self.opsets, **attributes))
        return outputs

    def finish(
        self, outputs: Sequence[str], kinds: Sequence[ValueType | None] = (), notes: Notes | None = None
    ) -> Question:
        """`kinds` are needed where a value cannot tell its type: an optional, an empty sequence."""
        self.model.graph.output.extend(ValueInfoProto(name=name) for name in outputs)
        question = self._declared((notes or Notes()).expected(self.model, self.feeds), kinds)
        assert question is not None
        return question

    def finish_if_typed(
        self, outputs: Sequence[str], bounded: bool = True, kinds: Sequence[ValueType | None] = ()
    ) -> Question | None:
        self.model.graph.output.extend(ValueInfoProto(name=name) for name in outputs)
        return self._declared(tuple(evaluate(load_model(self.model), self.feeds, bounded)), kinds)

    def finish_with(self, outputs: Sequence[str], expected: Sequence[Allowed]) -> Question | None:
        """For a caller that has evaluated the nodes itself."""
        self.model.graph.output.extend(ValueInfoProto(name=name) for name in outputs)
        return self._declared(tuple(expected), ())

    def finish_unjudged(self, outputs: Sequence[ValueInfoProto]) -> Question:
        """For nodes whose outputs only a backend can tell."""
        self.model.graph.output.extend(outputs)
        return self._question(())

    def _declared(self, expected: Sequence[Allowed], kinds: Sequence[ValueType | None]) -> Question | None:
        for position, outline in enumerate(outlines_of(expected)):
            hint = kinds[position] if kinds else None
            kind = outlined_type(outline) or hint
            if kind is None:
                return None
            kind = kind._replace(optional=bool(hint and hint.optional))
            self._uses(kind.dtype)
            info = self.model.graph.output[position]
            declare(info, info.name, kind, self._output_shape(outline, position))
        return self._question(expected)

    def finish_invalid(self, outputs: Sequence[str], kinds: Sequence[ValueType], twin: Question) -> Question:
        """The outputs take their shapes from the valid twin."""
        outlines = outlines_of(twin.expected)
        for position, (name, kind, outline) in enumerate(zip(outputs, kinds, outlines, strict=True)):
            self._uses(kind.dtype)
            declare(self.model.graph.output.add(), name, kind, self._output_shape(outline, position))
        return self._question(None)._replace(twin=twin)

    def _question(self, expected: Sequence[Allowed] | None) -> Question:
        self.model.ir_version = self._ir_version
        if self._numeric:  # declared in another order than that of their use
            self.model.graph.input.reverse()
            self.feeds = dict(reversed(self.feeds.items()))
        return Question(self.model, self.feeds, expected, self.operands)

    def _uses(self, dtype: DType) -> None:
        self._ir_version = max(self._ir_version, dtype.first_ir_version)

    def _input_shape(self, shape: tuple[int, ...]) -> Extents:
        return [f"n{extent}" if self._symbolic and extent != 1 else extent for extent in shape]

    def _output_shape(self, outline: Nested[Outline], position: int) -> Extents | None:
        return output_extents(outline, position, self._symbolic or position in self.undeclared)


def outlined_type(outline: Nested[Outline]) -> ValueType | None:
    """Returns None for an empty sequence or optional."""
    return ValueType(outline.dtype) if isinstance(outline, Outline) else type_of(each(Outline.zeros, outline))


def output_extents(outline: Nested[Outline], position: int, is_symbolic: bool) -> Extents | None:
    if not isinstance(outline, Outline):
        return None
    if outline.shape_known and not is_symbolic:
        return outline.shape
    return [f"out{position}_{axis}" for axis in range(len(outline.shape))]


def with_later_runs(
    question: Question, runs: Sequence[Mapping[str, Value]], notes: Notes | None = None
) -> Question:
    """An extent that is not the same in every run becomes a symbol."""
    if not runs:
        return question
    model, notes = ModelProto(), notes or Notes()
    model.CopyFrom(question.model)
    symbols: dict[tuple[int, ...], str] = {}
    for port in model.graph.input:
        _open_extents(port, [feeds.get(port.name) for feeds in (question.feeds, *runs)], symbols)
    every = [Rerun(question.feeds, question.expected or ())]
    for feeds in runs:
        repeated = next((run.expected for run in every if _are_the_same(run.feeds, feeds)), None)
        every.append(Rerun(dict(feeds), repeated or notes.expected(model, feeds)))
    answers = zip(*(outlines_of(run.expected) for run in every), strict=True)
    for port, outlines in zip(model.graph.output, answers, strict=True):
        _open_extents(port, outlines, symbols)
    return question._replace(model=model, later=tuple(every[1:]))


def _are_the_same(first: Mapping[str, Value], second: Mapping[str, Value]) -> bool:
    return first.keys() == second.keys() and all(first[name] is second[name] for name in first)


def _open_extents(
    port: ValueInfoProto, values: Sequence[object], symbols: dict[tuple[int, ...], str]
) -> None:
    shapes = [value.shape for value in values if isinstance(value, np.ndarray | Outline)]
    if len(set(map(len, shapes))) > 1:
        raise InvalidInput(f"{port.name} would not have one rank in every run.")
    for dim, extents in zip(port.type.tensor_type.shape.dim, zip(*shapes, strict=True), strict=False):
        if len(set(extents)) > 1:
            dim.dim_param = symbols.setdefault(extents, f"s{len(symbols)}")
