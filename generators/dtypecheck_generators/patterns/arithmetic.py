"""Draws arithmetic that optimisers regroup, cancel or drop, and graphs for which they must not."""

from __future__ import annotations

from functools import partial

import numpy as np

from dtypecheck_reference.dtypes import BOOL, FLOAT64, INT32

from ..values.classes import Work
from .declaring import ARITHMETIC, FLOATS, NUMBERS, Pattern, family, rewrites
from .formulas import Branching, Formula, Step, Term
from .steps import applying, both_steps, chains, pairs

_WITH_A_CONSTANT = {
    "Add": applying("Add", 3),
    "Sub": applying("Sub", 5),
    "Mul": applying("Mul", 3),
    "Div": applying("Div", 7),
    "Max": applying("Max", 1),
    "Min": applying("Min", 2),
}

_INVERSES = [
    ("Exp", "Log"), ("Log", "Exp"), ("Reciprocal", "Reciprocal"), ("Sqrt", "Reciprocal"), ("Softmax", "Log"),
    ("Sigmoid", "Log"), ("Floor", "Ceil"), ("Round", "Floor"), ("Softplus", "Tanh"), ("Sign", "Abs"),
]  # fmt: skip


@family
def constant_pair() -> dict[str, Pattern]:
    """Two steps with constants tempt an optimiser to merge the constants."""
    return pairs(_WITH_A_CONSTANT, _WITH_A_CONSTANT)


@family
def function_pair() -> dict[str, Pattern]:
    draws = {f"{a}+{b}": partial(both_steps, applying(a), applying(b)) for a, b in _INVERSES}
    return {name: Pattern(draw, FLOATS, values=("mixed", "full")) for name, draw in draws.items()}


@family
def neutral() -> dict[str, Pattern]:
    """These steps change nothing, or nearly nothing, so optimisers drop them."""
    steps: dict[str, Step] = {
        "plus-zero": lambda g, x: x + 0,
        "minus-zero": lambda g, x: x - 0,
        "zero-minus": lambda g, x: 0 - x,
        "times-one": lambda g, x: x * 1,
        "times-zero": lambda g, x: x * 0,
        "over-one": lambda g, x: x / 1,
        "one-over": lambda g, x: 1 / x * g.input(6),
        "to-the-first": lambda g, x: g.Pow(x, 1),
        "minus-itself": lambda g, x: x - x,
        "over-itself": lambda g, x: x / x,
        "equals-itself": lambda g, x: g.Equal(x, x),
        "plus-zeros-that-broadcast": lambda g, x: x + g.number([[[[0]]], [[[0]]]]),
        "times-one-of-higher-rank": lambda g, x: x * g.number([[[[1]]]]),
        "times-nearly-one": lambda g, x: (
            x * (1 + 2.0 ** (8 - g.dtype.precision) if g.dtype.bits > 16 else 1.0625)
        ),
        "plus-nearly-zero": lambda g, x: x + g.dtype.smallest_normal * 16,
        "same-cast": lambda g, x: x.to(g.dtype),
        "same-shape": lambda g, x: g.Expand(g.Reshape(x, shape=[2, 4, 6]), shape=[1, 6]),
        "whole-slice": applying("Slice", starts=[0], ends=[2**62], axes=[1]),
        "strided-slice": applying("Slice", starts=[0], ends=[2**63 - 1], axes=[1], steps=[2]),
        "dropout": applying("Dropout"),
        "clip-to-limits": lambda g, x: g.Clip(x, g.dtype.min, g.dtype.max),
        "always-true": lambda g, x: g.Where(g.number(True, BOOL), x, g.input(3, 1, 1, 1)),
    }
    floats_only = ("times-nearly-one", "plus-nearly-zero")
    return {
        name: Pattern(
            partial(_between_others, step),
            FLOATS if name in floats_only else NUMBERS,
            Work.ORDERS,
            ("mixed", "special"),
            ["constant"],
        )
        for name, step in steps.items()
    }


def _between_others(step: Step, g: Formula) -> Term:
    """Puts the step between Transposes, since optimisers often spare a graph's first and last nodes."""
    return g.Transpose(step(g, g.Transpose(g.input(6, 4, 2))))


@family
def regrouped() -> dict[str, Pattern]:
    def divisor(g: Formula, *shape: int) -> Term:
        return g.input(*shape, low=1, steady=True)

    def expanded(shape: list[int], other: tuple[int, ...], g: Formula, x: Term) -> Term:
        return g.Expand(x, shape=shape) - g.input(*other)

    canonical: dict[str, Branching] = {
        "shift-then-scale": lambda g, x: (x + g.weight(3)) * g.weight(2, 1),
        "scales": lambda g, x: x * g.weight(3) * g.weight(2, 1),
        "common-factor": lambda g, x: x * g.weight(3) + x * g.weight(3),
        "times-reciprocal": lambda g, x: x * (1 / divisor(g, 2, 3)),
        "minus-negated": lambda g, x: x - g.Neg(g.input(3)),
        "cast-like": lambda g, x: x * g.CastLike(g.number([2.75, -1.5, 3], FLOAT64), x),
        "square": lambda g, x: g.Pow(x, 2),
        "expanded-operand": partial(expanded, [2, 2, 3], (2, 1, 3)),
        "zeros-of-shape": lambda g, x: x + g.ConstantOfShape(g.Shape(x), value=np.zeros(1, g.dtype.numpy)),
    }
    near_misses: dict[str, Branching] = {
        "number-minus-twice": lambda g, x: 3 - (5 - x),
        "number-over-twice": lambda g, x: x + 3 / (20 / divisor(g, 3)),
        "ones-widen-reciprocal": lambda g, x: g.number([[[1]], [[1]]]) / divisor(g, 3) * x,
        "reciprocal-squared": lambda g, x: x + (y := 1 / divisor(g, 3)) * y,
        "one-of-several-over": lambda g, x: g.number([1, 2, 3]) / divisor(g, 3) * x,
        "partly-zero": lambda g, x: g.Neg(x + g.number([0, 0, 2])),
        "partly-one": lambda g, x: g.Neg(x * g.number([1, 1, 2])),
        "plus-nothing": lambda g, x: g.Neg(g.Unsqueeze(x, axes=[-1]) + g.weight(0)),
        "one-over-is-not-neutral": lambda g, x: x + g.Neg(1 / divisor(g, 3)),
        "cast-like-twice": lambda g, x: g.CastLike(g.CastLike(divisor(g, 3), g.weight(0, dtype=INT32)), x),
        "power-zero": lambda g, x: g.Neg(g.Pow(x, 0)),
        "power-of-power": lambda g, x: g.Pow(g.Pow(x, 2), 0.5),
        "power-widens": lambda g, x: g.Pow(x, g.number([[[2]], [[2]]])),
        "expansion-needed": partial(expanded, [2, 2, 3], (1, 3)),
        "expansion-raises-rank": partial(expanded, [1, 1, 2, 3], (2, 3)),
        "both-expanded": lambda g, x: g.Expand(x, shape=[2, 1, 1]) * g.Expand(g.input(3), shape=[2, 1, 1]),
        "expanded-slope": lambda g, x: g.PRelu(g.Expand(g.input(3), shape=[2, 3]), x),
        "expanded-remainder": lambda g, x: g.Mod(
            g.Expand(x, shape=[2, 3]), divisor(g, 2, 3), fmod=int(g.dtype.is_float)
        ),
    }
    return rewrites(ARITHMETIC, chains((2, 3), canonical), chains((2, 3), near_misses), values=["ordinary"])
