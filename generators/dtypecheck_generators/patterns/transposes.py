"""Puts Transposes around operators. To cancel them, an optimiser must permute whatever names an axis."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

from dtypecheck_reference.dtypes import BOOL, FLOAT16, FLOAT32, FLOAT64, INT8, INT32, INT64, UINT8, UINT64

from ..recipes.operands import Indices
from .declaring import MOVED, REAL, Pattern, family, rewrites
from .formulas import Branching, Drawing, Formula, Step, Term
from .steps import applying, batch_norm, chain, pairs, reshaping, resizing

_REDUCTIONS = ("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp")


def _transpose(*perm: int) -> Step:
    return applying("Transpose", perm=list(perm))


def _channels_first(g: Formula) -> Term:
    """Transposes an input to the shape (2, 4, 3, 2)."""
    return g.Transpose(g.input(2, 3, 2, 4), perm=[0, 3, 1, 2])


def _between(rank: int, steps: Mapping[str, Branching]) -> dict[str, Drawing]:
    """Puts each step between two Transposes. `rank` is that of the steps' results."""

    def draw(step: Branching, g: Formula) -> list[Term]:
        results = step(g, _channels_first(g))
        listed = [results] if isinstance(results, Term) else results
        return [g.Transpose(result, perm=[0, *range(2, rank), 1]) for result in listed]

    return {name: partial(draw, step) for name, step in steps.items()}


def _round_trip(g: Formula, x: Term, scales: Any, **attributes: Any) -> Term:
    def grid() -> Term:
        return g.number(scales, FLOAT32)

    return g.DequantizeLinear(g.QuantizeLinear(x, grid(), **attributes), grid(), **attributes)


