"""Lowers the activation functions."""

from __future__ import annotations

import math

from ...dtypes import FLOAT64
from ...errors import InvalidInput, InvalidModel
from ...graphs.loading import Node
from .. import ir
from ..ir import Tensor
from ..lowering import lowering

lowering("Tanh")(ir.tanh)


@lowering("Relu")
def relu(x: Tensor) -> Tensor:
    return ir.maximum(x, 0)


@lowering("LeakyRelu")
def leaky_relu(x: Tensor, *, alpha: float) -> Tensor:
    return ir.where(x < 0, x * alpha, x)


@lowering("PRelu")
def prelu(x: Tensor, slope: Tensor, *, node: Node) -> Tensor:
    if node.version < 7 and slope.shape == x.shape[1:2]:  # one slope for each channel
        slope = slope.reshape(slope.shape + (1,) * (x.rank - 2))
    return ir.where(x < 0, x * slope.expand(x.shape), x)


@lowering("ThresholdedRelu")
def thresholded_relu(x: Tensor, *, alpha: float) -> Tensor:
    return ir.where(x > alpha, x, 0)


@lowering("Shrink")
def shrink(x: Tensor, *, bias: float, lambd: float) -> Tensor:
    if x.dtype.is_float:
        return ir.where(x < -lambd, x + bias, ir.where(x > lambd, x - bias, 0))
    step = math.trunc(bias) if math.isfinite(bias) else 0
    return ir.where(x.double() < -lambd, x + step, ir.where(x.double() > lambd, x - step, 0))


@lowering("Elu")
def elu(x: Tensor, *, alpha: float) -> Tensor:
    return ir.where(x < 0, ir.expm1(x) * alpha, x)


@lowering("Selu")
def selu(x: Tensor, *, alpha: float, gamma: float) -> Tensor:
    return elu(x, alpha=alpha) * gamma


@lowering("Celu")
def celu(x: Tensor, *, alpha: float) -> Tensor:
    return ir.where(x < 0, ir.expm1(x.double() / alpha) * alpha, x)


@lowering("Sigmoid")
def sigmoid(x: Tensor) -> Tensor:
    return 1 / (1 + ir.exp(-x))


@lowering("Softplus")
def softplus(x: Tensor) -> Tensor:
    return relu(x) + ir.log1p(ir.exp(-abs(x)))


@lowering("Softsign")
def softsign(x: Tensor) -> Tensor:
    return x / (1 + abs(x))


@lowering("HardSigmoid")
def hard_sigmoid(x: Tensor, *, alpha: float, beta: float) -> Tensor:
    return ir.clamp(x * alpha + beta, 0, 1)


@lowering("HardSwish")
def hard_swish(x: Tensor) -> Tensor:
    return x * hard_sigmoid(x, alpha=1 / 6, beta=0.5)


@lowering("Swish")
def swish(x: Tensor, *, alpha: float) -> Tensor:
    return x * sigmoid(x * alpha)


@lowering("Mish")
def mish(x: Tensor) -> Tensor:
    return x * ir.tanh(softplus(x))


@lowering("Gelu")
def gelu(x: Tensor, *, approximate: str = "none") -> Tensor:
    if approximate == "tanh":
        return x * sigmoid(math.sqrt(8 / math.pi) * x * (1 + 0.044715 * x * x))
    if approximate != "none":
        raise InvalidModel(f"There is no approximation {approximate!r}.")
    scaled = x * math.sqrt(0.5)
    return x * (0.5 * (ir.erfc(-scaled) if x.dtype is FLOAT64 else 1 + ir.erf(scaled)))  # erf vectorises


@lowering("SwiGLU")
def swiglu(a: Tensor, b: Tensor, *, alpha: float) -> Tensor:
    return _gated(swish(a.double(), alpha=alpha), b)


@lowering("GeGLU")
def geglu(a: Tensor, b: Tensor, *, approximate: str) -> Tensor:
    return _gated(gelu(a.double(), approximate=approximate), b)


def _gated(gate: Tensor, value: Tensor) -> Tensor:
    """The gate comes in float64, where it does not vanish before a huge value can lift it."""
    if gate.shape != value.shape:
        raise InvalidInput(f"The shapes {list(gate.shape)} and {list(value.shape)} differ.")
    return gate * value
