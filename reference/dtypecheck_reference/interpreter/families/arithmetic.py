from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...allowed import Allowance, Band, Budget, Number, Real, Reason, Whole, carry, monotone
from ...allowed.real import DIVISION
from ...allowed.rounding import greater, lesser, narrowed, nearest, widened
from ...allowed.whole import unbounded
from ...dtypes import FLOAT32, FLOAT64, Array, DType
from ...errors import InvalidInput, InvalidModel
from ...model import Node
from ...shapes import broadcast_shape
from ..broadcasting import aligned
from ..conversion import truncated
from ..evaluation import Scope
from ..operators import CORRECTLY_ROUNDED, SUM, pointwise
from ..ordering import selected
from ..remainders import float_remainder, integer_remainder

POWER = Budget(8)

_TO_WHOLE = "the sign of a zero that came from a fraction"
_CLIP = "NaN; the sign of a zero; infinity where a bound is left out; min above max before version 13"


@pointwise("Add", CORRECTLY_ROUNDED, defines_nan=True)
def add(a: Number, b: Number, **legacy: int) -> Number:
    return a + aligned(a, b, **legacy)


@pointwise("Sub", CORRECTLY_ROUNDED, defines_nan=True)
def sub(a: Number, b: Number, **legacy: int) -> Number:
    return a - aligned(a, b, **legacy)


@pointwise("Mul", CORRECTLY_ROUNDED, defines_nan=True)
def mul(a: Number, b: Number, **legacy: int) -> Number:
    return a * aligned(a, b, **legacy)


@pointwise("Div", DIVISION, defines_nan=True, unspecified="division by zero")
def div(a: Number, b: Number, **legacy: int) -> Number:
    return a / aligned(a, b, **legacy)


@pointwise("Reciprocal", DIVISION, defines_nan=True, unspecified="division by zero")
def reciprocal(x: Real) -> Real:
    return 1 / x


@pointwise(
    "Mod",
    "exact; from version 28 also its formula in the tensor's type",
    unspecified="integer division by zero; a zero dividend in version 10; integers with fmod=1 in version 13",
)
def mod(a: Allowance, b: Allowance, *, fmod: int, node: Node) -> Allowance | Whole:
    if fmod not in (0, 1):
        raise InvalidModel(f"fmod is 0 or 1, not {fmod}.")
    broadcast_shape(a.shape, b.shape)
    if a.dtype.is_float:
        return float_remainder(a, b, bool(fmod), node.version)
    return integer_remainder(Whole.of(a), Whole.of(b), bool(fmod), node.version)


@pointwise("Sum", SUM, defines_nan=True)
def sum_(*inputs: Real) -> Real:
    stack = _stacked(inputs)
    return inputs[0] + inputs[1] if len(inputs) == 2 else stack.sum(0)


@pointwise("Mean", f"{SUM}, divided before or after", defines_nan=True)
def mean(*inputs: Real) -> Real:
    return _stacked(inputs).linear(lambda terms: terms.sum(0), len(inputs) + 1) / len(inputs)


def _stacked(inputs: tuple[Real, ...]) -> Real:
    broadcast_shape(*(item.shape for item in inputs))
    return inputs[0].move(lambda *parts: np.stack(np.broadcast_arrays(*parts)), *inputs[1:])


@pointwise("Neg")
def neg(x: Allowance) -> Allowance | Whole:
    return (
        _nan_left_open(monotone(np.negative, x.flushable(), falling=True))
        if x.dtype.is_float
        else -Whole.of(x)
    )


@pointwise("Abs")
def abs_(x: Allowance) -> Allowance | Whole:
    if not x.dtype.is_float:
        return abs(Whole.of(x))
    x = x.flushable()
    bands = x.bands and tuple(
        Band(greater(greater(low, -high), np.zeros_like(low)), greater(-low, high)) for low, high in x.bands
    )
    return _nan_left_open(Allowance(narrowed(np.abs(widened(x.value)), x.dtype), bands, x.reason, x.hazard))


@pointwise("Sign", unspecified="NaN; the sign of a zero")
def sign(x: Allowance) -> Allowance:
    result = monotone(lambda values: np.sign(values) + np.zeros_like(values), x.flushable())
    return _nan_left_open(result).either_zero()


@pointwise("Floor", unspecified=_TO_WHOLE)
def floor(x: Allowance, *, node: Node) -> Allowance:
    return _to_whole(np.floor, x, lists_special_values=node.version >= 13)


@pointwise("Ceil", unspecified=_TO_WHOLE)
def ceil(x: Allowance, *, node: Node) -> Allowance:
    return _to_whole(np.ceil, x, lists_special_values=node.version >= 13)


@pointwise("Round", unspecified=_TO_WHOLE)
def round_(x: Allowance) -> Allowance:
    return _to_whole(np.rint, x, lists_special_values=True)


def _to_whole(rounding: Callable[[Array], Array], x: Allowance, lists_special_values: bool) -> Allowance:
    result = monotone(rounding, x.flushable())
    if lists_special_values:
        return result.either_zero(widened(x.value) != 0)
    return _nan_left_open(result).either_zero()


def _nan_left_open(result: Allowance) -> Allowance:
    return result.unspecified(result.dtype.is_float and np.isnan(widened(result.value)), Reason.NOT_A_NUMBER)


