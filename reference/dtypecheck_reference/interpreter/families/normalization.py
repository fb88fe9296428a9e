"""Implements the operators that rescale a tensor by its own statistics, or by stored ones."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...allowed import Allowance, ErrorBudget, Real, Reason, Tier, carry
from ...allowed.radii import Radii
from ...allowed.rounding import fits_precision
from ...dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, Array, DType, dtype_coded
from ...errors import InvalidInput, InvalidModel
from ...graphs.loading import Node
from ...shapes import axes_of, axis_of, broadcast_shape
from ...traits import Trait
from ..combinators.branches import picking
from ..combinators.readings import exactly, or_other_formula
from ..formulas.variances import Axes, OnePassVariance, bounded_by_count, centred, moments
from ..operators import FORMULA, Family

family = Family("normalization")

_OLD_EPSILON = 1e-9
_POWER = ErrorBudget(8)
_STASHED = f"{FORMULA}, the first stage in stash_type"
_ONE_PASS = "what the function body loses by taking the variance as E[x^2] - E[x]^2"


def _without_overflow(formula: Callable[[DType], Allowance], x: Real) -> Allowance:
    """Where ONNX's own tests have squares that float16 does not hold, those are taken in float32."""
    result = formula(x.dtype)
    if x.dtype is not FLOAT16 or result.open_codes is None:
        return result
    overflows = result.open_codes == Reason.INTERMEDIATE_OVERFLOW
    return carry(picking(overflows), formula(FLOAT32), result) if overflows.any() else result


def _root(epsilon: float) -> float:
    return math.sqrt(max(epsilon, 0.0))


def _stash(stash_type: int) -> DType:
    dtype = dtype_coded(stash_type)
    if dtype not in (BFLOAT16, FLOAT16, FLOAT32, FLOAT64):
        raise InvalidModel(f"The stash_type is {dtype}, which is no type to compute a variance in.")
    return dtype


def _per_channel(parameter: Real, x: Real) -> Real:
    """Lines the parameter up with axis 1. In an old BatchNormalization it may cover later axes too."""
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
    return or_other_formula(result, (x * factor + (bias - mean * factor)).allowance())


def _self_standardised(
    x: Real, axes: Axes, mean: Real, variance: Real, epsilon: float, scale: Real, bias: Real
) -> Allowance:
    """Standardises `x` by its own statistics, which limit the result where its error has no bound."""
    deviation = (variance + epsilon).sqrt()
    result = _standardised(x, mean, deviation, scale, bias)
    if result.open_codes is None:
        return result
    mean, deviation, scale, bias = (part.to(x.dtype) for part in (mean, deviation, scale, bias))
    least = np.fmax(deviation.span.low, _root(epsilon))
    folding = np.abs(mean.value) * 2.0 ** (3 - x.dtype.precision) / least
    quotient = bounded_by_count((x - mean) / deviation, x, axes, _root(epsilon))
    if quotient.reason is None:
        return result
    is_open = quotient.reason != 0
    loose = quotient.radii or Radii()
    folded = replace(quotient, radii=loose.joined(Radii(*[np.nan_to_num(folding)] * len(Tier))))
    return carry(picking(is_open), (folded * scale + bias).allowance(), result)


