"""Draws Where, Not, comparisons, and nodes that only pass a value on, which optimisers simplify."""

from __future__ import annotations

from functools import partial

from dtypecheck_reference.dtypes import BOOL, FLOAT32, INT64

from ..values.classes import Work
from .declaring import NUMBERS, ORDERED, Pattern, family, rewrites
from .formulas import Branching, Drawing, Formula, Term
from .steps import chains


@family
def selected() -> dict[str, Pattern]:
    def flags(g: Formula, *shape: int) -> Term:
        return g.input(*shape, dtype=BOOL)

    def shared_not(g: Formula, x: Term) -> list[Term]:
        unset = g.Not(flags(g, 3, 4))
        return [g.Where(unset, x, g.weight(4)), g.Where(unset, g.weight(4), x), g.And(unset, flags(g, 4))]

    canonical: dict[str, Branching] = {
        "nested": lambda g, x: g.Where(c := flags(g, 4), g.Where(c, x, g.input(4)), g.input(3, 1)),
        "not-twice": lambda g, x: g.Where(g.Not(g.Not(flags(g, 4))), x, g.weight()),
        "mask-as-number": lambda g, x: g.Where(g.Equal(flags(g, 3, 4).to(INT64), 0), g.weight(), x),
        "dropout": lambda g, x: g.Transpose(g.Dropout(x, g.number(0.5, FLOAT32), g.number(False, BOOL))),
    }
    near_misses: dict[str, Branching] = {
        "not-shared": shared_not,
        "not-as-value": lambda g, x: g.Where(flags(g, 3, 4), g.Not(flags(g, 4)), g.Less(x, 1)),
        "not-as-all": lambda g, x: g.Where(c := g.Not(g.Less(x, 1)), c, flags(g, 4)),
        "same-branches-widen": lambda g, x: g.Where(flags(g, 2, 1, 1), x, x),
        "always-false-widens": lambda g, x: g.Where(g.number([False] * 4, BOOL), x, g.input(1)),
        "and-true-widens": lambda g, x: g.And(g.Less(x, 1), g.number([[[True]], [[True]]], BOOL)),
        "or-true": lambda g, x: g.Or(g.Less(x, 1), g.number(True, BOOL)),
        "dropout-mask": lambda g, x: [g.Transpose(y) for y in g.several(2, "Dropout", x)],
        "dropout-of-none": lambda g, x: g.several(
            2, "Dropout", x, g.number(0, FLOAT32), g.number(True, BOOL)
        ),
        "identity-twice": lambda g, x: [g.Identity(y := g.Transpose(x)), g.Identity(y)],
        "identity-of-input": lambda g, x: [y := g.Identity(x), g.Identity(y), g.Identity(g.weight(2))],
    }
    return rewrites(ORDERED, chains((3, 4), canonical), chains((3, 4), near_misses))


@family
def negated() -> dict[str, Pattern]:
    """Not is folded into its neighbours, which is wrong where NaN makes both a < b and a >= b false."""

    def compare(op: str, g: Formula) -> Term:
        return g.Not(g.node(op, g.input(37), g.input(37)))

    def choose(g: Formula) -> Term:
        return g.Where(g.Not(g.input(37, dtype=BOOL)), g.input(37), g.weight(1))

    draws: dict[str, Drawing] = {
        op: partial(compare, op) for op in ("Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual")
    }
    return {
        name: Pattern(draw, NUMBERS, Work.ORDERS, ("mixed", "special", "ties"))
        for name, draw in {**draws, "Where": choose}.items()
    }
