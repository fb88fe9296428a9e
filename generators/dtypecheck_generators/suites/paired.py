"""The ops suite's cases from tables of choices: which versions and dtypes get how strong a covering."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from dtypecheck_reference.dtypes import FLOAT32, DType
from dtypecheck_reference.signatures import Signature

from ..builder import Arrival
from ..cases import Depth, Plan, Question
from ..recipes.calls import Delivery, calls_of
from ..recipes.choices import Chosen, Strength, Table, tables_of
from ..recipes.forms import RECIPES, Op
from ..values.classes import Work
from .combinations import (
    combinations,
    dtypes_of,
    shared_entry,
    signature_named,
    signatures_of,
)
from .selection import Selection

_ARRIVALS = {
    "usual": Delivery(),
    "exported": Delivery(others=Arrival.INITIALIZER, symbolic=True),
    "constant": Delivery(Arrival.INITIALIZER, Arrival.INITIALIZER),
    "all-fed": Delivery(constants=Arrival.FED),
}
_FLOATS = ("float32", "float16", "bfloat16", "float64")
_INTEGERS = ("int64", "int32", "int8", "uint8")
_LEADS = (*_FLOATS, *_INTEGERS, "bool", "string")
_USUAL_OPSET = 21  # most models and runtimes have its versions


def selected(signature: Signature, selection: Selection) -> Iterator[Plan]:
    for table in _tables(signature):
        typings = _typings(table, signature)
        for dtype, ops in typings.items():
            standard, full = _strengths(table, signature, dtype, is_first=dtype is next(iter(typings)))
            strength = {Depth.STANDARD: standard, Depth.FULL: full}.get(Depth[selection.depth.upper()])
            if strength is not None and any(selection.has_any_dtype(dtypes_of(op)) for op in ops):
                for needed, chosen in table.covering(ops, strength, f"{signature}/{dtype}"):
                    is_standard = standard is not None and needed <= standard
                    yield _plan(table, chosen, Depth.STANDARD if is_standard else Depth.FULL)


def plan_named(case_id: str) -> Plan | None:
    group, _, rest = case_id.partition("/")
    types, _, variant = rest.partition("/")
    signature = signature_named(group)
    for table in _tables(signature) if signature else ():
        if signature and variant.partition(",")[0] == table.name:
            op = combinations(signature).get(types)
            if op and _lead(table, op) and (chosen := table.read(op, variant)):
                return _plan(table, chosen, Depth.FULL)
    return None


def _tables(signature: Signature) -> list[Table]:
    """The rules are written for the versions that are asked for by default."""
    return tables_of(signature) if signature in signatures_of(signature.op, None) else []


def _strengths(
    table: Table, signature: Signature, dtype: DType, is_first: bool
) -> tuple[Strength | None, Strength | None]:
    """At the standard and the full depth. The first dtype, mostly float32, has the most tuned paths."""
    versions = signatures_of(signature.op, None)
    usual = next((other for other in reversed(versions) if other.version <= _USUAL_OPSET), versions[0])
    is_usual = signature.version == usual.version
    earlier = [other for other in versions if other.version < signature.version]
    is_changed = _ports(signature) not in map(_ports, (usual, *earlier[-1:]))
    is_changed |= table.is_rich and signature.schema.doc not in (o.schema.doc for o in (usual, *earlier[-1:]))
    is_new = is_changed or (bool(earlier) and dtype not in _typings(table, earlier[-1]))
    only_moves = RECIPES.find(signature).work is Work.MOVES
    if is_first and is_usual:
        standard = Strength.TRIPLES if table.is_rich else Strength.PAIRS
        return standard, standard if only_moves else Strength.TRIPLES
    if is_first:
        return (Strength.PAIRS, Strength.PAIRS) if is_changed else (None, Strength.VALUES)
    if dtype.name in _FLOATS:
        is_tuned = is_usual and dtype.name == "float16" and not only_moves
        return (
            Strength.EFFECTS if is_new or is_usual else None,
            Strength.PAIRS if is_tuned else Strength.VALUES,
        )
    is_common = is_usual and dtype.name not in ("int32", "bool")
    return Strength.EFFECTS if is_common else None, Strength.VALUES if is_new or is_usual else None


def _ports(signature: Signature) -> object:
    attributes = {name: attribute.description for name, attribute in signature.schema.attributes.items()}
    return attributes, [port.name for port in (*signature.inputs, *signature.outputs)]


def _typings(table: Table, signature: Signature) -> dict[DType, list[Op]]:
    """By the dtype of the leading variable, the commonest first."""
    found = defaultdict(list)
    for op in combinations(signature).values():
        if lead := _lead(table, op):
            found[lead].append(op)
    return {dtype: found[dtype] for dtype in sorted(found, key=lambda dtype: _LEADS.index(dtype.name))}


def _lead(table: Table, op: Op) -> DType | None:
    """None for a typing that the table does not use."""
    lead = op.types[table.lead].dtype if table.lead and table.lead in op.types else op.dtype
    is_used = lead.name in _LEADS and (table.partners(op) if table.partners else _is_plain(op, lead))
    return lead if is_used else None


def _is_plain(op: Op, lead: DType) -> bool:
    def fits(variable: str, dtype: DType) -> bool:
        allowed = [kind.dtype for kind in op.signature.constraints[variable]]
        if dtype.is_float:
            return dtype is (lead if lead.is_float and lead in allowed else FLOAT32)
        return dtype is lead or dtype.name in (*_INTEGERS, "bool")

    return all(fits(variable, kind.dtype) for variable, kind in op.types.items())


def _plan(table: Table, chosen: Chosen, depth: Depth) -> Plan:
    entry = shared_entry(chosen["op"], "ops").variant(table.spelling(chosen))
    return Plan(entry, partial(_question, table, chosen), table.edition, depth)


def _question(table: Table, chosen: Chosen, seed: int) -> Question:
    form = table.make(**{name: chosen[name] for name in chosen if name != "arrival"})
    (call,) = calls_of(chosen["op"], iter([form]))
    values = next(iter(call.form.values), "mixed" if call.work is Work.MOVES else "ordinary")
    return call.question(values, seed, _ARRIVALS[chosen["arrival"]])
