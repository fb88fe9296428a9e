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
class Term:
    """Stands for a tensor in a formula: an operand, or the output of `op`. Python's operators add nodes."""

    formula: Formula
    dtype: DType
    operand: Operand | None = None
    role: Role = Role.INPUT
    op: str = ""
    inputs: Sequence[Term | None] = ()
    attributes: dict[str, Any] = field(default_factory=dict)
    later: Sequence[Term] = ()  # the node's other outputs, which have no `op` themselves
    is_sequence: bool = False

    @property
    def kind(self) -> ValueType:
        return ValueType(self.dtype, sequence=self.is_sequence)

    def to(self, dtype: DType) -> Term:
        return self.formula.node("Cast", self, to=dtype.code)

    def __add__(self, other: Term | float) -> Term:
        return self.formula.node("Add", self, other)

    def __sub__(self, other: Term | float) -> Term:
        return self.formula.node("Sub", self, other)

    def __mul__(self, other: Term | float) -> Term:
        return self.formula.node("Mul", self, other)

    def __truediv__(self, other: Term | float) -> Term:
        return self.formula.node("Div", self, other)

    def __matmul__(self, other: Term) -> Term:
        return self.formula.node("MatMul", self, other)

    def __radd__(self, other: float) -> Term:
        return self.formula.number(other, self.dtype) + self

    def __rsub__(self, other: float) -> Term:
        return self.formula.number(other, self.dtype) - self

    def __rmul__(self, other: float) -> Term:
        return self.formula.number(other, self.dtype) * self

    def __rtruediv__(self, other: float) -> Term:
        return self.formula.number(other, self.dtype) / self


class Formula:
    """Collects the terms of a graph: `g.Relu(x)` adds a node.

    That raises TypeConflict, or Unsupported, if this opset does not allow it.
    """

    def __init__(self, opset: int, dtype: DType, enclosed: bool = False) -> None:
        self.opset, self.dtype, self._enclosed = opset, dtype, enclosed
        self.terms: list[Term] = []

    def __getattr__(self, op: str) -> Callable[..., Term]:
        if not op[0].isupper():
            raise AttributeError(op)
        return lambda *inputs, **keywords: self.node(op, *inputs, **keywords)

    @property
    def ops(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(term.op for term in self.terms if term.op))

    @property
    def dtypes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(term.dtype.name for term in self.terms if term.role is not Role.SETTING))

    def operand(self, operand: Operand, dtype: DType | None = None, role: Role = Role.INPUT) -> Term:
        self.terms.append(Term(self, dtype or self.dtype, operand, role))
        return self.terms[-1]

    def input(self, *shape: int, dtype: DType | None = None, **domain: Any) -> Term:
        if self._enclosed:
            return self.node("Squeeze", self.operand(Data((1, *shape), **domain), dtype), axes=[0])
        return self.operand(Data(shape, **domain), dtype)

    def outputs(self, drawn: Term | Sequence[Term]) -> Sequence[Term]:
        terms = [drawn] if isinstance(drawn, Term) else drawn
        return [self.node("Unsqueeze", term, axes=[0]) for term in terms] if self._enclosed else terms

    def weight(self, *shape: int, dtype: DType | None = None, **domain: Any) -> Term:
        return self.operand(Data(shape, **domain), dtype, Role.WEIGHT)

    def number(self, content: Any, dtype: DType | None = None) -> Term:
        """Adds a weight with these very values."""
        dtype = dtype or self.dtype
        must_be_whole = isinstance(content, int | float) and dtype.is_integer
        if must_be_whole and not (content == math.trunc(content) and dtype.min <= content <= dtype.max):
            raise TypeConflict(f"{dtype} does not hold {content}.")
        return self.operand(Given(content), dtype, Role.WEIGHT)

    def setting(self, content: Any, dtype: DType = INT64) -> Term:
        return self.operand(Given(content), dtype, Role.SETTING)

    def node(self, op: str, /, *inputs: Term | float | None, **keywords: Any) -> Term:
        """Adds a node.

        A number becomes a weight, and a keyword an attribute or, where it is an input, a setting.
        """
        return self.several(1, op, *inputs, **keywords)[0]

    def several(self, count: int, op: str, /, *inputs: Term | float | None, **keywords: Any) -> list[Term]:
        """Adds a node with `count` outputs."""
        signature = signature_of(op, self.opset)
        like = next((item.dtype for item in inputs if isinstance(item, Term)), None)
        terms = [
            item if item is None or isinstance(item, Term) else self.number(item, like) for item in inputs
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
                terms += [None] * (position - len(terms))
                terms.append(value if isinstance(value, Term) else self.setting(value))
        kinds = [_output_kind(signature, position, terms, attributes) for position in range(count)]
        signature.check_types([term.kind if term else None for term in terms], kinds)
        first, *later = outputs = [Term(self, kind.dtype, is_sequence=kind.sequence) for kind in kinds]
        first.op, first.inputs, first.attributes, first.later = op, terms, attributes, later
        self.terms += outputs
        return outputs

    def question(
        self, outputs: Sequence[Term], values: str, work: Work, staging: Staging, seed: int, notes: Notes
    ) -> Question:
        editor = CaseEditor.empty(self.opset, symbolic=staging.symbolic, numeric=staging.numeric)
        arrivals = {Role.INPUT: staging.inputs, Role.WEIGHT: staging.weights, Role.SETTING: staging.settings}
        names: dict[Term | None, str] = {None: ""}
        place = 0
        for term in self.terms:
            if term.op:
                results = {result: editor.name(term.op.lower()) for result in (term, *term.later)}
                inputs, made = [names[item] for item in term.inputs], list(results.values())
                editor.graph.node.append(make_node(term.op, inputs, made, self.opset, **term.attributes))
                names.update(results.items())
            if term.operand is None:
                continue
            tensor = term.operand.make(Slot(term.dtype, values, work, seed, place))
            names[term] = editor.add_operand(
                tensor, "x" if term.role is Role.INPUT else "c", arrivals[term.role]
            )
            place += term.operand.varies
        editor.set_outputs(names[term] for term in outputs)
        return editor.question(notes)


Step = Callable[[Formula, Term], Term]
Branching = Callable[[Formula, Term], Term | Sequence[Term]]
Drawing = Callable[[Formula], Term | Sequence[Term]]


def _output_kind(
    signature: Signature, position: int, inputs: Sequence[Term | None], attributes: dict[str, Any]
) -> ValueType:
    variable = signature.output(position).variable
    choices = signature.constraints[variable]
    given = [term for term in inputs if term]
    for name in attributes.keys() & {"to", "output_dtype"}:
        return ValueType(dtype_coded(attributes[name]))
    if "value" in attributes:
        return ValueType(dtype_of(attributes["value"]))
    if signature.op == "ConstantOfShape":
        return ValueType(FLOAT32)
    if not given:  # It is a Constant that is written as numbers.
        return ValueType(FLOAT32 if attributes.keys() & {"value_float", "value_floats"} else INT64)
    for index, term in enumerate(inputs):
        if term and signature.input(index).variable == variable:
            return term.kind
    if len(choices) == 1:
        return choices[0]
    if given[0].is_sequence or all(choice.sequence for choice in choices):
        return ValueType(given[0].dtype, sequence=not given[0].is_sequence)
    # What is left is a quantised result with no zero point, or one that has the type of its scale.
    return ValueType(given[:2][-1].dtype if any(c.dtype is FLOAT32 for c in choices) else UINT8)
