"""Adjacent operators that optimisers fuse, reorder, cancel or drop."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from functools import partial
from typing import Any

from dtypecheck_reference.dtypes import (
    BOOL,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT8,
    INT32,
    INT64,
    STRING,
    UINT8,
    UINT64,
)

from ..values.classes import Work
from .declaring import FLOATS, NUMBERS, Pattern, family
from .sketches import Drawing, Sketch, Step, Wire, applying

_WITH_A_CONSTANT = {
    "Add": applying("Add", 3),
    "Sub": applying("Sub", 5),
    "Mul": applying("Mul", 3),
    "Div": applying("Div", 7),
    "Max": applying("Max", 1),
    "Min": applying("Min", 2),
}
_CLAMPS: dict[str, Step] = {
    "Relu": applying("Relu"),
    "Clip": applying("Clip", 1, 3),
    "ClipBelowZero": applying("Clip", -3, -1),
    "ClipAroundZero": applying("Clip", -2, 2),
    "ClipMaxOnly": lambda g, x: g.Clip(x, None, 2),
    "Abs": applying("Abs"),
    "Neg": applying("Neg"),
}
_INVERSES = [
    ("Exp", "Log"), ("Log", "Exp"), ("Reciprocal", "Reciprocal"), ("Sqrt", "Reciprocal"), ("Softmax", "Log"),
    ("Sigmoid", "Log"), ("Floor", "Ceil"), ("Round", "Floor"), ("Softplus", "Tanh"), ("Sign", "Abs"),
]  # fmt: skip
_MOVES: dict[str, Step] = {
    "Transpose": applying("Transpose", perm=[1, 2, 0]),
    "TransposeBack": applying("Transpose", perm=[2, 0, 1]),
    "Reshape": applying("Reshape", shape=[0, -1, 2]),
    "Slice": applying("Slice", starts=[1], ends=[2**62], axes=[2]),
    "Reverse": applying("Slice", starts=[-1], ends=[-(2**62)], axes=[2], steps=[-1]),
    "Gather": lambda g, x: g.Gather(x, g.setting([1, 0, -1, 1]), axis=1),
    "Concat": lambda g, x: g.Concat(x, x, axis=1),
    "Pad": applying("Pad", pads=[0, 1, 0, 0, 1, 2]),
    "Tile": applying("Tile", repeats=[1, 1, 2]),
    "UnsqueezeSqueeze": lambda g, x: g.Squeeze(g.Unsqueeze(x, axes=[0, 2]), axes=[2, 0]),
}
_AFTER_A_TRANSPOSE: dict[str, Step] = {
    "ReduceSum": applying("ReduceSum", axes=[1], keepdims=0),
    "ReduceMax": applying("ReduceMax", axes=[0, 2]),
    "ArgMax": applying("ArgMax", axis=1),
    "Softmax": applying("Softmax", axis=1),
    "Add": lambda g, x: x + g.weight(2),
    "Where": lambda g, x: g.Where(g.weight(4, 1, 2, dtype=BOOL), x, g.weight(6, 1)),
    "Shape": applying("Shape"),
}


@family
def constant_pair() -> dict[str, Pattern]:
    """Two steps with constants, which tempt an optimiser to merge the constants."""
    return _pairs(_WITH_A_CONSTANT, _WITH_A_CONSTANT)


@family
def clamp_pair() -> dict[str, Pattern]:
    return _pairs(_CLAMPS, _CLAMPS, work=Work.ORDERS, stagings=["constant"])


@family
def function_pair() -> dict[str, Pattern]:
    draws = {f"{a}+{b}": partial(_both, applying(a), applying(b)) for a, b in _INVERSES}
    return {name: Pattern(draw, FLOATS, values=("mixed", "full")) for name, draw in draws.items()}


@family
def movement_pair() -> dict[str, Pattern]:
    """Movement goes by element size, so one type of each size and kind stands for the rest."""
    dtypes = [BOOL, INT8, FLOAT16, FLOAT32, INT64, STRING]
    return _pairs(_MOVES, _MOVES, dtypes=dtypes, work=Work.MOVES, stagings=["constant"])


@family
def transpose_pushed() -> dict[str, Pattern]:
    dtypes = [UINT8, INT32, INT64, UINT64, FLOAT16, FLOAT32, FLOAT64]
    return _pairs({"Transpose": _MOVES["Transpose"]}, _AFTER_A_TRANSPOSE, dtypes=dtypes)


@family
def neutral() -> dict[str, Pattern]:
    """Steps that change nothing, or nearly nothing, and that optimisers drop."""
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


@family
def negated() -> dict[str, Pattern]:
    """Not is folded into its neighbours, which is wrong where NaN makes both a < b and a >= b false."""

    def compare(op: str, g: Sketch) -> Wire:
        return g.Not(g.node(op, g.input(37), g.input(37)))

    def choose(g: Sketch) -> Wire:
        return g.Where(g.Not(g.input(37, dtype=BOOL)), g.input(37), g.weight(1))

    draws: dict[str, Drawing] = {
        op: partial(compare, op) for op in ("Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual")
    }
    return {
        name: Pattern(draw, NUMBERS, Work.ORDERS, ("mixed", "special", "ties"))
        for name, draw in {**draws, "Where": choose}.items()
    }


def _pairs(firsts: Mapping[str, Step], seconds: Mapping[str, Step], **options: Any) -> dict[str, Pattern]:
    pairs = itertools.product(firsts.items(), seconds.items())
    return {
        f"{a}+{b}": Pattern(partial(_both, first, second), **options) for (a, first), (b, second) in pairs
    }


def _both(first: Step, second: Step, g: Sketch) -> Wire:
    return second(g, first(g, g.input(2, 4, 6)))


def _between_others(step: Step, g: Sketch) -> Wire:
    """A node that touches the graph's inputs or outputs is often left alone."""
    return g.Transpose(step(g, g.Transpose(g.input(6, 4, 2))))