@family
def between_transposes() -> dict[str, Pattern]:
    def cropped(g: Formula, x: Term) -> Term:
        region = g.setting([0, 0, 0.25, 0, 1, 1, 0.75, 1], FLOAT32)
        how = {"mode": "linear", "coordinate_transformation_mode": "tf_crop_and_resize"}
        return g.Resize(x, region, None, g.setting([2, 4, 2, 3]), **how)

    scales = [0.0237, 0.0419, 0.0119, 0.0311]
    varied: dict[str, Branching] = {
        "Relu": applying("Relu"),
        "Add": lambda g, x: x + g.weight(4, 1, 1),
        "Mul": lambda g, x: x * _channels_first(g),
        "Concat": lambda g, x: g.Concat(x, _channels_first(g), axis=1),
        "Split": lambda g, x: g.several(2, "Split", x, split=[1, 3], axis=1),
        "Pad": applying("Pad", pads=[0, 1, 0, 2, 0, 0, 1, 0]),
        "Slice": applying("Slice", starts=[1, 0], ends=[4, 2], axes=[1, 2]),
        "Tile": applying("Tile", repeats=[1, 2, 1, 3]),
        "Softmax": applying("Softmax", axis=1),
        "ReduceMean": applying("ReduceMean", axes=[2, 3]),
        "ArgMin": applying("ArgMin", axis=1),
        "Resize": resizing([1, 1, 2, 3]),
        "MaxPool": applying("MaxPool", kernel_shape=[2, 1]),
        "Gather": lambda g, x: g.Gather(x, g.setting([3, 0]), axis=1),
        "QuantizeLinear": partial(_round_trip, scales=scales, axis=1),
    }
    of_rank_4: dict[str, Branching] = {
        "Add-fed-vector": lambda g, x: x + g.input(2),
        "Add-shared-weight": lambda g, x: [x + (w := g.weight(3, 2)), g.input(2, 4, 3, 2) * w],
        "Add-other-order": lambda g, x: x + g.Transpose(g.input(2, 2, 3, 4), perm=[1, 3, 2, 0]),
        "Sum": lambda g, x: g.Sum(g.weight(3, 1), x, g.input(4, 1, 2)),
        "PRelu": lambda g, x: g.PRelu(x, g.weight(4, 1, 1)),
        "PRelu-as-slope": lambda g, x: g.PRelu(g.input(2, 4, 3, 2), x),
        "Clip": applying("Clip", -1, 2),
        "Where": lambda g, x: g.Where(g.input(3, 1, dtype=BOOL), g.weight(2), x),
        "CastLike": lambda g, x: g.CastLike(g.input(2, 3, 4, 2, dtype=INT8), x),
        "Concat-from-end": lambda g, x: g.Concat(g.weight(2, 4, 1, 2), x, axis=-2),
        "Split-evenly": lambda g, x: g.several(2, "Split", x, axis=-3, num_outputs=2),
        "Split-by-default": lambda g, x: g.several(2, "Split", x, split=[1, 1]),
        "Pad-axes": applying("Pad", pads=[1, 0, 0, 2], axes=[1, -1]),
        "Pad-every-axis": applying("Pad", pads=[1, 0, 0, 2, 0, 1, 0, 0], axes=[3, 2, 1, 0]),
        "Pad-computed": lambda g, x: g.Pad(x, g.Concat(g.Shape(x) - 2, g.setting([0, 0, 1, 0]), axis=0)),
        "Pad-reflect": applying("Pad", pads=[0, 0, 2, 0, 0, 1, 0, 1], mode="reflect"),
        "Slice-by-default": applying("Slice", starts=[0, 1], ends=[1, 3]),
        "Slice-backwards": applying("Slice", starts=[-1], ends=[-9], axes=[-3], steps=[-2]),
        "Tile-computed": lambda g, x: g.Tile(x, g.Shape(x) - 1),
        "Softmax-by-default": applying("Softmax"),
        "LogSoftmax": applying("LogSoftmax", axis=-2),
        "Hardmax": applying("Hardmax", axis=1),
        "ArgMax-by-default": applying("ArgMax"),
        "ReduceSum-of-all": applying("ReduceSum"),
        "ReduceSum-of-none": applying("ReduceSum", noop_with_empty_axes=1),
        "ReduceMax-of-empty-axes": applying("ReduceMax", axes=[], noop_with_empty_axes=0),
        "ReduceL1-of-none": applying("ReduceL1", axes=[], noop_with_empty_axes=1),
        "Resize-linear": resizing([1, 1, 2, 1.5], mode="linear"),
        "Resize-axes": resizing([2, 3], axes=[3, 2]),
        "Resize-every-axis": resizing([2, 3, 1, 1], axes=[3, 2, 1, 0]),
        "Resize-sizes": lambda g, x: g.Resize(x, None, None, g.setting([2, 4, 6, 2])),
        "Resize-cropped": cropped,
        "MaxPool-indices": lambda g, x: g.several(2, "MaxPool", x, kernel_shape=[2, 1]),
        "AveragePool": applying("AveragePool", kernel_shape=[2, 1], pads=[1, 0, 0, 0]),
        "GlobalAveragePool": applying("GlobalAveragePool"),
        "Conv": lambda g, x: g.Conv(x, g.weight(3, 4, 2, 1)),
        "BatchNormalization": lambda g, x: batch_norm(g, x, 4),
        "InstanceNormalization": lambda g, x: g.InstanceNormalization(x, g.weight(4), g.weight(4)),
        "LayerNormalization": lambda g, x: g.LayerNormalization(x, g.weight(2)),
        "LpNormalization": applying("LpNormalization", axis=1),
        "DepthToSpace": applying("DepthToSpace", blocksize=2),
        "CumSum": lambda g, x: g.CumSum(x, g.setting(1)),
        "TopK": lambda g, x: g.several(2, "TopK", x, g.setting([2]), axis=1),
        "Trilu": applying("Trilu"),
        "GatherElements": lambda g, x: g.GatherElements(
            x, g.operand(Indices((2, 2, 3, 2), 4), INT64), axis=1
        ),
        "Expand": applying("Expand", shape=[4, 1, 1]),
        "Reshape": applying("Reshape", shape=[2, 3, 2, 4]),
        "MatMul": lambda g, x: x @ g.weight(2, 3),
        "QuantizeLinear-by-default": partial(_round_trip, scales=scales),
        "QuantizeLinear-from-end": partial(_round_trip, scales=scales[:3], axis=-2),
        "QuantizeLinear-blocks": lambda g, x: g.QuantizeLinear(
            x, g.weight(2, 2, 3, 2, low=0.03125, high=0.125), axis=1, block_size=2
        ),
        "Add-dequantised": lambda g, x: (
            x + g.DequantizeLinear(g.weight(3, 2, dtype=UINT8), g.number(scales[:3], FLOAT32), axis=0)
        ),
    }
    of_rank_3: dict[str, Branching] = {
        **{f"Reduce{kind}-dropped": applying(f"Reduce{kind}", axes=[-2], keepdims=0) for kind in _REDUCTIONS},
        "ArgMax": applying("ArgMax", axis=-1, keepdims=0),
        "Gather-one": lambda g, x: g.Gather(x, g.setting(1), axis=2),
        "Squeeze": lambda g, x: g.Squeeze(g.ReduceMax(x, axes=[2]), axes=[-2]),
        "Squeeze-all": lambda g, x: g.Squeeze(g.ReduceMax(x, axes=[0])),
        "Reshape-merges": applying("Reshape", shape=[0, 0, -1]),
    }
    of_rank_5: dict[str, Branching] = {
        "Unsqueeze": applying("Unsqueeze", axes=[-3]),
        "Gather-matrix": lambda g, x: g.Gather(x, g.setting([[0, 2], [1, 1]]), axis=2),
        "Add-raises-rank": lambda g, x: x + g.weight(2, 1, 1, 3, 1),
        "Reshape-splits": applying("Reshape", shape=[2, 2, 2, 3, 2]),
    }
    others = _between(4, of_rank_4) | _between(3, of_rank_3) | _between(5, of_rank_5)
    return rewrites(REAL, _between(4, varied), others)


