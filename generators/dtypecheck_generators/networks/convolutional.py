"""Defines the convolutional networks. Most widths are multiples of 16, which blocked layouts need.

A mean over an image hides much, so a classifier also puts out its last feature map.
"""

from __future__ import annotations

from ..patterns.formulas import Term
from .activations import group_norm, hard_sigmoid, hard_swish, leaky_relu, relu, relu6, sigmoid, silu
from .declaring import Outputs, network
from .image_layers import (
    Activation,
    average_pool,
    channel_means,
    conv,
    from_own_layout,
    images,
    in_own_layout,
    joined,
    max_pool,
    pooled,
    upsampled,
)
from .network import Network
from .shapes import extent, reshaped, split
from .styles import Tool
from .weights import dense, moved, quantised, transposed_convolution

_CLASSES = 10


@network(batch=(1, 2), height=(16, 12), width=(16, 20))
def resnet(g: Network) -> Outputs:
    x = max_pool(g, conv(g, images(g), 3, 16, 3, relu), 3, 2)
    x = g.block(relu(g, conv(g, conv(g, x, 16, 16, 3, relu), 16, 16) + x))
    narrow = conv(g, conv(g, x, 16, 16, 1, relu), 16, 16, 3, relu, stride=2)
    x = g.block(relu(g, conv(g, narrow, 16, 32, 1) + conv(g, x, 16, 32, 1, stride=2)))
    x = relu(g, conv(g, conv(g, x, 32, 16, 1, relu), 16, 32, 3, groups=2) + x)
    return {"logits": dense(g, pooled(g, x, 32), 32, _CLASSES), "features": in_own_layout(g, x)}


@network(batch=(1, 2), height=(16, 12), width=(16, 20))
def mobilenet(g: Network) -> Outputs:
    def excited(x: Term) -> Term:
        squeezed = conv(g, channel_means(g, x), 32, 8, 1, relu)
        gates = quantised(g, hard_sigmoid(g, conv(g, squeezed, 8, 32, 1)), 1.2, is_signed=False)
        return from_own_layout(g, quantised(g, in_own_layout(g, gates) * in_own_layout(g, x)))

    def depthwise(x: Term, channels: int, kernel: int, activation: Activation, stride: int = 1) -> Term:
        wide = conv(g, x, channels, 32, 1, activation)
        return conv(g, wide, 32, 32, kernel, activation, stride=stride, groups=32)

    x = conv(g, images(g), 3, 16, 3, hard_swish, stride=2)
    x = g.block(quantised(g, conv(g, depthwise(x, 16, 3, relu6), 32, 16, 1) + x))
    x = g.block(conv(g, depthwise(x, 16, 3, relu6, stride=2), 32, 24, 1))
    x = quantised(g, conv(g, excited(depthwise(x, 24, 5, hard_swish)), 32, 24, 1) + x)
    return {"logits": dense(g, pooled(g, x, 24), 24, _CLASSES), "features": in_own_layout(g, x)}


@network(batch=(1, 2), height=(12, 8), width=(12, 16))
def unet(g: Network) -> Outputs:
    def normalised(g: Network, x: Term) -> Term:
        return silu(g, x if g.tool is Tool.TF2ONNX else group_norm(g, quantised(g, x), 32, 4))

    top = conv(g, images(g), 3, 16, 3, leaky_relu)
    middle = g.block(conv(g, max_pool(g, top, 2, 2), 16, 16, 3, relu))
    bottom = g.block(conv(g, average_pool(g, middle), 16, 32, 3, normalised))
    x = joined(g, quantised(g, transposed_convolution(g, bottom, 32, 16)), middle)
    x = g.block(conv(g, x, 32, 16, 3, relu, dilation=2))
    x = conv(g, joined(g, top, upsampled(g, x, "linear")), 32, 16, 1, relu)
    return {"masks": in_own_layout(g, conv(g, x, 16, 3, 1))}


@network(batch=(1, 2))
def detector(g: Network) -> Outputs:
    """It has a neck of two scales, and decodes its boxes from distributions over four distances."""

    def head(x: Term, channels: int) -> Term:
        y = in_own_layout(g, conv(g, x, channels, 16 + _CLASSES, 1))
        if g.tool is Tool.TF2ONNX:
            return g.Transpose(reshaped(g, y, extent(g, y, 0, "batch"), -1, 16 + _CLASSES), perm=[0, 2, 1])
        return reshaped(g, y, extent(g, y, 0, "batch"), 16 + _CLASSES, -1)

    x = conv(g, images(g, 8, 8), 3, 32, 3, silu, stride=2)
    kept, passed = (moved(g, half, x) for half in split(g, x, [16, 16], 1))
    fine = g.block(joined(g, kept, quantised(g, passed + conv(g, passed, 16, 16, 3, silu))))
    x = conv(g, fine, 32, 16, 3, silu, stride=2)
    coarse = g.block(conv(g, joined(g, x, max_pool(g, x, 3, 1)), 32, 16, 1, silu))
    fine = conv(g, joined(g, upsampled(g, coarse, "nearest"), fine), 48, 16, 1, silu)
    raw = g.Concat(head(fine, 16), head(coarse, 16), axis=2)
    bins, classes = split(g, raw, [16, _CLASSES], 1)
    return {"boxes": _boxes(g, bins), "scores": sigmoid(g, classes), "raw": raw}


def _boxes(g: Network, bins: Term) -> Term:
    cells = [(x + 0.5, y + 0.5, 8 / side) for side in (4, 2) for y in range(side) for x in range(side)]
    xs, ys, strides = map(list, zip(*cells, strict=True))
    by_side = reshaped(g, bins, extent(g, bins, 0, "batch"), 4, 4, len(cells))
    shares = g.Softmax(g.Transpose(by_side, perm=[0, 2, 1, 3]), axis=1)
    distances = g.Conv(shares, g.number([[[[float(step)]] for step in range(4)]]), kernel_shape=[1, 1])
    before, after = split(g, g.Squeeze(distances, axes=[1]), [2, 2], 1)
    low, high = g.number([[xs, ys]]) - before, g.number([[xs, ys]]) + after
    return g.Concat((low + high) / 2.0, high - low, axis=1) * g.number([strides])
