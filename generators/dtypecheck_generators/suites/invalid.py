"""Builds models that break a type constraint, which a backend must refuse. Each has a valid twin."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from dtypecheck_reference import dtypes as d
from dtypecheck_reference.allowed.rounding import widened
from dtypecheck_reference.dtypes import Array, DType
from dtypecheck_reference.nesting import Map, each
from dtypecheck_reference.signatures import Signature, ValueType
from dtypecheck_reference.tensors import Value

from ..cases import Entry, Plan, Question
from ..notes import Notes, outlines_of
from ..recipes.calls import Call, Delivery, calls_of
from ..recipes.forms import Op
from ..values.limits import as_dtype
from .combinations import (
    combinations,
    leading_combinations,
    shared_entry,
    signature_named,
    why_unreachable,
)

# Importers put an operand of the second type among those of the first.
_MIXES = (
    (d.INT64, d.INT32),
    (d.INT32, d.INT64),
    (d.FLOAT32, d.FLOAT64),
    (d.FLOAT32, d.FLOAT16),
    (d.FLOAT32, d.INT64),
    (d.UINT8, d.INT8),
)
_OUTSIDERS = (
    d.INT32,
    d.FLOAT32,
    d.BOOL,
    d.FLOAT64,
    d.UINT8,
    d.INT64,
    d.BFLOAT16,
    d.COMPLEX64,
    d.FLOAT8E4M3FN,
    d.FLOAT6E2M3,
)


def plans(group: str, types: str) -> Iterator[Plan]:
    signature = signature_named(group)
    return every_plan(signature) if signature else iter(())


def every_plan(signature: Signature) -> Iterator[Plan]:
    if signature.definition:  # A vendor adds types without a new version, so none is surely invalid.
        return
    leaders = [combinations(signature)[types] for types in leading_combinations(signature)]
    for variable in signature.constraints if leaders else ():
        yield from _mixed(leaders, variable)
        yield from _disallowed(leaders[0], variable)


def _mixed(leaders: list[Op], variable: str) -> Iterator[Plan]:
    for usual, other in _MIXES:
        op = next((op for op in leaders if op.types[variable] == ValueType(usual)), None)
        if op is None or ValueType(other) not in op.signature.constraints[variable]:
            continue
        for call in calls_of(op):
            positions = [n for n in _positions(call, variable) if op.signature.input(n).homogeneous]
            if len(positions) > 1:
                entry = _entry(op, f"mixed-{_subject(call, positions[-1])}-{other}", other)
                yield Plan(entry, partial(_question, call, call, positions[-1:], other))
                break


def _disallowed(op: Op, variable: str) -> Iterator[Plan]:
    kind, allowed = op.types[variable], op.signature.constraints[variable]
    outsiders = [dtype for dtype in _OUTSIDERS if not any(entry.dtype is dtype for entry in allowed)]
    is_input = any(parameter.variable == variable for parameter in op.signature.inputs)
    for dtype in outsiders[: 2 if len(allowed) > 1 else 1]:
        wrong = Op(op.signature, {**op.types, variable: kind._replace(dtype=dtype)})
        if is_input:
            twin = next((call for call in calls_of(op) if _positions(call, variable)), None)
            if twin is None:
                return
            positions = _positions(twin, variable)
            call = Call(wrong, twin.form, twin.work, twin.inputs, twin.attributes)
            name = _subject(twin, positions[0])
        elif len(allowed) > 1 and why_unreachable(wrong) is None:  # an attribute names the output's type
            twin, call, positions, name = next(calls_of(op)), next(calls_of(wrong)), [], "output"
        else:
            continue
        yield Plan(
            _entry(op, f"disallowed-{name}-{dtype}", dtype), partial(_question, twin, call, positions, dtype)
        )


def _positions(call: Call, variable: str) -> list[int]:
    present = (position for position, operand in enumerate(call.inputs) if operand is not None)
    return [position for position in present if call.op.signature.input(position).variable == variable]


def _subject(call: Call, position: int) -> str:
    return call.op.signature.input(position).name


def _entry(op: Op, name: str, intruder: DType) -> Entry:
    entry = shared_entry(op, "invalid").variant(name)
    return entry._replace(dtypes=tuple(dict.fromkeys((*entry.dtypes, intruder.name))))


def _question(
    twin: Call, call: Call, positions: list[int], dtype: DType, seed: int, notes: Notes
) -> Question:
    """Builds the call on the twin's tensors, with those at `positions` converted to `dtype`."""
    values = next(iter(twin.form.values), "ordinary")
    tensors, kinds = twin.tensors(values, seed), list(twin.input_types)
    valid = twin.start(tensors, kinds, Delivery()).question(notes)
    for position in positions:
        tensors[position] = _converted(tensors[position], dtype)
        kinds[position] = (kinds[position] or ValueType(dtype))._replace(dtype=dtype)
    editor = call.start(tensors, kinds, Delivery())
    for position, outline in enumerate(outlines_of(valid.expected)):  # The outputs have the twin's shapes.
        editor.declare_output(position, call.output_types[position], outline)
    return editor.question_as_declared(None)._replace(twin=valid)


def _converted(value: Value, dtype: DType) -> Value:
    def converted(tensor: Array) -> Array:
        numbers = np.ones(tensor.shape) if tensor.dtype == object else widened(tensor).real.astype(np.float64)
        limit = 2**31 - 1 if dtype.kind is d.Kind.COMPLEX else min(dtype.max, 2**31 - 1)
        inside = np.clip(np.nan_to_num(numbers), -limit if dtype.is_signed else 0, limit)
        return as_dtype(inside + 0.0, dtype)  # numpy's versions differ on which zero a clip gives

    return Map(value.keys, converted(value.values)) if isinstance(value, Map) else each(converted, value)
