"""Element-wise arithmetic."""

from __future__ import annotations

from functools import reduce

from ...dtypes import INT64
from .. import ir
from ..broadcasting import binary
from ..ir import Tensor
from ..lowering import lowering


@binary("Add")
def add(a: Tensor, b: Tensor) -> Tensor:
    return a + b


@binary("Sub")
def sub(a: Tensor, b: Tensor) -> Tensor:
    return a - b


@binary("Mul")
def mul(a: Tensor, b: Tensor) -> Tensor:
    return a * b


@binary("Div")
def div(a: Tensor, b: Tensor) -> Tensor:
    return a / b


@binary("Pow")
def pow_(base: Tensor, exponent: Tensor) -> Tensor:
    if base.dtype.is_integer and exponent.dtype.is_integer:
        return _integer_power(base, exponent)
    real = ir.power(base.double(), exponent.double())
    if base.dtype.is_integer:
        whole = (ir.trunc(exponent) == exponent) & (abs(exponent) < 2.0**63)
        return ir.where(whole, _integer_power(base, exponent.cast(INT64)), real.cast(base.dtype))
    if exponent.dtype.is_integer:  # past 2^53, float64 has lost the exponent's parity
        magnitude = ir.power(abs(base.double()), exponent.double())
        return ir.where(exponent & 1, ir.copysign(magnitude, base), magnitude)
    return real


def _integer_power(base: Tensor, exponent: Tensor) -> Tensor:
    def square_and_multiply(result: Tensor, square: Tensor, bit: Tensor) -> list[Tensor]:
        return [ir.where(exponent.cast(INT64) >> bit & 1, result * square, result), square * square]

    wrapped = ir.fold([64], [ir.as_tensor(1, base.dtype), base], square_and_multiply)[0]
    return ir.where((exponent < 0) & (abs(base) != 1), 0, wrapped)


@lowering("Max")
def max_(*inputs: Tensor) -> Tensor:
    return reduce(ir.maximum, inputs)


@lowering("Min")
def min_(*inputs: Tensor) -> Tensor:
    return reduce(ir.minimum, inputs)
