"""A product or a convolution with what optimisers fold into it, and activations that they recognise."""

from __future__ import annotations

import itertools
import math
from functools import partial

from ..values.classes import Work
from .declaring import FLOATS, Pattern, family
from .sketches import Drawing, Sketch, Step, Wire, applying

_ACTIVATIONS: dict[str, Step] = {
    "Relu": applying("Relu"),
    "Clip": applying("Clip", 0, 6),
    "LeakyRelu": applying("LeakyRelu", alpha=0.25),
    "Sigmoid": applying("Sigmoid"),
    "Tanh": applying("Tanh"),
    "HardSigmoid": applying("HardSigmoid", alpha=0.25, beta=0.375),
}


def _conv(g: Sketch, x: Wire, **attributes: object) -> Wire:
    return g.Conv(x, g.weight(3, 2, 2, 2, low=-1, high=1), g.weight(3), **attributes)


def _batch_norm(g: Sketch, x: Wire) -> Wire:
    return g.BatchNormalization(x, g.weight(3), g.weight(3), g.weight(3), g.weight(3, low=0.5), epsilon=0.125)


@family
def conv_then() -> dict[str, Pattern]:
    steps: dict[str, Step] = {
        **_ACTIVATIONS,
        "Add": lambda g, y: y + g.weight(3, 1, 1),
        "AddAlongWidth": lambda g, y: y + g.weight(3),
        "Mul": lambda g, y: y * g.weight(3, 1, 1),
        "MulAlongWidth": lambda g, y: y * g.weight(3),
        "MulScalar": lambda g, y: y * g.weight(),
        "AddRelu": lambda g, y: g.Relu(y + g.input(1, 3, 3, 3)),
        "BatchNormalization": _batch_norm,
    }

    def draw(step: Step, g: Sketch) -> Wire:
        return step(g, _conv(g, g.input(1, 2, 4, 4)))

    return {name: Pattern(partial(draw, step), FLOATS) for name, step in steps.items()}


@family
def pad_then() -> dict[str, Pattern]:
    """Explicit padding is data: it counts in a mean, and its zeros can be a maximum."""
    window = {"kernel_shape": [2, 2]}
    steps: dict[str, Step] = {
        "Conv": _conv,
        "PaddedConv": partial(_conv, pads=[1, 0, 0, 1]),
        "MaxPool": applying("MaxPool", **window),
        "AveragePool": applying("AveragePool", **window),
        "PaddedAveragePool": applying("AveragePool", pads=[1, 1, 0, 0], **window),
        "CountingAveragePool": applying("AveragePool", count_include_pad=1, **window),
    }
    pads: dict[str, Step] = {
        "zeros": applying("Pad", pads=[0, 0, 1, 1, 0, 0, 1, 0]),
        "ones": lambda g, x: g.Pad(x, g.setting([0, 0, 1, 1, 0, 0, 1, 0]), g.number(1)),
        "edge": applying("Pad", pads=[0, 0, 1, 1, 0, 0, 1, 0], mode="edge"),
    }

    def draw(pad: Step, step: Step, g: Sketch) -> Wire:
        return step(g, pad(g, g.input(1, 2, 3, 4)))

    return {
        f"{kind},{name}": Pattern(partial(draw, pad, step), values=("ordinary", "negative"))
        for (kind, pad), (name, step) in itertools.product(pads.items(), steps.items())
    }


@family
def product() -> dict[str, Pattern]:
    draws: dict[str, Drawing] = {
        "bias": lambda g: g.input(5, 3) @ g.weight(3, 7) + g.weight(7),
        "bias-first": lambda g: g.weight(5, 1) + g.input(5, 3) @ g.weight(3, 7),
        "bias-of-batches": lambda g: g.input(2, 5, 3) @ g.weight(3, 7) + g.weight(7),
        "bias-of-higher-rank": lambda g: g.input(5, 3) @ g.weight(3, 7) + g.weight(2, 1, 7),
        "scaled-after": lambda g: (g.input(5, 3) @ g.weight(3, 7)) * g.weight(),
        "scaled-before": lambda g: (g.input(5, 3) * g.weight()) @ g.weight(3, 7),
        "divided-after": lambda g: (g.input(5, 3) @ g.weight(3, 7)) / 3,
        "divided-before": lambda g: (g.input(5, 3) / 3) @ g.weight(3, 7),
        "transposed-left": lambda g: g.Transpose(g.input(3, 5)) @ g.weight(3, 7),
        "transposed-right": lambda g: g.input(2, 5, 3) @ g.Transpose(g.input(2, 7, 3), perm=[0, 2, 1]),
        "transposed-batch": lambda g: g.Transpose(g.input(5, 2, 3), perm=[1, 0, 2]) @ g.input(2, 3, 7),
        "transposed-by-vector": lambda g: g.Transpose(g.input(3, 3)) @ g.weight(3),
        "twice": lambda g: g.input(5, 3) @ g.weight(3, 2) @ g.weight(2, 7),
        "gemm-transposed": lambda g: g.Transpose(
            g.Gemm(g.Transpose(g.input(3, 5)), g.weight(7, 3), transB=1)
        ),
        "gemm-sum": lambda g: g.Sum(g.Gemm(g.input(5, 3), g.weight(3, 7), alpha=2.0), g.weight(7)),
        "batch-norm": lambda g: _batch_norm(g, g.input(5, 4) @ g.weight(4, 3)),
    }

    def activated(step: Step, g: Sketch) -> Wire:
        return step(g, g.Gemm(g.input(5, 3), g.weight(3, 7), g.weight(7)))

    draws |= {f"gemm-{name}": partial(activated, step) for name, step in _ACTIVATIONS.items()}
    return {name: Pattern(draw) for name, draw in draws.items()}


@family
def activation() -> dict[str, Pattern]:
    steps: dict[str, Step] = {
        "swish": lambda g, x: x * g.Sigmoid(x),
        "quick-gelu": lambda g, x: x * g.Sigmoid(x * 1.702),
        "hard-swish": lambda g, x: x * g.Clip(x + 3, 0, 6) / 6,
        "gated-hard-sigmoid": lambda g, x: x * g.HardSigmoid(x, alpha=0.25),
        "mish": lambda g, x: x * g.Tanh(g.Softplus(x)),
        "softplus": lambda g, x: g.Log(g.Exp(x) + 1),
        "leaky-relu": lambda g, x: g.Max(x, x * 0.125),
        "steep-leaky-relu": lambda g, x: g.Max(x, x * 2),
        "softmax": lambda g, x: (powers := g.Exp(x)) / g.ReduceSum(powers, axes=[-1]),
        "biased-softmax": lambda g, x: g.Softmax(x + g.weight(19)),
        "normalise": lambda g, x: x / g.Sqrt(g.ReduceSum(x * x, axes=[-1])),
        "root-of-square": lambda g, x: g.Sqrt(g.Pow(x, 2)),
        "inverse-root": lambda g, x: 1 / g.Sqrt(g.Abs(x)),
        "multiply-add": lambda g, x: x * g.weight(19) + g.weight(3, 1),
    }

    def draw(step: Step, g: Sketch) -> Wire:
        return step(g, g.input(3, 19))

    return {name: Pattern(partial(draw, step), values=("mixed", "full")) for name, step in steps.items()}


@family
def folded() -> dict[str, Pattern]:
    """A node of constants, whose result meets an input: optimisers compute it with code of their own."""

    def draw(op: str, arity: int, g: Sketch) -> Wire:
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
