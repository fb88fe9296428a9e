"""Implements element-wise arithmetic, rounding and clipping."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from ...allowed import Allowance, Band, ErrorBudget, Integer, Number, Real, Reason, carry, monotone
from ...allowed.budgets import DIVISION
from ...allowed.integer import unbounded
from ...allowed.rounding import greater, lesser, narrowed, nearest, widened
from ...dtypes import FLOAT32, FLOAT64, Array, DType
from ...errors import InvalidInput, InvalidModel
from ...graphs.loading import Node
from ...shapes import broadcast_shape
from ...traits import Trait
from ..casting.conversion import either_integer, fits, truncated
from ..combinators.broadcasting import aligned
from ..evaluation import Scope
from ..formulas.remainders import float_remainder, integer_remainder
from ..operators import CORRECTLY_ROUNDED, SUM, Family
from ..ordering.extrema import selected

family = Family("arithmetic")

POWER = ErrorBudget(8)

_TO_WHOLE = "the sign of a zero that came from a fraction"
_CLIP = "NaN; the sign of a zero; infinity where a bound is left out; min above max before version 13"


@family.pointwise(
    "Add", CORRECTLY_ROUNDED, defines_nan=True, native=np.add, traits=Trait.COMMUTES | Trait.LINEAR
)
def add(a: Number, b: Number, **legacy: int) -> Number:
    return a + aligned(a, b, **legacy)


@family.pointwise("Sub", CORRECTLY_ROUNDED, defines_nan=True, native=np.subtract, traits=Trait.LINEAR)
def sub(a: Number, b: Number, **legacy: int) -> Number:
    return a - aligned(a, b, **legacy)


@family.pointwise("Mul", CORRECTLY_ROUNDED, defines_nan=True, native=np.multiply, traits=Trait.COMMUTES)
def mul(a: Number, b: Number, **legacy: int) -> Number:
    return a * aligned(a, b, **legacy)


@family.pointwise("Div", DIVISION, defines_nan=True, unspecified="division by zero")
def div(a: Number, b: Number, **legacy: int) -> Number:
    return a / aligned(a, b, **legacy)


@family.pointwise("Reciprocal", DIVISION, defines_nan=True, unspecified="division by zero")
def reciprocal(x: Real) -> Real:
    return 1 / x


@family.pointwise(
    "Mod",
    "exact; from version 28 also its formula in the tensor's type",
    unspecified="integer division by zero; a zero dividend in version 10; integers with fmod=1 in version 13",
    traits=Trait.JUMPS,
)
def mod(a: Allowance, b: Allowance, *, fmod: int, node: Node) -> Allowance:
    if fmod not in (0, 1):
        raise InvalidModel(f"fmod is 0 or 1, not {fmod}.")
    broadcast_shape(a.shape, b.shape)
    if a.dtype.is_float:
        return float_remainder(a, b, bool(fmod), node.version)
    return integer_remainder(Integer.of(a), Integer.of(b), bool(fmod), node.version)


@family.pointwise("Sum", SUM, defines_nan=True, traits=Trait.COMMUTES | Trait.LINEAR)
def sum_(*inputs: Real) -> Real:
    stack = _stacked(inputs)
    return inputs[0] + inputs[1] if len(inputs) == 2 else stack.sum(0)


@family.pointwise("Mean", f"{SUM}, divided before or after", defines_nan=True, traits=Trait.COMMUTES)
def mean(*inputs: Real) -> Real:
    return _stacked(inputs).linear(lambda terms: terms.sum(0), len(inputs) + 1) / len(inputs)


def _stacked(inputs: tuple[Real, ...]) -> Real:
    broadcast_shape(*(item.shape for item in inputs))
    return inputs[0].move(lambda *parts: np.stack(np.broadcast_arrays(*parts)), *inputs[1:])


@family.pointwise("Neg", traits=Trait.LINEAR)
def neg(x: Allowance) -> Allowance | Integer:
    return monotone(np.negative, x.flushable(), falling=True) if x.dtype.is_float else -Integer.of(x)


@family.pointwise("Abs", traits=Trait.BRANCHES_ON_SIGN)
def abs_(x: Allowance) -> Allowance | Integer:
    if not x.dtype.is_float:
        return abs(Integer.of(x))
    x = x.flushable()
    bands = x.bands and tuple(
        Band(greater(greater(low, -high), np.zeros_like(low)), greater(-low, high)) for low, high in x.bands
    )
    return Allowance(narrowed(np.abs(widened(x.value)), x.dtype), bands, x.reason, x.hazard)


@family.pointwise("Sign", unspecified="NaN; the sign of a zero", traits=Trait.JUMPS | Trait.BRANCHES_ON_SIGN)
def sign(x: Allowance) -> Allowance:
    result = monotone(lambda values: np.sign(values) + np.zeros_like(values), x.flushable()).either_zero()
    for other in (-1.0, -0.0, 0.0, 1.0):
        result = result.or_else(other, Reason.NOT_A_NUMBER, _is_nan(x))
    return result


@family.pointwise("Floor", unspecified=_TO_WHOLE, traits=Trait.JUMPS | Trait.ROUNDS)
def floor(x: Allowance, *, node: Node) -> Allowance:
    return _to_whole(np.floor, x, lists_special_values=node.version >= 13)


@family.pointwise("Ceil", unspecified=_TO_WHOLE, traits=Trait.JUMPS | Trait.ROUNDS)
def ceil(x: Allowance, *, node: Node) -> Allowance:
    return _to_whole(np.ceil, x, lists_special_values=node.version >= 13)


@family.pointwise("Round", unspecified=_TO_WHOLE, traits=Trait.JUMPS | Trait.ROUNDS)
def round_(x: Allowance) -> Allowance:
    return _to_whole(np.rint, x, lists_special_values=True)


def _to_whole(rounding: Callable[[Array], Array], x: Allowance, lists_special_values: bool) -> Allowance:
    result = monotone(rounding, x.flushable())
    return result.either_zero((widened(x.value) != 0) | (not lists_special_values))


def _is_nan(x: Allowance) -> Array | bool:
    return x.dtype.is_float and np.isnan(widened(x.value))


@family.pointwise("Clip", unspecified=_CLIP)
def clip_by_attributes(
    x: Allowance, *, node: Node, min: float | None = None, max: float | None = None
) -> Allowance:
    """The schema's defaults are float32's limits, and the text's are those of the tensor's type."""

    def bound(number: float | None, default: float) -> Allowance:
        rounded = nearest(np.asarray(default if number is None else number, np.float64), x.dtype)
        return Allowance(narrowed(rounded, x.dtype))

    least, most = bound(min, FLOAT32.min), bound(max, FLOAT32.max)
    low, high = None if min in (None, FLOAT32.min) else least, None if max in (None, FLOAT32.max) else most
    lowest, highest = x.spans[-1]
    beyond = ((lowest < FLOAT32.min) & (low is None)) | ((highest > FLOAT32.max) & (high is None))
    by_schema = clip(x, least, most, node=node)
    return clip(x, low, high, node=node).or_else(by_schema, Reason.CONTRADICTION, beyond | _is_nan(x))


@family.pointwise("Clip", since=11, unspecified=_CLIP, traits=Trait.CHOOSES | Trait.CLAMPS)
def clip(
    x: Allowance, low: Allowance | None = None, high: Allowance | None = None, *, node: Node
) -> Allowance:
    def scalar(bound: Allowance | None, default: float) -> Allowance:
        if bound is None:
            return Allowance(np.array(default, x.dtype.numpy))
        if bound.value.size != 1:
            raise InvalidInput(f"A bound of shape {list(bound.shape)} is not a scalar.")
        return carry(lambda part: part.reshape(()), bound)

    def spread(operand: Allowance) -> Allowance:
        return carry(lambda part: np.broadcast_to(part, x.shape), operand.flushable()).either_zero()

    least, most = scalar(low, x.dtype.min), scalar(high, x.dtype.max)
    result = _clamped(x, least, most)
    if node.version < 13 and widened(least.value) > widened(most.value):
        result = result.or_else(spread(least), Reason.NOT_STATED)
    if not x.dtype.is_float:
        return result
    # The text puts the type's finite limit for a missing bound; the function body skips the step.
    floor, ceiling = scalar(low, -np.inf), scalar(high, np.inf)
    lowest, highest = x.spans[-1]
    reaches_infinity = np.isposinf(highest) | np.isposinf(least.spans[-1][1])
    if np.any(unbounded_end := (np.isneginf(lowest) & (low is None)) | (reaches_infinity & (high is None))):
        result = result.or_else(_clamped(x, floor, ceiling), Reason.CONTRADICTION, unbounded_end)
    if np.any(met_nan := _is_nan(result)):  # it fails every comparison, so any operand may come out
        missing = [end for end, bound in ((floor, low), (ceiling, high)) if bound is None]
        for operand in (x, least, most, *missing):
            result = result.or_else(spread(operand), Reason.NAN_ORDER, met_nan)
    return result


def _clamped(*operands: Allowance) -> Allowance:
    flushable = (operand.flushable() for operand in operands)
    return monotone(lambda x, low, high: lesser(greater(x, low), high), *flushable).either_zero()


@family.pointwise(
    "Max", unspecified="NaN; the sign of a zero", traits=Trait.CHOOSES | Trait.COMMUTES | Trait.CLAMPS
)
def max_(*inputs: Allowance) -> Allowance:
    broadcast_shape(*(item.shape for item in inputs))
    return selected(lambda *values: functools.reduce(greater, values), *inputs)


@family.pointwise(
    "Min", unspecified="NaN; the sign of a zero", traits=Trait.CHOOSES | Trait.COMMUTES | Trait.CLAMPS
)
def min_(*inputs: Allowance) -> Allowance:
    broadcast_shape(*(item.shape for item in inputs))
    return selected(lambda *values: functools.reduce(lesser, values), *inputs)


@family.pointwise(
    "Pow",
    POWER,
    unspecified="0 to a power of 0 or less; a negative base to an infinite or fractional power; "
    "an integer result that is not whole",
    traits=Trait.FRACTIONAL,
)
def pow_(x: Allowance, y: Allowance, *, scope: Scope, **legacy: int) -> Real | Allowance:
    y = aligned(x, y, **legacy)
    base, exponent = widened(x.value), widened(y.value)
    both_zero, pole = (base == 0) & (exponent == 0), (base == 0) & (exponent < 0)
    if not x.dtype.is_float:
        whole = _integer_power(x, y).or_else(0, Reason.OUTSIDE_DOMAIN, both_zero)
        return whole.unspecified(pole, Reason.DIVISION_BY_ZERO)
    result = _float_power(x, y, scope.bounded).or_else(0.0, Reason.OUTSIDE_DOMAIN, both_zero)
    return result.or_non_finite(Reason.OUTSIDE_DOMAIN, both_zero).or_non_finite(Reason.DIVISION_BY_ZERO, pole)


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
    no_limit = no_limit | (np.isinf(base.value) & (exponent.value == 0))
    return result.or_non_finite(Reason.OUTSIDE_DOMAIN, no_limit)


def _integer_power(x: Allowance, y: Allowance) -> Allowance:
    base, exponent = Integer.of(x), widened(y.value)
    powers = np.frompyfunc(functools.partial(_power, dtype=x.dtype), 2, 2)
    value, codes = powers(base.value, exponent.astype(object))
    codes = np.asarray(codes, np.uint8)
    fractional = codes == Reason.FRACTIONAL_INTEGER
    result = base.step(unbounded(value), base.reason).allowance()
    result = result.unspecified(codes == Reason.INTEGER_OVERFLOW, Reason.INTEGER_OVERFLOW)
    result = result.unspecified(y.uncertain(), Reason.UNCERTAIN_INPUT)
    if not fractional.any():
        return result
    real = _real_power(widened(x.value), exponent.astype(np.float64))
    unit = 2.0 ** (1 - (FLOAT64 if y.dtype is FLOAT64 else FLOAT32).precision)
    error = np.nan_to_num(np.abs(real) * np.minimum((POWER.ulps + np.abs(exponent) * 1.0) * unit, 0.5))
    result = result.unspecified(fractional & ~fits(np.trunc(real), x.dtype), Reason.OUT_OF_RANGE)
    return result.or_else(either_integer(real, x.dtype, error), Reason.FRACTIONAL_INTEGER, fractional)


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
