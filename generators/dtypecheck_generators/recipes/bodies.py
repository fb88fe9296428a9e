"""Puts together the subgraph of a control-flow operator."""

from __future__ import annotations

import numpy as np

from dtypecheck_reference.dtypes import BOOL, INT64
from dtypecheck_reference.graphs.editing import GraphEditor, empty_model
from dtypecheck_reference.graphs.names import Names
from dtypecheck_reference.graphs.protos import Extents, declare
from dtypecheck_reference.signatures import ValueType, signature_of

COUNT, TRUTH = ValueType(INT64), ValueType(BOOL)


class BodyEditor(GraphEditor):
    """Its values' names start with its own, so that they hide none of the outer scope."""

    def __init__(self, name: str, opset: int) -> None:
        super().__init__(empty_model({"": opset}, name), Names())

    @staticmethod
    def of_loop(name: str, opset: int) -> tuple[BodyEditor, str, str]:
        """Starts a loop's body, and returns it with the names of the iteration number and the condition."""
        body = BodyEditor(name, opset)
        return body, body.takes(COUNT, ()), body.takes(TRUTH, ())

    def name(self, wish: str) -> str:
        return f"{self.graph.name}_{wish}{len(self.graph.node)}"

    def takes(self, kind: ValueType, shape: Extents | None) -> str:
        name = f"{self.graph.name}_in{len(self.graph.input)}"
        return declare(self.graph.input.add(), name, kind, None if kind.sequence else shape).name

    def count(self, number: int) -> str:
        return self.add("Constant", value=np.array(number, np.int64))

    def gives(self, name: str, kind: ValueType, shape: Extents | None) -> None:
        declare(self.graph.output.add(), name, kind, None if kind.sequence else shape)

    def passes_on(self, name: str, kind: ValueType, shape: Extents | None) -> None:
        """Gives an input, or a value of the outer scope, as the next output."""
        identity = signature_of("Identity", self.opset)
        if kind in identity.constraints[identity.input(0).variable]:
            name = self.add("Identity", name)
        elif all(name != port.name for port in self.graph.input):
            name = self.looped(name, kind, shape)
        self.gives(name, kind, shape)

    def looped(self, name: str, kind: ValueType, shape: Extents | None) -> str:
        """Makes a copy, for the types that control flow takes and Identity does not."""
        body, _, going = BodyEditor.of_loop(self.name("copy"), self.opset)
        body.passes_on(going, TRUTH, ())
        body.gives(body.takes(kind, shape), kind, shape)
        return self.add("Loop", self.count(1), "", name, body=body.graph)
