"""Implements the functions of one real number."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...allowed import Allowance, ErrorBudget, Integer, Number, Real, Reason, carry
from ...allowed.alternatives import Alternatives, Span
from ...allowed.budgets import ELEMENTARY, ROOT
from ...allowed.radii import Radii
from ...allowed.rounding import ulp, widened
from ...dtypes import Array
from ...traits import Trait
from ..combinators.branches import picking
from ..evaluation import Scope
from ..operators import Family

family = Family("functions")

ERF = ErrorBudget(8)
# For a function whose defining formula adds or takes away 1, as sinh(x) = (e^x - e^-x) / 2 does near 0.
# It grants the absolute error of an exponential just under 1. A higher floor would hide float16's.
BESIDE_ONE = ErrorBudget(8, floor=0.25)
TANGENT = ErrorBudget(8)  # a sine over a cosine

_PERIODIC = " of max(|y|, min(|x|, 1)); the exact result for a neighbour of x is imprecise"
_OUTSIDE = "an input outside the domain"
_EXP_OVERFLOWS = "e^|x| overflows, though the result does not"
_SQUARE_OVERFLOWS = "x^2 overflows"

Function = Callable[[Array], Array]


def erf_of(x: Array) -> Array:
    return _each(math.erf, x)


def erfc_of(x: Array) -> Array:
    return _each(math.erfc, x)


def overflowing(y: Real, x: Real, intermediate: Array) -> Real:
    """Leaves `y` open where a finite `x` has a result that fits, but this step of its formula does not."""
    if not y.bounded:
        return y
    limit = y.dtype.max * (1 - ELEMENTARY.ulps * 2.0 ** (1 - y.dtype.precision))
    at_risk = (np.abs(intermediate) > limit) & np.isfinite(x.value) & (np.abs(y.value) <= y.dtype.max)
    return y.or_non_finite(Reason.INTERMEDIATE_OVERFLOW, at_risk)


@family.pointwise("Sqrt", ROOT, defines_nan=True)
def sqrt(x: Real) -> Real:
    return x.apply(np.sqrt, ROOT)


@family.pointwise("Erf", ERF, unspecified="an integer result that is not whole", traits=Trait.FRACTIONAL)
def erf(x: Number) -> Real | Allowance:
    if isinstance(x, Real):
        return x.apply(erf_of, ERF)
    assert isinstance(x, Integer)
    points = x.value.astype(np.float64)
    result = x.step(np.asarray(erf_of(points).astype(np.int64)), x.reason).allowance()
    side = np.sign(points)
    return result.or_between(np.minimum(side, 0), np.maximum(side, 0), Reason.FRACTIONAL_INTEGER, side != 0)


@family.pointwise("Exp", ELEMENTARY)
def exp(x: Real) -> Real:
    return x.exp()


@family.pointwise("Log", ELEMENTARY, unspecified=_OUTSIDE)
def log(x: Real) -> Real:
    return x.log()


@family.pointwise("Expm1", ELEMENTARY, defines_nan=True)
def expm1(x: Allowance, *, scope: Scope) -> Allowance:
    return _keeping_zeros_and_nan(np.expm1, x, scope)


@family.pointwise("Log1p", ELEMENTARY, defines_nan=True)
def log1p(x: Allowance, *, scope: Scope) -> Allowance:
    return _keeping_zeros_and_nan(np.log1p, x, scope)


@family.pointwise("Sin", f"{ELEMENTARY}{_PERIODIC}", unspecified="infinity")
def sin(x: Real) -> Real:
    return _periodic(np.sin, ELEMENTARY, x, _wave_reach)


@family.pointwise("Cos", f"{ELEMENTARY}{_PERIODIC}", unspecified="infinity")
def cos(x: Real) -> Real:
    return _periodic(np.cos, ELEMENTARY, x, _wave_reach)


@family.pointwise("Tan", f"{TANGENT}{_PERIODIC}", unspecified="infinity")
def tan(x: Real) -> Real:
    return _periodic(np.tan, TANGENT, x, _tangent_reach)


@family.pointwise("Asin", ELEMENTARY, unspecified=_OUTSIDE)
def asin(x: Real) -> Real:
    return x.apply(np.arcsin, ELEMENTARY)


@family.pointwise("Acos", BESIDE_ONE, unspecified=_OUTSIDE)
def acos(x: Real) -> Real:
    return x.apply(np.arccos, BESIDE_ONE)


@family.pointwise("Atan", ELEMENTARY)
def atan(x: Real) -> Real:
    return x.apply(np.arctan, ELEMENTARY)


@family.pointwise("Sinh", BESIDE_ONE, unspecified=_EXP_OVERFLOWS)
def sinh(x: Real) -> Real:
    return overflowing(x.apply(np.sinh, BESIDE_ONE), x, np.exp(np.abs(x.value)))


@family.pointwise("Cosh", ELEMENTARY, unspecified=_EXP_OVERFLOWS)
def cosh(x: Real) -> Real:
    return overflowing(x.apply(np.cosh, ELEMENTARY), x, np.exp(np.abs(x.value)))


@family.pointwise("Asinh", BESIDE_ONE, unspecified=_SQUARE_OVERFLOWS)
def asinh(x: Real) -> Real:
    return overflowing(x.apply(np.arcsinh, BESIDE_ONE), x, np.square(x.value))


@family.pointwise("Acosh", BESIDE_ONE, unspecified=f"{_OUTSIDE}; {_SQUARE_OVERFLOWS}")
def acosh(x: Real) -> Real:
    return overflowing(x.apply(np.arccosh, BESIDE_ONE), x, np.square(x.value))


@family.pointwise("Atanh", BESIDE_ONE, unspecified=_OUTSIDE)
def atanh(x: Real) -> Real:
    return x.apply(np.arctanh, BESIDE_ONE)


def _each(function: Callable[[float], float], x: Array) -> Array:
    return np.fromiter(map(function, x.reshape(-1).tolist()), np.float64, x.size).reshape(x.shape)


def _keeping_zeros_and_nan(function: Function, x: Allowance, scope: Scope) -> Allowance:
    """The operator's table returns both zeros and NaN as they came."""
    result = Real.of(x, bounded=scope.bounded).apply(function, ELEMENTARY).allowance(defines_nan=True)
    point = widened(x.value)
    listed = ((point == 0) | np.isnan(point)) & ~x.uncertain()
    return carry(picking(listed), x, result) if listed.any() else result


