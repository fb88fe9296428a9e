"""Draws what optimisers fold into convolutions and pools, and chains that they move to a blocked layout."""

from __future__ import annotations

import itertools
from functools import partial
from typing import Any

from dtypecheck_reference.dtypes import FLOAT16, FLOAT32

from .declaring import EXPORTED, FLOATS, REAL, Pattern, family, pattern, rewrites
from .formulas import Branching, Drawing, Formula, Step, Term
from .steps import FUSED_ACTIVATIONS, applying, batch_norm, chain, chains, extent, in_turn, resizing


def _conv(*kernel: int, bias: bool = True, op: str = "Conv", **attributes: Any) -> Step:
    channels = kernel[0] if op == "Conv" else kernel[1] * attributes.get("group", 1)

    def step(g: Formula, x: Term) -> Term:
        weights = g.weight(*kernel, low=-1, high=1)
        return g.node(op, x, weights, *([g.weight(channels)] if bias else []), **attributes)

    return step


def _by(op: str, *shape: int) -> Step:
    return lambda g, x: g.node(op, x, g.weight(*shape, low=0.5))


def _normalised(channels: int) -> Step:
    return lambda g, x: batch_norm(g, x, channels, epsilon=0.125)


@pattern(FLOATS, stagings=EXPORTED)
def lenet_stage(g: Formula) -> Term:
    features = g.Relu(
        g.Conv(g.input(2, 1, 7, 7), g.weight(3, 1, 2, 2), auto_pad="SAME_UPPER") + g.weight(3, 1, 1)
    )
    pooled = g.MaxPool(features, kernel_shape=[2, 2], strides=[2, 2], auto_pad="SAME_UPPER")
    return g.Reshape(pooled, g.Concat(extent(g, pooled, 0), g.setting([-1]), axis=0))


@family
def conv_then() -> dict[str, Pattern]:
    steps: dict[str, Step] = {
        **FUSED_ACTIVATIONS,
        "Add": lambda g, y: y + g.weight(3, 1, 1),
        "AddAlongWidth": lambda g, y: y + g.weight(3),
        "Mul": lambda g, y: y * g.weight(3, 1, 1),
        "MulAlongWidth": lambda g, y: y * g.weight(3),
        "MulScalar": lambda g, y: y * g.weight(),
        "AddRelu": lambda g, y: g.Relu(y + g.input(1, 3, 3, 3)),
        "BatchNormalization": _normalised(3),
    }

    def draw(step: Step, g: Formula) -> Term:
        return step(g, _conv(3, 2, 2, 2)(g, g.input(1, 2, 4, 4)))

    return {name: Pattern(partial(draw, step), FLOATS) for name, step in steps.items()}


