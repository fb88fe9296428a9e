"""Implements the operators that reduce a tensor over some of its axes."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...allowed import Allowance, Integer, Number, Real, Reason, Tier, carry
from ...allowed.budgets import ELEMENTARY
from ...allowed.integer import unbounded
from ...allowed.rounding import widened
from ...dtypes import FLOAT16, FLOAT32, FLOAT64, Array, DType
from ...graphs.loading import Node
from ...limits import checked_shape
from ...shapes import axes_of, axis_of
from ...traits import Trait
from ..casting.conversion import either_integer
from ..combinators.readings import exactly, or_other_formula
from ..formulas.softmax import log_of_powers
from ..operators import FORMULA, SUM, Family, ints
from ..ordering.arg_extrema import ArgExtremum
from ..ordering.extrema import selected

family = Family("reductions")

_NOT_WHOLE = "which way an integer result is rounded"
_EMPTY = "no elements, where the version's text does not mention that"
_POSITIONS = "with NaN, any position; -0 against +0; before version 12, which of equal elements"


@dataclass(frozen=True)
class Reduction:
    axes: tuple[int, ...]
    keepdims: bool
    count: int  # of the elements behind each result

    @staticmethod
    def of(
        shape: tuple[int, ...], axes: Array | None, *, keepdims: int, noop_with_empty_axes: int = 0
    ) -> Reduction:
        given = [] if axes is None else ints(axes)
        chosen = set(axes_of(given, len(shape)) if given or noop_with_empty_axes else range(len(shape)))
        checked_shape([extent for axis, extent in enumerate(shape) if axis not in chosen])
        return Reduction(tuple(sorted(chosen)), bool(keepdims), math.prod(shape[axis] for axis in chosen))

    def sum(self, x: Any) -> Any:
        return x.sum(self.axes, keepdims=self.keepdims)

    def using(self, function: Callable[..., Any], **options: Any) -> Callable[[Array], Array]:
        return functools.partial(function, axis=self.axes, keepdims=self.keepdims, **options)

    def open_if_empty(self, result: Allowance, node: Node) -> Allowance:
        is_stated = "empty set of values" in (node.signature.schema.doc or "")
        return result.unspecified(self.count == 0 and not is_stated, Reason.EMPTY_REDUCTION)


@family.operator("ReduceSum", SUM, defines_nan=True, traits=Trait.REDUCES, sized_by=(1,))
def reduce_sum(data: Number, axes: Array | None = None, **options: int) -> Number:
    return Reduction.of(data.shape, axes, **options).sum(data)


@family.operator("ReduceL1", SUM, defines_nan=True, traits=Trait.REDUCES, sized_by=(1,))
def reduce_l1(data: Number, axes: Array | None = None, **options: int) -> Number:
    return reduce_sum(abs(data), axes, **options)


@family.operator("ReduceSumSquare", SUM, defines_nan=True, traits=Trait.REDUCES, sized_by=(1,))
def reduce_sum_square(data: Number, axes: Array | None = None, **options: int) -> Number:
    return reduce_sum(data * data, axes, **options)


@family.operator(
    "ReduceMean",
    f"{SUM}, divided",
    defines_nan=True,
    unspecified=f"no elements; {_NOT_WHOLE}",
    traits=Trait.REDUCES | Trait.FRACTIONAL,
    sized_by=(1,),
)
def reduce_mean(data: Number, axes: Array | None = None, **options: int) -> Number | Allowance:
    over = Reduction.of(data.shape, axes, **options)
    total = over.sum(data)
    mean = (total / over.count).unspecified(over.count == 0, Reason.EMPTY_REDUCTION)
    if isinstance(total, Real) or over.count == 0:
        return mean
    rest = unbounded(total.value - mean.value * over.count)
    further = mean.step(mean.value + unbounded(np.sign(rest))).allowance().value
    return mean.allowance().also(further, Tier.UNSPECIFIED, rest != 0, Reason.FRACTIONAL_INTEGER)


@family.operator(
    "ReduceProd", "a product in any order", defines_nan=True, traits=Trait.REDUCES, sized_by=(1,)
)
def reduce_prod(data: Number, axes: Array | None = None, **options: int) -> Number:
    over = Reduction.of(data.shape, axes, **options)
    return data.product(over.using(np.prod), over.count)


@family.operator(
    "ReduceL2",
    f"the root of {SUM}",
    unspecified=f"{_NOT_WHOLE}; from version 18, what the function body loses by a root in float32",
    traits=Trait.REDUCES | Trait.FRACTIONAL,
    sized_by=(1,),
)
def reduce_l2(data: Number, axes: Array | None = None, *, node: Node, **options: int) -> Allowance:
    squares = reduce_sum_square(data, axes, **options)
    has_body = node.version >= 18
    if isinstance(squares, Real):
        result = squares.sqrt().allowance()
        if has_body and squares.dtype is FLOAT64 and squares.bounded:
            return or_other_formula(result, squares.to(FLOAT32).sqrt().allowance(), Reason.CONTRADICTION)
        return result
    root = np.sqrt(np.maximum(squares.value.astype(np.float64), 0.0))
    error = np.where(has_body & (root > 2**12), root * 2.0**-22, 0.0)
    return either_integer(root, squares.dtype, error).inheriting(squares.reason)


@family.operator(
    "ReduceLogSum",
    f"the logarithm of {SUM}",
    unspecified=f"a sum of 0 or less; {_NOT_WHOLE}; {_EMPTY}",
    traits=Trait.REDUCES | Trait.FRACTIONAL,
    sized_by=(1,),
)
def reduce_log_sum(data: Number, axes: Array | None = None, *, node: Node, **options: int) -> Allowance:
    over = Reduction.of(data.shape, axes, **options)
    total = over.sum(data)
    if isinstance(total, Integer):
        result = either_integer(np.log(total.value.astype(np.float64)), total.dtype).inheriting(total.reason)
        return result.unspecified(total.value <= 0, Reason.OUTSIDE_DOMAIN)
    return over.open_if_empty(exactly(total.log().allowance(), over.count == 0, -np.inf), node)


@family.operator(
    "ReduceLogSumExp",
    FORMULA,
    unspecified=f"powers that leave the type's range, or from version 28 float32's; {_NOT_WHOLE}; {_EMPTY}",
    traits=Trait.REDUCES | Trait.FRACTIONAL,
    sized_by=(1,),
)
def reduce_log_sum_exp(data: Number, axes: Array | None = None, *, node: Node, **options: int) -> Allowance:
    over = Reduction.of(data.shape, axes, **options)
    if isinstance(data, Real):
        # ONNX's own test has a sum of powers that float16 does not hold.
        x = data.to(FLOAT32) if data.dtype is FLOAT16 and node.version >= 28 else data
        return over.open_if_empty(_log_sum_exp(x, over, data.dtype), node)
    real = _log_sum_exp(Real.of(data.allowance()), over, FLOAT64)
    error = np.maximum(np.abs(real.value), 1.0) * 2.0**-40
    return either_integer(real.value, data.dtype, error).inheriting(real.open_codes)


def _log_sum_exp(x: Real, over: Reduction, dtype: DType) -> Allowance:
    """Shifts by the maximum, which keeps the powers in range. The function body has no shift."""
    top = np.asarray(np.max(x.value, over.axes, keepdims=True, initial=-np.inf))
    shift = Real(np.where(np.isfinite(top), top, 0.0), x.dtype)
    logarithm = log_of_powers(x - shift, over.axes).apply(np.add, ELEMENTARY, shift)
    logarithm = logarithm.move(lambda part: part if over.keepdims else part.squeeze(over.axes))
    top = top.reshape(logarithm.shape)
    is_sure = x.reason is None or over.using(np.all)(x.reason == 0)
    result = exactly(logarithm.to(dtype).allowance(), np.isinf(top) & is_sure, top)
    return _or_unshifted(result, x, over, logarithm.value) if x.bounded else result


def _or_unshifted(result: Allowance, x: Real, over: Reduction, exact: Array) -> Allowance:
    """Without the shift, the sum may overflow, and powers may vanish or keep only a few bits."""
    reason, is_finite = Reason.INTERMEDIATE_OVERFLOW, np.isfinite(exact)
    unit = 2.0**-x.dtype.precision
    doubt = np.broadcast_to(x.radii.hazard if x.radii else 0.0, x.shape)
    blur = over.using(np.max, initial=0.0)(doubt) + math.log1p((over.count + 8) * unit)
    top = over.using(np.max, initial=-np.inf)(x.value)
    result = result.or_else(np.inf, reason, is_finite & (exact + blur > math.log(x.dtype.max)))
    result = result.or_else(-np.inf, reason, is_finite & (top - blur < math.log(x.dtype.smallest_normal)))
    for dtype in dict.fromkeys((x.dtype, x.dtype if x.dtype is FLOAT64 else FLOAT32, FLOAT64)):
        is_tiny = x.value - doubt < math.log(dtype.smallest_normal)
        if is_tiny.any():
            shares = np.exp(x.value - (exact if over.keepdims else np.expand_dims(exact, over.axes)))
            lost = over.sum(np.where(is_tiny, shares, 0.0))
            is_coarse = (lost > unit) & (top + blur > math.log(dtype.smallest_subnormal) - 1)
            least = np.log(np.maximum(1 - lost, np.exp(top - exact) / 2))
            low, high = result.spans[-1] if is_coarse.any() else (exact, exact)
            result = result.or_between(low + least, high + np.log1p(lost), reason, is_finite & is_coarse)
    return result


@family.operator(
    "ReduceMin",
    unspecified=f"with NaN, any of the elements; the sign of a zero; {_EMPTY}",
    traits=Trait.CHOOSES | Trait.REDUCES,
    sized_by=(1,),
)
@family.operator(
    "ReduceMax",
    unspecified=f"with NaN, any of the elements; the sign of a zero; {_EMPTY}",
    traits=Trait.CHOOSES | Trait.REDUCES,
    sized_by=(1,),
)
def reduce_extreme(data: Allowance, axes: Array | None = None, *, node: Node, **options: int) -> Allowance:
    over, largest = Reduction.of(data.shape, axes, **options), node.op == "ReduceMax"
    ends = (-np.inf, np.inf) if data.dtype.is_float else (data.dtype.min, data.dtype.max)
    extreme = over.using(np.max, initial=ends[0]) if largest else over.using(np.min, initial=ends[1])

    def choose(values: Array) -> Array:
        if not data.dtype.is_float:
            return extreme(values)
        best = extreme(values)
        return np.where(best == 0, np.copysign(0.0, extreme(np.copysign(1.0, values))), best)

    result = over.open_if_empty(selected(choose, data, reasons=over.using(np.max, initial=0)), node)
    if not (data.dtype.is_float and result.readings):
        return result
    return replace(result, check=functools.partial(_not_an_element, data, over))


def _not_an_element(data: Allowance, over: Reduction, actual: Array) -> str | None:
    """NaN may let any element win, or the value that a search starts from, but no number in between."""
    found = widened(actual) if over.keepdims else np.expand_dims(widened(actual), over.axes)
    low, high = data.flushable().spans[-1]
    is_given = ((low <= found) & (found <= high)) | (data.open_codes is not None and data.open_codes != 0)
    has_nan = np.isnan(widened(data.value)).any(over.axes, keepdims=True)
    is_made_up = has_nan & (np.abs(found) < data.dtype.max) & ~is_given.any(over.axes, keepdims=True)
    return "a result is none of the elements" if is_made_up.any() else None


@family.operator("ArgMin", unspecified=_POSITIONS, traits=Trait.CHOOSES | Trait.ALONG_AN_AXIS)
@family.operator("ArgMax", unspecified=_POSITIONS, traits=Trait.CHOOSES | Trait.ALONG_AN_AXIS)
def arg_extreme(
    data: Allowance, *, axis: int, keepdims: int, node: Node, select_last_index: int = 0
) -> Allowance:
    axis = axis_of(axis, len(data.shape))
    before, after = data.shape[:axis], data.shape[axis + 1 :]
    rows = carry(lambda part: part.reshape(math.prod(before), data.shape[axis], math.prod(after)), data)
    contest = ArgExtremum.of(
        rows, node.op == "ArgMax", last=bool(select_last_index), breaks_ties=node.version >= 12
    )
    return contest.position((*before, 1, *after) if keepdims else before + after)
