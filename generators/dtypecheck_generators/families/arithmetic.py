from __future__ import annotations

from typing import Any

import numpy as np

from dtypecheck_reference.allowed import Reason
from dtypecheck_reference.dtypes import DType

from ..recipes.choices import SWITCH, choices, chosen
from ..recipes.forms import Form, Forms, Op, Treatment, recipe
from ..recipes.layouts import BROADCASTS, narrowed, shape_of
from ..recipes.operands import Data, Given, Paired
from ..recipes.pointwise import ANY, around, binary, unary, variadic
from ..values.classes import Domain, Work
from ..values.limits import as_dtype


@recipe("Add Sub Mul", Work.COMPUTES, legacy=True)
def add_sub_mul(op: Op) -> Forms:
    return binary(op, undefined=[Reason.INTEGER_OVERFLOW] if op.dtype.is_integer else [])


@recipe("Div", Work.COMPUTES, legacy=True)
def div(op: Op) -> Forms:
    undefined = [Reason.DIVISION_BY_ZERO]
    if op.dtype.is_signed:
        undefined.append(Reason.INTEGER_OVERFLOW)
    return binary(op, ANY, Domain(nonzero=True), undefined=undefined if op.dtype.is_integer else [])


@recipe("Mod", Work.COMPUTES)
def mod(op: Op) -> Forms:
    dtype, divisor = op.dtype, Domain(nonzero=True)
    undefined = [Reason.DIVISION_BY_ZERO] if dtype.is_integer else []
    yield from binary(op, ANY, divisor, undefined=undefined, fmod=1 if dtype.is_float else None)
    operands = Paired(), Paired(nonzero=True)
    if dtype.is_float:
        yield Form("floored", *operands, values=["ordinary", "edges", "special", "ties"], since=28)
    else:
        keep = None if op.version == 13 else Reason.NONE
        values = ["ordinary"] if op.version == 13 else ["edges", "full"]
        yield Form("truncated", *operands, values=values, keep=keep, fmod=1)
    if dtype.is_integer and dtype.is_signed:  # the quotient overflows and traps; the remainder is 0
        yield Form("lowest-by-minus-one", Given([dtype.min, 7], fed=True), Given([-1, -1], fed=True))


@recipe("Reciprocal", Work.COMPUTES, legacy=True)
def reciprocal(op: Op) -> Forms:
    return unary(op, Domain(nonzero=True))


@recipe("Sum Mean", Work.COMPUTES, legacy=True)
def total(op: Op) -> Forms:
    yield from variadic(op)
    yield Form("nine", *[Data((19,))] * 9)


@recipe("Neg Abs", Work.ORDERS, legacy=True)
def signed(op: Op) -> Forms:
    overflows = op.dtype.is_integer and op.dtype.is_signed
    domain = Domain(low=-op.dtype.max) if overflows and op.dtype.bits < 64 else ANY
    return unary(op, domain, undefined=[Reason.INTEGER_OVERFLOW] if overflows else [])


@recipe("Sign", Work.ORDERS)
def sign(op: Op) -> Forms:
    return unary(op)


@recipe("Floor Ceil Round", Work.ORDERS, legacy=True)
def to_whole(op: Op) -> Forms:
    yield from unary(op)
    last = 2.0 ** (op.dtype.precision - 1)  # from here on there are no fractions
    sizes = [0.5, 1.5, 2.5, 7.0, last / 4, last / 2, last, 2 * last]
    yield Form("last-fractions", around([*sizes, *(-size for size in sizes)], op.dtype, steps=3))


@recipe("Clip", Work.ORDERS, legacy=True)
def clip(op: Op) -> Forms:
    dtype = op.dtype
    # No narrower type holds the wide bounds, and an unsigned one has its top bit set.
    if dtype.is_float:
        low, high, wide = -4 / 3, 7 / 3, (-dtype.max / 3, dtype.max / 7)
    else:
        low, high = -2 if dtype.is_signed else 1, 3
        wide = (dtype.min // 3 or dtype.max // 5, dtype.max // 3 * 2 + 1)
    yield from unary(op, min=low, max=high)
    if op.version >= 11 or dtype.bits < 64:  # attributes are float32
        yield Form("wide", Paired(), values=["edges"], min=wide[0], max=wide[1])
    if dtype.is_integer and dtype.bits == 64:
        yield Form("bit-31", Paired(), values=["low-word"], min=2**30 + 1, max=2**31 + 2**30 + 1)
    x = Data((67,))
    yield Form("min-only", x, values=["mixed", "special"], min=low)
    yield Form("max-only", x, max=high)
    yield Form("no-bounds", x)
    yield Form("crossed", x, min=high, max=low)


@recipe("Max Min", Work.ORDERS, legacy=True)
def extreme(op: Op) -> Forms:
    return variadic(op)


@recipe("Pow", Work.COMPUTES, minor=Treatment.VALUES, legacy=True)
def power(op: Op) -> Forms:
    base, exponent = op.dtype, op.input_type(1).dtype
    if base.is_float:
        yield from binary(op, Domain(low=0) if exponent.is_float else ANY, ANY)
    else:
        undefined = [Reason.INTEGER_OVERFLOW]
        if exponent.is_signed:
            undefined.append(Reason.FRACTIONAL_INTEGER)
        yield from binary(op, Domain(-100, 100, nonzero=True), Domain(0, 4), undefined=undefined)
        bases, exponents = _powers_that_fit(base)
        yield Form(
            "large-results", Given(bases, fed=True), Given(exponents, fed=True), treatment=Treatment.VALUES
        )
    # Runtimes replace these constant exponents by products and roots.
    for name, number in {"square": 2, "cube": 3, "first": 1, "root": 0.5, "inverse": -1}.items():
        held = as_dtype(number, exponent) if number >= exponent.min else None
        if held is not None and np.float64(held) == number and (base.is_float or number >= 1):
            reach = base.max if base.is_float else 2 ** ((base.bits - 2) // number)
            yield Form(name, Data((37,), low=-reach, high=reach), Given(number), values=["full"], since=7)


def _powers_that_fit(dtype: DType) -> tuple[list[int], list[int]]:
    pairs = [
        (b, e) for b in (2, -2, 3, -3, 7, 10, -11, 1021) for e in range(64) if dtype.min <= b**e <= dtype.max
    ]
    return [base for base, _ in pairs], [exponent for _, exponent in pairs]


@choices("Clip", min=(None, 1, 0, 3), max=(None, 2, 0, 6), rank=(2, 0, 4), values=("ordinary", "edges"))
def any_clip(op: Op, rank: int, values: str, **bounds: Any) -> Form:
    return chosen(Data(shape_of(rank, "wide")), values=[values], **bounds)


@choices(
    "Mod",
    lambda op, fmod: fmod or op.dtype.is_integer or op.version >= 28,
    lambda op, fmod: not fmod or op.dtype.is_float or op.version >= 28 or not op.dtype.is_signed,
    fmod=SWITCH,
    left=BROADCASTS[:5],
    right=BROADCASTS[:5],
)
def any_mod(op: Op, fmod: int | None, left: str, right: str) -> Form:
    shape = shape_of(3, "wide")
    return chosen(Data(narrowed(shape, left)), Data(narrowed(shape, right), nonzero=True), fmod=fmod)
