"""Layers as quantisation tools write them, and the steps that optimisers move a quantisation across."""

from __future__ import annotations

from functools import partial
from typing import Any

from dtypecheck_reference.dtypes import BOOL, FLOAT32, INT8, INT32, INT64, UINT8, UINT16, DType

from ..recipes.operands import Given, Indices
from ..values.classes import Work
from .declaring import Pattern, Types, family, rewrites
from .quantized import Grid
from .sketches import Branching, Drawing, Sketch, Step, Wire, applying

_BYTES = Types((UINT8, INT8), Work.ORDERS)
_FINE, _COARSE = Grid(0.0237, 3), Grid(0.0419, -5)
_CHANNEL_SCALES = [0.0119, 0.0071, 0.0157]


def _floats(g: Sketch, *shape: int) -> Wire:
    return g.input(*shape, dtype=FLOAT32, steady=True)


def _reals(g: Sketch, content: Any) -> Wire:
    return g.number(content, FLOAT32)


def _signed_weights(g: Sketch, *shape: int) -> Wire:
    """Of 7 bits, as the tools advise: pairs of full products saturate on some processors only."""
    return g.weight(*shape, dtype=INT8, low=-63, high=63)


def _rewrites(canonical: dict[str, Drawing], near_misses: dict[str, Drawing]) -> dict[str, Pattern]:
    return rewrites(_BYTES, canonical, near_misses, values=["full"])


@family
def quantised_layer() -> dict[str, Pattern]:
    def layer(
        g: Sketch,
        op: str,
        axis: int,
        bias: float | None = 1,
        zero: int = 0,
        after: Grid | None = _COARSE,
        **attributes: Any,
    ) -> Wire:
        """`bias` is the ratio of the bias's scale to that of the products. Kernels take it to be 1."""
        is_window = op.startswith("Conv")
        x = _FINE.dequantised(g, g.input(*((1, 3, 3, 2) if is_window else (4, 3))))
        integers = _signed_weights(g, *((3, 3, 2, 1) if is_window else (3, 3)))
        zeros = g.number([0, zero, -zero], INT8)
        operands = [x, g.DequantizeLinear(integers, _reals(g, _CHANNEL_SCALES), zeros, axis=axis)]
        if bias is not None:
            scales = _reals(g, [scale * _FINE.scale * bias for scale in _CHANNEL_SCALES])
            operands.append(g.DequantizeLinear(g.number([-700, 31, 2900], INT32), scales, axis=0))
        y = g.node(op, *operands, **attributes)
        return after.quantised(g, y) if after else y

    def real_operand(g: Sketch, is_bias: bool) -> Wire:
        x = _FINE.dequantised(g, g.input(1, 2, 3, 3))
        if is_bias:
            weights = g.DequantizeLinear(_signed_weights(g, 2, 2, 2, 1), _reals(g, 0.0119), g.number(0, INT8))
        else:
            weights = g.weight(2, 2, 2, 1, dtype=FLOAT32, low=-1, high=1, steady=True)
        return _COARSE.quantised(g, g.Conv(x, weights, g.weight(2, dtype=FLOAT32, steady=True)))

    def dynamic(g: Sketch, scale: Any = 0.0119, bias: tuple[int, ...] = (3,)) -> Wire:
        # With both ends of the range given, the scale is a power of two and no element is near a tie.
        rows = [[-4, 11.9375, 0.25, 1.5], [3, -0.0625, 7.125, -2.5], [0, 5, -1.75, 9.5]]
        integers, step, zero = g.several(3, "DynamicQuantizeLinear", g.operand(Given(rows), FLOAT32))
        product = g.MatMulInteger(integers, g.weight(4, 3, low=-63, high=63), zero, g.number(3))
        return product.to(FLOAT32) * (step * _reals(g, scale)) + g.weight(*bias, dtype=FLOAT32, steady=True)

    def to_float(g: Sketch, rows: Any = 0.0237) -> Wire:
        product = g.MatMulInteger(g.input(3, 4), _signed_weights(g, 4, 3), g.number(5), g.number(2, INT8))
        return product.to(FLOAT32) * (g.operand(Given(rows), FLOAT32) * _reals(g, _CHANNEL_SCALES))

    def padded(g: Sketch, zero: int) -> Wire:
        x = g.Pad(g.input(1, 2, 3, 3), pads=[0, 0, 1, 0, 0, 0, 0, 1])
        return g.ConvInteger(x, g.weight(2, 2, 2, 2, low=-63, high=63), g.number(zero))

    def zero_bias(g: Sketch) -> Wire:
        x, weights = g.input(1, 2, 3, 3), g.weight(2, 2, 2, 1, low=-63, high=63)
        grid = _reals(g, 0.0071), g.number(0)
        return g.QLinearConv(
            x, *_FINE.operands(g), weights, *grid, *_COARSE.operands(g), g.number([0, 0], INT32)
        )

    canonical: dict[str, Drawing] = {
        "Conv": partial(layer, op="Conv", axis=0),
        "Gemm": partial(layer, op="Gemm", axis=0, transB=1),
        "MatMul": partial(layer, op="MatMul", axis=1, bias=None),
        "dynamic": dynamic,
        "to-float": to_float,
        "padded": partial(padded, zero=0),
    }
    near_misses: dict[str, Drawing] = {
        "Conv-by-input-channel": partial(layer, op="Conv", axis=1, bias=None),
        "Conv-bias-rescaled": partial(layer, op="Conv", axis=0, bias=3),
        "Conv-zero-points": partial(layer, op="Conv", axis=0, zero=9),
        "Conv-real-bias": partial(real_operand, is_bias=True),
        "Conv-real-weights": partial(real_operand, is_bias=False),
        "ConvTranspose": partial(layer, op="ConvTranspose", axis=1),
        "Gemm-by-depth": partial(layer, op="Gemm", axis=0, bias=None),
        "Gemm-bias-rescaled": partial(layer, op="Gemm", axis=1, bias=3),
        "Gemm-alpha": partial(layer, op="Gemm", axis=1, alpha=0.5),
        "Gemm-beta": partial(layer, op="Gemm", axis=1, beta=2.0),
        "Gemm-to-float": partial(layer, op="Gemm", axis=1, zero=9, after=None),
        "MatMul-by-depth": partial(layer, op="MatMul", axis=0, bias=None),
        "MatMul-by-depth-to-float": partial(layer, op="MatMul", axis=0, bias=None, after=None),
        "MatMul-zero-points": partial(layer, op="MatMul", axis=-1, bias=None, zero=9),
        "dynamic-by-column": partial(dynamic, scale=_CHANNEL_SCALES),
        "dynamic-by-row": partial(dynamic, scale=[[scale] for scale in _CHANNEL_SCALES]),
        "dynamic-bias-by-row": partial(dynamic, bias=(3, 1)),
        "dynamic-bias-of-each": partial(dynamic, bias=(3, 3)),
        "to-float-by-row": partial(to_float, rows=[[0.5], [0.25], [2]]),
        "to-float-by-column-twice": partial(to_float, rows=[0.5, 0.25, 2]),
        "zero-bias": zero_bias,
        "padded-off-zero": partial(padded, zero=7),
    }
    return _rewrites(canonical, near_misses)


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
    "Where-number": lambda g, x: g.Where(g.input(2, 3, dtype=BOOL), x, _reals(g, 0.711)),
    "Concat-rescaled": lambda g, x: g.Concat(x, _COARSE.dequantised(g, g.input(1, 1, 2, 3)), axis=1),
}


