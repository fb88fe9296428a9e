from __future__ import annotations

from dtypecheck_reference.allowed import Reason

from ..pointwise import unary
from ..recipes import Forms, Op, recipe
from ..values import Domain, Work


@recipe("Sqrt", Work.COMPUTES, legacy=True)
def not_negative(op: Op) -> Forms:
    return unary(op, Domain(low=0))


@recipe("Erf", Work.COMPUTES)
def everywhere(op: Op) -> Forms:
    return unary(op, undefined=[Reason.FRACTIONAL_INTEGER] * op.dtype.is_integer)
