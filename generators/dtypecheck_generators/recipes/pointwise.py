"""All element-wise operators share these forms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dtypecheck_reference.allowed import Reason
from dtypecheck_reference.allowed.rounding import ulp, widened
from dtypecheck_reference.dtypes import BOOL, FLOAT32, INT64, Array, DType

from ..values.classes import Domain
from ..values.limits import as_dtype
from .forms import Form, Forms, Op, Treatment
from .operands import Computed, Data, Paired, Slot

ANY = Domain()
LONG = 1031  # odd, and past any unrolled vector loop
_LN_2 = 0.6931471805599453

SHAPES = {
    "scalar": (),
    "one": (1,),
    "empty": (0,),
    "empty-inner": (2, 0, 3),
    "rank-5": (2, 1, 3, 1, 5),
    "long": (LONG,),
}
MAIN_SHAPES = ("scalar", "empty-inner", "long")  # for every dtype
_BROADCASTS = {
    "scalar-right": ((37,), ()),
    "scalar-left": ((), (37,)),
    "one-right": ((5, 7), (1,)),
    "row": ((3, 19), (19,)),
    "column": ((3, 1), (3, 19)),
    "outer": ((4, 1, 3), (1, 5, 1)),
    "rank-up": ((1, 1, 1), (5,)),
    "empty-broadcast": ((0, 1), (1, 3)),
}
_LEGACY_BROADCASTS = {
    "scalar-right": ((), None),
    "suffix": ((4, 5), None),
    "axis-0": ((2,), 0),
    "axis-1": ((3, 4), 1),
}


def unary(op: Op, domain: Domain = ANY, *, undefined: Sequence[Reason] = (), **keywords: Any) -> Forms:
    """`undefined` are the reasons that integer results can have: each gets a case of its own."""
    yield from _on_values([domain], undefined, keywords)
    for name in SHAPES if op.dtype in (FLOAT32, INT64, BOOL) else MAIN_SHAPES:
        yield Form(name, Data(SHAPES[name], **domain._asdict()), **keywords)


def binary(
    op: Op,
    first: Domain = ANY,
    second: Domain = ANY,
    *,
    undefined: Sequence[Reason] = (),
    broadcasts: bool = True,
    **keywords: Any,
) -> Forms:
    def operands(*shapes: tuple[int, ...]) -> list[Data]:
        return [
            Data(shape, **domain._asdict()) for shape, domain in zip(shapes, (first, second), strict=True)
        ]

    yield from _on_values([first, second], undefined, keywords)
    for name in MAIN_SHAPES:
        yield Form(name, *operands(SHAPES[name], SHAPES[name]), **keywords)
    if "broadcast" in op.signature.schema.attributes:
        for name, (shape, axis) in _LEGACY_BROADCASTS.items():
            yield Form(name, *operands((2, 3, 4, 5), shape), broadcast=1, axis=axis, **keywords)
    elif broadcasts:
        for name, shapes in _BROADCASTS.items():
            # Runtimes have separate loops for a scalar operand.
            values = ("mixed", "special") if name.startswith("scalar") else ()
            yield Form(name, *operands(*shapes), values=values, **keywords)


def variadic(op: Op) -> Forms:
    yield from binary(op, broadcasts=op.version >= 8)
    yield Form("single", Data((3, 7)))
    yield Form("three", *[Data((3, 37))] * 3, values=["mixed", "full"])
    yield Form("four-broadcast", Data((3, 1)), Data(()), Data((1, 7)), Data((2, 1, 1)), since=8)


def around(points: Sequence[float], dtype: DType, steps: int = 1) -> Computed:
    """Makes the floats nearest to these points, each with its neighbours on both sides."""

    def make(slot: Slot) -> Array:
        centres = widened(as_dtype(points, dtype))
        rows = [centres + step * ulp(centres, dtype) for step in range(-steps, steps + 1)]
        return as_dtype(np.concatenate(rows), slot.dtype)

    return Computed(make)


def exponential_range(dtype: DType) -> Computed:
    """Makes the inputs where e^x and e^2x saturate, underflow and overflow, in this type and narrower."""
    doublings = (4, 8, 11, 12, 14, 16, 24, 25, 53, 54, 63, 64, 126, 127, 128, 129, 149, 512, 1022, 1024, 1025)
    sizes = [(count + side) * _LN_2 for count in doublings if count <= 2 * dtype.bias for side in (-0.3, 0.3)]
    return around([*sizes, *(-size for size in sizes)], dtype, steps=0)


def _on_values(domains: Sequence[Domain], undefined: Sequence[Reason], keywords: dict[str, Any]) -> Forms:
    operands = [Paired(**domain._asdict()) for domain in domains]
    yield Form("main", *operands, keep=Reason.NONE, **keywords)
    for reason in undefined:
        name = reason.name.lower().replace("_", "-")
        yield Form(name, *operands, values=["edges"], keep=reason, treatment=Treatment.VALUES, **keywords)
