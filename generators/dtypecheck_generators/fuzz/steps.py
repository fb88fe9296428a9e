"""Lists the ways to put one more node after a term. Each is well-shaped for any tensor that it accepts."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dtypecheck_reference.dtypes import BOOL, FLOAT32, INT32, INT64, DType

from ..patterns.formulas import Term
from ..values.limits import as_dtype
from . import tensors
from .growth import GrowingGraph
from .tensors import Shape

Grow = Callable[[GrowingGraph, str, Term, Shape], Term]

_MOST_AXES = 6


@dataclass(frozen=True)
class NodeStep:
    grow: Grow
    ranks: range
    takes_empty: bool
    position: int  # of the input that gets the term

    def accepts(self, shape: Shape) -> bool:
        return len(shape) in self.ranks and (self.takes_empty or 0 not in shape)


STEPS: dict[str, NodeStep] = {}


def _step(
    ops: str, *, least: int = 0, most: int = _MOST_AXES, empty: bool = True, position: int = 0
) -> Callable[[Grow], Grow]:
    """`least` and `most` bound the rank."""

    def register(grow: Grow) -> Grow:
        STEPS.update(dict.fromkeys(ops.split(), NodeStep(grow, range(least, most + 1), empty, position)))
        return grow

    return register


def _axis(g: GrowingGraph, rank: int) -> int:
    return _signed(g, g.chooser.below(rank), rank)


def _axes(g: GrowingGraph, rank: int) -> list[int]:
    return [_signed(g, axis, rank) for axis in g.chooser.some(range(rank), g.chooser.between(1, rank))]


def _signed(g: GrowingGraph, index: int, count: int) -> int:
    return index - count if g.chooser.one_in(3) else index


def _indices(g: GrowingGraph, shape: Shape, extent: int) -> Term:
    spread = np.arange(math.prod(shape), dtype=np.int64) * g.chooser.between(1, 7) + g.chooser.below(
        2 * extent
    )
    return g.given(as_dtype(spread.reshape(shape) % (2 * extent) - extent, g.chooser.pick((INT64, INT32))))


def _with(shape: Shape, axis: int, extent: int) -> Shape:
    return tuple(extent if n == axis % len(shape) else old for n, old in enumerate(shape))


def _target(g: GrowingGraph, op: str) -> DType:
    """Draws the output's dtype, which is mostly one that later nodes can compute in."""
    every = g.admitted(op, output=True)
    return g.chooser.pick(every if g.chooser.one_in(3) else [d for d in every if d in g.admitted("Add")])


@_step("Abs Neg Relu Sign Floor Ceil Round Not BitwiseNot IsNaN IsInf Identity Reciprocal Sqrt")
def _plain(g: GrowingGraph, op: str, x: Term, shape: Shape) -> Term:
    return g.node(op, x)


@_step("Exp Log Expm1 Log1p Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Erf")
@_step("Sigmoid Softplus Softsign HardSwish Mish Gelu Selu")
def _function(g: GrowingGraph, op: str, x: Term, shape: Shape) -> Term:
    return g.node(op, x, **({"approximate": "tanh"} if op == "Gelu" and g.chooser.one_in(2) else {}))


@_step("LeakyRelu Elu Celu HardSigmoid ThresholdedRelu Swish")
def _activation(g: GrowingGraph, op: str, x: Term, shape: Shape) -> Term:
    return g.node(op, x, alpha=g.chooser.pick((1.0, 0.5, 0.3, 2.5)))


@_step("Add Sub Mul Div")
def _arithmetic(g: GrowingGraph, op: str, x: Term, shape: Shape) -> Term:
    """The other operand is often one of the scalars that optimisers look for."""
    if g.chooser.one_in(3):
        other = g.given(as_dtype(g.chooser.pick((1, 0, 2, 3)), x.dtype))
    else:
        other = g.partner(x.dtype, (2, *shape) if len(shape) < 4 and g.chooser.one_in(6) else shape)
    return g.node(op, *g.chooser.some((x, other), 2))


