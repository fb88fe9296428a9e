"""Builds one node for every operator version and combination of types, crossed sparingly with the rest."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ..cases import Plan
from ..editing import Arrival
from ..recipes.calls import Call, Delivery, calls_of
from ..recipes.forms import EVERY_CLASS, Form, Op, Treatment
from ..recipes.operands import Data
from ..values.classes import Work, classes_for
from . import sized
from .combinations import op_named, shared_entry

_Variant = tuple[str, Call, str, Delivery]  # its name, the call, the class of values, how tensors arrive

_FED = Delivery()
_MAY_BE_FED = (Arrival.FED, Arrival.OVERRIDABLE)
_FOR_EVERY_DTYPE = {
    "initializers": Delivery(Arrival.INITIALIZER, Arrival.INITIALIZER, Arrival.TYPED_INITIALIZER),
    "constants": Delivery(Arrival.TYPED_CONSTANT, Arrival.TYPED_CONSTANT, Arrival.CONSTANT),
    "weights": Delivery(others=Arrival.INITIALIZER),
    "all-fed": Delivery(constants=Arrival.FED),
}
_FOR_COMMON_DTYPES = {
    "overridable": Delivery(Arrival.OVERRIDABLE, Arrival.FED, Arrival.OVERRIDABLE),
    "symbolic": Delivery(symbolic=True),
    "numeric-names": Delivery(numeric=True),
}
_FOR_FORMS = {"fed": _FED, "as-exported": Delivery(constants=Arrival.OVERRIDABLE, numeric=True)}


def plans(group: str, types: str) -> Iterator[Plan]:
    if op := op_named(group, types):
        yield from (plan for _, plan in form_plans(op, Treatment.FULL, is_common=True))
        yield from sized.plans(op)


def form_plans(op: Op, treatment: Treatment, is_common: bool) -> Iterator[tuple[Form, Plan]]:
    """Yields the cases of the operator's recipe, each with its form."""
    entry = shared_entry(op)
    for name, call, values, delivery in _variants(op, treatment, is_common):
        yield call.form, Plan(entry.variant(name), partial(call.question, values, delivery=delivery))


def _variants(op: Op, treatment: Treatment, is_common: bool) -> Iterator[_Variant]:
    calls = calls_of(op)
    main = next(calls)
    classes = main.form.values or classes_for(main.work, main.varied_dtypes)
    if treatment is Treatment.SMALL:
        classes = classes[:2] if main.work is Work.COMPUTES else classes[:2][-1:]
    yield from ((values, main, values, _FED) for values in classes)
    if treatment is Treatment.SMALL:
        return
    for call in calls:
        if call.form.treatment <= treatment:
            yield from _on_its_classes(call)
    if treatment is Treatment.FULL:
        yield from _with_other_leaders(main) if "large" in classes else ()
        deliveries = _FOR_EVERY_DTYPE | _FOR_COMMON_DTYPES if is_common else _FOR_EVERY_DTYPE
        if main.form.needs_constants:
            deliveries = {name: how for name, how in deliveries.items() if how.constants not in _MAY_BE_FED}
        values = main.form.values[0] if main.form.values else "mixed"
        yield from ((name, main, values, how) for name, how in deliveries.items() if _changes(name, main))


def _with_other_leaders(main: Call) -> Iterator[_Variant]:
    """Only one operand of a sum or product can be large at a time, and any of them may be narrowed."""
    varied = [operand for operand in main.inputs if operand and operand.varies]
    for leader, operand in enumerate(varied[:3]):
        if leader and type(operand) is Data and not operand.steady:
            yield f"large-operand-{leader}", replace(main, leader=leader), "large", _FED


def _on_its_classes(call: Call) -> Iterator[_Variant]:
    form, delivery = call.form, _FOR_FORMS[call.form.delivery]
    if len(form.values) <= 1 and form.values != EVERY_CLASS:
        yield form.name, call, next(iter(form.values), "mixed"), delivery
        return
    meaningful = classes_for(call.work, call.varied_dtypes)
    for values in meaningful if form.values == EVERY_CLASS else form.values:
        if values in meaningful or values == "mixed":
            yield f"{form.name}-{values}", call, values, delivery


def _changes(delivery: str, call: Call) -> bool:
    """Tells whether that way of delivering the tensors gives another model than the usual one."""
    operands = [
        (operand, kind.is_tensor)
        for operand, kind in zip(call.inputs, call.input_types, strict=True)
        if operand and kind
    ]
    fed = [is_tensor for operand, is_tensor in operands if operand.fed]
    return {
        "weights": any(fed[1:]),
        "all-fed": len(fed) < len(operands),
        "symbolic": any(fed),
        "numeric-names": bool(operands),
    }.get(delivery, any(is_tensor for _, is_tensor in operands))
