"""One node: every operator version and combination of types, crossed sparingly with the other axes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from dtypecheck_reference.signatures import Signature

from ..builder import Arrival
from ..cases import Depth, Plan, Stem
from ..recipes.calls import Call, Delivery, calls_of
from ..recipes.forms import EVERY_CLASS, RECIPES, Form, Op, Treatment
from ..recipes.operands import Data
from ..values.classes import Work, classes_for
from . import paired, sized, smoke, varied
from .combinations import (
    combinations,
    dtypes_of,
    leading_combinations,
    selected_signatures,
    shared_entry,
    signature_named,
    signatures_of,
)
from .loose import loose_variants
from .selection import Selection

_Variant = tuple[str, Call, str, Delivery]  # its name, the call, the class of values, how tensors arrive

_FED = Delivery()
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


def groups(selection: Selection) -> list[str]:
    return [str(signature) for signature in selected_signatures(selection)]


def selected(group: str, selection: Selection) -> Iterator[Plan]:
    for plan in unvaried(group, selection):
        yield plan
        yield from varied.selected(plan, "ops", selection)
    if signature := signature_named(group):
        yield from sized.selected(signature, selection)
        yield from paired.selected(signature, selection)


def unvaried(group: str, selection: Selection) -> Iterator[Plan]:
    signature = signature_named(group)
    assert signature is not None
    leaders, minor = leading_combinations(signature), RECIPES.find(signature).minor
    repeats = _repeats(signature) if selection.opset is None else set()
    at_smoke = smoke.chosen_types(signature, selection.opset)
    for types, op in combinations(signature).items():
        if selection.has_any_dtype(dtypes_of(op)) and (
            types in at_smoke or selection.reaches(Depth.STANDARD)
        ):
            treatment = Treatment.SMALL if types in repeats else Treatment.FULL if types in leaders else minor
            found = _plans(op, treatment, leaders.index(types) if types in leaders else None)
            yield from smoke.with_one_chosen(found, among=2) if types in at_smoke else found


def plans(group: str, types: str) -> Iterator[Plan]:
    signature = signature_named(group)
    if signature and types in combinations(signature):
        yield from _plans(combinations(signature)[types], Treatment.FULL, type_rank=0)
        yield from sized.plans(combinations(signature)[types])


def _repeats(signature: Signature) -> set[str]:
    """The combinations that the version before had too, if this one only adds types."""
    earlier = [other for other in signatures_of(signature.op, None) if other.version < signature.version]
    return set(combinations(earlier[-1])) if earlier and _text(earlier[-1]) == _text(signature) else set()


def _text(signature: Signature) -> object:
    schema = signature.schema
    attributes = {name: attribute.description for name, attribute in schema.attributes.items()}
    return schema.doc, attributes, signature.inputs, signature.outputs


def _plans(op: Op, treatment: Treatment, type_rank: int | None) -> Iterator[Plan]:
    """`type_rank` is None for a combination that does not lead."""
    entry, forms, loose = shared_entry(op, "ops"), set[Form](), loose_variants(op)
    for name, call, values, delivery in _variants(op, treatment, is_common=type_rank in (0, 1)):
        is_stem = type_rank is not None and treatment is Treatment.FULL and call.form not in forms
        stem = Stem(not forms, type_rank or 0) if is_stem else None
        forms.add(call.form)
        build = partial(call.question, values, delivery=delivery)
        depth, stem = (Depth.FULL, None) if name in loose else (call.form.depth, stem)
        yield Plan(entry.variant(name), build, call.form.edition, depth, stem)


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
    """Whether that way of delivering the tensors gives another model than the usual one."""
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
