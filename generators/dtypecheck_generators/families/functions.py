from __future__ import annotations

import math

from dtypecheck_reference.allowed import Reason

from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.pointwise import ANY, around, exponential_range, unary
from ..values.classes import Domain, Work

_DOMAINS = {
    "Sqrt": Domain(low=0),
    "Log": Domain(low=0, nonzero=True),
    "Log1p": Domain(low=-1),
    "Asin": Domain(-1, 1),
    "Acos": Domain(-1, 1),
    "Atanh": Domain(-1, 1),
    "Acosh": Domain(low=1),
}


@recipe("Sqrt Atan Asinh", Work.COMPUTES, legacy=True)
def smooth(op: Op) -> Forms:
    return unary(op, _DOMAINS.get(op.name, ANY))


@recipe("Erf", Work.COMPUTES)
def erf(op: Op) -> Forms:
    return unary(op, undefined=[Reason.FRACTIONAL_INTEGER] if op.dtype.is_integer else [])


@recipe("Exp Expm1 Sinh Cosh", Work.COMPUTES, legacy=True)
def exponential(op: Op) -> Forms:
    yield from unary(op)
    yield Form("range", exponential_range(op.dtype))


@recipe("Log Log1p Asin Acos Atanh Acosh", Work.COMPUTES, legacy=True)
def sensitive_near_one(op: Op) -> Forms:
    domain = _DOMAINS[op.name]
    yield from unary(op, domain)
    offsets = [math.ldexp(1.3, -bits) for bits in range(1, op.dtype.precision)]
    points = [sign * (1 + side * offset) for sign in (1, -1) for side in (1, -1) for offset in offsets]
    yield Form("near-one", around([x for x in points if domain.low < x < domain.high], op.dtype, steps=0))


@recipe("Sin Cos Tan", Work.COMPUTES)
def periodic(op: Op) -> Forms:
    yield from unary(op)
    turns = [*range(-8, 9), 21, 100, 226, 1001, 20_000]
    yield Form("quarter-turns", around([count * math.pi / 2 for count in turns if count], op.dtype))