@_step("Equal Less Greater LessOrEqual GreaterOrEqual")
@_step("And Or Xor BitwiseAnd BitwiseOr BitwiseXor StringConcat")
def _binary(g: GrowingGraph, op: str, x: Term, shape: Shape) -> Term:
    return g.node(op, *g.chooser.some((x, g.partner(x.dtype, shape)), 2))


@_step("Max Min Sum Mean")
def _variadic(g: GrowingGraph, op: str, x: Term, shape: Shape) -> Term:
    inputs = [x, *(g.partner(x.dtype, shape) for _ in range(g.chooser.pick((1, 1, 2, 0))))]
    return g.node(op, *g.chooser.some(inputs, len(inputs)))


@_step("Mod PRelu Pow BitShift")
def _asymmetric(g: GrowingGraph, op: str, x: Term, shape: Shape) -> Term:
    if op == "Pow":
        dtype = g.chooser.pick(g.admitted(op, 1)) if g.chooser.one_in(3) else x.dtype
        powers = (2, 1, 3, 0, 0.5, -1) if dtype.is_float else (2, 1, 3, 0)
        return g.Pow(x, g.given(as_dtype(g.chooser.pick(powers), dtype)))
    if op == "BitShift":
        count = g.given(as_dtype(g.chooser.below(x.dtype.bits), x.dtype))
        return g.BitShift(x, count, direction=g.chooser.pick(("RIGHT", "LEFT")))
    attributes = {"fmod": 1} if op == "Mod" and (x.dtype.is_float or g.chooser.one_in(3)) else {}
    return g.node(op, x, g.partner(x.dtype, shape), **attributes)


@_step("Clip")
def _clip(g: GrowingGraph, op: str, x: Term, shape: Shape) -> Term:
    low = None if g.chooser.one_in(4) else g.fresh(x.dtype, ())
    return g.Clip(x, low, g.fresh(x.dtype, ())) if not low or g.chooser.below(4) else g.Clip(x, low)


@_step("Where", position=1)
def _where(g: GrowingGraph, op: str, x: Term, shape: Shape) -> Term:
    if x.dtype is BOOL:
        dtype = g.chooser.pick(g.admitted(op, 1))
        return g.Where(x, g.partner(dtype, shape), g.partner(dtype, shape))
    return g.Where(g.partner(BOOL, shape), *g.chooser.some((x, g.partner(x.dtype, shape)), 2))


@_step("Cast")
def _cast(g: GrowingGraph, op: str, x: Term, shape: Shape) -> Term:
    return x.to(_target(g, op))


@_step("CastLike")
def _cast_like(g: GrowingGraph, op: str, x: Term, shape: Shape) -> Term:
    return g.CastLike(x, g.partner(_target(g, op), shape))


@_step("QuantizeLinear DequantizeLinear")
def _quantization(g: GrowingGraph, op: str, x: Term, shape: Shape) -> Term:
    quantizes = op == "QuantizeLinear"
    level = g.chooser.pick(g.admitted(op, 2)) if quantizes else x.dtype
    real = x.dtype if quantizes and x.dtype.is_float else FLOAT32
    scale = g.given(as_dtype(g.chooser.pick((1, 0.5, 0.0625, 0.1, 3)), real))
    has_offset = level.is_integer and level is not INT32
    zero = g.chooser.between(int(level.min), int(level.max)) if has_offset and g.chooser.one_in(2) else 0
    return g.node(op, x, scale, g.given(as_dtype(zero, level)))


@_step("ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2", least=1)
@_step("ReduceSumSquare ReduceLogSum ReduceLogSumExp", least=1)
def _reduction(g: GrowingGraph, op: str, x: Term, shape: Shape) -> Term:
    axes = {} if g.chooser.one_in(8) else {"axes": _axes(g, len(shape))}
    return g.node(op, x, keepdims=g.chooser.below(2), **axes)


@_step("ArgMax ArgMin Softmax LogSoftmax Hardmax CumSum CumProd", least=1, empty=False)
def _along_an_axis(g: GrowingGraph, op: str, x: Term, shape: Shape) -> Term:
    flags = {"Arg": ("keepdims", "select_last_index"), "Cum": ("exclusive", "reverse")}.get(op[:3], ())
    return g.node(op, x, axis=_axis(g, len(shape)), **{flag: g.chooser.below(2) for flag in flags})


