"""Implements convolutions, and the folding of blocks back into an image."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from ...allowed import Allowance, Number, Real, Reason
from ...dtypes import BOOL, STRING, Array, Kind, at
from ...errors import InvalidInput, InvalidModel
from ...graphs.loading import Node
from ...limits import checked_shape
from ...traits import Trait
from ..combinators.complex_parts import by_parts
from ..evaluation import Scope
from ..operators import SUM, Family, ints, number
from ..spatial.sliding_windows import SlidingWindows, WindowAxis

family = Family("convolution")

N = TypeVar("N", bound=Number)


def check_weights(
    x: Number, w: Number, group: int, kernel_shape: tuple[int, ...] | None, transposed: bool = False
) -> None:
    if not (
        x.ndim == w.ndim >= 2
        and group >= 1
        and x.shape[1] == (w.shape[0] if transposed else w.shape[1] * group)
        and w.shape[0] % group == 0
        and kernel_shape in (None, w.shape[2:])
    ):
        raise InvalidInput(f"Weights of shape {list(w.shape)} do not fit an input of shape {list(x.shape)}.")


def biased(y: N, b: N | None, terms: int) -> N:
    if b is None:
        return y
    return y.accumulated(b.reshape((y.shape[1],) + (1,) * (y.ndim - 2)), terms - y.zero_terms)


@family.operator(
    "Conv", SUM, unspecified="whether a weight that is not finite meets the padding", traits=Trait.WEIGHTED
)
def conv(
    x: Number,
    w: Number,
    b: Number | None = None,
    *,
    group: int,
    kernel_shape: tuple[int, ...] | None = None,
    **geometry: Any,
) -> Number:
    check_weights(x, w, group, kernel_shape)
    batch, (filters, per_group) = x.shape[0], w.shape[:2]
    windows = SlidingWindows.over(x.shape[2:], w.shape[2:], **geometry)
    shape, positions = checked_shape((batch, filters, *windows.shape)), math.prod(windows.shape)

    def correlate(image: Array, weights: Array) -> Array:
        total = np.zeros((batch, group, filters // group, positions), image.dtype)
        for offsets, seen in windows.taps(image):
            tap = np.ascontiguousarray(weights[at(..., *offsets)]).reshape(group, filters // group, per_group)
            total += tap @ seen.reshape(batch, group, per_group, positions)
        return total.reshape(shape)

    terms = per_group * windows.size
    y = biased(x.bilinear(correlate, w, terms), b, terms)
    is_padded = any(axis.before or axis.after for axis in windows.axes)
    if not (is_padded and isinstance(y, Real) and y.bounded) or (is_finite := np.isfinite(w.value)).all():
        return y
    # The padding may be zeros, which make NaN of such a weight, or places that the kernel skips.
    met = correlate(np.ones(x.shape, np.float64), (~is_finite).astype(np.float64))
    every = (~is_finite).reshape(filters, -1).sum(1).reshape((filters,) + (1,) * len(windows.axes))
    others = w.move(lambda part: np.where(is_finite, part, np.zeros((), part.dtype)))
    skipped = biased(x.bilinear(correlate, others, terms), b, terms)
    assert isinstance(skipped, Real)
    y = y.or_else(skipped, Reason.NOT_STATED, (met == 0) & (every > 0))
    return y.or_non_finite(Reason.NOT_STATED, (met > 0) & (met < every))


@family.operator(
    "ConvTranspose",
    SUM,
    unspecified="a filter with a weight that is not finite; where an output that needs negative padding "
    "gets its zeros; in version 1, the side that gets an odd padding",
    traits=Trait.WEIGHTED,
)
def conv_transpose(
    x: Real,
    w: Real,
    b: Real | None = None,
    *,
    group: int,
    node: Node,
    kernel_shape: tuple[int, ...] | None = None,
    **geometry: Any,
) -> Real:
    check_weights(x, w, group, kernel_shape, transposed=True)
    windows = _transposed_windows(x.shape[2:], w.shape[2:], **geometry)
    y = _transposed(x, w, b, group, windows)
    if not (geometry.get("output_shape") or geometry["auto_pad"].startswith("SAME")):
        return y
    # The equations split a negative padding too, rounding down as ONNX's test shows. Runtimes put it last.
    missing = [max(-axis.after, 0) for axis in windows.axes]
    shifts = [(count + (geometry["auto_pad"] == "SAME_UPPER")) // 2 for count in missing]
    readings = [y]
    if node.version < 11 and any(0 <= axis.after != axis.before for axis in windows.axes):
        swapped = (a if a.after < 0 else replace(a, before=a.after, after=a.before) for a in windows.axes)
        readings.append(_transposed(x, w, b, group, SlidingWindows(tuple(swapped))))
        y = y.or_else(readings[-1], Reason.CONTRADICTION)
    for reading in readings if any(shifts) else ():
        shifted = reading.move(lambda part: np.roll(part, shifts, tuple(range(2, x.ndim))))
        y = y.or_else(shifted, Reason.NOT_STATED)
    return y


def _transposed(x: Real, w: Real, b: Real | None, group: int, windows: SlidingWindows) -> Real:
    batch, per_group, maps, positions = x.shape[0], x.shape[1] // group, w.shape[1], math.prod(x.shape[2:])

    def spread(image: Array, weights: Array) -> Array:
        padded, result = windows.padded_buffer((batch, group * maps), image.dtype)
        for offsets, view in windows.views(padded):
            tap = np.ascontiguousarray(weights[at(..., *offsets)]).reshape(group, per_group, maps)
            view += (tap.swapaxes(1, 2) @ image.reshape(batch, group, per_group, positions)).reshape(
                view.shape
            )
        return result

    terms = per_group * windows.size
    y = biased(x.bilinear(spread, w, terms), b, terms)
    # As a convolution of the input with zeros put in, every weight meets every output of its filter.
    non_finite = np.asarray(~np.isfinite(w.value).reshape(group, per_group, maps, windows.size).all((1, 3)))
    return y.or_non_finite(
        Reason.NOT_A_NUMBER, non_finite.reshape((group * maps,) + (1,) * len(windows.axes))
    )


def _transposed_windows(
    counts: Sequence[int],
    kernel_shape: Sequence[int],
    *,
    auto_pad: str,
    strides: Sequence[int] = (),
    dilations: Sequence[int] = (),
    pads: Sequence[int] = (),
    output_padding: Sequence[int] = (),
    output_shape: Sequence[int] = (),
) -> SlidingWindows:
    """Returns the windows of the convolution that takes the output back to the input."""
    rank = len(counts)
    strides, dilations = strides or (1,) * rank, dilations or (1,) * rank
    pads = pads if pads and auto_pad != "VALID" else (0,) * 2 * rank
    if auto_pad not in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"):
        raise InvalidModel(f"There is no auto_pad {auto_pad!r}.")
    if (
        min((*kernel_shape, *strides, *dilations), default=1) < 1
        or min((*pads, *output_padding), default=0) < 0
    ):
        raise InvalidModel("Kernel sizes, strides and dilations must be positive, and pads not negative.")
    if not output_shape and auto_pad.startswith("SAME"):
        output_shape = [count * stride for count, stride in zip(counts, strides, strict=True)]
    columns = (
        counts,
        kernel_shape,
        strides,
        dilations,
        output_padding or (0,) * rank,
        pads[:rank],
        pads[rank:],
    )
    rows = zip(*columns, output_shape or (None,) * rank, strict=True)
    axes = []
    for count, kernel, stride, dilation, extra, before, after, wanted in rows:
        whole = stride * (count - 1) + extra + (kernel - 1) * dilation + 1
        if wanted is not None:
            total = whole - wanted
            before = max(total // 2 if auto_pad == "SAME_UPPER" else total - total // 2, 0)
            after = total - before
        axes.append(WindowAxis(whole - before - after, kernel, stride, dilation, before, after, count))
    checked_shape([axis.extent for axis in axes])
    return SlidingWindows(tuple(axes))


@family.operator(
    "Col2Im",
    SUM,
    unspecified="bools or strings where blocks overlap; a string that no block covers",
    sized_by=(1, 2),
)
def col2im(
    x: Allowance, image_shape: Array, block_shape: Array, *, scope: Scope, **geometry: Any
) -> Allowance:
    windows = SlidingWindows.over(checked_shape(ints(image_shape)), ints(block_shape), **geometry)
    if len(x.shape) != 3 or x.shape[1] % windows.size or x.shape[2] != math.prod(windows.shape):
        raise InvalidInput(f"An input of shape {list(x.shape)} does not hold the blocks of this image.")

    def folded(columns: Array) -> Array:
        is_text = columns.dtype == object and x.dtype is STRING
        leading = columns.shape[0], columns.shape[1] // windows.size
        blocks = columns.reshape(*leading, windows.size, *windows.shape)
        padded, image = windows.padded_buffer(leading, columns.dtype, "" if is_text else 0)
        for tap, (_, view) in enumerate(windows.views(padded)):
            block = blocks[:, :, tap]
            view[...] = np.where(block == "", view, block) if is_text else view + block
        return image

    terms = folded(np.ones((1, windows.size, x.shape[2]), np.int64))
    if x.dtype.kind is Kind.COMPLEX:
        return by_parts(lambda part: part.linear(folded, terms), x, scope.bounded)
    if x.dtype not in (BOOL, STRING):
        return number(x, scope.bounded).linear(folded, terms).allowance()
    y = Allowance(folded(x.value)).unspecified(folded(x.uncertain()), Reason.UNCERTAIN_INPUT)
    if x.dtype is BOOL:  # a sum of bools may wrap
        odd = folded(x.value.astype(np.int64)) % 2 == 1
        return y.or_else(Allowance(odd), Reason.NOT_STATED, terms > 1)
    y = y.or_else(Allowance(np.full(y.shape, "0", object)), Reason.NOT_STATED, terms == 0)
    return y.unspecified(terms > 1, Reason.NOT_STATED)
