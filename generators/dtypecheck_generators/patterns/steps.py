"""The patterns of several subjects share these steps, and these ways to put steps together."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from functools import partial, reduce
from typing import Any

from dtypecheck_reference.dtypes import FLOAT32

from .declaring import Pattern
from .formulas import Branching, Drawing, Formula, Step, Term

END = 2**63 - 1


def applying(op: str, *numbers: float | None, **keywords: object) -> Step:
    return lambda g, x: g.node(op, x, *numbers, **keywords)


def reshaping(*shape: int, **attributes: object) -> Step:
    return applying("Reshape", shape=list(shape), **attributes)


def resizing(scales: list[float], **attributes: object) -> Step:
    return lambda g, x: g.Resize(x, None, g.setting(scales, FLOAT32), **attributes)


def in_turn(*steps: Step) -> Step:
    return lambda g, x: reduce(lambda y, step: step(g, y), steps, x)


def chain(shape: Sequence[int], *steps: Step) -> Drawing:
    return lambda g: in_turn(*steps)(g, g.input(*shape))


def chains(shape: Sequence[int], steps: Mapping[str, Branching]) -> dict[str, Drawing]:
    """Draws each step by itself, on an input of this shape."""

    def draw(step: Branching, g: Formula) -> Term | Sequence[Term]:
        return step(g, g.input(*shape))

    return {name: partial(draw, step) for name, step in steps.items()}


def slicing(start: int, end: int, axis: int = 1, step: int | None = 1) -> Step:
    steps = {} if step is None else {"steps": [step]}
    return applying("Slice", starts=[start], ends=[end], axes=[axis], **steps)


def unsqueezing(*axes: int) -> Step:
    return applying("Unsqueeze", axes=list(axes))


def extent(g: Formula, x: Term, axis: int) -> Term:
    """Computes `x.size(axis)`, as a list of one."""
    return g.Unsqueeze(g.Gather(g.Shape(x), g.setting(axis), axis=0), axes=[0])


FUSED_ACTIVATIONS: dict[str, Step] = {
    "Relu": applying("Relu"),
    "Clip": applying("Clip", 0, 6),
    "LeakyRelu": applying("LeakyRelu", alpha=0.25),
    "Sigmoid": applying("Sigmoid"),
    "Tanh": applying("Tanh"),
    "HardSigmoid": applying("HardSigmoid", alpha=0.25, beta=0.375),
}


def batch_norm(g: Formula, x: Term, channels: int, **attributes: Any) -> Term:
    scale, bias, mean = (g.weight(channels) for _ in range(3))
    return g.BatchNormalization(x, scale, bias, mean, g.weight(channels, low=0.5), **attributes)


# This is so large that a fusion which loses it, or puts it elsewhere, changes the result.
EPSILON = 0.25


def standardised(
    g: Formula,
    x: Term,
    axes: Sequence[int] = (-1,),
    spread_axes: Sequence[int] | None = None,
    square: Step = lambda g, x: g.Pow(x, 2),
    centred_twice: bool = False,
    **keywords: Any,
) -> Term:
    """Spells out a layer normalisation without its scale and bias."""
    mean = g.ReduceMean(x, axes=axes, **keywords)
    centred = x - mean
    variance = g.ReduceMean(square(g, centred), axes=spread_axes or axes, **keywords)
    return (x - mean if centred_twice else centred) / g.Sqrt(variance + EPSILON)


def affine_layer_norm(g: Formula, x: Term, width: int) -> Term:
    centred = x - g.ReduceMean(x, axes=[-1])
    variance = g.ReduceMean(g.Pow(centred, 2), axes=[-1])
    return centred / g.Sqrt(variance + 1e-3) * g.weight(width) + g.weight(width)


def pairs(firsts: Mapping[str, Step], seconds: Mapping[str, Step], **options: Any) -> dict[str, Pattern]:
    """Makes a pattern of each first step followed by each second one."""
    return {
        f"{a}+{b}": Pattern(partial(both_steps, first, second), **options)
        for (a, first), (b, second) in itertools.product(firsts.items(), seconds.items())
    }


def both_steps(first: Step, second: Step, g: Formula) -> Term:
    return second(g, first(g, g.input(2, 4, 6)))
