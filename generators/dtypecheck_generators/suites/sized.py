"""One node at the sizes where tuned kernels take other code, and on inputs that keep its bounds tight."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache, partial

from dtypecheck_reference import dtypes
from dtypecheck_reference.dtypes import DType
from dtypecheck_reference.signatures import Signature

from ..builder import Arrival
from ..cases import Depth, Plan, Question
from ..recipes.calls import Call, Delivery, calls_of
from ..recipes.forms import EVERY_CLASS, Op
from ..sizes.channels import with_many_channels
from ..sizes.declaring import SCALABLES, Scalable, Size
from ..sizes.elementwise import ELEMENTWISE
from .combinations import combinations, dtypes_of, rarity, shared_entry, signatures_of
from .selection import Selection

_EDITION = 2
_FLOATS = (dtypes.FLOAT32, dtypes.FLOAT16, dtypes.BFLOAT16, dtypes.FLOAT64)
_INTEGERS = (dtypes.INT64, dtypes.UINT8, dtypes.INT32, dtypes.INT8)
_RARE = (dtypes.INT16, dtypes.UINT64, dtypes.FLOAT8E4M3FN, dtypes.INT4)
_LAST_RESORTS = (dtypes.BOOL, dtypes.STRING)
_SMALL, _BLOCKED = Size("", {}), Size("", {}, has_constant_weights=True)


def selected(signature: Signature, selection: Selection) -> Iterator[Plan]:
    """Sizes have little to do with versions. So a case is asked in the first that has it, and in the last."""
    versions = signatures_of(signature.op, selection.opset)
    earlier = [other for other in versions if other.version < signature.version]
    asked = {key for other in earlier for key in _keys(other)}
    for place, (op, depth) in enumerate(_chosen(signature).items()):
        if not (selection.has_any_dtype(dtypes_of(op)) and selection.reaches(depth)):
            continue
        for form, plan in _plans(op, depth, is_commonest=place == 0):
            if (_key(op), form) not in asked:
                yield plan
            elif place == 0 and signature == versions[-1] and plan.depth is Depth.STANDARD:
                yield plan._replace(depth=Depth.FULL)


def plans(op: Op) -> Iterator[Plan]:
    if any(op.types == other.types for other in _chosen(op.signature)):
        yield from (plan for _, plan in _plans(op, Depth.FULL, is_commonest=True))


def _scalable(signature: Signature) -> Scalable:
    return SCALABLES.get(signature) or ELEMENTWISE


@lru_cache(maxsize=16)
def _chosen(signature: Signature) -> dict[Op, Depth]:
    """Combinations of types, the commonest first."""
    ranked, admits = sorted(combinations(signature).values(), key=rarity), _scalable(signature).types
    if admits:
        return dict.fromkeys(filter(admits, ranked), Depth.STANDARD)

    def best_for(wanted: tuple[DType, ...]) -> list[Op]:
        having = ((dtype, [op for op in ranked if _lead(op) is dtype]) for dtype in wanted)
        return [max(ops, key=partial(_count, dtype)) for dtype, ops in having if ops]

    common = best_for(_FLOATS + _INTEGERS) or best_for(_LAST_RESORTS)
    has_all = len(common) == len(_FLOATS + _INTEGERS)  # then int32 mostly shares float32's code
    rare = best_for(_RARE) + [op for op in common if has_all and _lead(op) is dtypes.INT32]
    return dict.fromkeys(common, Depth.STANDARD) | dict.fromkeys(rare, Depth.FULL)


def _lead(op: Op) -> DType:
    """That of its data. Where's first input is the condition."""
    return op.output_type().dtype if op.name == "Where" else op.dtype


def _count(dtype: DType, op: Op) -> int:
    return sum(kind.dtype is dtype for kind in op.types.values())


def _key(op: Op) -> frozenset[str]:
    """The same from version to version, though type variables come and go."""
    return frozenset(dtypes_of(op)) if _scalable(op.signature).types else frozenset([_lead(op).name])


def _keys(signature: Signature) -> Iterator[tuple[frozenset[str], str]]:
    for op in _chosen(signature):
        names = (*_forms(op), *map(_blocked_name, with_many_channels(op)))
        yield from ((_key(op), name) for name in names)


def _blocked_name(call: Call) -> str:
    return f"size-blocked-{call.form.name}"


def _forms(op: Op) -> list[str]:
    return [call.form.name for call in calls_of(op, _scalable(op.signature).forms(op))]


def _plans(op: Op, depth: Depth, is_commonest: bool) -> Iterator[tuple[str, Plan]]:
    """Every type has the main form at each first rung. The common ones have more forms and rungs."""
    entry, scalable = shared_entry(op, "ops"), _scalable(op.signature)
    sizes = scalable.sizes(_lead(op))

    def plan(name: str, form: str, size: Size, depth: Depth) -> tuple[str, Plan]:
        return form, Plan(entry.variant(name), partial(_question, op, form, size), _EDITION, depth)

    for place, form in enumerate(_forms(op)):
        infix = "" if form == "main" else f"-{form}"
        if scalable.is_tight and _lead(op) in _FLOATS:
            yield plan(f"tight{infix}", form, _SMALL, depth if _lead(op).bits == 16 else Depth.FULL)
        for size in sizes:
            name, is_top = f"size{infix}-{size.name}", size.rung == 0
            if (is_top and (place == 0 or _lead(op) is dtypes.FLOAT16)) or (is_commonest and size.rung <= 1):
                yield plan(name, form, size, depth)
            elif is_commonest or (_lead(op) in _FLOATS and (is_top or (place, size.rung) == (0, 1))):
                yield plan(name, form, size, Depth.FULL)
    for call in with_many_channels(op):
        name, build = _blocked_name(call), partial(_asked, call, _BLOCKED)
        yield name, Plan(entry.variant(name), build, _EDITION, max(depth, call.form.depth))


def _question(op: Op, form: str, size: Size, seed: int) -> Question:
    forms = (one for one in _scalable(op.signature).forms(op, **size.extents) if one.name == form)
    return _asked(next(calls_of(op, forms)), size, seed)


def _asked(call: Call, size: Size, seed: int) -> Question:
    delivery = Delivery(others=Arrival.INITIALIZER if size.has_constant_weights else Arrival.FED)
    values = call.form.values[0] if call.form.values not in ((), EVERY_CLASS) else "mixed"
    return call.question(values, seed, delivery)._replace(threads=size.threads)
