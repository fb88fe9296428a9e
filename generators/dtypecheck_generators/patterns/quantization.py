"""Puts QuantizeLinear and DequantizeLinear around operators, so that optimisers fuse, move or drop them."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

from dtypecheck_reference.dtypes import (
    BOOL,
    FLOAT16,
    FLOAT32,
    INT8,
    INT16,
    INT32,
    INT64,
    UINT8,
    UINT16,
    DType,
)

from ..recipes.operands import Indices
from ..values.classes import Work
from .declaring import Pattern, family
from .formulas import Branching, Drawing, Formula, Step, Term
from .quantizers import CHANNEL_SCALES, COARSE, FINE, Quantizer, byte_rewrites, reals_of
from .steps import applying

_QUANTISED = (INT8, UINT8, INT16, UINT16)
_WINDOW = {"kernel_shape": [2, 2]}

# With these scales few results lie near a tie. A negative one reverses the order of the integers.
_GRIDS = {
    "same": (Quantizer(0.0237, 3), Quantizer(0.0237, 3)),
    "rescaled": (Quantizer(0.0237, 3), Quantizer(0.0419, -5)),
    "shifted": (Quantizer(0.0237, 3), Quantizer(0.0237, -5)),
    "negative": (Quantizer(-0.0237), Quantizer(-0.0237)),
}

_OF_ONE: dict[str, Step] = {
    "Identity": applying("Identity"),
    "Transpose": applying("Transpose", perm=[0, 2, 3, 1]),
    "Reshape": applying("Reshape", shape=[5, -1]),
    "Gather": lambda g, x: g.Gather(x, g.setting([3, 0]), axis=3),
    "Slice": applying("Slice", starts=[1], ends=[4], axes=[3]),
    "Pad": applying("Pad", pads=[0, 0, 1, 0, 0, 0, 0, 1]),
    "Resize": lambda g, x: g.Resize(x, None, g.setting([1, 1, 2, 2], FLOAT32)),
    "MaxPool": applying("MaxPool", **_WINDOW),
    "AveragePool": applying("AveragePool", kernel_shape=[3, 3], pads=[1, 1, 1, 1], count_include_pad=1),
    "GlobalAveragePool": applying("GlobalAveragePool"),
    "ReduceMax": applying("ReduceMax", axes=[3]),
    "ReduceMin": applying("ReduceMin", axes=[3]),
    "ReduceMean": applying("ReduceMean", axes=[3]),
    "Relu": applying("Relu"),
    "Clip": applying("Clip", -1, 2),
    "LeakyRelu": applying("LeakyRelu", alpha=0.3),
    "Sigmoid": applying("Sigmoid"),
    "Tanh": applying("Tanh"),
    "Softmax": applying("Softmax"),
    "Abs": applying("Abs"),
    "Neg": applying("Neg"),
}

_OF_TWO: dict[str, tuple[tuple[int, ...], tuple[int, ...], Callable[[Formula, Term, Term], Term]]] = {
    "Add": ((3, 19), (19,), lambda g, a, b: a + b),
    "Sub": ((3, 19), (3, 19), lambda g, a, b: a - b),
    "Mul": ((3, 19), (3, 19), lambda g, a, b: a * b),
    "Max": ((3, 19), (3, 19), lambda g, a, b: g.Max(a, b)),
    "Concat": ((3, 7), (3, 4), lambda g, a, b: g.Concat(a, b, axis=1)),
    "Where": ((3, 7), (3, 7), lambda g, a, b: g.Where(g.input(3, 7, dtype=BOOL), a, b)),
    "MatMul": ((9, 3), (3, 7), lambda g, a, b: a @ b),
    "Gemm": ((9, 3), (7, 3), lambda g, a, b: g.Gemm(a, b, transB=1, alpha=0.5)),
    "Conv": ((1, 2, 4, 5), (3, 2, 2, 2), lambda g, a, b: g.Conv(a, b, pads=[1, 0, 0, 1])),
    "ConvTranspose": ((1, 2, 3, 3), (2, 3, 2, 2), lambda g, a, b: g.ConvTranspose(a, b)),
}


@family
def qdq() -> dict[str, Pattern]:
    def of_one(step: Step, before: Quantizer, after: Quantizer, g: Formula) -> Term:
        return after.quantised(g, step(g, before.dequantised(g, g.input(1, 3, 3, 5))))

    def of_two(op: str, before: Quantizer, after: Quantizer, g: Formula) -> Term:
        first, second, combine = _OF_TWO[op]
        other = before if op in ("Concat", "Where", "Max") else Quantizer(before.scale / 3)
        a, b = before.dequantised(g, g.input(*first)), other.dequantised(g, g.weight(*second))
        return after.quantised(g, combine(g, a, b))

    draws: dict[str, Callable[[Quantizer, Quantizer, Formula], Term]] = {
        op: partial(of_one, step) for op, step in _OF_ONE.items()
    }
    draws |= {op: partial(of_two, op) for op in _OF_TWO}
    return {
        f"{op},{kind}": Pattern(
            partial(draw, *grids),
            _QUANTISED,
            Work.ORDERS,
            ["full"],
            ["constant", "fed"] if kind == "rescaled" else ["constant"],
        )
        for (op, draw), (kind, grids) in itertools.product(draws.items(), _GRIDS.items())
    }


@family
def quantised() -> dict[str, Pattern]:
    fine, coarse = Quantizer(0.0119, 3), Quantizer(0.0419, -5)

    def floats(g: Formula) -> Term:
        return g.input(3, 19, dtype=FLOAT32, steady=True)

    def round_trip(g: Formula, grid: Quantizer, x: Term) -> Term:
        return grid.dequantised(g, grid.quantised(g, x))

    def biased_conv(g: Formula) -> Term:
        x, w = (
            fine.dequantised(g, g.input(1, 2, 4, 5)),
            Quantizer(0.015625).dequantised(g, g.weight(3, 2, 2, 2)),
        )
        scale = 0.0119 * 0.015625 * 4.0 ** (8 - g.dtype.bits)
        bias = g.DequantizeLinear(g.number([-700, 31, 2900], INT32), g.number(scale, FLOAT32))
        return coarse.quantised(g, g.Relu(g.Conv(x, w, bias)))

    def integer_product(g: Formula) -> Term:
        return g.MatMulInteger(g.input(5, 3), g.weight(3, 7)).to(FLOAT32) * 0.0119 + g.weight(
            7, dtype=FLOAT32
        )

    draws: dict[str, Drawing] = {
        "round-trip": lambda g: g.Neg(round_trip(g, fine, g.Neg(floats(g)))),
        "two-round-trips": lambda g: round_trip(g, fine, round_trip(g, coarse, floats(g))),
        "relu-first": lambda g: fine.quantised(g, g.Relu(floats(g))),
        "clip-first": lambda g: coarse.quantised(g, g.Clip(floats(g), -1, 2)),
        "half-first": lambda g: fine.quantised(g, floats(g).to(FLOAT16).to(FLOAT32)),
        "argmax-of-negative-scale": lambda g: g.ArgMax(Quantizer(-0.5).dequantised(g, g.input(9, 5)), axis=1),
        "weights-only": lambda g: floats(g) @ fine.dequantised(g, g.weight(19, 5)),
        "float-result": lambda g: fine.dequantised(g, g.input(5, 3)) @ coarse.dequantised(g, g.weight(3, 7)),
        "biased-conv": biased_conv,
        "integer-product": integer_product,
    }
    return {name: Pattern(draw, _QUANTISED, Work.ORDERS, ["full"]) for name, draw in draws.items()}


def _floats(g: Formula, *shape: int) -> Term:
    return g.input(*shape, dtype=FLOAT32, steady=True)


_MOVES: dict[str, Branching] = {
    "Transpose": applying("Transpose", perm=[0, 2, 3, 1]),
    "Reshape": applying("Reshape", shape=[2, 4, -1]),
    "Squeeze": applying("Squeeze", axes=[0]),
    "Unsqueeze": applying("Unsqueeze", axes=[0]),
    "Slice": applying("Slice", starts=[1], ends=[3], axes=[1]),
    "MaxPool": applying("MaxPool", kernel_shape=[2, 2]),
}

_OTHERS: dict[str, Branching] = {
    "Flatten": applying("Flatten"),
    "Expand": applying("Expand", shape=[2, 1, 1, 1]),
    "Tile": applying("Tile", repeats=[1, 1, 2, 1]),
    "DepthToSpace": applying("DepthToSpace", blocksize=2),
    "GatherElements": lambda g, x: g.GatherElements(x, g.operand(Indices((1, 2, 2, 3), 4), INT64), axis=1),
    "Split": lambda g, x: g.several(2, "Split", x, split=[1, 3], axis=1),
    "TopK": lambda g, x: g.several(2, "TopK", x, g.setting([2]), axis=1)[0],
    "Resize-linear": lambda g, x: g.Resize(x, None, g.setting([1, 1, 1, 2], FLOAT32), mode="linear"),
    "Softmax-of-channels": applying("Softmax", axis=1),
    "AveragePool-ceil": applying(
        "AveragePool", kernel_shape=[1, 2], strides=[1, 2], ceil_mode=1, count_include_pad=1
    ),
    "Where-number": lambda g, x: g.Where(g.input(2, 3, dtype=BOOL), x, reals_of(g, 0.711)),
    "Concat-rescaled": lambda g, x: g.Concat(x, COARSE.dequantised(g, g.input(1, 1, 2, 3)), axis=1),
}


@family
def quantisation_moved() -> dict[str, Pattern]:
    def grid(g: Formula, by_channel: bool) -> tuple[Term, Term]:
        if by_channel:
            return reals_of(g, [*CHANNEL_SCALES, 0.0311]), g.number([3, 100, 64, 0])
        return FINE.operands(g)

    def forwards(step: Branching, by_channel: bool, g: Formula) -> Any:
        return step(g, g.DequantizeLinear(g.input(1, 4, 2, 3), *grid(g, by_channel)))

    def backwards(step: Any, g: Formula) -> Term:
        return FINE.quantised(g, step(g, _floats(g, 1, 4, 2, 3)))

    def around(step: Branching, after: Quantizer, g: Formula) -> list[Term]:
        results = forwards(step, False, g)
        return [after.quantised(g, y) for y in ([results] if isinstance(results, Term) else results)]

    draws: dict[str, Drawing] = {}
    for name, step in _MOVES.items():
        draws[f"{name},forwards"] = partial(forwards, step, False)
        draws[f"{name},by-channel"] = partial(forwards, step, True)
        draws[f"{name},backwards"] = partial(backwards, step)
    for name, step in _OTHERS.items():
        draws[f"{name},same"] = partial(around, step, FINE)
        draws[f"{name},rescaled"] = partial(around, step, COARSE)
    varied = ("Transpose,by-channel", "MaxPool,forwards", "Reshape,backwards", "Split,same")
    return byte_rewrites({name: draws.pop(name) for name in varied}, draws)


@family
def requantised() -> dict[str, Pattern]:
    """A clamp before QuantizeLinear, or a pair of them, may go only if saturation does its work."""

    def clamped(step: Step, scale: float, above_least: int | None, g: Formula) -> Term:
        x = step(g, g.Neg(_floats(g, 3, 7)))  # a Clip that reads the graph's input stays
        zero = [] if above_least is None else [g.number(g.dtype.min + above_least)]
        return g.QuantizeLinear(x, reals_of(g, scale), *zero)

    def back(g: Formula, by_row: bool = False, target: DType | None = None) -> Term:
        scale = reals_of(g, CHANNEL_SCALES if by_row else 0.0237)
        zeros = [5] * 3 if by_row else 5
        reals = g.DequantizeLinear(g.input(3, 3), scale, g.number(zeros), axis=0)
        return g.Transpose(g.QuantizeLinear(reals, scale, g.number(zeros, target), axis=1))

    def twice(g: Formula, first: Quantizer, second: Quantizer) -> Term:
        x = first.dequantised(g, first.quantised(g, _floats(g, 3, 7)))
        return second.dequantised(g, second.quantised(g, x))

    relu, clip = applying("Relu"), applying("Clip", 0, 3)
    canonical: dict[str, Drawing] = {
        "relu": partial(clamped, relu, 0.0119, 0),
        "clip": partial(clamped, clip, 0.0117, 0),
        "back": back,
    }
    near_misses: dict[str, Drawing] = {
        "relu-no-zero-point": partial(clamped, relu, 0.0119, None),
        "relu-one-above": partial(clamped, relu, 0.0119, 1),
        "relu-negative-scale": partial(clamped, relu, -0.0119, 0),
        "clip-just-inside": partial(clamped, clip, 3 / 252, 0),
        "clip-max-only": partial(clamped, applying("Clip", None, 2), 0.0119, 0),
        "clip-tiny-scale": partial(clamped, applying("Clip", 0, 2.0**-25), 2.0**-30, 0),
        "back-by-other-axis": partial(back, by_row=True),
        "back-to-signed": partial(back, target=INT8),
        "back-to-wider": partial(back, target=UINT16),
        "twice-alike": partial(twice, first=FINE, second=FINE),
        "twice-shifted": partial(twice, first=Quantizer(0.0237, 90), second=Quantizer(0.0237, -90)),
    }
    return byte_rewrites(canonical, near_misses)
