"""Lowers element-wise arithmetic."""

from __future__ import annotations

import operator
from functools import reduce

from ...dtypes import FLOAT32, INT64
from ...errors import InvalidInput, InvalidModel
from ...graphs.loading import Node
from .. import ir
from ..formulas.broadcasting import binary
from ..ir import Tensor
from ..lowering import lowering

lowering("Neg")(operator.neg)
lowering("Abs")(operator.abs)
lowering("Floor")(ir.floor)
lowering("Ceil")(ir.ceil)
lowering("Round")(ir.rint)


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


@lowering("Reciprocal")
def reciprocal(x: Tensor) -> Tensor:
    return 1 / x


@lowering("Mod")
def mod(a: Tensor, b: Tensor, *, fmod: int, node: Node) -> Tensor:
    if fmod not in (0, 1):
        raise InvalidModel(f"fmod is 0 or 1, not {fmod}.")
    if fmod:
        return ir.fmod(a, b)
    if not a.dtype.is_float:
        return a % b
    if node.version < 28:
        raise InvalidModel("Before version 28, Mod of floats needs fmod=1.")
    return ir.copysign(a % b, b)


@lowering("Sign")
def sign(x: Tensor) -> Tensor:
    return ir.where(x > 0, 1, ir.where(x < 0, -1, abs(x)))


@lowering("Sum")
def sum_(*inputs: Tensor) -> Tensor:
    """More than two terms add up in float64, where no partial sum of a narrower type overflows."""
    return reduce(operator.add, inputs if len(inputs) <= 2 else map(Tensor.double, inputs))


@lowering("Mean")
def mean(*inputs: Tensor) -> Tensor:
    return sum_(*map(Tensor.double, inputs)) / len(inputs)


@lowering("Clip")
def clip_by_attributes(x: Tensor, *, min: float = FLOAT32.min, max: float = FLOAT32.max) -> Tensor:
    return ir.clamp(x, x.dtype.min if min == FLOAT32.min else min, x.dtype.max if max == FLOAT32.max else max)


@lowering("Clip", since=11)
def clip(x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    return ir.clamp(x, _bound(low, x.dtype.min), _bound(high, x.dtype.max))


def _bound(given: Tensor | None, default: float) -> ir.TensorLike:
    if given is not None and given.size != 1:
        raise InvalidInput(f"A bound of shape {list(given.shape)} is not a scalar.")
    return default if given is None else given.reshape(())
