"""Draws one node: a form of its operator's recipe, with drawn types, extents, values and arrivals."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from dtypecheck_reference.interpreter.traits import has_trait
from dtypecheck_reference.signatures import Signature
from dtypecheck_reference.traits import Trait

from ..cases import Entry, Question
from ..catalog import Selection
from ..editing import Arrival
from ..notes import Notes
from ..recipes.calls import Call, Delivery, calls_of
from ..recipes.choices import tables_of, unwrapped
from ..recipes.forms import EVERY_CLASS, Form, Op
from ..recipes.operands import Data, Given, Operand, Paired
from ..suites.combinations import all_combinations, dtypes_of, why_unreachable
from ..suites.paired import call_of, lead_of
from . import tensors
from .chooser import Chooser

CONSTANT_ARRIVALS = tuple(arrival for arrival in Arrival if arrival is not Arrival.FED)

# With any of these traits, axes need only be equal to each other, and no attribute depends on an extent.
_RESIZABLE = (
    Trait.ANY_EXTENTS
    | Trait.ELEMENTWISE
    | Trait.MEASURES
    | Trait.REDUCES
    | Trait.ALONG_AN_AXIS
    | Trait.LAYER_NORM
)
_MOST_ELEMENTS = 4096
_ROW_TRIES = 16


def typings(signature: Signature, selection: Selection, start: int = 0) -> Iterator[Op]:
    """Yields the combinations of types that a valid model can have, from number `start` on and around."""
    every = _combinations(signature, selection.dtypes)
    turned = (every[(start + step) % len(every)] for step in range(len(every)))
    return (op for op in turned if why_unreachable(op) is None)


def node(chooser: Chooser, signature: Signature, selection: Selection) -> tuple[Entry, Question]:
    start = chooser.below(len(_combinations(signature, selection.dtypes)))
    op = next(typings(signature, selection, start))
    call = _from_a_table(chooser, op) or chooser.pick(list(calls_of(op)))
    values = tensors.value_class(chooser, call.work, call.varied_dtypes)
    if call.form.values not in ((), EVERY_CLASS) and not chooser.one_in(3):
        values = chooser.pick(call.form.values)
    if _is_resizable(call) and chooser.one_in(2):
        call = _resized(chooser, call, values)
        values = "ordinary"  # the operands now hold their values
    delivery = Delivery() if call.form.later or call.form.needs_constants else _delivery(chooser)
    question = call.question(values, chooser.below(2**32), Notes(), delivery)
    return Entry(f"{signature}", (op.name,), dtypes_of(op), "fuzz"), question


@cache
def _combinations(signature: Signature, dtypes: tuple[str, ...]) -> tuple[Op, ...]:
    selection = Selection(dtypes=dtypes)
    return tuple(op for op in all_combinations(signature) if selection.has_any_dtype(dtypes_of(op)))


def _from_a_table(chooser: Chooser, op: Op) -> Call | None:
    """A vendor's operator has few forms, and most of its calls are rows of a table of choices."""
    tables = [one for one in tables_of(op.signature) if lead_of(one, op)] if op.signature.definition else []
    for _ in range(_ROW_TRIES if tables and not chooser.one_in(3) else 0):
        table = chooser.pick(tables)
        options = table.options(op.signature).items()
        row = {"op": op} | {name: unwrapped(chooser.pick(values)) for name, values in options}
        if table.allows(row):
            return call_of(table, row)
    return None


def _delivery(chooser: Chooser) -> Delivery:
    if not chooser.one_in(2):
        return Delivery()
    first, others = (
        chooser.pick(CONSTANT_ARRIVALS) if chooser.one_in(odds) else Arrival.FED for odds in (3, 2)
    )
    constants = chooser.pick((*CONSTANT_ARRIVALS, Arrival.FED))
    return Delivery(first, others, constants, symbolic=chooser.one_in(4), numeric=chooser.one_in(6))


def _is_resizable(call: Call) -> bool:
    signature = call.op.signature

    def is_free(position: int, operand: Operand | None) -> bool:
        if isinstance(operand, Given):
            return np.ndim(operand.content) == 0 or signature.input(position).name == "axes"
        return operand is None or isinstance(operand, Data)

    is_flexible = has_trait(signature.op, _RESIZABLE) and signature.op != "TopK"  # Its k must fit the axis.
    return is_flexible and all(is_free(*item) for item in enumerate(call.inputs))


def _resized(chooser: Chooser, call: Call, values: str) -> Call:
    """Each extent past 1 becomes another, the same in all operands; a few elements become anything."""
    shapes = [operand.shape for operand in call.inputs if isinstance(operand, Data)]
    new = {0: 0, 1: 1}
    for old in sorted({n for shape in shapes for n in shape} - set(new)):
        taken = max(math.prod(new.get(n, 1) or 1 for n in shape) for shape in shapes)
        repeats = max(shape.count(old) for shape in shapes)
        new[old] = tensors.extent(chooser, _MOST_ELEMENTS // taken if repeats == 1 else 4)

    def stretched(operand: Operand | None) -> Operand | None:
        if not isinstance(operand, Data):
            return operand
        operand = Data(**vars(operand)) if isinstance(operand, Paired) else operand
        return replace(operand, shape=tuple(new[n] for n in operand.shape))

    call = replace(call, form=Form("drawn", outputs=call.form.outputs), inputs=[*map(stretched, call.inputs)])
    inputs = list(call.inputs)
    for position, array in enumerate(call.tensors(values, chooser.below(2**32))):
        operand, kind = inputs[position], call.input_types[position]
        if isinstance(operand, Data) and isinstance(array, np.ndarray) and kind:
            inputs[position] = Given(
                tensors.with_odd_elements(chooser, array, kind.dtype), dtype=operand.dtype, fed=operand.fed
            )
    return replace(call, inputs=inputs)