@pointwise("Clip", unspecified=_CLIP)
def clip_by_attributes(
    x: Allowance, *, node: Node, min: float | None = None, max: float | None = None
) -> Allowance:
    """The schema's defaults are float32's limits, and the text's are those of the tensor's type."""

    def bound(number: float | None, default: float) -> Allowance | None:
        if number in (None, default):
            return None
        return Allowance(narrowed(nearest(np.asarray(number, np.float64), x.dtype), x.dtype))

    low, high = bound(min, FLOAT32.min), bound(max, FLOAT32.max)
    point = widened(x.value)
    beyond = ((point < FLOAT32.min) & (low is None)) | ((point > FLOAT32.max) & (high is None))
    return clip(x, low, high, node=node).unspecified(beyond, Reason.CONTRADICTION)


@pointwise("Clip", since=11, unspecified=_CLIP)
def clip(
    x: Allowance, low: Allowance | None = None, high: Allowance | None = None, *, node: Node
) -> Allowance:
    def scalar(bound: Allowance | None, default: float) -> Allowance:
        if bound is None:
            return Allowance(np.array(default, x.dtype.numpy))
        if bound.value.size != 1:
            raise InvalidInput(f"A bound of shape {list(bound.shape)} is not a scalar.")
        return carry(lambda part: part.reshape(()), bound)

    least, most = scalar(low, x.dtype.min), scalar(high, x.dtype.max)
    result = selected(lambda values, start, stop: lesser(greater(values, start), stop), x, least, most)
    result = result.unspecified(x.dtype.is_float and np.isnan(widened(result.value)), Reason.NAN_ORDER)
    if x.dtype.is_float:
        # The text puts the type's finite limit for a missing bound; the function body skips the step.
        lowest, highest = x.spans[-1]
        unbounded_end = (np.isneginf(lowest) & (low is None)) | (np.isposinf(highest) & (high is None))
        result = result.unspecified(unbounded_end, Reason.CONTRADICTION)
    crossed = bool(widened(least.value) > widened(most.value))
    return result.unspecified(crossed and node.version < 13, Reason.NOT_STATED)


@pointwise("Max", unspecified="NaN; the sign of a zero")
def max_(*inputs: Allowance) -> Allowance:
    broadcast_shape(*(item.shape for item in inputs))
    return selected(lambda *values: functools.reduce(greater, values), *inputs)


@pointwise("Min", unspecified="NaN; the sign of a zero")
def min_(*inputs: Allowance) -> Allowance:
    broadcast_shape(*(item.shape for item in inputs))
    return selected(lambda *values: functools.reduce(lesser, values), *inputs)


@pointwise(
    "Pow",
    POWER,
    unspecified="0 to a power of 0 or less; a negative base to an infinite or fractional power; "
    "an integer result that is not whole",
)
def pow_(x: Allowance, y: Allowance, *, scope: Scope, **legacy: int) -> Number:
    y = aligned(x, y, **legacy)
    base, exponent = widened(x.value), widened(y.value)
    result = _float_power(x, y, scope.bounded) if x.dtype.is_float else _integer_power(x, y)
    result = result.unspecified((base == 0) & (exponent == 0), Reason.OUTSIDE_DOMAIN)
    return result.unspecified((base == 0) & (exponent < 0), Reason.DIVISION_BY_ZERO)


def _float_power(x: Allowance, y: Allowance, bounded: bool) -> Real:
    base, exponent = Real.of(x, bounded=bounded), Real.of(y, bounded=bounded)
    if y.dtype.is_float:
        result = base.apply(_real_power, POWER, exponent)
    else:
        odd = widened(y.value) % 2 == 1  # float64 would lose the parity of a large exponent
        result = base.apply(
            lambda a, b: np.where(odd & np.signbit(a), -1, 1) * np.abs(a) ** b, POWER, exponent
        )
    # C defines these by convention; as limits they do not exist.
    whole = np.isfinite(exponent.value) & (exponent.value == np.trunc(exponent.value))
    no_limit = ((base.value < 0) & ~whole) | ((base.value == 1) & np.isinf(exponent.value))
    return result.unspecified(
        no_limit | (np.isinf(base.value) & (exponent.value == 0)), Reason.OUTSIDE_DOMAIN
    )


def _integer_power(x: Allowance, y: Allowance) -> Whole:
    base = Whole.of(x)
    powers = np.frompyfunc(functools.partial(_power, dtype=x.dtype), 2, 2)
    value, codes = powers(base.value, widened(y.value).astype(object))
    doubt = np.where(y.uncertain(), np.uint8(Reason.UNCERTAIN_INPUT), np.uint8(0))
    result = base.step(unbounded(value), base.reason, np.asarray(codes, np.uint8), doubt)
    return result if np.any(result.reason) else replace(result, reason=None)


def _power(base: int, exponent: float, dtype: DType) -> tuple[int, Reason]:
    if isinstance(exponent, float) and not (abs(exponent) < 2**63 and exponent == math.trunc(exponent)):
        return int(truncated(_real_power(base, exponent), dtype)), Reason.FRACTIONAL_INTEGER
    times = int(exponent)
    if abs(base) == 1:
        return base ** (times % 2), Reason.NONE
    if times < 0:
        return 0, Reason.FRACTIONAL_INTEGER
    if base and times > dtype.bits:
        return pow(base, times, 2**dtype.bits), Reason.INTEGER_OVERFLOW
    return base**times, Reason.NONE


def _real_power(base: Array | float, exponent: Array | float) -> Array:
    base = np.asarray(base, FLOAT64.numpy)
    # For a scalar exponent of 0.5 numpy takes the root, which differs from the power at -0 and -infinity.
    signless = (exponent == 0.5) & ((base == 0) | np.isinf(base))
    return np.asarray(np.power(np.where(signless, np.abs(base), base), exponent))
