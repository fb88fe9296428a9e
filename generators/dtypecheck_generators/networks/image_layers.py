"""Writes the layers of networks for images. Between them the channels come first.

TensorFlow has them last, so tf2onnx leaves Transposes at a graph's ends and around some of its nodes.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from dtypecheck_reference.dtypes import FLOAT32

from ..patterns.formulas import Term
from .activations import batch_norm, identity
from .network import Network
from .shapes import extent, reshaped, sliced
from .styles import Quantisation, Tool
from .weights import convolution, moved, quantised

Activation = Callable[[Network, Term], Term]


def images(g: Network, height: int | str = "height", width: int | str = "width") -> Term:
    if g.tool is Tool.TF2ONNX:
        return from_own_layout(g, quantised(g, g.fed("images", "batch", height, width, 3)))
    return quantised(g, g.fed("images", "batch", 3, height, width))


def in_own_layout(g: Network, x: Term) -> Term:
    """Lays an image out as the exporter's framework has it."""
    return moved(g, g.Transpose(x, perm=[0, 2, 3, 1]), x) if g.tool is Tool.TF2ONNX else x


def from_own_layout(g: Network, x: Term) -> Term:
    return moved(g, g.Transpose(x, perm=[0, 3, 1, 2]), x) if g.tool is Tool.TF2ONNX else x


def conv(
    g: Network,
    x: Term,
    channels: int,
    width: int,
    kernel: int = 3,
    activation: Activation = identity,
    *,
    stride: int = 1,
    groups: int = 1,
    dilation: int = 1,
) -> Term:
    """Adds a convolution with its activation. PyTorch and quantisers fold a batch normalisation into it."""
    pad, is_tensorflow = dilation * (kernel // 2), g.tool is Tool.TF2ONNX
    attributes: dict[str, Any] = {"strides": [stride] * 2, "group": groups, "dilations": [dilation] * 2}
    if is_tensorflow and stride > 1 and pad:
        x = moved(g, g.Pad(x, pads=[0, 0, pad - 1, pad - 1, 0, 0, pad, pad]), x)
    else:
        attributes["pads"] = [pad] * 4
    has_norm = is_tensorflow and kernel > 1 and g.precision.quantisation is Quantisation.NONE
    shape, gain = (width, channels // groups, kernel, kernel), 1.0 if activation is identity else 1.4
    y = convolution(g, x, shape, gain, has_bias=not has_norm, **attributes)
    return activation(g, batch_norm(g, y, width) if has_norm else y)


def max_pool(g: Network, x: Term, kernel: int, stride: int) -> Term:
    pads = [(kernel - 1) // 2] * 4
    padding = {"auto_pad": "SAME_UPPER"} if g.tool is Tool.TF2ONNX else {"pads": pads, "ceil_mode": 0}
    return moved(g, g.MaxPool(x, kernel_shape=[kernel] * 2, strides=[stride] * 2, **padding), x)


def average_pool(g: Network, x: Term) -> Term:
    return quantised(g, g.AveragePool(x, kernel_shape=[2, 2], strides=[2, 2]))


def channel_means(g: Network, x: Term) -> Term:
    means = g.ReduceMean(x, axes=[-1, -2], keepdims=1) if g.tool is Tool.DYNAMO else g.GlobalAveragePool(x)
    return quantised(g, means, 3.0)


def pooled(g: Network, x: Term, width: int) -> Term:
    """Returns a row of each image's means."""
    means = channel_means(g, x)
    if g.tool is Tool.DYNAMO:
        return moved(g, reshaped(g, means, extent(g, means, 0, "batch"), width), means)
    flat = g.Flatten(means, axis=1) if g.tool is Tool.TORCHSCRIPT else g.Squeeze(means, axes=[2, 3])
    return moved(g, flat, means)


def upsampled(g: Network, x: Term, mode: str) -> Term:
    """Doubles the height and the width."""
    attributes = {"mode": mode, "nearest_mode": "floor"}
    attributes["coordinate_transformation_mode"] = "asymmetric" if mode == "nearest" else "half_pixel"
    if g.tool is Tool.TF2ONNX and g.is_symbolic:
        shape = g.Shape(x)
        sizes = g.Concat(sliced(g, shape, 0, 2, 0), sliced(g, shape, 2, 4, 0) * g.setting([2, 2]), axis=0)
        return moved(g, g.Resize(x, sizes=sizes, **attributes), x)
    return moved(g, g.Resize(x, scales=g.setting([1.0, 1.0, 2.0, 2.0], FLOAT32), **attributes), x)


def joined(g: Network, *parts: Term) -> Term:
    """Concatenates channels."""
    axis = 3 if g.tool is Tool.TF2ONNX else 1
    return from_own_layout(g, quantised(g, g.Concat(*(in_own_layout(g, one) for one in parts), axis=axis)))
