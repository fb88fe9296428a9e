"""Turns a recipe's form into a model of one node."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from dtypecheck_reference.allowed import Allowance, Reason
from dtypecheck_reference.domains import Opsets
from dtypecheck_reference.dtypes import DType
from dtypecheck_reference.graphs.loading import load_model
from dtypecheck_reference.graphs.protos import make_node
from dtypecheck_reference.interpreter.evaluation import all_values
from dtypecheck_reference.signatures import ValueType, signature_of
from dtypecheck_reference.tensors import Value

from ..cases import Question
from ..editing import Arrival, CaseEditor
from ..notes import Notes
from ..values.classes import Work
from .forms import RECIPES, Form, Op
from .operands import FedBack, Given, Operand, Slot

# Runtimes refuse older models as a whole, which would say nothing about the operator.
_OLDEST_COMMON_OPSET = 7


@dataclass(frozen=True)
class Delivery:
    """Says how a case's tensors reach the node."""

    first: Arrival = Arrival.FED  # the first operand that is fed by default
    others: Arrival = Arrival.FED
    constants: Arrival = Arrival.INITIALIZER
    symbolic: bool = False
    numeric: bool = False


@dataclass(frozen=True, eq=False)
class Call:
    """Holds a form that has been fitted to one operator version."""

    op: Op
    form: Form
    work: Work
    inputs: list[Operand | None] = field(default_factory=list)
    attributes: dict[str, Any] = field(default_factory=dict)
    leader: int = 0  # which data operand gets the extreme values of a class

    @cached_property
    def input_types(self) -> list[ValueType | None]:
        return [
            None
            if operand is None
            else ValueType(operand.dtype)
            if operand.dtype
            else self.op.input_type(position)
            for position, operand in enumerate(self.inputs)
        ]

    @cached_property
    def varied_dtypes(self) -> tuple[DType, ...]:
        return tuple(kind.dtype for operand, kind in self._operands if operand and kind and operand.varies)

    @cached_property
    def _operands(self) -> list[tuple[Operand | None, ValueType | None]]:
        return [*zip(self.inputs, self.input_types, strict=True), *self.form.outer.values()]

    @cached_property
    def output_types(self) -> list[ValueType]:
        return [self.op.output_type(position) for position, wanted in enumerate(self.form.outputs) if wanted]

    def question(self, values: str, seed: int, notes: Notes, delivery: Delivery = Delivery()) -> Question:
        tensors = self.tensors(values, seed)
        is_split = self.form.keep is not None and self.output_types[0].dtype.is_integer
        if is_split and (kept := notes.recall(lambda: self._kept_rows(tensors, delivery))) is not None:
            bits = np.unpackbits(np.frombuffer(bytes.fromhex(kept), np.uint8))
            for position, operand in enumerate(self.inputs):
                if operand and operand.varies:
                    tensors[position] = np.asarray(tensors[position])[np.flatnonzero(bits)]
        editor = self.start(tensors, self.input_types, delivery)
        for number, form in enumerate(self.form.later, 1):
            (call,) = calls_of(self.op, iter([form]))
            editor.later.append(call._next_feeds(editor, values, seed + number))
        return editor.question(notes)

    def tensors(self, values: str, seed: int) -> list[Value]:
        tensors: list[Value] = []
        place = 0
        for position, (operand, kind) in enumerate(self._operands):
            if operand is None or kind is None:
                tensors.append(None)
                continue
            own_place = (place - self.leader) % len(self.varied_dtypes) if operand.varies else position
            tensors.append(
                operand.make(
                    Slot(kind.dtype, values, self.work, seed, own_place, self.varied_dtypes, kind.key)
                )
            )
            place += operand.varies
        return tensors

    def start(self, tensors: list[Value], kinds: list[ValueType | None], delivery: Delivery) -> CaseEditor:
        """Returns an editor that holds the node, its operands and its outputs."""
        signature = self.op.signature
        numeric = delivery.numeric and not self.form.outer  # subgraphs read by name
        editor = CaseEditor.empty(self._opset(), symbolic=delivery.symbolic, numeric=numeric)
        editor.open_outputs = self.form.undeclared
        tensors, outer = tensors[: len(self.inputs)], tensors[len(self.inputs) :]
        for (name, (_, outer_kind)), tensor in zip(self.form.outer.items(), outer, strict=True):
            editor.add_operand(tensor, name, delivery.others, outer_kind)
        names, arrival = [], delivery.first
        for position, (operand, tensor, kind) in enumerate(zip(self.inputs, tensors, kinds, strict=True)):
            if operand is None:
                names.append("")
                continue
            own = arrival if operand.fed else delivery.constants
            names.append(editor.add_operand(tensor, signature.input(position).name, own, kind))
            arrival = delivery.others if operand.fed else arrival
        wanted = enumerate(self.form.outputs)
        outputs = [
            editor.name(signature.output(position).name) if present else "" for position, present in wanted
        ]
        editor.graph.node.append(make_node(signature.op, names, outputs, editor.opsets, **self.attributes))
        editor.set_outputs(filter(None, outputs), self.output_types)
        return editor

    def _next_feeds(self, editor: CaseEditor, values: str, seed: int) -> dict[str, Value]:
        """Returns the inputs of this call, as the next run of the editor's node."""
        node, before = editor.graph.node[-1], editor.later[-1] if editor.later else editor.feeds
        outputs = {self.op.signature.output(position).name: name for position, name in enumerate(node.output)}
        has_state = any(isinstance(operand, FedBack) for operand in self.inputs)
        made = all_values(load_model(editor.model), before) if has_state else {}
        return {
            name: made[outputs[operand.output]] if isinstance(operand, FedBack) else tensor
            for name, operand, tensor in zip(node.input, self.inputs, self.tensors(values, seed), strict=True)
            if name in editor.feeds
        }

    def _opset(self) -> int | Opsets:
        version, signature = self.op.version, self.op.signature
        if signature.domain:
            default = max(signature.first_opset, _OLDEST_COMMON_OPSET, self.form.opset)
            return {"": default, signature.domain: version}
        if (
            version < _OLDEST_COMMON_OPSET
            and signature_of(self.op.name, _OLDEST_COMMON_OPSET).version == version
        ):
            version = _OLDEST_COMMON_OPSET
        return max(version, self.form.opset)

    def _kept_rows(self, tensors: list[Value], delivery: Delivery) -> str | None:
        """Returns a bit for each row, in hexadecimal, or None for all rows.

        Only integer results are split: their reasons come from exact arithmetic, the same everywhere.
        """
        result, *_ = self.start(tensors, self.input_types, delivery).question().expected or ()
        assert isinstance(result, Allowance)
        codes = self.form.reasons(tensors[0]) if self.form.reasons else result.open_codes
        if codes is None and self.form.keep is Reason.NONE:
            return None
        is_kept = (np.zeros(len(result.value), np.uint8) if codes is None else codes) == self.form.keep
        assert is_kept.ndim == 1
        return np.packbits(is_kept).tobytes().hex()


def calls_of(op: Op, forms: Iterator[Form] | None = None) -> Iterator[Call]:
    """Yields those of `forms`, or else of the recipe's, that exist in this version. The main one is first."""
    recipe, signature = RECIPES.find(op.signature), op.signature
    attributes = signature.attribute_types
    positions = {parameter.name: position for position, parameter in enumerate(signature.inputs)}
    for form in forms or recipe.forms(op):
        known = all(name in attributes or name in positions for name in form.keywords)
        schema = signature.schema
        if not known or op.version < form.since or len(form.outputs) > schema.max_output:
            continue
        call = Call(op, form, recipe.work, list(form.inputs))
        for name, value in form.keywords.items():
            if name in attributes:
                call.attributes[name] = value.content if isinstance(value, Given) else value
            else:
                call.inputs.extend([None] * (positions[name] + 1 - len(call.inputs)))
                call.inputs[positions[name]] = value if isinstance(value, Operand) else Given(value)
        if schema.min_input <= len(call.inputs) <= schema.max_input:
            yield call
