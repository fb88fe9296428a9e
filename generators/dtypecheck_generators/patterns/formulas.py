"""Writes a short graph as a formula. It has types but no values yet, so listing thousands is cheap."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from dtypecheck_reference.dtypes import FLOAT32, INT64, UINT8, DType, dtype_coded, dtype_of
from dtypecheck_reference.errors import TypeConflict
from dtypecheck_reference.graphs.protos import make_node
from dtypecheck_reference.signatures import Signature, ValueType, signature_of

from ..cases import Depth, Question
from ..editing import Arrival, CaseEditor
from ..notes import Notes
from ..recipes.operands import Data, Given, Operand, Slot
from ..values.classes import Work


class Role(enum.Enum):
    INPUT = enum.auto()
    WEIGHT = enum.auto()  # a constant in some cases and fed in others
    SETTING = enum.auto()  # axes or a shape, which exporters always write as constants


@dataclass(frozen=True)
class Staging:
    """Says how a formula's operands reach the model."""

    inputs: Arrival = Arrival.FED
    weights: Arrival = Arrival.INITIALIZER
    settings: Arrival = Arrival.INITIALIZER
    symbolic: bool = False
    numeric: bool = False
    opset: int = 1  # the least
    enclosed: bool = False  # with a node after each input and before each output
    depth: Depth = Depth.SMOKE  # the least


@dataclass(eq=False)
class Wire:
    """Stands for a tensor in a formula: an operand, or the output of `op`. Python's operators add nodes."""

    formula: Formula
    dtype: DType
    operand: Operand | None = None
    role: Role = Role.INPUT
    op: str = ""
    inputs: Sequence[Wire | None] = ()
    attributes: dict[str, Any] = field(default_factory=dict)
    later: Sequence[Wire] = ()  # the node's other outputs, which have no `op` themselves
    is_sequence: bool = False

    @property
    def kind(self) -> ValueType:
        return ValueType(self.dtype, sequence=self.is_sequence)

    def to(self, dtype: DType) -> Wire:
        return self.formula.node("Cast", self, to=dtype.code)

    def __add__(self, other: Wire | float) -> Wire:
        return self.formula.node("Add", self, other)

    def __sub__(self, other: Wire | float) -> Wire:
        return self.formula.node("Sub", self, other)

    def __mul__(self, other: Wire | float) -> Wire:
        return self.formula.node("Mul", self, other)

    def __truediv__(self, other: Wire | float) -> Wire:
        return self.formula.node("Div", self, other)

    def __matmul__(self, other: Wire) -> Wire:
        return self.formula.node("MatMul", self, other)

    def __radd__(self, other: float) -> Wire:
        return self.formula.number(other, self.dtype) + self

    def __rsub__(self, other: float) -> Wire:
        return self.formula.number(other, self.dtype) - self

    def __rmul__(self, other: float) -> Wire:
        return self.formula.number(other, self.dtype) * self

    def __rtruediv__(self, other: float) -> Wire:
        return self.formula.number(other, self.dtype) / self