@_step("LayerNormalization RMSNormalization", least=1, empty=False)
def _normalization(g: GrowingGraph, op: str, x: Term, shape: Shape) -> Term:
    axis = _axis(g, len(shape))
    count = 2 if op == "LayerNormalization" and g.chooser.one_in(2) else 1
    return g.node(op, x, *(g.fresh(x.dtype, shape[axis:]) for _ in range(count)), axis=axis)


@_step("BatchNormalization InstanceNormalization", least=3, empty=False)
def _by_channel(g: GrowingGraph, op: str, x: Term, shape: Shape) -> Term:
    inputs = [g.fresh(x.dtype, shape[1:2]) for _ in range(2)]
    if op == "BatchNormalization":
        variances = [g.chooser.pick((1, 0.25, 3)) for _ in range(3)]
        inputs += [g.fresh(x.dtype, shape[1:2]), g.given(np.resize(as_dtype(variances, x.dtype), shape[1]))]
    return g.node(op, x, *inputs)


@_step("MatMul", least=1)
def _matmul(g: GrowingGraph, op: str, x: Term, shape: Shape) -> Term:
    batch, extent = tensors.within(g.chooser, shape[:-2]), tensors.extent(g.chooser, 17)
    if len(shape) > 1 and g.chooser.one_in(3):
        return g.fresh(x.dtype, (*batch, extent, shape[-2])) @ x
    return x @ g.fresh(x.dtype, shape[-1:] if g.chooser.one_in(6) else (*batch, shape[-1], extent))


@_step("Gemm", least=2, most=2)
def _gemm(g: GrowingGraph, op: str, x: Term, shape: Shape) -> Term:
    flips, columns = (g.chooser.below(2), g.chooser.below(2)), tensors.extent(g.chooser, 17)
    rows, inner = shape[::-1] if flips[0] else shape
    inputs = [g.fresh(x.dtype, (columns, inner) if flips[1] else (inner, columns))]
    inputs += [g.partner(x.dtype, (rows, columns))] if g.chooser.one_in(2) else []
    alpha, beta = (g.chooser.pick((1, 1, 2, 0.5 if x.dtype.is_float else 3)) for _ in range(2))
    return g.Gemm(x, *inputs, transA=flips[0], transB=flips[1], alpha=alpha, beta=beta)


@_step("Conv MaxPool AveragePool", least=3, most=5, empty=False)
def _window(g: GrowingGraph, op: str, x: Term, shape: Shape) -> Term:
    kernel = [g.chooser.between(1, min(extent, 3)) for extent in shape[2:]]
    attributes: dict[str, Any] = {
        "kernel_shape": kernel,
        "strides": [g.chooser.between(1, 2) for _ in kernel],
        "pads": [g.chooser.below(extent) for extent in kernel * 2],
    }
    if op == "AveragePool":
        attributes["count_include_pad"] = g.chooser.below(2)
    if op != "Conv":
        return g.node(op, x, **attributes)
    maps = g.chooser.between(1, 4)
    shapes = [(maps, shape[1], *kernel), (maps,)][: g.chooser.between(1, 2)]
    return g.Conv(x, *(g.fresh(x.dtype, own) for own in shapes), **attributes)


@_step("GlobalAveragePool GlobalMaxPool", least=3, empty=False)
def _global_pool(g: GrowingGraph, op: str, x: Term, shape: Shape) -> Term:
    return g.node(op, x)


@_step("Transpose", least=1)
def _transpose(g: GrowingGraph, op: str, x: Term, shape: Shape) -> Term:
    return g.Transpose(x, perm=g.chooser.some(range(len(shape)), len(shape)))