@family
def quantisation_moved() -> dict[str, Pattern]:
    def grid(g: Sketch, by_channel: bool) -> tuple[Wire, Wire]:
        if by_channel:
            return _reals(g, [*_CHANNEL_SCALES, 0.0311]), g.number([3, 100, 64, 0])
        return _FINE.operands(g)

    def forwards(step: Branching, by_channel: bool, g: Sketch) -> Any:
        return step(g, g.DequantizeLinear(g.input(1, 4, 2, 3), *grid(g, by_channel)))

    def backwards(step: Any, g: Sketch) -> Wire:
        return _FINE.quantised(g, step(g, _floats(g, 1, 4, 2, 3)))

    def around(step: Branching, after: Grid, g: Sketch) -> list[Wire]:
        results = forwards(step, False, g)
        return [after.quantised(g, y) for y in ([results] if isinstance(results, Wire) else results)]

    draws: dict[str, Drawing] = {}
    for name, step in _MOVES.items():
        draws[f"{name},forwards"] = partial(forwards, step, False)
        draws[f"{name},by-channel"] = partial(forwards, step, True)
        draws[f"{name},backwards"] = partial(backwards, step)
    for name, step in _OTHERS.items():
        draws[f"{name},same"] = partial(around, step, _FINE)
        draws[f"{name},rescaled"] = partial(around, step, _COARSE)
    varied = ("Transpose,by-channel", "MaxPool,forwards", "Reshape,backwards", "Split,same")
    return _rewrites({name: draws.pop(name) for name in varied}, draws)


@family
def requantised() -> dict[str, Pattern]:
    """A clamp before QuantizeLinear, or a pair of them, may go only if saturation does its work."""

    def clamped(step: Step, scale: float, above_least: int | None, g: Sketch) -> Wire:
        x = step(g, g.Neg(_floats(g, 3, 7)))  # a Clip that reads the graph's input stays
        zero = [] if above_least is None else [g.number(g.dtype.min + above_least)]
        return g.QuantizeLinear(x, _reals(g, scale), *zero)

    def back(g: Sketch, by_row: bool = False, target: DType | None = None) -> Wire:
        scale = _reals(g, _CHANNEL_SCALES if by_row else 0.0237)
        zeros = [5] * 3 if by_row else 5
        reals = g.DequantizeLinear(g.input(3, 3), scale, g.number(zeros), axis=0)
        return g.Transpose(g.QuantizeLinear(reals, scale, g.number(zeros, target), axis=1))

    def twice(g: Sketch, first: Grid, second: Grid) -> Wire:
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
        "twice-alike": partial(twice, first=_FINE, second=_FINE),
        "twice-shifted": partial(twice, first=Grid(0.0237, 90), second=Grid(0.0237, -90)),
    }
    return _rewrites(canonical, near_misses)