def _periodic(
    function: Function, budget: ErrorBudget, x: Real, reach: Callable[[Array, Array], Array]
) -> Real:
    """Taking multiples of pi from x cancels, hence the floor.

    An error in x may span whole periods, so it is carried by `reach`, not by trying the ends of its range.
    """
    x = x.rounded
    if not x.bounded:
        return x.apply(function, budget)
    value = function(x.value)
    radii = Radii(coarse=ulp(x.value, x.dtype)).joined(x.radii)
    carried = radii.map(lambda radius: np.where(np.isfinite(value), reach(value, radius), 0.0))
    floor = np.maximum(np.minimum(np.abs(x.value) + radii.error, 1.0), np.abs(value) + carried.error)
    y = replace(x, radii=None).apply(function, budget, floor=floor)

    def around(span: Span) -> Span:
        radius = span.high / 2 - span.low / 2
        middle = function(np.where(np.isfinite(radius), span.low + radius, 0.0))
        return Span(middle - reach(middle, radius), middle + reach(middle, radius)).only(radius >= 0)

    alternatives = y.alternatives.joined(Alternatives(spans=tuple(map(around, x.alternatives.spans))))
    result = replace(y, radii=carried.joined(y.radii), alternatives=alternatives)
    return result.unspecified(np.isinf(carried.hazard), Reason.ILL_CONDITIONED)


def _wave_reach(y: Array, radius: Array) -> Array:
    """Bounds how far a sine or cosine moves from `y`, by Taylor's theorem with a slope on the safe side."""
    slope = np.sqrt(np.maximum(1 - y * y, 0.0) + 2.0**-50)
    return np.minimum(radius * np.minimum(slope + radius / 2, 1.0), 2.0)


def _tangent_reach(y: Array, radius: Array) -> Array:
    """Bounds how far a tangent moves, by the addition theorem. A pole within the radius gives infinity."""
    step = np.tan(np.minimum(radius, math.pi / 2))
    room = 1 - np.abs(y) * step
    return np.where((room > 0) & (radius < math.pi / 2), step * (1 + y * y) / room, np.inf)
