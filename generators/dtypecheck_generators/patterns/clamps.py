"""Draws chains of Clip, Relu, Min and Max, which optimisers merge into one Clip."""

from __future__ import annotations

from ..values.classes import Work
from .declaring import ORDERED, Pattern, family, rewrites
from .formulas import Step
from .steps import applying, chains, in_turn, pairs

_CLAMPS: dict[str, Step] = {
    "Relu": applying("Relu"),
    "Clip": applying("Clip", 1, 3),
    "ClipBelowZero": applying("Clip", -3, -1),
    "ClipAroundZero": applying("Clip", -2, 2),
    "ClipMaxOnly": lambda g, x: g.Clip(x, None, 2),
    "Abs": applying("Abs"),
    "Neg": applying("Neg"),
}


@family
def clamp_pair() -> dict[str, Pattern]:
    return pairs(_CLAMPS, _CLAMPS, work=Work.ORDERS, stagings=["constant"])


@family
def bounds() -> dict[str, Pattern]:
    """Two bounds merge into one Clip only while their ranges overlap."""

    canonical: dict[str, Step] = {
        "min-of-max": in_turn(applying("Max", 1), applying("Min", 3)),
        "clips-overlap": in_turn(applying("Clip", 0, 2), applying("Clip", 1, 3)),
        "clips-one-sided": in_turn(applying("Clip", 1), lambda g, x: g.Clip(x, None, 3)),
        "where-clamps": lambda g, x: g.Where(g.Less(x, 1), g.number(1), x),
    }
    near_misses: dict[str, Step] = {
        "clips-apart-rising": in_turn(applying("Clip", 0, 1), applying("Clip", 2, 3)),
        "clips-apart-falling": in_turn(applying("Clip", 2, 3), applying("Clip", 0, 1)),
        "min-below-max": in_turn(applying("Max", 3), applying("Min", 1)),
        "max-above-min": in_turn(applying("Min", 1), applying("Max", 3)),
        "max-of-several": in_turn(applying("Max", 1, 2), applying("Min", 4, 3)),
        "max-of-each": lambda g, x: g.Min(g.Max(x, g.weight(7)), g.weight(3, 1)),
        "max-of-one": in_turn(applying("Max"), applying("Max", 1)),
        "relu-clip-unbounded": in_turn(applying("Relu"), applying("Clip")),
        "relu-clip-min-fed": lambda g, x: g.Clip(g.Relu(x), g.input(low=-3, high=-1, steady=True), 3),
        "relu-clip-max-fed": lambda g, x: g.Clip(g.Relu(x), -1, g.input(low=1, steady=True)),
        "relu-clip-min-computed": lambda g, x: g.Clip(g.Relu(x), g.Abs(g.number(-1)), 3),
        "relu-clips-share-min": lambda g, x: g.Clip(g.Relu(x), low := g.number(-2), 3) - g.Clip(x, low, 1),
        "relu-clip-crossed": in_turn(applying("Relu"), applying("Clip", 3, 1)),
    }
    return rewrites(ORDERED, chains((3, 7), canonical), chains((3, 7), near_misses))