@_step("Reshape", empty=False)
def _reshape(g: GrowingGraph, op: str, x: Term, shape: Shape) -> Term:
    extents, rest = [], math.prod(shape)
    for _ in range(g.chooser.below(4)):
        extents.append(g.chooser.pick([n for n in range(1, rest + 1) if rest % n == 0]))
        rest //= extents[-1]
    extents.append(-1 if g.chooser.one_in(2) else rest)
    return g.Reshape(x, shape=g.chooser.some(extents, len(extents)))


@_step("Flatten Unsqueeze Squeeze Shape Size", most=_MOST_AXES - 1)
def _reshaping(g: GrowingGraph, op: str, x: Term, shape: Shape) -> Term:
    if op == "Flatten":
        return g.Flatten(x, axis=g.chooser.below(len(shape) + 1))
    if op == "Unsqueeze":
        return g.Unsqueeze(x, axes=[_axis(g, len(shape) + 1)])
    ones = [axis for axis, extent in enumerate(shape) if extent == 1]
    if op == "Squeeze" and ones:
        return g.Squeeze(x, axes=[_signed(g, g.chooser.pick(ones), len(shape))])
    return g.node(op, x)


@_step("Expand Tile", least=1, most=_MOST_AXES - 1)
def _repetition(g: GrowingGraph, op: str, x: Term, shape: Shape) -> Term:
    if op == "Tile":
        return g.Tile(x, repeats=[g.chooser.pick((1, 1, 2, 3)) for _ in shape])
    extents = [
        g.chooser.between(1, 3) if extent == 1 else g.chooser.pick((extent, 1)) for extent in (1, *shape)
    ]
    return g.Expand(x, shape=extents[g.chooser.below(2) :])


@_step("Concat", least=1)
def _concat(g: GrowingGraph, op: str, x: Term, shape: Shape) -> Term:
    axis = _axis(g, len(shape))
    other = x if g.chooser.one_in(3) else g.fresh(x.dtype, _with(shape, axis, g.chooser.pick((1, 2, 3, 0))))
    return g.Concat(*g.chooser.some((x, other), 2), axis=axis)


@_step("Slice", least=1, empty=False)
def _slice(g: GrowingGraph, op: str, x: Term, shape: Shape) -> Term:
    axis, step = _axis(g, len(shape)), g.chooser.pick((1, 1, 2, -1, -2))
    start = g.chooser.below(shape[axis])
    end = start + step * g.chooser.between(1, shape[axis])
    if end < 0 or g.chooser.one_in(3):
        end = 2**62 if step > 0 else -(2**62)
    return g.Slice(x, starts=[_signed(g, start, shape[axis])], ends=[end], axes=[axis], steps=[step])


@_step("Pad", least=1, empty=False)
def _pad(g: GrowingGraph, op: str, x: Term, shape: Shape) -> Term:
    mode = g.chooser.pick(("constant", "constant", "edge", "reflect"))
    pads = [g.chooser.below(min(extent, 3) if mode == "reflect" else 3) for extent in shape * 2]
    value = {"constant_value": g.fresh(x.dtype, ())} if mode == "constant" and g.chooser.one_in(2) else {}
    return g.Pad(x, pads=pads, mode=mode, **value)


@_step("Trilu", least=2)
def _trilu(g: GrowingGraph, op: str, x: Term, shape: Shape) -> Term:
    return g.Trilu(x, k=g.chooser.pick((0, 1, -1, 3)), upper=g.chooser.below(2))


@_step("Gather GatherElements", least=1, most=_MOST_AXES - 1, empty=False)
def _gather(g: GrowingGraph, op: str, x: Term, shape: Shape) -> Term:
    axis, count = _axis(g, len(shape)), g.chooser.between(1, 4)
    own = g.chooser.pick(((count,), (), (2, count))) if op == "Gather" else _with(shape, axis, count)
    return g.node(op, x, _indices(g, own, shape[axis]), axis=axis)


@_step("ScatterElements", least=1, empty=False)
def _scatter(g: GrowingGraph, op: str, x: Term, shape: Shape) -> Term:
    axis = _axis(g, len(shape))
    own = _with(shape, axis, 1)  # so that no element is written twice
    return g.ScatterElements(x, _indices(g, own, shape[axis]), g.fresh(x.dtype, own), axis=axis)