@family
def conv_folded() -> dict[str, Pattern]:
    """As many channels go in as out, so that a scale along the wrong axis of the weights still fits."""
    shape = (4, 4, 2, 2)
    plain, unbiased, grouped = _conv(*shape), _conv(*shape, bias=False), _conv(4, 2, 2, 2, group=2)
    transposed = _conv(*shape, op="ConvTranspose")
    transposed_groups = _conv(4, 2, 2, 2, op="ConvTranspose", group=2, bias=False)
    padded, pointwise = _conv(*shape, pads=[1, 1, 0, 0]), _conv(4, 4, 1, 1, pads=[0, 0, 0, 0])
    norm, scale, shift = _normalised(4), _by("Mul", 1, 4, 1, 1), _by("Add", 1, 4, 1, 1)
    affine = in_turn(_by("Mul"), _by("Add"))
    canonical: dict[str, Branching] = {
        "unbiased-norm": in_turn(unbiased, norm, applying("Relu")),
        "unbiased-add": in_turn(unbiased, shift),
        "grouped-norm": in_turn(grouped, norm),
        "affine-after": in_turn(pointwise, affine),
        "affine-before": in_turn(affine, pointwise),
        "norm-before": in_turn(norm, plain),
        "residual": lambda g, x: g.Relu(pointwise(g, x) + x),
        "zero-bias": lambda g, x: g.Conv(x, g.weight(*shape), g.number([0] * 4)),
        "transposed-norm": in_turn(transposed, norm),
        "transposed-add": in_turn(transposed, shift),
        "transposed-mul": in_turn(transposed, scale),
    }
    near_misses: dict[str, Branching] = {
        "unbiased-mul-add": in_turn(unbiased, scale, shift),
        "unbiased-add-number": in_turn(unbiased, _by("Add")),
        "grouped-mul": in_turn(grouped, scale),
        "scaled-before-grouped": in_turn(scale, grouped),
        "sub": in_turn(plain, _by("Sub", 4, 1, 1)),
        "div": in_turn(plain, _by("Div", 4, 1, 1)),
        "mul-along-batch": in_turn(plain, _by("Mul", 4, 1, 1, 1)),
        "add-along-batch": in_turn(plain, _by("Add", 4, 1, 1, 1)),
        "add-widens-channels": in_turn(_conv(1, 4, 2, 2), shift),
        "mul-widens-channels": in_turn(_conv(1, 4, 2, 2), scale),
        "affine-before-padded": in_turn(affine, padded),
        "affine-before-same": in_turn(affine, _conv(*shape, auto_pad="SAME_UPPER")),
        "affine-before-window": in_turn(affine, _conv(*shape, pads=[0, 0, 0, 0])),
        "norm-before-padded": in_turn(norm, padded),
        "relu-before-norm": in_turn(plain, applying("Relu"), norm),
        "two-activations": in_turn(plain, applying("LeakyRelu", alpha=-0.5), applying("Clip", -1, 2)),
        "hard-swish": in_turn(plain, applying("HardSwish")),
        "clip-max-only": in_turn(plain, applying("Clip", None, 1)),
        "clip-fed": lambda g, x: g.Clip(plain(g, x), g.input(high=0), 2),
        "residual-broadcast": lambda g, x: g.Relu(plain(g, x) + g.input(1, 4, 1, 1)),
        "residual-widens": lambda g, x: g.Relu(plain(g, x) + g.input(2, 4, 2, 2)),
        "residual-of-itself": lambda g, x: g.Relu((y := plain(g, x)) + y),
        "residual-after-relu": lambda g, x: g.Relu(pointwise(g, x)) + x,
        "two-summed": lambda g, x: g.Relu(plain(g, x) + unbiased(g, x)),
        "weights-shared": lambda g, x: [
            norm(g, g.Conv(x, w := g.weight(*shape))),
            norm(g, g.Conv(g.Neg(x), w)),
        ],
        "transposed-grouped-norm": in_turn(transposed_groups, norm),
        "transposed-grouped-mul": in_turn(transposed_groups, scale),
        "transposed-grouped-add": in_turn(transposed_groups, shift),
    }
    others = chains((1, 4, 3, 3), near_misses)
    for rank in (1, 3):
        for name, step in {
            "norm": _normalised(2),
            "add": _by("Add", 2, *[1] * rank),
            "mul": _by("Mul", 2, 1, 1),
        }.items():
            others[f"{rank}d-{name}"] = chain((1, 2, *[3] * rank), _conv(2, 2, *[2] * rank), step)
    return rewrites(REAL, chains((1, 4, 3, 3), canonical), others)


