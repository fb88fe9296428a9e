"""Defines element-wise functions. Those of libm are evaluated in float64 and rounded to the working type."""

from __future__ import annotations

import math
from collections.abc import Callable

from ...dtypes import BOOL, FLOAT32, FLOAT64, DType
from ..native.launch import is_fast
from . import elements, polynomials
from .conversions import UNSIGNED
from .elementwise import PythonNumber
from .tensor import Tensor, TensorLike, as_tensor, joint_shape, promoted

Unary = Callable[[Tensor], Tensor]


def _libm(name: str, *operands: Tensor) -> Tensor:
    first, *others = (operand.double() for operand in operands)
    result = first.apply("libm", FLOAT64, *others, data=name)
    return result.cast(operands[0].dtype) if operands[0].dtype.is_float else result


def _function(name: str) -> Unary:
    return lambda x: _libm(name, x.widened())


def _with_polynomial(name: str) -> Unary:
    def function(x: Tensor) -> Tensor:
        x = x.widened()
        if x.dtype is not FLOAT32:
            return _libm(name, x)
        return _libm(name, x).apply("either", FLOAT32, x.as_routine(getattr(polynomials, name)))

    return function


def _intrinsic(name: str, x: Tensor) -> Tensor:
    x = x.widened()
    return x.apply("intrinsic", x.dtype, data=name)


def _rounding(name: str) -> Unary:
    return lambda x: _intrinsic(name, x) if x.dtype.is_float else x


exp, tanh, erf = map(_with_polynomial, ("exp", "tanh", "erf"))
erfc, exp2, expm1, log, log2, log1p = map(_function, ("erfc", "exp2", "expm1", "log", "log2", "log1p"))
sin, cos, tan, asin, acos, atan = map(_function, ("sin", "cos", "tan", "asin", "acos", "atan"))
sinh, cosh, asinh, acosh, atanh = map(_function, ("sinh", "cosh", "asinh", "acosh", "atanh"))
floor, ceil, trunc, rint = map(_rounding, ("floor", "ceil", "trunc", "rint"))


def sqrt(x: Tensor) -> Tensor:
    return _intrinsic("sqrt", x if x.dtype.is_float else x.double())


def power(base: TensorLike, exponent: TensorLike) -> Tensor:
    """Follows C's pow. Integers give float64."""
    base, exponent = promoted(base, exponent)
    if (
        base.dtype.is_float
        and is_fast(base.size)
        and exponent.size == 1
        and exponent.is_closed
        and exponent.item() == 2
    ):
        return (base * base).expand(joint_shape((base, exponent)))
    return _libm("pow", base, exponent)


def atan2(y: TensorLike, x: TensorLike) -> Tensor:
    return _libm("atan2", *promoted(y, x))


def fmod(a: TensorLike, b: TensorLike) -> Tensor:
    """The remainder has the sign of the dividend, for integers too. `%` has the sign of the divisor."""
    return elements.truncated_remainder(*promoted(a, b))


def copysign(magnitude: TensorLike, sign: TensorLike) -> Tensor:
    a, b = promoted(magnitude, sign)
    return a.apply("intrinsic", a.dtype, b, data="copysign")


def where(condition: TensorLike, chosen: TensorLike, otherwise: TensorLike) -> Tensor:
    """Both sides are evaluated, so guard a doubtful index with `Tensor.get`, not with this."""
    return as_tensor(condition).select(chosen, otherwise)


def maximum(a: TensorLike, b: TensorLike) -> Tensor:
    """NaN propagates, and +0 is above -0."""
    a, b = promoted(a, b)
    return _extreme(a, b, a > b, "and")


def minimum(a: TensorLike, b: TensorLike) -> Tensor:
    a, b = promoted(a, b)
    return _extreme(a, b, a < b, "or")


def _extreme(a: Tensor, b: Tensor, a_wins: Tensor, joining_signs: str) -> Tensor:
    if not a.dtype.is_float:
        return a_wins.select(a, b)
    word = UNSIGNED[a.dtype.bits]
    tie = a.bitcast(word).apply(joining_signs, word, b.bitcast(word)).bitcast(a.dtype)
    return (a == b).select(tie, (a_wins | a.is_nan()).select(a, b))


def clamp(x: TensorLike, low: TensorLike, high: TensorLike) -> Tensor:
    return minimum(maximum(x, low), high)


def exceeds(a: Tensor, b: Tensor) -> Tensor:
    """Tests a > b, where NaN is above every number."""
    return (a > b) | (a.is_nan() & ~b.is_nan()) if a.dtype.is_float else a > b


def undercuts(a: Tensor, b: Tensor) -> Tensor:
    """Tests a < b, where NaN is below every number."""
    return (a < b) | (a.is_nan() & ~b.is_nan()) if a.dtype.is_float else a < b


def from_end(index: Tensor, extent: int) -> Tensor:
    """Converts to int64, and counts negative indices from the end."""
    index = as_tensor(index, elements.type_of_number(extent))
    return (index < 0).select(index + extent, index)


def lowest(dtype: DType) -> PythonNumber:
    return -math.inf if dtype.is_float else False if dtype is BOOL else dtype.min


def highest(dtype: DType) -> PythonNumber:
    return math.inf if dtype.is_float else True if dtype is BOOL else dtype.max
