from __future__ import annotations

import numpy as np

from dtypecheck_reference.allowed import Reason
from dtypecheck_reference.dtypes import DType

from ..landmarks import as_dtype
from ..operands import Data, Given
from ..pointwise import ANY, binary, variadic
from ..recipes import Depth, Form, Forms, Op, recipe
from ..values import Domain, Work


@recipe("Add Sub Mul", Work.COMPUTES, legacy=True)
def ring(op: Op) -> Forms:
    return binary(op, undefined=[Reason.INTEGER_OVERFLOW] * op.dtype.is_integer)


@recipe("Div", Work.COMPUTES, legacy=True)
def div(op: Op) -> Forms:
    undefined = [Reason.DIVISION_BY_ZERO] + [Reason.INTEGER_OVERFLOW] * op.dtype.is_signed
    return binary(op, ANY, Domain(nonzero=True), undefined=undefined if op.dtype.is_integer else [])


@recipe("Max Min", Work.ORDERS, legacy=True)
def extreme(op: Op) -> Forms:
    return variadic(op)


@recipe("Pow", Work.COMPUTES, minor=Depth.VALUES, legacy=True)
def power(op: Op) -> Forms:
    base, exponent = op.dtype, op.input_type(1).dtype
    if base.is_float:
        yield from binary(op, Domain(low=0) if exponent.is_float else ANY, ANY)
    else:
        undefined = [Reason.INTEGER_OVERFLOW] + [Reason.FRACTIONAL_INTEGER] * exponent.is_signed
        yield from binary(op, Domain(-100, 100, nonzero=True), Domain(0, 4), undefined=undefined)
        bases, exponents = _powers_that_fit(base)
        yield Form("large-results", Given(bases, fed=True), Given(exponents, fed=True), depth=Depth.VALUES)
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