@family
def pad_then() -> dict[str, Pattern]:
    """Explicit padding is data: it counts in a mean, and its zeros can be a maximum."""
    window = {"kernel_shape": [2, 2]}
    steps: dict[str, Step] = {
        "Conv": _conv(3, 2, 2, 2),
        "PaddedConv": _conv(3, 2, 2, 2, pads=[1, 0, 0, 1]),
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

    def draw(pad: Step, step: Step, g: Formula) -> Term:
        return step(g, pad(g, g.input(1, 2, 3, 4)))

    return {
        f"{kind},{name}": Pattern(partial(draw, pad, step), values=("ordinary", "negative"))
        for (kind, pad), (name, step) in itertools.product(pads.items(), steps.items())
    }


@family
def pad_folded() -> dict[str, Pattern]:
    """Only zeros, added to spatial axes, can become a window's own padding, and not for every window."""
    spatial = [0, 0, 1, 0, 0, 0, 0, 1]
    pads: dict[str, Step] = {
        "cropping": applying("Pad", pads=[0, 0, -1, 1, 0, 0, 1, -1]),
        "of-batch": applying("Pad", pads=[1, 0, 1, 0, 0, 0, 0, 1]),
        "of-channels": applying("Pad", pads=[0, 1, 1, 0, 0, -1, 0, 1]),
        "wide": applying("Pad", pads=[0, 0, 3, 0, 0, 0, 0, 2]),
        "by-axes": applying("Pad", pads=[1, 0, 0, 1], axes=[-1, 2]),
        "by-all-axes": applying("Pad", pads=[0, 0, 1, 0, 0, 0, 0, 0], axes=[3, 2, 0, 1]),
        "negative-value": lambda g, x: g.Pad(x, g.setting(spatial), g.number(-1)),
        "fed-value": lambda g, x: g.Pad(x, g.setting(spatial), g.input(low=1)),
        "reflect": applying("Pad", pads=spatial, mode="reflect"),
        "then-cast": lambda g, x: g.Pad(x, g.setting(spatial)).to(g.dtype),
    }
    window = {"kernel_shape": [2, 2]}
    plain: dict[str, Step] = {
        "Conv": _conv(2, 2, 2, 2),
        "MaxPool": applying("MaxPool", **window),
        "AveragePool": applying("AveragePool", count_include_pad=1, **window),
    }
    windows: dict[str, Branching] = {
        "Conv-same": _conv(2, 2, 2, 2, auto_pad="SAME_LOWER", strides=[2, 1]),
        "Conv-valid": _conv(2, 2, 2, 2, auto_pad="VALID"),
        "Conv-dilated": _conv(2, 2, 2, 2, dilations=[2, 1], strides=[1, 2], pads=[0, 1, 1, 0]),
        "ConvTranspose": _conv(2, 2, 2, 2, op="ConvTranspose"),
        "MaxPool-indices": lambda g, x: g.several(2, "MaxPool", x, **window),
        "MaxPool-ceil": applying("MaxPool", ceil_mode=1, strides=[2, 2], **window),
        "AveragePool-ceil": applying("AveragePool", ceil_mode=1, strides=[2, 2], **window),
        "AveragePool-same": applying("AveragePool", auto_pad="SAME_UPPER", **window),
        "LpPool": applying("LpPool", **window),
        "GlobalAveragePool": applying("GlobalAveragePool"),
    }

    def draw(pad: Step, step: Branching, g: Formula) -> Any:
        return step(g, pad(g, g.input(1, 2, 4, 4)))

    draws: dict[str, Drawing] = {
        f"{kind},{name}": partial(draw, pad, step)
        for kind, pad in pads.items()
        for name, step in plain.items()
    }
    draws |= {
        f"zeros,{name}": partial(draw, applying("Pad", pads=spatial), step) for name, step in windows.items()
    }
    return rewrites(REAL, {}, draws)


@family
def blocked_layout() -> dict[str, Pattern]:
    """After a Conv, channels stay in blocks of 8 or 16 for as long as the operators that follow allow."""

    def after_conv(channels: int, step: Branching, g: Formula) -> Any:
        return step(g, _conv(channels, 2, 1, 1)(g, g.input(1, 2, 3, 2)))

    def other(g: Formula, channels: int, *extents: int) -> Term:
        return _conv(channels, 2, 1, 1)(g, g.input(1, 2, *extents))

    def steps(n: int) -> dict[str, Branching]:
        doubled = [1.0, 1, 2, 2]
        return {
            "pointwise": in_turn(applying("Relu"), _conv(4, n, 1, 1)),
            "depthwise": _conv(n, 1, 2, 2, group=n, pads=[1, 0, 0, 1]),
            "Add": lambda g, y: g.Relu(y + other(g, n, 3, 2)),
            "Add-broadcast": lambda g, y: y + other(g, n, 1, 2),
            "Add-one-channel": lambda g, y: y + other(g, 1, 3, 2),
            "Sum": lambda g, y: g.Sum(y, other(g, n, 3, 2), y),
            "excited": lambda g, y: y * g.Sigmoid(g.GlobalAveragePool(y)),
            "scaled": in_turn(applying("Relu"), _by("Mul", n, 1, 1)),
            "Concat": lambda g, y: g.Concat(y, other(g, 16, 3, 2), axis=1),
            "Concat-rows": lambda g, y: g.Concat(y, other(g, n, 1, 2), axis=2),
            "MaxPool": applying("MaxPool", kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1),
            "MaxPool-dilated": applying("MaxPool", kernel_shape=[2, 1], dilations=[2, 1], pads=[1, 0, 1, 0]),
            "AveragePool": applying("AveragePool", kernel_shape=[2, 2], pads=[1, 1, 0, 0]),
            "AveragePool-ceil": applying(
                "AveragePool", kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1, count_include_pad=1
            ),
            "GlobalMaxPool": applying("GlobalMaxPool"),
            "BatchNormalization": in_turn(applying("Relu"), _normalised(n)),
            "activations": in_turn(applying("Relu"), applying("HardSigmoid", alpha=0.25), applying("Tanh")),
            "channels-last": applying("Transpose", perm=[0, 2, 3, 1]),
            "Resize": resizing(doubled, coordinate_transformation_mode="asymmetric", nearest_mode="floor"),
            "Resize-ceil": resizing(
                doubled, coordinate_transformation_mode="asymmetric", nearest_mode="ceil"
            ),
            "Resize-linear": resizing([1, 1, 2, 3], mode="linear"),
            "Resize-corners": resizing(
                doubled, mode="linear", coordinate_transformation_mode="align_corners"
            ),
            "Resize-fraction": resizing([1, 1, 2, 1.5], mode="linear"),
            "Resize-axes": resizing([1, 1, 3, 2], mode="linear", axes=[0, 1, 3, 2]),
        }

    draws: dict[str, Drawing] = {
        f"{name},{n}": partial(after_conv, n, step) for n in (16, 20) for name, step in steps(n).items()
    }
    canonical = {name: draws.pop(name) for name in ("depthwise,16", "Add,16", "MaxPool,16", "Resize,16")}
    return rewrites(REAL._replace(dtypes=[FLOAT32, FLOAT16]), canonical, draws)
