from __future__ import annotations

from typing import Any

import numpy as np

from dtypecheck_reference.allowed import Reason
from dtypecheck_reference.allowed.reason_codes import marked
from dtypecheck_reference.allowed.rounding import widened
from dtypecheck_reference.dtypes import BOOL, FLOAT8E8M0, STRING, Array, DType
from dtypecheck_reference.interpreter.casting.conversion import leaves_range

from ..recipes.choices import choices, chosen
from ..recipes.forms import Form, Forms, Op, Treatment, recipe
from ..recipes.operands import Computed, Data, Given, Operand, Paired
from ..recipes.pointwise import SHAPES
from ..values.classes import Work
from ..values.limits import edges, ties_of

_FLOAT_TEXTS = {
    "ordinary": [
        "0",
        "1",
        "3.14",
        "100.5",
        "0.25",
        "1000",
        "2",
        "0.1",
        "314.15926",
        "0.333333333333333314829616",
    ],
    "signs": ["-1", "-2.5", "+3", "-0.0", "-0.001"],
    "scientific": ["1e-5", "1E8", "2.5e+1", "6.5504e4", "1.17549435e-30", "16777217", "9007199254740993"],
    "special": ["INF", "+INF", "-INF", "NaN", "inf", "-inf", "nan", "+iNf"],
    "subnormal": ["1e-310", "1e-40", "1e-7"],
    "undefined": ["", "Hello World!", "0x10", "1,5", "1e999"],
}
_VALUE_CLASSES = ("ordinary", "edges", "special", "full")


@recipe("Cast", Work.ORDERS, minor=Treatment.VALUES)
def cast(op: Op) -> Forms:
    return _conversions(op, [], {"to": op.output_type().dtype.code})


@recipe("CastLike", Work.ORDERS)
def cast_like(op: Op) -> Forms:
    return _conversions(op, [Computed(lambda slot: Data((2,)).make(slot))], {})


def _conversions(op: Op, rest: list[Operand], keywords: dict[str, Any]) -> Forms:
    source, target = op.dtype, op.output_type().dtype

    def form(name: str, x: Operand, **more: Any) -> Form:
        return Form(name, x, *rest, reasons=out_of_range if source.is_float else None, **keywords, **more)

    def out_of_range(x: Array) -> Array | None:
        """Marks the values outside the target's range, also where the spec gives a result, as for int4."""
        with np.errstate(invalid="ignore"):
            return marked(None, leaves_range(widened(x), widened(x), target), Reason.OUT_OF_RANGE, x.shape)

    if source is STRING and target is not STRING:
        for name, texts in _texts(target).items():
            yield form(name, Given(texts, fed=True), treatment=Treatment.VALUES)
        return
    is_number = source.is_float or source.is_integer
    domain: dict[str, Any] = {}
    if source.is_float and target.is_integer:
        domain = {"low": max(target.min, -(2**62)), "high": min(target.max, 2**62)}
    elif target is FLOAT8E8M0 and is_number:
        domain = {"low": 0, "nonzero": True}
    classes = [
        name for name in _VALUE_CLASSES[: 4 if is_number else 2] if source.is_float or name != "special"
    ]
    if source.is_float and target.is_integer:
        classes = [name for name in classes if name != "special"]
        if source.bits >= 16:
            classes.append("ties")
    yield form("main", Paired(**domain), values=classes, keep=Reason.NONE)
    if source.is_float and target.is_integer:
        yield form("special", Paired(), values=["special"], treatment=Treatment.VALUES)
        if source.max > target.max or (source.is_signed and not target.is_signed):
            yield form(
                "out-of-range",
                Paired(),
                values=["edges"],
                keep=Reason.OUT_OF_RANGE,
                treatment=Treatment.VALUES,
            )
    if (
        target.is_float
        and is_number
        and (source.precision if source.is_float else source.bits) > target.precision
    ):
        yield form("ties", Computed(lambda slot: ties_of(target, source)), treatment=Treatment.VALUES)
    if target.is_float and target.bits == 8 and is_number:
        yield form(
            "unsaturated", Paired(), values=["edges", "special"], saturate=0, treatment=Treatment.VALUES
        )
    if target is FLOAT8E8M0 and is_number:
        for mode, saturate in (("down", 1), ("nearest", 1), ("nearest", 0)):
            name = f"round-{mode}" if saturate else f"round-{mode}-unsaturated"
            yield form(name, Paired(**domain), values=["full", "edges"], round_mode=mode, saturate=saturate)
    for name, shape in SHAPES.items():
        yield form(name, Data(shape, **domain))


def _texts(target: DType) -> dict[str, list[str]]:
    if target.is_float:
        return _FLOAT_TEXTS
    if target is BOOL:
        return {"ordinary": ["0", "1", "2"]}
    if not target.is_integer:
        return {"ordinary": ["1"]}
    return {
        "ordinary": [str(n) for n in widened(edges(target)).tolist()],
        "undefined": ["2.718", "100.5", "1e2", "", "NaN", str(target.max + 1), str(target.min - 1)],
    }


@choices(
    "Cast CastLike",
    lambda op, round_mode: not round_mode or op.output_type().dtype is FLOAT8E8M0,
    partners=lambda op: (
        op.dtype.is_float and op.output_type().dtype.is_float and op.output_type().dtype.bits == 8
    ),
    saturate=(None, 0),
    round_mode=(None, "down", "nearest"),
    values=("edges", "full"),
)
def any_narrowing(op: Op, values: str, **attributes: Any) -> Form:
    target = op.output_type().dtype
    x = Data((67,), low=0, nonzero=True) if target is FLOAT8E8M0 else Data((67,))
    if op.name == "Cast":
        return chosen(x, to=target.code, values=[values], **attributes)
    return chosen(x, Given([1]), values=[values], **attributes)
