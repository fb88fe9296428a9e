"""Gives unary operators every value of up to 16 bits, and binary ones every pair of up to 8."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from dtypecheck_reference.allowed import Reason

from ..cases import Plan
from ..recipes.calls import Call, calls_of
from ..recipes.forms import Op
from ..recipes.operands import EVERY_VALUE, Paired
from .combinations import op_named, shared_entry


def plans(group: str, types: str) -> Iterator[Plan]:
    op = op_named(group, types)
    return _plans(op) if op and not op.signature.definition else iter(())


def _plans(op: Op) -> Iterator[Plan]:
    entry = shared_entry(op, "exhaustive")
    for index, call in enumerate(calls_of(op)):
        if _can_be_exhausted(call):
            name = EVERY_VALUE if index == 0 else call.form.name
            yield Plan(entry.variant(name), partial(call.question, EVERY_VALUE))
        elif index == 0:
            return


def _can_be_exhausted(call: Call) -> bool:
    varied = [operand for operand in call.inputs if operand and operand.varies]
    widest = 16 if len(varied) == 1 else 8
    return (
        bool(varied)
        and all(isinstance(operand, Paired) for operand in varied)
        and all(0 < dtype.bits <= widest for dtype in call.varied_dtypes)
        and (call.form.keep in (None, Reason.NONE) or call.op.output_type().dtype.is_integer)
    )
