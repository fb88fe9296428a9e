"""Implements the activation functions. Those over `Real` also serve as steps in other formulas."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...allowed import Allowance, ErrorBudget, Integer, Number, Real, Reason
from ...allowed.budgets import ELEMENTARY
from ...allowed.radii import Radii
from ...allowed.rounding import greater
from ...dtypes import FLOAT32, FLOAT64, Array
from ...errors import InvalidInput, InvalidModel
from ...graphs.loading import Node
from ...shapes import broadcast_shape
from ...traits import Trait
from ..combinators.branches import if_above, if_below, picking
from ..operators import CORRECTLY_ROUNDED, FORMULA, Family
from ..ordering.extrema import selected
from .functions import BESIDE_ONE, erfc_of, overflowing

family = Family("activations")

LINE = ErrorBudget(6)  # alpha * x + beta, with both constants and the product rounded

_GATED = f"x times a gate that is within {BESIDE_ONE}"
_EXPONENTIAL = f"{FORMULA}, with e^x - 1 within {BESIDE_ONE}"

Constant = Callable[[float], float]


@family.pointwise(
    "Relu", unspecified="NaN; the sign of a zero", traits=Trait.CHOOSES | Trait.BRANCHES_ON_SIGN
)
def relu(x: Allowance) -> Allowance:
    return selected(lambda values: greater(values, np.zeros_like(values)), x)


def rectified(x: Real) -> Real:
    """Applies Relu as a step of a formula."""
    return if_below(x, 0.0, 0.0, x)


@family.pointwise("LeakyRelu", FORMULA)
def leaky_relu(x: Real, *, alpha: float) -> Real:
    return if_below(x, 0.0, x * alpha, x)


@family.pointwise("PRelu", CORRECTLY_ROUNDED)
def prelu(x: Number, slope: Number, *, node: Node) -> Number:
    if node.version < 7 and slope.shape == x.shape[1:2]:  # one slope for each channel
        slope = slope.reshape(slope.shape + (1,) * (x.ndim - 2))
    if broadcast_shape(x.shape, slope.shape) != x.shape:
        raise InvalidInput(f"A slope of shape {list(slope.shape)} does not broadcast to {list(x.shape)}.")
    if isinstance(x, Real):
        return if_below(x, 0.0, x * slope, x)
    return x.move(picking(x.value >= 0), x * slope)


@family.pointwise("ThresholdedRelu", unspecified="the sign of a zero", traits=Trait.JUMPS)
def thresholded_relu(x: Real, *, alpha: float) -> Allowance:
    return if_above(x, alpha, x, 0.0, defines_nan=True).allowance().either_zero()


@family.pointwise(
    "Shrink",
    FORMULA,
    defines_nan=True,
    unspecified="integers with a fractional bias (either neighbour) or a negative fractional lambd",
    traits=Trait.JUMPS,
)
def shrink(x: Number, *, bias: float, lambd: float) -> Real | Allowance:
    if isinstance(x, Integer):
        return _shrunk_integers(x, bias, lambd)
    assert isinstance(x, Real)
    upper = if_above(x, lambd, x - bias, 0.0, defines_nan=True)
    return if_below(x, -lambd, x + bias, upper, defines_nan=True)


def _shrunk_integers(x: Integer, bias: float, lambd: float) -> Allowance:
    """The function body casts both attributes to the integer type; the text does not."""

    def sides(threshold: float) -> Array:
        return np.where(x.value < -threshold, 1, np.where(x.value > threshold, -1, 0))

    def shrunk(side: Array, step: int) -> Allowance:
        sign = side.astype(object)
        return x.step(abs(sign) * x.value + sign * step, x.reason).allowance()

    side, cast_side = sides(lambd), sides(float(np.trunc(lambd)))
    if not math.isfinite(bias):
        return shrunk(side, 0).unspecified(side != 0, Reason.OUT_OF_RANGE)
    result = shrunk(side, math.trunc(bias))
    further = shrunk(side, math.ceil(bias) if bias > 0 else math.floor(bias)).value
    result = result.or_else(further, Reason.FRACTIONAL_INTEGER, further != result.value)
    return result.or_else(shrunk(cast_side, math.trunc(bias)).value, Reason.CONTRADICTION, cast_side != side)


@family.pointwise("Elu", _EXPONENTIAL)
def elu(x: Real, *, alpha: float) -> Real:
    return if_below(x, 0.0, _exp_less_one(x) * alpha, x)


@family.pointwise("Selu", _EXPONENTIAL)
def selu(x: Real, *, alpha: float, gamma: float) -> Real:
    return if_above(x, 0.0, x * gamma, _exp_less_one(x) * alpha * gamma)


@family.pointwise("Celu", _EXPONENTIAL, unspecified="a negative alpha, where text and function body differ")
def celu(x: Real, *, alpha: float) -> Real:
    scaled = x / alpha
    same = replace(scaled * alpha, value=x.value)  # the function body divides and multiplies back
    curve = _exp_less_one(scaled) * alpha
    result = if_below(x, 0.0, curve, same)
    if np.isnan(alpha):  # The formula takes the least of 0 and NaN for every x.
        return result.unspecified(True, Reason.NAN_ORDER)
    # The function body chooses by the sign of x / alpha.
    return result.or_else(if_above(x, 0.0, curve, same), Reason.CONTRADICTION) if alpha < 0 else result


@family.pointwise("Sigmoid", BESIDE_ONE)
def sigmoid(x: Real) -> Real:
    return x.apply(_logistic, BESIDE_ONE)


@family.pointwise("Tanh", BESIDE_ONE)
def tanh(x: Real) -> Real:
    return x.apply(np.tanh, BESIDE_ONE)


@family.pointwise("Softplus", BESIDE_ONE, unspecified="e^x overflows")
def softplus(x: Real) -> Real:
    return overflowing(x.apply(_softplus, BESIDE_ONE), x, np.exp(x.value))


@family.pointwise("Softsign", ELEMENTARY, unspecified="infinity")
def softsign(x: Real) -> Real:
    return x.apply(lambda values: values / (1 + np.abs(values)), ELEMENTARY)


@family.pointwise("HardSigmoid", f"{LINE} of max(|y|, |beta|)")
def hard_sigmoid(x: Real, *, alpha: float, beta: float) -> Real:
    def line(values: Array) -> Array:
        return alpha * values + beta

    far_below = line(x.value) < -abs(beta) - 1  # no rounding lifts it to 0
    y = x.apply(lambda v: np.clip(line(v), 0.0, 1.0), LINE, floor=np.where(far_below, 0.0, abs(beta)))
    return y if np.isfinite(alpha + beta) else y.unspecified(np.isnan(line(x.value)), Reason.NAN_ORDER)


@family.pointwise("HardSwish", "x times HardSigmoid", unspecified="-infinity; 6x overflows")
def hard_swish(x: Real) -> Real:
    gate = _with_body_constants(x, lambda constant: hard_sigmoid(x, alpha=constant(1 / 6), beta=0.5))
    return overflowing(x * gate, x, 6 * np.maximum(x.value, 0.0))


@family.pointwise("Swish", _GATED, unspecified="infinity times a gate of 0")
def swish(x: Real, *, alpha: float) -> Real:
    return x * x.apply(lambda values: _logistic(alpha * values), BESIDE_ONE)


@family.pointwise("Mish", _GATED, unspecified="-infinity")
def mish(x: Real) -> Real:
    return x * x.apply(lambda values: np.tanh(_softplus(values)), BESIDE_ONE)


@family.pointwise("Gelu", _GATED, unspecified="-infinity; 2x overflows")
def gelu(x: Real, *, approximate: str = "none") -> Real:
    if approximate not in _GELU_GATES:
        raise InvalidModel(f"There is no approximation {approximate!r}.")
    share = _GELU_GATES[approximate]
    gate = _with_body_constants(x, lambda constant: x.apply(lambda v: share(v, constant), BESIDE_ONE))
    return overflowing(x * gate, x, 2 * np.maximum(x.value, 0.0))


@family.pointwise("SwiGLU", "Swish times B", unspecified="as Swish")
def swiglu(a: Real, b: Real, *, alpha: float) -> Real:
    _check_same_shape(a, b)
    return swish(a, alpha=alpha) * b


@family.pointwise("GeGLU", "Gelu times B, in float32 or wider", unspecified="as Gelu")
def geglu(a: Real, b: Real, *, approximate: str) -> Real:
    _check_same_shape(a, b)
    wide = FLOAT64 if a.dtype is FLOAT64 else FLOAT32
    product = gelu(a.to(wide), approximate=approximate) * b.to(wide)
    return product.to(a.dtype)


def _logistic(values: Array) -> Array:
    return 1 / (1 + np.exp(-values))


def _softplus(values: Array) -> Array:
    return np.logaddexp(values, 0.0)


def _exp_less_one(x: Real) -> Real:
    return x.apply(np.expm1, BESIDE_ONE)


def _normal_share(values: Array, constant: Constant) -> Array:
    return erfc_of(np.asarray(values / -constant(math.sqrt(2)))) / 2


def _tanh_share(values: Array, constant: Constant) -> Array:
    """Returns (1 + tanh(u)) / 2, in a form that does not cancel."""
    cubic = values + constant(0.044715) * values * values * values
    return _logistic(2 * math.sqrt(constant(2 / math.pi)) * cubic)


_GELU_GATES = {"none": _normal_share, "tanh": _tanh_share}


def _with_body_constants(x: Real, formula: Callable[[Constant], Real]) -> Real:
    """Function bodies hold their constants in float32, also for float64. Both readings are right."""
    exact = formula(float)
    if x.dtype is not FLOAT64 or not x.bounded:
        return exact
    return reaching(exact, formula(lambda number: float(np.float32(number))))


def reaching(usual: Real, other: Real) -> Real:
    """Widens a step's error so that it takes in the same step with slightly other constants."""
    gap = np.nan_to_num(np.abs(other.value - usual.value))
    return replace(usual, radii=Radii(gap, gap).joined(usual.radii))


def _check_same_shape(a: Real, b: Real) -> None:
    if a.shape != b.shape:
        raise InvalidInput(f"The shapes {list(a.shape)} and {list(b.shape)} differ.")
