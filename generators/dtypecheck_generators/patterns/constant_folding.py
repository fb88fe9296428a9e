"""Draws nodes whose inputs are all constants, which optimisers compute with code of their own."""

from __future__ import annotations

import math
from functools import partial

from ..values.classes import Work
from .declaring import Pattern, family
from .formulas import Formula, Term


@family
def folded() -> dict[str, Pattern]:
    """Each result is joined to an input, so that the graph still has a node to run."""

    def draw(op: str, arity: int, g: Formula) -> Term:
        operands = [g.weight(37, low=0 if op == "Sqrt" else -math.inf, nonzero=n > 0) for n in range(arity)]
        result = g.node(op, *operands, **({"fmod": 1} if op == "Mod" and g.dtype.is_float else {}))
        return g.Concat(result, g.input(1, dtype=result.dtype), axis=0)

    arities = dict.fromkeys(("Add", "Sub", "Mul", "Div", "Mod", "Max", "Min", "Equal", "Less"), 2)
    arities |= dict.fromkeys(("Neg", "Abs", "Sqrt", "Floor", "ReduceSum", "ReduceMax"), 1)
    orders = ("Max", "Min", "Equal", "Less", "Abs", "Floor", "ReduceMax")
    return {
        op: Pattern(
            partial(draw, op, arity),
            work=Work.ORDERS if op in orders else Work.COMPUTES,
            stagings=["constant"],
        )
        for op, arity in arities.items()
    }