class Formula:
    """`g.Relu(x)` adds a node. It raises TypeConflict, or Unsupported, if this opset does not allow it."""

    def __init__(self, opset: int, dtype: DType, enclosed: bool = False) -> None:
        self.opset, self.dtype, self._enclosed = opset, dtype, enclosed
        self.wires: list[Wire] = []

    def __getattr__(self, op: str) -> Callable[..., Wire]:
        if not op[0].isupper():
            raise AttributeError(op)
        return lambda *inputs, **keywords: self.node(op, *inputs, **keywords)

    @property
    def ops(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(wire.op for wire in self.wires if wire.op))

    @property
    def dtypes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(wire.dtype.name for wire in self.wires if wire.role is not Role.SETTING))

    def operand(self, operand: Operand, dtype: DType | None = None, role: Role = Role.INPUT) -> Wire:
        self.wires.append(Wire(self, dtype or self.dtype, operand, role))
        return self.wires[-1]

    def input(self, *shape: int, dtype: DType | None = None, **domain: Any) -> Wire:
        if self._enclosed:
            return self.node("Squeeze", self.operand(Data((1, *shape), **domain), dtype), axes=[0])
        return self.operand(Data(shape, **domain), dtype)

    def outputs(self, drawn: Wire | Sequence[Wire]) -> Sequence[Wire]:
        wires = [drawn] if isinstance(drawn, Wire) else drawn
        return [self.node("Unsqueeze", wire, axes=[0]) for wire in wires] if self._enclosed else wires

    def weight(self, *shape: int, dtype: DType | None = None, **domain: Any) -> Wire:
        return self.operand(Data(shape, **domain), dtype, Role.WEIGHT)

    def number(self, content: Any, dtype: DType | None = None) -> Wire:
        """Adds a weight with these very values."""
        dtype = dtype or self.dtype
        must_be_whole = isinstance(content, int | float) and dtype.is_integer
        if must_be_whole and not (content == math.trunc(content) and dtype.min <= content <= dtype.max):
            raise TypeConflict(f"{dtype} does not hold {content}.")
        return self.operand(Given(content), dtype, Role.WEIGHT)

    def setting(self, content: Any, dtype: DType = INT64) -> Wire:
        return self.operand(Given(content), dtype, Role.SETTING)

    def node(self, op: str, /, *inputs: Wire | float | None, **keywords: Any) -> Wire:
        """A plain number becomes a weight. A keyword is an attribute, or a setting where it is an input."""
        return self.several(1, op, *inputs, **keywords)[0]

    def several(self, count: int, op: str, /, *inputs: Wire | float | None, **keywords: Any) -> list[Wire]:
        """Adds a node with `count` outputs."""
        signature = signature_of(op, self.opset)
        like = next((item.dtype for item in inputs if isinstance(item, Wire)), None)
        wires = [
            item if item is None or isinstance(item, Wire) else self.number(item, like) for item in inputs
        ]
        attributes = {name: value for name, value in keywords.items() if name in signature.attribute_types}
        if (
            unknown := keywords.keys()
            - attributes.keys()
            - {parameter.name for parameter in signature.inputs}
        ):
            raise TypeConflict(f"{signature} has no {min(unknown)}.")
        for position, parameter in enumerate(signature.inputs):
            if parameter.name in keywords and parameter.name not in attributes:
                value = keywords[parameter.name]
                wires += [None] * (position - len(wires))
                wires.append(value if isinstance(value, Wire) else self.setting(value))
        kinds = [_output_kind(signature, position, wires, attributes) for position in range(count)]
        signature.check_types([wire.kind if wire else None for wire in wires], kinds)
        first, *later = outputs = [Wire(self, kind.dtype, is_sequence=kind.sequence) for kind in kinds]
        first.op, first.inputs, first.attributes, first.later = op, wires, attributes, later
        self.wires += outputs
        return outputs

    def question(
        self, outputs: Sequence[Wire], values: str, work: Work, staging: Staging, seed: int, notes: Notes
    ) -> Question:
        editor = CaseEditor.empty(self.opset, symbolic=staging.symbolic, numeric=staging.numeric)
        arrivals = {Role.INPUT: staging.inputs, Role.WEIGHT: staging.weights, Role.SETTING: staging.settings}
        names: dict[Wire | None, str] = {None: ""}
        place = 0
        for wire in self.wires:
            if wire.op:
                results = {result: editor.name(wire.op.lower()) for result in (wire, *wire.later)}
                inputs, made = [names[item] for item in wire.inputs], list(results.values())
                editor.graph.node.append(make_node(wire.op, inputs, made, self.opset, **wire.attributes))
                names.update(results.items())
            if wire.operand is None:
                continue
            tensor = wire.operand.make(Slot(wire.dtype, values, work, seed, place))
            names[wire] = editor.add_operand(
                tensor, "x" if wire.role is Role.INPUT else "c", arrivals[wire.role]
            )
            place += wire.operand.varies
        editor.set_outputs(names[wire] for wire in outputs)
        return editor.question(notes)


Step = Callable[[Formula, Wire], Wire]
Branching = Callable[[Formula, Wire], Wire | Sequence[Wire]]
Drawing = Callable[[Formula], Wire | Sequence[Wire]]


def _output_kind(
    signature: Signature, position: int, inputs: Sequence[Wire | None], attributes: dict[str, Any]
) -> ValueType:
    variable = signature.output(position).variable
    choices = signature.constraints[variable]
    given = [wire for wire in inputs if wire]
    for name in attributes.keys() & {"to", "output_dtype"}:
        return ValueType(dtype_coded(attributes[name]))
    if "value" in attributes:
        return ValueType(dtype_of(attributes["value"]))
    if not given:  # a Constant that is written as numbers
        return ValueType(FLOAT32 if attributes.keys() & {"value_float", "value_floats"} else INT64)
    for index, wire in enumerate(inputs):
        if wire and signature.input(index).variable == variable:
            return wire.kind
    if len(choices) == 1:
        return choices[0]
    if given[0].is_sequence or all(choice.sequence for choice in choices):
        return ValueType(given[0].dtype, sequence=not given[0].is_sequence)
    # What is left is a quantised result with no zero point, or one that has the type of its scale.
    return ValueType(given[:2][-1].dtype if any(c.dtype is FLOAT32 for c in choices) else UINT8)
