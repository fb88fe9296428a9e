from __future__ import annotations

from ..pointwise import unary
from ..recipes import Forms, Op, recipe
from ..values import Work


@recipe("Relu", Work.ORDERS, legacy=True)
def relu(op: Op) -> Forms:
    return unary(op)
