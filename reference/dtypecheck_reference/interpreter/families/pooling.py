"""Implements pooling over sliding windows or whole images, and its inverse."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...allowed import Allowance, Real, Reason, carry
from ...allowed.budgets import ELEMENTARY
from ...allowed.rounding import greater, widened
from ...dtypes import Array, at
from ...errors import InvalidInput
from ...graphs.loading import Node
from ...limits import checked_shape
from ...traits import Trait
from ..combinators.readings import any_writer, exactly, or_if_different, or_no_maximum
from ..operators import FORMULA, SUM, Family, ints
from ..ordering.extrema import selected
from ..spatial.sliding_windows import SlidingWindows

family = Family("pooling")

_LAST_WINDOW = "whether ceil_mode starts a window in the padding"
_VALID = "whether ceil_mode counts under VALID"
_NO_MEAN = "NaN or 0"
_NO_MAXIMUM = "-infinity, the lowest number, 0 or NaN"
_SETTLED = 22  # the version whose text decides what the earlier ones leave open
_RECIPROCAL = 2  # roundings: each term may be multiplied by 1/n before it is added


def _spatial_axes(shape: tuple[int, ...]) -> tuple[int, ...]:
    if len(shape) < 2:
        raise InvalidInput(f"Pooling needs a batch and a channel axis, not rank {len(shape)}.")
    return tuple(range(2, len(shape)))


def _windows(shape: tuple[int, ...], geometry: dict[str, Any]) -> SlidingWindows:
    if len(geometry.get("kernel_shape", ())) != len(_spatial_axes(shape)):
        raise InvalidInput(f"The kernel_shape does not fit an input of shape {list(shape)}.")
    return SlidingWindows.over(shape[2:], **geometry)


def _pooled(
    pool: Callable[[SlidingWindows], Allowance], shape: tuple[int, ...], geometry: dict[str, Any], node: Node
) -> Allowance:
    """Only version 22 of MaxPool and AveragePool says to drop a window that starts in the padding."""
    result = pool(windows := _windows(shape, geometry))
    stated = node.version >= _SETTLED and node.signature.op != "LpPool"
    if not stated and any(axis.dropped for axis in windows.axes):
        result = result.or_else(pool(windows.with_dropped()), Reason.NOT_STATED)
    if (
        geometry.get("auto_pad") == "VALID"
    ):  # the text's formula ignores ceil_mode, and shape inference does not
        inferred = _windows(shape, {**geometry, "auto_pad": "NOTSET", "pads": None})
        for other in dict.fromkeys([inferred, inferred if stated else inferred.with_dropped()]):
            if other.shape != windows.shape:
                result = result.or_else(pool(other), Reason.CONTRADICTION)
    return result


def _mean(total: Real, counts: Array | int) -> Allowance:
    y, empty = (total / np.maximum(counts, 1)).allowance(), np.asarray(counts == 0)
    return exactly(y, empty, np.nan).or_between(-0.0, 0.0, Reason.EMPTY_REDUCTION, empty)


@family.operator(
    "AveragePool",
    f"{SUM}, divided",
    unspecified=f"{_NO_MEAN} for a window of padding alone; "
    f"whether count_include_pad counts what ceil_mode adds; before version 22, {_LAST_WINDOW}; {_VALID}",
    traits=Trait.POOLS,
)
def average_pool(x: Real, *, node: Node, count_include_pad: int = 0, **geometry: Any) -> Allowance:
    def pool(windows: SlidingWindows) -> Allowance:
        total = x.linear(windows.summed, windows.size + _RECIPROCAL)
        if not count_include_pad:
            return _mean(total, windows.covered())
        y = _mean(total, windows.size)
        # The text is silent on what ceil_mode adds, and ONNX's test has gone both ways.
        if x.bounded and ((padded := windows.covered(with_padding=True)) < windows.size).any():
            return y.or_else(_mean(total, padded), Reason.NOT_STATED, padded < windows.size)
        return y

    return _pooled(pool, x.shape, geometry, node)


@family.operator(
    "GlobalAveragePool", f"{SUM}, divided", unspecified=f"{_NO_MEAN} for an empty image", traits=Trait.POOLS
)
def global_average_pool(x: Real) -> Allowance:
    axes = _spatial_axes(x.shape)
    count = x.count(axes)
    return _mean(x.linear(lambda part: np.sum(part, axes, keepdims=True), count + _RECIPROCAL), count)


def _norm(x: Real, p: float, add_up: Callable[[Real], Real]) -> Real:
    if p == 0:
        raise InvalidInput("There is no norm with p = 0.")
    powers = x.apply(lambda values: np.abs(values) ** float(p), ELEMENTARY)
    exponent = Real.constant(1 / p, x.dtype)
    norm = add_up(powers).apply(lambda total, root: np.maximum(total, 0.0) ** root, ELEMENTARY, exponent)
    return norm.unspecified(p < 0, Reason.OUTSIDE_DOMAIN)


@family.operator("LpPool", FORMULA, unspecified=f"a negative p; {_LAST_WINDOW}", traits=Trait.POOLS)
def lp_pool(x: Real, *, p: float, node: Node, **geometry: Any) -> Allowance:
    def pool(windows: SlidingWindows) -> Allowance:
        return _norm(x, p, lambda powers: powers.linear(windows.summed, windows.size)).allowance()

    return _pooled(pool, x.shape, geometry, node)


@family.operator("GlobalLpPool", FORMULA, unspecified="a negative p", traits=Trait.POOLS)
def global_lp_pool(x: Real, *, p: float) -> Real:
    return _norm(x, p, lambda powers: powers.sum(_spatial_axes(x.shape), keepdims=True))


def _lowest(values: Array) -> float:
    return -np.inf if values.dtype.kind == "f" else np.iinfo(values.dtype).min


def largest_over(values: Array, axes: tuple[int, ...]) -> Array:
    """NaN wins, and +0 is above -0. The axes stay."""
    best = values.max(axes, keepdims=True, initial=_lowest(values))
    return np.where(((values == 0) & ~np.signbit(values)).any(axes, keepdims=True), abs(best), best)


@family.operator(
    "GlobalMaxPool",
    unspecified=f"NaN; the sign of a zero; {_NO_MAXIMUM} for an empty image",
    traits=Trait.CHOOSES | Trait.POOLS,
)
def global_max_pool(x: Allowance) -> Allowance:
    largest = functools.partial(largest_over, axes=_spatial_axes(x.shape))
    return or_no_maximum(selected(largest, x, reasons=largest), 0 in x.shape[2:])


@family.operator(
    "MaxPool",
    unspecified=f"NaN; the sign of a zero; {_NO_MAXIMUM} for a window of padding alone, and its index; "
    f"which of several largest elements the index names; before version 22, {_LAST_WINDOW}; {_VALID}",
    traits=Trait.CHOOSES | Trait.POOLS,
)
def max_pool(x: Allowance, *, node: Node, storage_order: int = 0, **geometry: Any) -> tuple[Allowance, ...]:
    @functools.cache
    def values(windows: SlidingWindows) -> Allowance:
        def largest(part: Array) -> Array:
            return functools.reduce(greater, (tap for _, tap in windows.taps(part, _lowest(part))))

        y = _or_any_tap(selected(largest, x, reasons=largest), x, windows)
        return or_no_maximum(y, windows.covered() == 0)

    def indices(windows: SlidingWindows) -> Allowance:
        return _indices_of(values(windows), x, windows, storage_order)

    return tuple(_pooled(pool, x.shape, geometry, node) for pool in (values, indices)[: len(node.outputs)])


def _or_any_tap(y: Allowance, x: Allowance, windows: SlidingWindows) -> Allowance:
    """A window with NaN may give any of its elements, but nothing between them."""
    if not y.dtype.is_float or not (met_nan := np.isnan(widened(y.value))).any():
        return y
    y = replace(y, readings=())
    for start in (-np.inf, y.dtype.min):
        y = y.or_else(start, Reason.NAN_ORDER, met_nan)
    x = x.flushable().either_zero()
    for places in windows.stacked(np.arange(x.value.size, dtype=np.int64).reshape(x.shape), -1):
        tap = carry(functools.partial(np.take, indices=places), x)
        y = y.or_else(tap, Reason.NAN_ORDER, met_nan & (places >= 0))
    return y


def _indices_of(y: Allowance, x: Allowance, windows: SlidingWindows, storage_order: int) -> Allowance:
    spatial = x.shape[2:]
    within = np.arange(math.prod(spatial), dtype=np.int64).reshape(
        spatial, order="F" if storage_order else "C"
    )
    planes = np.arange(math.prod(x.shape[:2]), dtype=np.int64).reshape(x.shape[:2] + (1,) * len(spatial))
    positions = windows.stacked(planes * within.size + within, -1)
    seen, best = windows.stacked(widened(x.value)), widened(y.value)
    winners = (positions >= 0) & ((seen == best) | (seen != seen))
    result = Allowance(np.take_along_axis(positions, winners.argmax(axis=0)[np.newaxis], 0)[0])
    # With NaN in a window, a chain of comparisons may end on any of its elements.
    unordered = np.isnan(best) if y.reason is None else np.isnan(best) | (y.reason != 0)
    alternatives = unordered | (windows.stacked(x.flushable().spans[-1].high) >= y.spans[-1].low)
    alternatives &= (positions >= 0) & (positions != result.value)
    for position, is_rival in zip(positions, alternatives, strict=True):
        result = result.or_else(position, Reason.TIE, is_rival)
    return result.unspecified(windows.covered() == 0, Reason.EMPTY_REDUCTION)


@family.operator(
    "MaxUnpool",
    unspecified="which value a repeated index gets; an output_shape with another batch or other channels; "
    "whether indices count within output_shape or the shape that the attributes give",
    sized_by=(2,),
)
def max_unpool(
    x: Allowance,
    indices: Array,
    output_shape: Array | None = None,
    *,
    kernel_shape: Sequence[int],
    strides: Sequence[int] = (),
    pads: Sequence[int] = (),
) -> Allowance:
    rank = len(_spatial_axes(x.shape))
    pads = pads if pads and output_shape is None else (0,) * 2 * rank
    rows = zip(x.shape[2:], strides or (1,) * rank, kernel_shape, pads[:rank], pads[rank:], strict=True)
    implied = (
        *x.shape[:2],
        *((n - 1) * stride + kernel - before - after for n, stride, kernel, before, after in rows),
    )
    shape = checked_shape(implied if output_shape is None else ints(output_shape))
    if indices.shape != x.shape or len(shape) != len(implied):
        raise InvalidInput(f"The indices or the output_shape do not fit an input of shape {list(x.shape)}.")
    places = indices.reshape(-1)
    if ((places < 0) | (places >= math.prod(shape))).any():
        raise InvalidInput(f"An index is out of range for an output of shape {list(shape)}.")

    written, news = any_writer(places, x)

    def spread(frame: tuple[int, ...], values: Array) -> Array:
        """The indices count within the frame."""
        inner, result = np.zeros(math.prod(frame), values.dtype), np.zeros(shape, values.dtype)
        inner[written] = values
        result[at(*map(slice, frame))] = inner.reshape(frame)
        return result

    y = carry(functools.partial(spread, shape), news)
    if shape[:2] != implied[:2]:  # An `output_shape` stands for pads, and none could do this.
        return y.unspecified(True, Reason.NOT_STATED)
    # Before onnx 1.24, its test counted within the implied shape, and padded that.
    is_smaller = implied != shape and all(0 <= a <= b for a, b in zip(implied, shape, strict=True))
    if is_smaller and (places < math.prod(implied)).all():
        return or_if_different(y, carry(functools.partial(spread, implied), news), Reason.CONTRADICTION)
    return y
