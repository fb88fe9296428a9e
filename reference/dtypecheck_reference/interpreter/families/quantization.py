"""Implements the linear quantization of single tensors."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...allowed import Allowance, Real, Reason, carry, monotone
from ...allowed.budgets import DIVISION
from ...allowed.radii import Radii
from ...allowed.rounding import narrowed, nearest, widened
from ...dtypes import FLOAT32, INT32, UINT8, Array, DType, Specials, dtype_coded
from ...errors import InvalidInput, TypeConflict
from ...graphs.loading import Node
from ...shapes import axis_of
from ...signatures import ValueType
from ...traits import Trait
from ..casting.conversion import or_extremes
from ..casting.quantized_levels import centred, is_power_of_two, quantized, quotient
from ..evaluation import Scope
from ..operators import Family

family = Family("quantization")

_QUOTIENT = f"a quotient within {DIVISION}, exact for a power of two, rounded to nearest even"


@family.operator(
    "QuantizeLinear",
    _QUOTIENT,
    unspecified="a scale of 0, or NaN to a type without one: a zero, the zero point or a limit; "
    "an input past the range of the division's type: infinity; "
    "infinity to an fnuz type before version 24: NaN",
    traits=Trait.QUANTIZES | Trait.CONVERTS,
)
def quantize_linear(
    x: Allowance,
    scale: Allowance,
    zero: Allowance | None = None,
    *,
    node: Node,
    scope: Scope,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Allowance:
    target = dtype_coded(output_dtype) if output_dtype else zero.dtype if zero else UINT8
    if zero and zero.dtype is not target:
        raise TypeConflict(f"The output_dtype is {target}, but the zero point is {zero.dtype}.")
    node.signature.check_types([], [ValueType(target)])
    working = dtype_coded(precision) if precision else scale.dtype
    if not (working.is_float and working.bits >= 16):  # neither int32 nor float8_e8m0fnu holds a quotient
        working = FLOAT32
    zero = zero and _broadcast_parameter(zero, x.shape, axis, block_size)
    scaled, usual = _divided(
        x, _broadcast_parameter(scale, x.shape, axis, block_size), working, scope.bounded
    )
    result = quantized(scaled, usual, zero, target, bool(saturate))
    if target.specials is Specials.NAN_NEGATIVE_ZERO and saturate and node.version < 24:
        return result.or_else(np.nan, Reason.CONTRADICTION, np.isinf(usual))  # as in Cast's tables
    return result


@family.operator(
    "DequantizeLinear",
    "an exact difference times the scale, both rounded to the output's type or kept wider; "
    "scaling x and the zero point apart is imprecise",
    unspecified="an int32 zero point may be ignored; a difference past the output type's range",
    defines_nan=True,
    traits=Trait.CONVERTS,
)
def dequantize_linear(
    x: Allowance,
    scale: Allowance,
    zero: Allowance | None = None,
    *,
    node: Node,
    scope: Scope,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Real:
    target = dtype_coded(output_dtype) if output_dtype else scale.dtype
    node.signature.check_types([], [ValueType(target)])
    zero = zero and _broadcast_parameter(zero, x.shape, axis, block_size)
    factor = Real.of(_broadcast_parameter(scale, x.shape, axis, block_size), target, scope.bounded)
    result = centred(x, zero, scope.bounded).to(target) * factor
    if zero and x.dtype is INT32:
        if not zero.value.any():
            return result
        unshifted = centred(x, None, scope.bounded).to(target) * factor
        result = result.or_else(unshifted, Reason.OUTSIDE_DOMAIN, zero.value != 0)
        wraps = np.abs(centred(x, zero, False).value + 0.5) > 2.0**31
        return result.unspecified(wraps, Reason.INTEGER_OVERFLOW)
    if zero and scope.bounded:
        # Scaling x and the zero point apart, in float32, leaves this much where they cancel.
        residue = 2.0**-22 * np.abs(centred(zero, None, False).value * factor.value)
        return replace(result, radii=Radii(coarse=np.nan_to_num(residue, posinf=0.0)).joined(result.radii))
    return result


@family.operator(
    "DynamicQuantizeLinear",
    f"the scale by its formula; then {_QUOTIENT}",
    unspecified="an empty input, or a scale that is infinite or subnormal: levels of 0 or 255; "
    "NaN anywhere: the scale of some of the numbers, and any level",
    traits=Trait.QUANTIZES | Trait.FINDS_SCALE | Trait.CONVERTS,
)
def dynamic_quantize_linear(x: Allowance, *, scope: Scope) -> tuple[Allowance, Allowance, Allowance]:
    def highest(values: Array) -> Array:
        return np.asarray(values.max(initial=0))

    above = monotone(highest, x, reasons=highest)
    below = monotone(lambda values: 0.0 - values.min(initial=0), x, reasons=highest, falling=True)
    scale = _dynamic_scale(above, below)
    zero = quantized(*_divided(below, scale, FLOAT32, scope.bounded), None, UINT8)
    y = quantized(*_divided(x, scale, FLOAT32, scope.bounded), zero, UINT8)
    if not x.value.size:  # the formula gives 0, unless the rule for an empty range applies
        return y, scale.or_else(0, Reason.EMPTY_REDUCTION), or_extremes(zero, Reason.EMPTY_REDUCTION, True)
    if not scope.bounded or (scale.open_codes is None and np.isfinite(scale.value)):
        return y, scale, zero
    if np.isnan(scale.value):
        # NaN may lose every comparison, or displace the extreme so far.
        low, high = x.spans[-1]
        widest = (np.nanmax(high, initial=0) - np.nanmin(low, initial=0)) / UINT8.max * (1 + 2.0**-20)
        scale = scale.or_between(0, widest, Reason.NOT_A_NUMBER).or_else(1, Reason.NOT_A_NUMBER)
        return y, scale, zero
    if x.uncertain().any():
        return (
            y.unspecified(True, Reason.UNCERTAIN_INPUT),
            scale,
            zero.unspecified(True, Reason.UNCERTAIN_INPUT),
        )
    ends = widened(below.value), widened(above.value)
    return _on_odd_scale(y, widened(x.value), *ends), scale, _on_odd_scale(zero, 0.0, *ends)


def _on_odd_scale(usual: Allowance, values: Array | float, below: Array, above: Array) -> Allowance:
    """A scale that is flushed or infinite leaves only the limits. One that is kept gives the usual levels."""
    wide = np.asarray((above + below) / UINT8.max)
    reason = Reason.FLUSHED_SUBNORMAL if wide < 1 else Reason.INTERMEDIATE_OVERFLOW
    result = or_extremes(Allowance(usual.value), reason, True)
    for scale in (wide, nearest(wide, FLOAT32)):
        if 0 < scale < np.inf:
            level = np.rint(values / scale) + np.minimum(np.rint(below / scale), UINT8.max)
            low, high = (np.clip(level + ties, 0, UINT8.max) for ties in (-2, 2))
            result = result.or_between(low, high, reason)
    return result


def _dynamic_scale(above: Allowance, below: Allowance) -> Allowance:
    width = Real.of(above) + Real.of(below)
    if width.value == 0:
        doubtful = above.uncertain() | below.uncertain()
        return Allowance(np.ones((), np.float32)).unspecified(doubtful, Reason.UNCERTAIN_INPUT)
    usual = narrowed(nearest(width.value, FLOAT32) / UINT8.max, FLOAT32)
    if above.is_exact and below.is_exact and is_power_of_two(Real(width.value / UINT8.max, FLOAT32)):
        return Allowance(usual)  # a product with the reciprocal of 255 rounds to it too
    scale = replace((width / UINT8.max).allowance(), value=usual)
    tiny = usual < FLOAT32.smallest_normal  # if the inputs are flushed too, the range is empty
    return scale.or_else(0, Reason.FLUSHED_SUBNORMAL, tiny).or_else(1, Reason.FLUSHED_SUBNORMAL, tiny)


def _divided(x: Allowance, scale: Allowance, working: DType, bounded: bool) -> tuple[Real, Array]:
    """Returns the quotient with its bounds, and what dividing in the `working` type gives."""
    a, b = (nearest(widened(item.value).astype(np.float64, copy=False), working) for item in (x, scale))
    usual = nearest(np.asarray(a / b), working)
    if not bounded:
        return Real(usual, working, bounded=False), usual
    return quotient(Real.of(x, working), Real.of(scale, working)), usual


def _broadcast_parameter(
    parameter: Allowance, shape: tuple[int, ...], axis: int, block_size: int
) -> Allowance:
    """Shapes a scale or zero point to broadcast against the tensor that it belongs to."""
    given = parameter.shape
    if given in ((), (1,)):
        return carry(lambda part: part.reshape(()), parameter)
    axis = axis_of(axis, len(shape))
    if block_size == 0 and given == (shape[axis],):
        return carry(lambda part: part.reshape(given + (1,) * (len(shape) - axis - 1)), parameter)
    if block_size > 0 and given == (*shape[:axis], -(-shape[axis] // block_size), *shape[axis + 1 :]):
        blocks = np.arange(shape[axis], dtype=np.int64) // block_size
        return carry(lambda part: part.take(blocks, axis), parameter)
    raise InvalidInput(
        f"A scale or zero point of shape {list(given)} does not fit {list(shape)} "
        f"with axis {axis} and block_size {block_size}."
    )
