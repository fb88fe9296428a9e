"""Builds the ops suite's cases from tables of choices. Any row that the rules allow has an id."""

from __future__ import annotations

from functools import partial

from dtypecheck_reference.dtypes import FLOAT32, DType
from dtypecheck_reference.signatures import Signature

from ..cases import Plan, Question
from ..catalog.ids import cell_of, split_cell, variant_of
from ..editing import Arrival
from ..notes import Notes
from ..recipes.calls import Call, Delivery, calls_of
from ..recipes.choices import ChoiceTable, Chosen, tables_of
from ..recipes.forms import Op
from ..values.classes import Work
from .combinations import (
    op_named,
    shared_entry,
    signatures_of,
    suite_of,
)

_ARRIVALS = {
    "usual": Delivery(),
    "exported": Delivery(others=Arrival.INITIALIZER, symbolic=True),
    "constant": Delivery(Arrival.INITIALIZER, Arrival.INITIALIZER),
    "all-fed": Delivery(constants=Arrival.FED),
}
FLOATS = ("float32", "float16", "bfloat16", "float64")
_INTEGERS = ("int64", "int32", "int8", "uint8")
LEADS = (*FLOATS, *_INTEGERS, "bool", "string")


def plan_named(case_id: str) -> Plan | None:
    (suite, name, types), variant = split_cell(cell_of(case_id)), variant_of(case_id)
    op = op_named(name, types)
    for table in tables_for(op.signature) if op and suite == suite_of(op.signature) else ():
        is_its_table = variant.partition(",")[0] == table.name
        if op and is_its_table and lead_of(table, op) and (chosen := table.read(op, variant)):
            return plan_of(table, chosen)
    return None


def tables_for(signature: Signature) -> list[ChoiceTable]:
    """The rules are written for the versions that are asked for by default."""
    return tables_of(signature) if signature in signatures_of(signature.op, None) else []


def lead_of(table: ChoiceTable, op: Op) -> DType | None:
    """Returns the dtype of the table's leading variable, or None if the table does not use these types."""
    lead = op.types[table.lead].dtype if table.lead and table.lead in op.types else op.dtype
    is_used = lead.name in LEADS and (table.partners(op) if table.partners else _is_plain(op, lead))
    return lead if is_used else None


def _is_plain(op: Op, lead: DType) -> bool:
    def fits(variable: str, dtype: DType) -> bool:
        allowed = [kind.dtype for kind in op.signature.constraints[variable]]
        if dtype.is_float:
            return dtype is (lead if lead.is_float and lead in allowed else FLOAT32)
        return dtype is lead or dtype.name in (*_INTEGERS, "bool")

    return all(fits(variable, kind.dtype) for variable, kind in op.types.items())


def plan_of(table: ChoiceTable, chosen: Chosen) -> Plan:
    entry = shared_entry(chosen["op"]).variant(table.spelling(chosen))
    return Plan(entry, partial(_question, table, chosen))


def call_of(table: ChoiceTable, chosen: Chosen) -> Call:
    form = table.make(**{name: chosen[name] for name in chosen if name != "arrival"})
    (call,) = calls_of(chosen["op"], iter([form]))
    return call


def _question(table: ChoiceTable, chosen: Chosen, seed: int, notes: Notes) -> Question:
    call = call_of(table, chosen)
    values = next(iter(call.form.values), "mixed" if call.work is Work.MOVES else "ordinary")
    return call.question(values, seed, notes, _ARRIVALS[chosen["arrival"]])
