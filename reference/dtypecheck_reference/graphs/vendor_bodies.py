"""Writes the body of a vendor's operator for one call, as a function of standard nodes."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from functools import cached_property, lru_cache
from typing import Any, TypeAlias

from onnx import FunctionProto, NodeProto, helper

from ..dtypes import DType
from ..errors import InvalidModel
from ..signatures import Signature, signature_of
from ..vendor.bodies import BODY_OPSET, Body, Operand, OtherReading
from .index import GraphIndex
from .loading import Graph, Node, Port, load_node

# Each input has a dtype and a shape, or is None where it is left out.
Forms: TypeAlias = tuple[tuple[DType, tuple[int, ...]] | None, ...]


class VendorBody:
    """Holds the nodes for one form of call. `outputs` has "" for each one that the call leaves out."""

    def __init__(
        self, signature: Signature, forms: Forms, attributes: dict[str, Any], wanted: Sequence[bool]
    ) -> None:
        assert signature.definition
        self.inputs = [_input_name(signature, position) for position in range(len(forms))]
        operands = [form and Operand(name, *form) for name, form in zip(self.inputs, forms, strict=True)]
        operands += [None for one in signature.inputs[len(forms) :] if not one.variadic]
        self._body = Body()
        made = signature.definition.function(self._body, *operands, **attributes)
        self.outputs: list[str] = []
        results = made if isinstance(made, tuple) else (made,)
        for parameter, name, is_wanted in zip(signature.outputs, results, wanted, strict=False):
            if is_wanted and name is None:
                raise InvalidModel(f"With these inputs and attributes there is no output {parameter.name}.")
            needs_a_node = is_wanted and name in (*self.inputs, *self.outputs)
            self.outputs.append(
                self._body.Identity(name) if needs_a_node else name if is_wanted and name else ""
            )
        self.readings: list[OtherReading] = []
        for reading in reversed(self._body.readings):  # One reading may have others, which are stated first.
            if reading.output in (*self.outputs, *(one.other for one in self.readings)):
                self.readings.insert(0, reading)
        self.requirements, self.rescalings = self._body.requirements, self._body.rescalings

    @cached_property
    def function(self) -> FunctionProto:
        """Gives only the outputs, for whoever runs the body in place of the node."""
        return FunctionProto(
            input=self.inputs,
            output=self.outputs,
            node=self._nodes(self.outputs),
            opset_import=[helper.make_opsetid("", BODY_OPSET)],
        )

    @cached_property
    def conditions(self) -> Graph:
        return self._graph(list(self.requirements))

    @cached_property
    def graph(self) -> Graph:
        return self._graph(self.outputs)

    @cached_property
    def graph_with_readings(self) -> Graph:
        extra = (name or "" for reading in self.readings for name in (reading.other, reading.where))
        return self._graph([*self.outputs, *extra]) if self.readings else self.graph

    def _nodes(self, names: Sequence[str]) -> list[NodeProto]:
        """Returns the nodes that these values need, without the outputs that nothing reads."""
        index = GraphIndex(self._body.nodes)
        nodes = [deepcopy(index.protos[position]) for position in sorted(index.sources(names))]
        read = {*names, *(name for node in nodes for name in node.input)}
        for node in nodes:
            optional = signature_of(node.op_type, BODY_OPSET).output
            outputs = [
                name if name in read or not optional(n).optional else "" for n, name in enumerate(node.output)
            ]
            node.output[:] = outputs[: max(n for n, name in enumerate(outputs) if name) + 1]
        return nodes

    def _graph(self, names: Sequence[str]) -> Graph:
        ports = tuple(Port(name, None, None) for name in dict.fromkeys(names) if name)
        return Graph((), ports, {}, tuple(load_node(node, BODY_OPSET) for node in self._nodes(names)))


def vendor_body(node: Node, forms: Forms) -> VendorBody:
    return _written(node.signature, forms, tuple(node.attributes.items()), tuple(map(bool, node.outputs)))


@lru_cache(maxsize=128)  # The layers of a model repeat a few forms.
def _written(
    signature: Signature, forms: Forms, attributes: tuple[tuple[str, Any], ...], wanted: tuple[bool, ...]
) -> VendorBody:
    return VendorBody(signature, forms, dict(attributes), wanted)


def _input_name(signature: Signature, position: int) -> str:
    parameter = signature.input(position)
    return f"{parameter.name}{position}" if parameter.variadic else parameter.name
