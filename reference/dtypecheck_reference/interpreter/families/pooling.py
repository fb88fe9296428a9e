"""Pooling over sliding windows or whole images, and its inverse."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...allowed import Allowance, Real, Reason, carry
from ...allowed.real import ELEMENTARY
from ...allowed.rounding import greater, widened
from ...dtypes import Array, at
from ...errors import InvalidInput
from ...limits import checked_shape
from ...model import Node
from ..openings import open_shape
from ..operators import FORMULA, SUM, ints, operator
from ..ordering import selected
from ..windows import Windows

_LAST_WINDOW = "before version 22, the shape if ceil_mode would start a window in the padding"
_RECIPROCAL = 2  # roundings: each term may be multiplied by 1/n before it is added


def _spatial_axes(shape: tuple[int, ...]) -> tuple[int, ...]:
    if len(shape) < 2:
        raise InvalidInput(f"Pooling needs a batch and a channel axis, not rank {len(shape)}.")
    return tuple(range(2, len(shape)))


def _windows(shape: tuple[int, ...], geometry: dict[str, Any]) -> Windows:
    if len(geometry.get("kernel_shape", ())) != len(_spatial_axes(shape)):
        raise InvalidInput(f"The kernel_shape does not fit an input of shape {list(shape)}.")
    return Windows.over(shape[2:], **geometry)


def _shaped(y: Allowance, windows: Windows, node: Node) -> Allowance:
    """Only version 22 of MaxPool and AveragePool says to drop a window that starts in the padding."""
    stated = node.version >= 22 and node.signature.op != "LpPool"
    doubtful = not stated and any(axis.dropped for axis in windows.axes)
    return open_shape(y, Reason.NOT_STATED) if doubtful else y


@operator(
    "AveragePool",
    f"{SUM}, divided",
    unspecified="a window of padding alone; whether count_include_pad counts what ceil_mode adds; "
    f"{_LAST_WINDOW}",
)
def average_pool(x: Real, *, node: Node, count_include_pad: int = 0, **geometry: Any) -> Allowance:
    windows = _windows(x.shape, geometry)
    total = x.linear(windows.summed, windows.size + _RECIPROCAL)
    if count_include_pad:
        y = (total / windows.size).unspecified(
            windows.covered(with_padding=True) < windows.size, Reason.NOT_STATED
        )
    else:
        counts = windows.covered()
        y = (total / counts).unspecified(counts == 0, Reason.EMPTY_REDUCTION)
    return _shaped(y.allowance(), windows, node)


@operator("GlobalAveragePool", f"{SUM}, divided", unspecified="an empty image")
def global_average_pool(x: Real) -> Real:
    axes = _spatial_axes(x.shape)
    count = x.count(axes)
    total = x.linear(lambda part: np.sum(part, axes, keepdims=True), count + _RECIPROCAL)
    return (total / count).unspecified(count == 0, Reason.EMPTY_REDUCTION)


def _norm(x: Real, p: float, add_up: Callable[[Real], Real]) -> Real:
    if p == 0:
        raise InvalidInput("There is no norm with p = 0.")
    powers = x.apply(lambda values: np.abs(values) ** float(p), ELEMENTARY)
    exponent = Real.constant(1 / p, x.dtype)
    norm = add_up(powers).apply(lambda total, root: np.maximum(total, 0.0) ** root, ELEMENTARY, exponent)
    return norm.unspecified(p < 0, Reason.OUTSIDE_DOMAIN)


@operator(
    "LpPool", FORMULA, unspecified="a negative p; the shape if ceil_mode would start a window in the padding"
)
def lp_pool(x: Real, *, p: float, node: Node, **geometry: Any) -> Allowance:
    windows = _windows(x.shape, geometry)
    y = _norm(x, p, lambda powers: powers.linear(windows.summed, windows.size))
    return _shaped(y.allowance(), windows, node)


@operator("GlobalLpPool", FORMULA, unspecified="a negative p")
def global_lp_pool(x: Real, *, p: float) -> Real:
    return _norm(x, p, lambda powers: powers.sum(_spatial_axes(x.shape), keepdims=True))


def _lowest(values: Array) -> float:
    return -np.inf if values.dtype.kind == "f" else np.iinfo(values.dtype).min


def largest_over(values: Array, axes: tuple[int, ...]) -> Array:
    """NaN wins, and +0 is above -0. The axes stay."""
    best = values.max(axes, keepdims=True, initial=_lowest(values))
    return np.where(((values == 0) & ~np.signbit(values)).any(axes, keepdims=True), abs(best), best)


@operator("GlobalMaxPool", unspecified="NaN; the sign of a zero; an empty image")
def global_max_pool(x: Allowance) -> Allowance:
    largest = functools.partial(largest_over, axes=_spatial_axes(x.shape))
    return selected(largest, x, reasons=largest).unspecified(0 in x.shape[2:], Reason.EMPTY_REDUCTION)


@operator(
    "MaxPool",
    unspecified=f"NaN; the sign of a zero; a window of padding alone; the index of a tie; {_LAST_WINDOW}",
)
def max_pool(x: Allowance, *, node: Node, storage_order: int = 0, **geometry: Any) -> tuple[Allowance, ...]:
    windows = _windows(x.shape, geometry)

    def largest(values: Array) -> Array:
        return functools.reduce(greater, (tap for _, tap in windows.taps(values, _lowest(values))))

    y = selected(largest, x, reasons=largest).unspecified(windows.covered() == 0, Reason.EMPTY_REDUCTION)
    outputs = (y,) if len(node.outputs) == 1 else (y, _indices_of(y, x, windows, storage_order))
    return tuple(_shaped(output, windows, node) for output in outputs)


def _indices_of(y: Allowance, x: Allowance, windows: Windows, storage_order: int) -> Allowance:
    spatial = x.shape[2:]
    within = np.arange(math.prod(spatial), dtype=np.int64).reshape(
        spatial, order="F" if storage_order else "C"
    )
    planes = np.arange(math.prod(x.shape[:2]), dtype=np.int64).reshape(x.shape[:2] + (1,) * len(spatial))
    positions = windows.stacked(planes * within.size + within, -1)
    seen, best = windows.stacked(widened(x.value)), widened(y.value)
    winners = (positions >= 0) & ((seen == best) | (seen != seen))
    result = Allowance(
        np.take_along_axis(positions, winners.argmax(axis=0)[np.newaxis], 0)[0], reason=y.open_codes
    )
    rivals = (positions >= 0) & (windows.stacked(x.flushable().spans[-1].high) >= y.spans[-1].low)
    return result.unspecified(rivals.sum(axis=0, dtype=np.int64) > 1, Reason.TIE)


@operator(
    "MaxUnpool",
    unspecified="a repeated index; "
    "indices that fit both output_shape and the smaller shape that the attributes give",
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

    def writers(frame: tuple[int, ...]) -> Array:
        """Which element goes to each place, from 1 on, if the indices count within the frame."""
        inner, result = np.zeros(math.prod(frame), np.int64), np.zeros(shape, np.int64)
        np.maximum.at(inner, places, np.arange(1, places.size + 1, dtype=np.int64))
        result[at(*map(slice, frame))] = inner.reshape(frame)
        return result

    # The text counts within output_shape. ONNX's own test counts within the implied shape, and pads that.
    by_text = writers(shape)
    as_tested = (
        all(0 <= a <= b for a, b in zip(implied, shape, strict=True)) and (places < math.prod(implied)).all()
    )
    chosen = writers(implied) if as_tested else by_text
    y = carry(lambda values: np.concatenate([np.zeros(1, values.dtype), values.reshape(-1)])[chosen], x)
    _, inverse, counts = np.unique(places, return_inverse=True, return_counts=True)
    y = y.unspecified(np.concatenate([[False], counts[inverse] > 1])[chosen], Reason.WRITE_ORDER)
    return y.unspecified(chosen != by_text, Reason.CONTRADICTION)
