"""Writes activations and normalisations, fused or spelt out as each exporter and opset has them."""

from __future__ import annotations

import math

from dtypecheck_reference.dtypes import FLOAT32

from ..patterns.formulas import Term
from .network import Network
from .styles import Tool
from .weights import bias, factors, quantised

_EPSILON = 1e-5
_FIRST_WITH_HARD_SWISH, _FIRST_WITH_LAYER_NORM, _FIRST_WITH_GELU, FIRST_WITH_ATTENTION = 14, 17, 20, 23


def identity(g: Network, x: Term) -> Term:
    return quantised(g, x)


def relu(g: Network, x: Term) -> Term:
    return quantised(g, g.Relu(x), is_signed=False)


def relu6(g: Network, x: Term) -> Term:
    return quantised(g, g.Clip(x, 0.0, 6.0), is_signed=False)


def leaky_relu(g: Network, x: Term) -> Term:
    return quantised(g, g.LeakyRelu(quantised(g, x), alpha=0.1))


def sigmoid(g: Network, x: Term) -> Term:
    return quantised(g, g.Sigmoid(quantised(g, x)), 1.2, is_signed=False)


def silu(g: Network, x: Term) -> Term:
    x = quantised(g, x)
    return quantised(g, x * sigmoid(g, x))


def hard_sigmoid(g: Network, x: Term) -> Term:
    if g.tool is Tool.TF2ONNX:
        return g.Clip(x + 3.0, 0.0, 6.0) * (1 / 6)
    return g.HardSigmoid(x, alpha=1 / 6, beta=0.5)


def hard_swish(g: Network, x: Term) -> Term:
    is_fused = g.tool is not Tool.TF2ONNX and g.exporter.opset >= _FIRST_WITH_HARD_SWISH
    x = quantised(g, x)
    return quantised(g, g.HardSwish(x) if is_fused else x * hard_sigmoid(g, x))


def gelu(g: Network, x: Term) -> Term:
    if g.exporter.opset >= _FIRST_WITH_GELU:
        return g.Gelu(x, approximate="none")
    if g.tool is Tool.TORCHSCRIPT:
        return x * (g.Erf(x / math.sqrt(2)) + 1.0) * 0.5
    if g.tool is Tool.DYNAMO:
        return x * (0.5 * (g.Erf(x / math.sqrt(2)) + 1.0))
    return (0.5 * x) * (1.0 + g.Erf(x * math.sqrt(0.5)))


def tanh_gelu(g: Network, x: Term) -> Term:
    if g.exporter.opset >= _FIRST_WITH_GELU:
        return g.Gelu(x, approximate="tanh")
    return (x * 0.5) * (g.Tanh((x + g.Pow(x, 3.0) * 0.044715) * math.sqrt(2 / math.pi)) + 1.0)


def layer_norm(g: Network, x: Term, width: int) -> Term:
    scale, shift = factors(g, width), bias(g, width)
    if g.exporter.opset >= _FIRST_WITH_LAYER_NORM:
        return g.LayerNormalization(x, scale, shift, axis=-1, epsilon=_EPSILON)
    mean = g.ReduceMean(x, axes=[-1])
    centred = x - mean
    if g.tool is Tool.TF2ONNX:
        factor = g.Reciprocal(g.Sqrt(g.ReduceMean(centred * centred, axes=[-1]) + _EPSILON)) * scale
        return x * factor + (shift - mean * factor)
    return centred / g.Sqrt(g.ReduceMean(g.Pow(centred, 2.0), axes=[-1]) + _EPSILON) * scale + shift


def rms_norm(g: Network, x: Term, width: int) -> Term:
    if g.exporter.opset >= FIRST_WITH_ATTENTION:
        return g.RMSNormalization(x, factors(g, width), axis=-1, epsilon=_EPSILON)
    wide = in_float32(g, x)
    root = g.Sqrt(g.ReduceMean(g.Pow(wide, 2.0), axes=[-1], keepdims=1) + _EPSILON)
    inverse = 1.0 / root if g.tool is Tool.TORCHSCRIPT else g.Reciprocal(root)
    return factors(g, width) * from_float32(g, wide * inverse)


def batch_norm(g: Network, x: Term, width: int) -> Term:
    parameters = factors(g, width), bias(g, width), bias(g, width), factors(g, width)
    return g.BatchNormalization(x, *parameters, epsilon=1e-3)


def group_norm(g: Network, x: Term, width: int, groups: int) -> Term:
    """PyTorch writes it as an InstanceNormalization of the groups."""
    grouped = g.Reshape(x, shape=[0, groups, -1])
    plain = g.number([1.0] * groups), g.number([0.0] * groups)
    normal = g.Reshape(g.InstanceNormalization(grouped, *plain, epsilon=_EPSILON), g.Shape(x))
    return normal * factors(g, width, 1, 1) + bias(g, width, 1, 1)


def in_float32(g: Network, x: Term) -> Term:
    """TorchScript keeps a Cast that changes nothing."""
    return x.to(FLOAT32) if x.dtype is not FLOAT32 or g.tool is Tool.TORCHSCRIPT else x


def from_float32(g: Network, x: Term) -> Term:
    return x.to(g.dtype) if g.dtype is not FLOAT32 or g.tool is Tool.TORCHSCRIPT else x
