"""Builds one node at the sizes where tuned kernels take other code, and on inputs that keep bounds tight."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache, partial
from typing import NamedTuple

from dtypecheck_reference import dtypes
from dtypecheck_reference.dtypes import DType
from dtypecheck_reference.signatures import Signature

from ..cases import Depth, Plan, Question
from ..editing import Arrival
from ..notes import Notes
from ..recipes.calls import Call, Delivery, calls_of
from ..recipes.forms import EVERY_CLASS, Form, Op
from ..sizes.channels import with_many_channels
from ..sizes.declaring import SCALABLES, Scalable, Size
from ..sizes.elementwise import ELEMENTWISE
from .combinations import combinations, rarity, shared_entry

FLOATS = (dtypes.FLOAT32, dtypes.FLOAT16, dtypes.BFLOAT16, dtypes.FLOAT64)
_INTEGERS = (dtypes.INT64, dtypes.UINT8, dtypes.INT32, dtypes.INT8)
_RARE = (dtypes.INT16, dtypes.UINT64, dtypes.FLOAT8E4M3FN, dtypes.INT4)
_LAST_RESORTS = (dtypes.BOOL, dtypes.STRING)
_SMALL, _BLOCKED = Size("", {}), Size("", {}, has_constant_weights=True)


class SizedCase(NamedTuple):
    plan: Plan
    form: str
    place: int  # of the form among the operator's
    priority: int | None  # of the size; None for a small case with tight bounds


def plans(op: Op) -> Iterator[Plan]:
    """Only some combinations of types have sizes."""
    if any(op.types == other.types for other in typings_of(op.signature)):
        yield from (one.plan for one in sized_cases(op))
        yield from (plan for _, plan in blocked_cases(op))


def scalable_of(signature: Signature) -> Scalable:
    return SCALABLES.get(signature) or ELEMENTWISE


def lead_of(op: Op) -> DType:
    """Returns the dtype of its data. Where's first input is the condition."""
    return op.output_type().dtype if op.name == "Where" else op.dtype


@lru_cache(maxsize=16)
def typings_of(signature: Signature) -> dict[Op, Depth]:
    """Returns the combinations of types that have sizes, the commonest first, each with its least depth."""
    ranked, admits = sorted(combinations(signature).values(), key=rarity), scalable_of(signature).types
    if admits:
        return dict.fromkeys(filter(admits, ranked), Depth.STANDARD)

    def best_for(wanted: tuple[DType, ...]) -> list[Op]:
        having = ((dtype, [op for op in ranked if lead_of(op) is dtype]) for dtype in wanted)
        return [max(ops, key=partial(_count, dtype)) for dtype, ops in having if ops]

    common = best_for(FLOATS + _INTEGERS) or best_for(_LAST_RESORTS)
    has_all = len(common) == len(FLOATS + _INTEGERS)  # then int32 mostly shares float32's code
    rare = best_for(_RARE) + [op for op in common if has_all and lead_of(op) is dtypes.INT32]
    return dict.fromkeys(common, Depth.STANDARD) | dict.fromkeys(rare, Depth.FULL)


def _count(dtype: DType, op: Op) -> int:
    return sum(kind.dtype is dtype for kind in op.types.values())


def sized_cases(op: Op) -> Iterator[SizedCase]:
    entry, scalable = shared_entry(op), scalable_of(op.signature)
    tight = [_SMALL] if scalable.is_tight and lead_of(op) in FLOATS else []
    sizes = [*tight, *scalable.sizes(lead_of(op))]
    for place, call in enumerate(calls_of(op, scalable.forms(op))):
        form = call.form.name
        infix = "" if form == "main" else f"-{form}"
        for size in sizes:
            name = f"tight{infix}" if size is _SMALL else f"size{infix}-{size.name}"
            plan = Plan(entry.variant(name), partial(_question, op, form, size))
            yield SizedCase(plan, form, place, None if size is _SMALL else size.priority)


def blocked_cases(op: Op) -> Iterator[tuple[Form, Plan]]:
    """Yields the recipe's forms with enough channels for a blocked layout."""
    for call in with_many_channels(op):
        entry = shared_entry(op).variant(f"size-blocked-{call.form.name}")
        yield call.form, Plan(entry, partial(_asked, call, _BLOCKED))


def _question(op: Op, form: str, size: Size, seed: int, notes: Notes) -> Question:
    forms = (one for one in scalable_of(op.signature).forms(op, **size.extents) if one.name == form)
    return _asked(next(calls_of(op, forms)), size, seed, notes)


def _asked(call: Call, size: Size, seed: int, notes: Notes) -> Question:
    delivery = Delivery(others=Arrival.INITIALIZER if size.has_constant_weights else Arrival.FED)
    values = call.form.values[0] if call.form.values not in ((), EVERY_CLASS) else "mixed"
    return call.question(values, seed, notes, delivery)._replace(threads=size.threads)
