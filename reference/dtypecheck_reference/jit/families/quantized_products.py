"""Lowers matrix products and convolutions of quantized tensors. Their integer sums are exact in float64."""

from __future__ import annotations

from typing import Any

from ..ir import Tensor
from ..lowering import lowering
from .convolution import conv
from .linalg import matmul
from .quantization import to_levels


@lowering("MatMulInteger")
def matmul_integer(
    a: Tensor, b: Tensor, a_zero: Tensor | None = None, b_zero: Tensor | None = None
) -> Tensor:
    return matmul(_real(a, a.rank - 2, a_zero), _real(b, b.rank - 1, b_zero))


@lowering("ConvInteger")
def conv_integer(
    x: Tensor, w: Tensor, x_zero: Tensor | None = None, w_zero: Tensor | None = None, **geometry: Any
) -> Tensor:
    return conv(_real(x, -1, x_zero), _real(w, 0, w_zero), **geometry)


@lowering("QLinearMatMul")
def qlinear_matmul(
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor,
    y_scale: Tensor,
    y_zero: Tensor,
) -> Tensor:
    product = matmul(_real(a, a.rank - 2, a_zero, a_scale), _real(b, b.rank - 1, b_zero, b_scale))
    return _requantized(product, y_scale, y_zero)


@lowering("QLinearConv")
def qlinear_conv(
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor,
    w: Tensor,
    w_scale: Tensor,
    w_zero: Tensor,
    y_scale: Tensor,
    y_zero: Tensor,
    bias: Tensor | None = None,
    **geometry: Any,
) -> Tensor:
    if bias is not None:
        bias = _real(bias, 0, None, x_scale.double() * w_scale).stored()
    sums = conv(_real(x, -1, x_zero, x_scale), _real(w, 0, w_zero, w_scale), bias, **geometry)
    return _requantized(sums, y_scale, y_zero)


def _real(x: Tensor, axis: int, zero: Tensor | None, scale: Tensor | None = None) -> Tensor:
    steps = x.double() if zero is None else x.double() - _along(x, axis, zero)
    return (steps if scale is None else steps * _along(x, axis, scale)).stored()


def _requantized(sums: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
    return to_levels(sums / _along(sums, -1, scale), _along(sums, -1, zero), zero.dtype)


def _along(x: Tensor, axis: int, parameter: Tensor) -> Tensor:
    """Broadcasts the parameter to `x`. A vector runs along `axis`, unless that is negative."""
    if parameter.size == 1:
        return parameter.reshape(())
    if parameter.rank == 1 and axis >= 0:
        parameter = parameter.reshape([parameter.size] + [1] * (x.rank - 1 - axis))
    return parameter.expand(x.shape)
