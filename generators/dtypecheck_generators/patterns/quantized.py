"""DequantizeLinear, an operator, QuantizeLinear: what optimisers turn into a quantised kernel, or drop."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from dtypecheck_reference.dtypes import BOOL, FLOAT16, FLOAT32, INT8, INT16, INT32, UINT8, UINT16

from ..values.classes import Work
from .declaring import Pattern, family
from .sketches import Drawing, Sketch, Step, Wire, applying

_QUANTISED = (INT8, UINT8, INT16, UINT16)
_WINDOW = {"kernel_shape": [2, 2]}


class Grid(NamedTuple):
    """A scale for 8 bits, and how far the zero point lies from the middle of the range."""

    scale: float
    shift: int = 0

    def operands(self, g: Sketch) -> tuple[Wire, Wire]:
        middle = (g.dtype.min + g.dtype.max + 1) // 2
        return g.number(self.scale * 2.0 ** (8 - g.dtype.bits), FLOAT32), g.number(middle + self.shift)

    def dequantised(self, g: Sketch, x: Wire) -> Wire:
        return g.DequantizeLinear(x, *self.operands(g))

    def quantised(self, g: Sketch, x: Wire) -> Wire:
        return g.QuantizeLinear(x, *self.operands(g))


# With these scales few results lie near a tie. A negative one reverses the order of the integers.
_GRIDS = {
    "same": (Grid(0.0237, 3), Grid(0.0237, 3)),
    "rescaled": (Grid(0.0237, 3), Grid(0.0419, -5)),
    "shifted": (Grid(0.0237, 3), Grid(0.0237, -5)),
    "negative": (Grid(-0.0237), Grid(-0.0237)),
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
_OF_TWO: dict[str, tuple[tuple[int, ...], tuple[int, ...], Callable[[Sketch, Wire, Wire], Wire]]] = {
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
    def of_one(step: Step, before: Grid, after: Grid, g: Sketch) -> Wire:
        return after.quantised(g, step(g, before.dequantised(g, g.input(1, 3, 3, 5))))

    def of_two(op: str, before: Grid, after: Grid, g: Sketch) -> Wire:
        first, second, combine = _OF_TWO[op]
        other = before if op in ("Concat", "Where", "Max") else Grid(before.scale / 3)
        a, b = before.dequantised(g, g.input(*first)), other.dequantised(g, g.weight(*second))
        return after.quantised(g, combine(g, a, b))

    draws: dict[str, Callable[[Grid, Grid, Sketch], Wire]] = {
        op: partial(of_one, step) for op, step in _OF_ONE.items()
    }
    draws |= {op: partial(of_two, op) for op in _OF_TWO}
    return {
        f"{op},{kind}": Pattern(
            partial(draw, *grids),
            _QUANTISED,
            Work.ORDERS,
            ["full"],
            ["constant", "fed"][: 1 + (kind == "rescaled")],
        )
        for (op, draw), (kind, grids) in itertools.product(draws.items(), _GRIDS.items())
    }


@family
def quantised() -> dict[str, Pattern]:
    fine, coarse = Grid(0.0119, 3), Grid(0.0419, -5)

    def floats(g: Sketch) -> Wire:
        return g.input(3, 19, dtype=FLOAT32, steady=True)

    def round_trip(g: Sketch, grid: Grid, x: Wire) -> Wire:
        return grid.dequantised(g, grid.quantised(g, x))

    def biased_conv(g: Sketch) -> Wire:
        x, w = fine.dequantised(g, g.input(1, 2, 4, 5)), Grid(0.015625).dequantised(g, g.weight(3, 2, 2, 2))
        scale = 0.0119 * 0.015625 * 4.0 ** (8 - g.dtype.bits)
        bias = g.DequantizeLinear(g.number([-700, 31, 2900], INT32), g.number(scale, FLOAT32))
        return coarse.quantised(g, g.Relu(g.Conv(x, w, bias)))

    def integer_product(g: Sketch) -> Wire:
        return g.MatMulInteger(g.input(5, 3), g.weight(3, 7)).to(FLOAT32) * 0.0119 + g.weight(
            7, dtype=FLOAT32
        )

    draws: dict[str, Drawing] = {
        "round-trip": lambda g: g.Neg(round_trip(g, fine, g.Neg(floats(g)))),
        "two-round-trips": lambda g: round_trip(g, fine, round_trip(g, coarse, floats(g))),
        "relu-first": lambda g: fine.quantised(g, g.Relu(floats(g))),
        "clip-first": lambda g: coarse.quantised(g, g.Clip(floats(g), -1, 2)),
        "half-first": lambda g: fine.quantised(g, floats(g).to(FLOAT16).to(FLOAT32)),
        "argmax-of-negative-scale": lambda g: g.ArgMax(Grid(-0.5).dequantised(g, g.input(9, 5)), axis=1),
        "weights-only": lambda g: floats(g) @ fine.dequantised(g, g.weight(19, 5)),
        "float-result": lambda g: fine.dequantised(g, g.input(5, 3)) @ coarse.dequantised(g, g.weight(3, 7)),
        "biased-conv": biased_conv,
        "integer-product": integer_product,
    }
    return {name: Pattern(draw, _QUANTISED, Work.ORDERS, ["full"]) for name, draw in draws.items()}