@family.operator(
    "BatchNormalization",
    FORMULA,
    unspecified="before version 14, unbiased variances in training, and a saved one that is 1 / deviation; "
    "is_test=0 with one output, which may train",
    traits=Trait.CHANNEL_NORM,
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
    stored_shape, axes = mean.shape, (0, *range(1 + mean.ndim, x.ndim))
    scale, bias, mean, variance = (_per_channel(part, x) for part in (scale, bias, mean, variance))
    if not (any(node.outputs[1:]) if training_mode is None else training_mode):
        if any(node.outputs[1:]):
            raise InvalidModel("Without training_mode there is only one output.")
        narrower = min(x.dtype, variance.dtype, key=lambda dtype: dtype.precision)
        deviation = (variance.to(narrower) + epsilon).apply(np.sqrt, ErrorBudget(2))
        y = _standardised(x, mean, deviation, scale, bias)
        if is_test or not x.bounded:
            return (y,)
        own_mean, own_variance = moments(x, axes)
        trained = _self_standardised(x, axes, own_mean, own_variance, epsilon, scale, bias)
        return (y.or_else(trained, Reason.CONTRADICTION),)

    def running(stored: Real, current: Real) -> Real:
        kept = Real.constant(momentum, stored.dtype)
        return (stored * kept + current.to(stored.dtype) * (1 - kept)).reshape(stored_shape)

    wide = x.to(FLOAT32) if x.dtype is FLOAT16 and node.version >= 15 else x
    own_mean, own_variance = moments(wide, axes)
    y = _self_standardised(x, axes, own_mean, own_variance, epsilon, scale, bias)
    if node.version >= 14:
        return y, running(mean, own_mean), running(variance, own_variance)
    # The text says neither whether they are unbiased, nor in what form the saved one is kept.
    count = x.count(axes)
    unbiased = own_variance * (count / max(count - 1, 1))
    updated = running(variance, own_variance).allowance()
    saved = own_variance.reshape(stored_shape).allowance()
    if x.bounded:
        updated = updated.or_else(running(variance, unbiased).allowance(), Reason.NOT_STATED)
        saved = saved.or_else(unbiased.reshape(stored_shape).allowance(), Reason.NOT_STATED)
        saved = _or_inverse_deviation(saved, own_variance.reshape(stored_shape), epsilon)
    return y, running(mean, own_mean), updated, own_mean.reshape(stored_shape), saved


def _or_inverse_deviation(saved: Allowance, variance: Real, epsilon: float) -> Allowance:
    inverse = (1 / (variance + epsilon).sqrt()).allowance()
    # An error that reaches down to 0 has no bound in that formula, but no variance is negative.
    low, high = variance.rounded.span
    is_swamped = (low <= 0) & np.isfinite(high)
    saved = saved.or_else(inverse, Reason.NOT_STATED, ~is_swamped)
    least, most = 1 / np.sqrt(2 * (high + epsilon)), 1 / np.sqrt(np.float64(epsilon) / 2)
    saved = saved.or_between(least, most, Reason.NOT_STATED, is_swamped)
    return saved.or_else(np.inf, Reason.NOT_STATED, is_swamped & (epsilon < variance.dtype.smallest_normal))


@family.operator(
    "InstanceNormalization",
    f"{FORMULA}; from version 22 in float32 where float16 overflows",
    traits=Trait.CHANNEL_NORM | Trait.ANY_EXTENTS,
)
def instance_normalization(
    x: Real, scale: Real, bias: Real, *, epsilon: float, node: Node, **legacy: object
) -> Allowance:
    scale, bias, axes = _per_channel(scale, x), _per_channel(bias, x), tuple(range(2, x.ndim))

    def formula(dtype: DType) -> Allowance:
        return _self_standardised(x, axes, *moments(x.to(dtype), axes), epsilon, scale, bias)

    return _without_overflow(formula, x) if node.version >= 22 else formula(x.dtype)


@family.operator("LayerNormalization", _STASHED, unspecified=_ONE_PASS, traits=Trait.LAYER_NORM)
def layer_normalization(
    x: Real, scale: Real, bias: Real | None = None, *, axis: int, epsilon: float, stash_type: int
) -> tuple[Allowance, ...]:
    axes, stashed = tuple(range(axis_of(axis, x.ndim), x.ndim)), x.to(_stash(stash_type))

    def finish(normalised: Real) -> Allowance:
        y = normalised.to(x.dtype) * _fitting(scale, x)
        return (y if bias is None else y + _fitting(bias, x)).allowance()

    mean, variance = moments(stashed, axes)
    inverse = 1 / (variance + epsilon).sqrt()
    y = finish(bounded_by_count(centred(stashed, mean, axes) * inverse, stashed, axes, _root(epsilon)))
    saved = inverse.allowance()
    if x.bounded:
        body = OnePassVariance.of(stashed, axes, inside=epsilon)
        y, saved = (
            body.added_to(y, body.normalised, finish),
            body.added_to(saved, body.inverses, Real.allowance),
        )
    return y, mean.allowance(), saved


@family.operator("GroupNormalization", _STASHED, unspecified=_ONE_PASS)
def group_normalization(
    x: Real, scale: Real, bias: Real, *, epsilon: float, num_groups: int, stash_type: int | None = None
) -> Allowance:
    if x.ndim < 2 or num_groups < 1 or x.shape[1] % num_groups:
        raise InvalidInput(f"The channels of {list(x.shape)} do not make {num_groups} equal groups.")
    groups = x.reshape((x.shape[0], num_groups, math.prod(x.shape[1:]) // num_groups))
    stashed = groups if stash_type is None else groups.to(_stash(stash_type))

    def finish(normalised: Real) -> Allowance:
        y = normalised.to(x.dtype)
        y = y if stash_type is None else y.reshape(x.shape)  # version 18 scales whole groups
        return (y * _per_channel(scale, y) + _per_channel(bias, y)).reshape(groups.shape).allowance()

    mean, variance = moments(stashed, (2,))
    quotient = centred(stashed, mean, (2,)) / (variance + epsilon).sqrt()
    y = finish(bounded_by_count(quotient, stashed, (2,), _root(epsilon)))
    if x.bounded:
        body = OnePassVariance.of(stashed, (2,), inside=epsilon)
        y = body.added_to(y, body.normalised, finish)
    return carry(lambda part: part.reshape(x.shape), y)


@family.operator("RMSNormalization", _STASHED, traits=Trait.LAYER_NORM)
def rms_normalization(x: Real, scale: Real, *, axis: int, epsilon: float, stash_type: int) -> Real:
    axes, x = tuple(range(axis_of(axis, x.ndim), x.ndim)), x.to(_stash(stash_type))
    root = ((x * x).mean(axes, keepdims=True) + epsilon).sqrt()
    return bounded_by_count(x / root, x, axes, _root(epsilon)).to(scale.dtype) * _fitting(scale, x)


@family.operator(
    "MeanVarianceNormalization",
    f"{FORMULA}; from version 29 in float32 or wider",
    unspecified="before version 29, what is lost where E[x^2] - E[x]^2 cancels or overflows",
)
def mean_variance_normalization(x: Real, *, axes: list[int], epsilon: float | None = None) -> Allowance:
    chosen = tuple(set(axes_of(axes, x.ndim))) or tuple(range(x.ndim))
    wide = x if epsilon is None or x.dtype is FLOAT64 else x.to(FLOAT32)
    mean, variance = moments(wide, chosen)
    floor = _OLD_EPSILON if epsilon is None else epsilon
    y = bounded_by_count(centred(wide, mean, chosen) / (variance.sqrt() + floor), wide, chosen, floor).to(
        x.dtype
    )
    if not x.bounded:
        return y.allowance()
    if epsilon is None:  # until it had an epsilon, the text itself took the variance in one pass
        text = OnePassVariance.of(x, chosen, outside=_OLD_EPSILON)
        return text.added_to(y.allowance(), text.normalised, Real.allowance, Tier.PASS)
    is_zero = _is_flat(wide, chosen) & (floor >= wide.dtype.smallest_normal)
    return exactly(y.allowance(), is_zero, 0.0).either_zero()


def _is_flat(x: Real, axes: Axes) -> Array:
    """Tells where all elements are one number, whose mean every method finds exactly."""
    count = x.count(axes)
    spare_bits = (count - 1).bit_length()
    is_plain = fits_precision(x.value, x.dtype.precision - spare_bits) & (count.bit_count() == 1)
    size = np.abs(x.value)
    is_plain &= (size * count <= x.dtype.max) & (size >= count * x.dtype.smallest_normal)
    is_sure = (x.reason is None or x.reason == 0) & (x.radii is None or x.radii.hazard == 0)
    is_same = x.value == x.value.max(axes, keepdims=True, initial=-np.inf)
    return np.asarray(((is_plain | (size == 0)) & is_sure & is_same).all(axes, keepdims=True))


@family.operator("LpNormalization", FORMULA, traits=Trait.ALONG_AN_AXIS)
def lp_normalization(x: Real, *, axis: int, p: int) -> Real:
    if p not in (1, 2):
        raise InvalidModel(f"The order p is {p}, and not 1 or 2.")
    axis = axis_of(axis, x.ndim)
    norm = abs(x).sum(axis, keepdims=True) if p == 1 else (x * x).sum(axis, keepdims=True).sqrt()
    vanishes = norm.value == 0
    result = bounded_by_count(x / norm, x, (axis,)).move(
        lambda quotient: np.asarray(np.where(vanishes, 0, quotient))
    )
    not_surely_zero = (x.value != 0) | (x.radii is not None and x.radii.hazard > 0)
    doubtful = not_surely_zero | (x.reason is not None and x.reason != 0)
    is_lost = vanishes & doubtful.any(axis, keepdims=True)
    return result.or_between(-1.0, 1.0, Reason.ILL_CONDITIONED, is_lost).or_non_finite(
        Reason.ILL_CONDITIONED, is_lost
    )


@family.operator("LRN", f"{FORMULA}; from version 13 in float32 where float16 overflows")
def lrn(x: Real, *, alpha: float, beta: float, bias: float, size: int, node: Node) -> Allowance:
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

    def formula(dtype: DType) -> Allowance:
        wide = x.to(dtype)
        squares = (wide * wide).linear(over_regions, min(size, channels))
        base = squares * (Real.constant(alpha, dtype) / size) + bias
        return (wide / base.apply(np.power, _POWER, Real.constant(beta, dtype))).to(x.dtype).allowance()

    return _without_overflow(formula, x) if node.version >= 13 else formula(x.dtype)
