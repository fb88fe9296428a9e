"""Putting together the subgraph of a control-flow operator."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import GraphProto

from dtypecheck_reference.dtypes import BOOL, INT64
from dtypecheck_reference.signatures import ValueType, signature_of

from ..builder import Extents, declare, make_node

COUNT, TRUTH = ValueType(INT64), ValueType(BOOL)


class Body:
    """Its values' names start with its own, so that they hide none of the outer scope."""

    def __init__(self, name: str, opset: int) -> None:
        self.graph = GraphProto(name=name)
        self._opset = opset

    @staticmethod
    def of_loop(name: str, opset: int) -> tuple[Body, str, str]:
        """With the names of the iteration number and of the condition."""
        body = Body(name, opset)
        return body, body.takes(COUNT, ()), body.takes(TRUTH, ())

    def takes(self, kind: ValueType, shape: Extents | None) -> str:
        name = f"{self.graph.name}_in{len(self.graph.input)}"
        return declare(self.graph.input.add(), name, kind, None if kind.sequence else shape).name

    def node(self, op: str, /, *inputs: str, **attributes: Any) -> str:
        name = f"{self.graph.name}_{op.lower()}{len(self.graph.node)}"
        self.graph.node.append(make_node(op, inputs, [name], self._opset, **attributes))
        return name

    def count(self, number: int) -> str:
        return self.node("Constant", value=np.array(number, np.int64))

    def gives(self, name: str, kind: ValueType, shape: Extents | None) -> None:
        declare(self.graph.output.add(), name, kind, None if kind.sequence else shape)

    def passes_on(self, name: str, kind: ValueType, shape: Extents | None) -> None:
        """Give an input, or a value of the outer scope, as the next output."""
        identity = signature_of("Identity", self._opset)
        if kind in identity.constraints[identity.input(0).variable]:
            name = self.node("Identity", name)
        elif all(name != port.name for port in self.graph.input):
            name = self.looped(name, kind, shape)
        self.gives(name, kind, shape)

    def looped(self, name: str, kind: ValueType, shape: Extents | None) -> str:
        """A copy, for the types that control flow takes and Identity does not."""
        body, _, going = Body.of_loop(f"{self.graph.name}_copy{len(self.graph.node)}", self._opset)
        body.passes_on(going, TRUTH, ())
        body.gives(body.takes(kind, shape), kind, shape)
        return self.node("Loop", self.count(1), "", name, body=body.graph)