@family
def between_old_transposes() -> dict[str, Pattern]:
    """Before opset 13 Softmax flattens from its axis on, and more settings are attributes."""
    steps: dict[str, Branching] = {
        f"{op}-{axis}": applying(op, axis=axis)
        for op in ("Softmax", "LogSoftmax", "Hardmax")
        for axis in (1, 2, 3)
    }
    steps |= {
        "Softmax-by-default": applying("Softmax"),
        "Split": lambda g, x: g.several(2, "Split", x, split=[1, 3], axis=1),
        "ReduceSum": applying("ReduceSum", axes=[-1, 1]),
        "Unsqueeze": lambda g, x: g.Squeeze(g.Unsqueeze(x, axes=[4, 1]), axes=[1, -2]),
    }
    return rewrites(REAL, {}, _between(4, steps), opset=11)


@family
def transposed_view() -> dict[str, Pattern]:
    """A Transpose that moves only axes of extent 1 is a Reshape, and some Reshapes are Transposes."""

    canonical = {
        "of-ones": chain((1, 3, 1, 2), _transpose(2, 1, 3, 0)),
        "reshape-moves-ones": chain((1, 3, 2, 4), _transpose(0, 2, 3, 1), reshaping(2, 4, 1, 3)),
        "around-reshape": chain(
            (2, 3, 4), _transpose(0, 2, 1), reshaping(2, 2, 2, 3), _transpose(0, 3, 1, 2)
        ),
        "around-unsqueeze": chain(
            (2, 3), _transpose(1, 0), applying("Unsqueeze", axes=[0]), _transpose(0, 2, 1)
        ),
        "around-squeeze": chain(
            (2, 1, 3), _transpose(2, 1, 0), applying("Squeeze", axes=[1]), _transpose(1, 0)
        ),
        "channel-shuffle": chain(
            (1, 6, 2), reshaping(1, 2, 3, 2), _transpose(0, 2, 1, 3), reshaping(1, 6, 2)
        ),
        "pixel-shuffle": chain(
            (1, 8, 2, 3), reshaping(1, 2, 2, 2, 2, 3), _transpose(0, 1, 4, 2, 5, 3), reshaping(1, 2, 4, 6)
        ),
        "depth-to-space": chain(
            (1, 8, 2, 3), reshaping(1, 2, 2, 2, 2, 3), _transpose(0, 3, 4, 1, 5, 2), reshaping(1, 2, 4, 6)
        ),
        "space-to-depth": chain(
            (1, 2, 4, 6), reshaping(1, 2, 2, 2, 3, 2), _transpose(0, 3, 5, 1, 2, 4), reshaping(1, 8, 2, 3)
        ),
    }
    near_misses = {
        "of-ones-and-more": chain((1, 3, 3), _transpose(2, 0, 1)),
        "of-empty": chain((1, 0, 2), _transpose(1, 0, 2), _transpose(0, 2, 1)),
        "reversed-twice": chain((2, 3, 4), applying("Transpose"), applying("Transpose")),
        "reversed-then-given": chain((2, 2, 2), applying("Transpose"), _transpose(1, 2, 0)),
        "given-then-reversed": chain((2, 2, 2), _transpose(0, 2, 1), applying("Transpose")),
        "reshape-restores-shape": chain((2, 3, 4), _transpose(2, 0, 1), reshaping(2, 3, 4)),
        "reshape-copies-extents": chain(
            (1, 3, 2), _transpose(2, 0, 1), reshaping(0, 3, 1), _transpose(2, 1, 0)
        ),
        "reshape-regroups": chain((2, 3, 4), _transpose(0, 2, 1), reshaping(2, 3, 4), _transpose(0, 2, 1)),
        "reshape-merges-moved": chain((2, 2, 2), _transpose(2, 1, 0), reshaping(2, 4), _transpose(1, 0)),
        "reshape-of-empty": chain((2, 0, 1), _transpose(1, 2, 0), reshaping(1, 0, 2, allowzero=1)),
        "flatten": chain((2, 3, 4), _transpose(1, 2, 0), applying("Flatten", axis=2), _transpose(1, 0)),
        "shuffle-of-other-order": chain(
            (1, 8, 2, 2), reshaping(1, 2, 2, 2, 2, 2), _transpose(0, 1, 4, 3, 5, 2), reshaping(1, 2, 4, 4)
        ),
    }
    return rewrites(MOVED, canonical, near_misses)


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
def transpose_pushed() -> dict[str, Pattern]:
    dtypes = [UINT8, INT32, INT64, UINT64, FLOAT16, FLOAT32, FLOAT64]
    return pairs({"Transpose": _transpose(1, 2, 0)}, _AFTER_A_TRANSPOSE, dtypes=dtypes)
