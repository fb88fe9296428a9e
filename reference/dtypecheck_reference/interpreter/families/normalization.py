"""Operators that rescale a tensor by its own statistics, or by stored ones."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ...allowed import Allowance, Budget, Real, Reason
from ...dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, Array, DType, dtype_coded
from ...errors import InvalidInput, InvalidModel
from ...model import Node
from ...shapes import axes_of, axis_of, broadcast_shape
from ..alternatives import admitting
from ..operators import FORMULA, operator

Axes = tuple[int, ...]
Moments = Callable[[Real, Axes], tuple[Real, Real]]

_POWER = Budget(8)
_STASHED = f"{FORMULA}, the first stage in stash_type"
_ONE_PASS = "what the function body loses by taking the variance as E[x^2] - E[x]^2"


def _moments(x: Real, axes: Axes) -> tuple[Real, Real]:
    mean = x.mean(axes, keepdims=True)
    deviation = x - mean
    variance = (deviation * deviation).mean(axes, keepdims=True)
    # Welford's method finds both at once, so that an infinite element makes both NaN.
    return mean.unspecified(np.isnan(variance.value), Reason.NOT_A_NUMBER), variance


def _moments_in_one_pass(x: Real, axes: Axes) -> tuple[Real, Real]:
    mean = x.mean(axes, keepdims=True)
    return mean, (x * x).mean(axes, keepdims=True) - mean * mean


def _with_either_variance(
    formula: Callable[[Moments], tuple[Real, ...]], bounded: bool, hazard: Reason = Reason.CONTRADICTION
) -> tuple[Allowance, ...]:
    results = tuple(result.allowance() for result in formula(_moments))
    if not bounded:
        return results
    others = formula(_moments_in_one_pass)
    return tuple(admitting(a, b.allowance(), hazard) for a, b in zip(results, others, strict=True))


def _stash(stash_type: int) -> DType:
    dtype = dtype_coded(stash_type)
    if dtype not in (BFLOAT16, FLOAT16, FLOAT32, FLOAT64):
        raise InvalidModel(f"The stash_type is {dtype}, which is no type to compute a variance in.")
    return dtype


def _per_channel(parameter: Real, x: Real) -> Real:
    """Lined up with axis 1. Old versions of BatchNormalization may cover later axes too."""
    if not parameter.ndim or parameter.shape != (x.shape[1:] or (1,))[: parameter.ndim]:
        raise InvalidInput(f"The shape {list(parameter.shape)} does not fit the channels of {list(x.shape)}.")
    return parameter.reshape(parameter.shape + (1,) * (x.ndim - 1 - parameter.ndim))


def _fitting(parameter: Real, x: Real) -> Real:
    if broadcast_shape(parameter.shape, x.shape) != x.shape:
        raise InvalidInput(f"The shape {list(parameter.shape)} does not broadcast to {list(x.shape)}.")
    return parameter


def _standardised(x: Real, mean: Real, deviation: Real, scale: Real, bias: Real) -> Allowance:
    """Folding all but x into a factor and an offset is as sound as the order of the text."""
    mean, deviation, scale, bias = (part.to(x.dtype) for part in (mean, deviation, scale, bias))
    result = ((x - mean) / deviation * scale + bias).allowance()
    if not x.bounded:
        return result
    factor = scale / deviation
    return admitting(result, (x * factor + (bias - mean * factor)).allowance())


@operator(
    "BatchNormalization",
    FORMULA,
    unspecified="before version 14, the variances that training puts out; is_test=0 with one output",
)
def batch_normalization(
    x: Real,
    scale: Real,
    bias: Real,
    mean: Real,
    variance: Real,
    *,
    epsilon: float,
    momentum: float,
    node: Node,
    training_mode: int | None = None,
    is_test: int = 1,
    **legacy: object,
) -> tuple[Allowance | Real, ...]:
    stored_shape = mean.shape
    scale, bias, mean, variance = (_per_channel(part, x) for part in (scale, bias, mean, variance))
    if not (any(node.outputs[1:]) if training_mode is None else training_mode):
        if any(node.outputs[1:]):
            raise InvalidModel("Without training_mode there is only one output.")
        narrower = min(x.dtype, variance.dtype, key=lambda dtype: dtype.precision)
        deviation = (variance.to(narrower) + epsilon).apply(np.sqrt, Budget(2))
        y = _standardised(x, mean, deviation, scale, bias)
        return (y.unspecified(not is_test, Reason.CONTRADICTION),)

    def running(stored: Real, current: Real) -> Real:
        kept = Real.constant(momentum, stored.dtype)
        return (stored * kept + current.to(stored.dtype) * (1 - kept)).reshape(stored_shape)

    wide = x.to(FLOAT32) if x.dtype is FLOAT16 and node.version >= 15 else x
    own_mean, own_variance = _moments(wide, (0, *range(1 + len(stored_shape), x.ndim)))
    y = _standardised(x, own_mean, (own_variance + epsilon).sqrt(), scale, bias)
    if node.version >= 14:
        return y, running(mean, own_mean), running(variance, own_variance)
    return (
        y,
        running(mean, own_mean),
        running(variance, own_variance).unspecified(True, Reason.NOT_STATED),
        own_mean.reshape(stored_shape),
        own_variance.reshape(stored_shape).unspecified(True, Reason.NOT_STATED),
    )


@operator("InstanceNormalization", FORMULA)
def instance_normalization(
    x: Real, scale: Real, bias: Real, *, epsilon: float, **legacy: object
) -> Allowance:
    mean, variance = _moments(x, tuple(range(2, x.ndim)))
    return _standardised(x, mean, (variance + epsilon).sqrt(), _per_channel(scale, x), _per_channel(bias, x))


@operator("LayerNormalization", _STASHED, unspecified=_ONE_PASS)
def layer_normalization(
    x: Real, scale: Real, bias: Real | None = None, *, axis: int, epsilon: float, stash_type: int
) -> tuple[Allowance, ...]:
    axes, stashed = tuple(range(axis_of(axis, x.ndim), x.ndim)), x.to(_stash(stash_type))

    def formula(moments: Moments) -> tuple[Real, ...]:
        mean, variance = moments(stashed, axes)
        inverse = 1 / (variance + epsilon).sqrt()
        y = ((stashed - mean) * inverse).to(x.dtype) * _fitting(scale, x)
        return y if bias is None else y + _fitting(bias, x), mean, inverse

    return _with_either_variance(formula, x.bounded)


@operator("GroupNormalization", _STASHED, unspecified=_ONE_PASS)
def group_normalization(
    x: Real, scale: Real, bias: Real, *, epsilon: float, num_groups: int, stash_type: int | None = None
) -> tuple[Allowance, ...]:
    if x.ndim < 2 or num_groups < 1 or x.shape[1] % num_groups:
        raise InvalidInput(f"The channels of {list(x.shape)} do not make {num_groups} equal groups.")
    groups = x.reshape((x.shape[0], num_groups, math.prod(x.shape[1:]) // num_groups))
    stashed = groups if stash_type is None else groups.to(_stash(stash_type))

    def formula(moments: Moments) -> tuple[Real, ...]:
        mean, variance = moments(stashed, (2,))
        y = ((stashed - mean) / (variance + epsilon).sqrt()).to(x.dtype)
        y = y if stash_type is None else y.reshape(x.shape)  # version 18 scales whole groups
        return ((y * _per_channel(scale, y) + _per_channel(bias, y)).reshape(x.shape),)

    return _with_either_variance(formula, x.bounded)


@operator("RMSNormalization", _STASHED)
def rms_normalization(x: Real, scale: Real, *, axis: int, epsilon: float, stash_type: int) -> Real:
    axes, x = tuple(range(axis_of(axis, x.ndim), x.ndim)), x.to(_stash(stash_type))
    root = ((x * x).mean(axes, keepdims=True) + epsilon).sqrt()
    return (x / root).to(scale.dtype) * _fitting(scale, x)


@operator("MeanVarianceNormalization", f"{FORMULA}; from version 29 in float32 or wider")
def mean_variance_normalization(
    x: Real, *, axes: list[int], epsilon: float | None = None
) -> tuple[Allowance | Real, ...]:
    chosen = tuple(set(axes_of(axes, x.ndim))) or tuple(range(x.ndim))
    wide = x if epsilon is None or x.dtype is FLOAT64 else x.to(FLOAT32)

    def formula(moments: Moments) -> tuple[Real, ...]:
        mean, variance = moments(wide, chosen)
        return (((wide - mean) / (variance.sqrt() + (1e-9 if epsilon is None else epsilon))).to(x.dtype),)

    # Until it had an epsilon, the text itself took the variance in one pass.
    return _with_either_variance(formula, x.bounded, Reason.NONE) if epsilon is None else formula(_moments)


@operator("LpNormalization", FORMULA)
def lp_normalization(x: Real, *, axis: int, p: int) -> Real:
    if p not in (1, 2):
        raise InvalidModel(f"The order p is {p}, and not 1 or 2.")
    axis = axis_of(axis, x.ndim)
    norm = abs(x).sum(axis, keepdims=True) if p == 1 else (x * x).sum(axis, keepdims=True).sqrt()
    vanishes = norm.value == 0
    result = (x / norm).move(lambda quotient: np.asarray(np.where(vanishes, 0, quotient)))
    not_surely_zero = (x.value != 0) | (x.radii is not None and x.radii.hazard > 0)
    doubtful = not_surely_zero | (x.reason is not None and x.reason != 0)
    return result.unspecified(vanishes & doubtful.any(axis, keepdims=True), Reason.ILL_CONDITIONED)


@operator("LRN", FORMULA)
def lrn(x: Real, *, alpha: float, beta: float, bias: float, size: int) -> Real:
    if x.ndim < 2 or size < 1:
        raise InvalidInput(f"A tensor of shape {list(x.shape)} has no regions of {size} channels.")
    channels = x.shape[1]

    def over_regions(squares: Array) -> Array:
        total = squares.copy()
        for distance in range(1, min(size // 2 + 1, channels)):
            total[:, :-distance] += squares[:, distance:]
            if distance <= (size - 1) // 2:
                total[:, distance:] += squares[:, :-distance]
        return total

    base = (x * x).linear(over_regions, min(size, channels)) * (Real.constant(alpha, x.dtype) / size) + bias
    return x / base.apply(np.power, _POWER, Real.constant(beta, x.dtype))
