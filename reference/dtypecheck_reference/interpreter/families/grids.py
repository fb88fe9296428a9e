"""Implements the operators that sample an image at positions that are given as data."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...allowed import Allowance, Real, Reason, carry, monotone
from ...allowed.radii import own_error
from ...allowed.rounding import nearest
from ...dtypes import FLOAT32, FLOAT64, STRING, Array, DType, Kind, part_of
from ...errors import InvalidInput, InvalidModel
from ...limits import checked_shape
from ..casting.conversion import truncated
from ..combinators.readings import either, or_any_element, or_if_different, or_spelled_zero
from ..evaluation import Scope
from ..operators import SUM, Family, ints
from ..spatial import sampling
from ..spatial.interpolation_weights import LINEAR, MAX_POSITION_ERROR, Filter, Positions, cubic
from ..spatial.sampling import ACCURACY, Border, adds_up_exactly, narrowest, uncertainty
from ..spatial.sliding_windows import SlidingWindows
from .convolution import biased, check_weights

family = Family("grids")

_CUBIC = cubic(-0.75)  # as in PyTorch, to which the spec refers
_FILTERS = {"linear": LINEAR, "bilinear": LINEAR, "cubic": _CUBIC, "bicubic": _CUBIC, "nearest": None}


def _mirrored(index: Array, extent: int, align_corners: int) -> Array:
    """Mirrors an index about the centres of the outer pixels, or else about their edges."""
    if align_corners and extent == 1:
        return index * 0
    period = 2 * (extent - bool(align_corners))
    within = index % period
    return np.minimum(within, period - (not align_corners) - within)


def _border(padding_mode: str, align_corners: int) -> Border:
    borders: dict[str, Border] = {
        "zeros": sampling.zeros_outside,
        "border": sampling.edge_outside,
        "reflection": functools.partial(_mirrored, align_corners=align_corners),
    }
    if padding_mode not in borders:
        raise InvalidModel(f"There is no padding_mode {padding_mode!r}.")
    return borders[padding_mode]


def _unnormalised(
    coordinate: Real, extent: int, dtype: DType, align_corners: int, repeats: bool
) -> Positions:
    g = coordinate.value
    value = (g + 1) / 2 * (extent - 1) if align_corners else ((g + 1) * extent - 1) / 2
    magnitude = (np.abs(g) + 1) * extent / 2
    own = np.where(
        adds_up_exactly(g, magnitude, dtype), 0.0, (6 if repeats else 4) * 2.0**-dtype.precision * magnitude
    )
    return sampling.clamped_positions(value, own + uncertainty(coordinate) * extent / 2, extent, repeats)


def _in_fringe(axis: Positions, extent: int) -> Array:
    beyond = np.maximum(-axis.value, axis.value - (extent - 1))
    return np.asarray((beyond > 0) & (beyond < 1))


def _on_border(margin: float, axis: Positions, extent: int) -> Positions:
    """Moves the positions that lie more than `margin` past the centre of an outer pixel."""
    inside = sampling.edge_outside(axis.value, extent)
    return Positions(np.where(np.abs(axis.value - inside) > margin, inside, axis.value), axis.position_error)


@family.operator(
    "GridSample",
    f"nearest: exact, either pixel where rounding decides; else {ACCURACY}",
    unspecified="which pixel, or NaN, a position that is not finite gives; "
    "an infinity or NaN next to the sample; "
    "outside [-1, 1], whether cubic moves the position or each tap to the border; "
    "the float type that integers go through, "
    "and a result that does not fit them; whether the zero of a string is empty or `0`",
)
def grid_sample(
    x: Allowance, grid: Real, *, mode: str, padding_mode: str, align_corners: int, scope: Scope
) -> Allowance:
    extents, border, repeats = x.shape[2:], _border(padding_mode, align_corners), padding_mode == "reflection"
    if mode not in _FILTERS:
        raise InvalidModel(f"There is no mode {mode!r}.")
    fits = grid.ndim == len(x.shape) > 2 and (grid.shape[0], grid.shape[-1]) == (x.shape[0], len(extents))
    if not fits or (0 in extents and grid.value.size):
        raise InvalidInput(
            f"A grid of shape {list(grid.shape)} does not fit an input of shape {list(x.shape)}."
        )
    images = np.arange(x.shape[0], dtype=np.int64).reshape((-1,) + (1,) * len(extents))

    def positions(arithmetic: DType) -> list[Positions]:
        dtype = narrowest(grid.dtype, arithmetic)
        return [
            _unnormalised(grid[..., -1 - axis], n, dtype, align_corners, repeats)
            for axis, n in enumerate(extents)
        ]

    own = x.dtype if x.dtype.is_float else part_of(x.dtype) if x.dtype.kind is Kind.COMPLEX else FLOAT32
    largest = np.abs(grid.value).max(-1, keepdims=True)
    overflows = np.isfinite(largest) & (largest * max(extents) > min(own.max, grid.dtype.max))
    # Where a runtime's position may not be finite. An infinite one is still outside the image.
    non_finite = {Reason.INTERMEDIATE_OVERFLOW: overflows, Reason.OUTSIDE_DOMAIN: ~np.isfinite(largest)}
    anywhere = np.isnan(largest) | (padding_mode != "zeros")

    def filtered(shape: Filter, place: Callable[[Positions, int], Positions]) -> Allowance:
        def formula(image: Real) -> Real:
            y = sampling.sampled(
                image, images, list(map(place, positions(image.dtype), extents)), shape, border
            )
            for reason, where in non_finite.items():
                y = sampling.or_any_sample(
                    y, image, where & anywhere, reason, shape.overshoot(len(extents)), True
                )
                y = y.or_non_finite(reason, where)
            return y

        return sampling.interpolated(formula, x, scope.bounded, np.trunc)

    if (shape := _FILTERS[mode]) is None:
        y = _nearest(x, images, positions(own), border, repeats)
        for reason, where in non_finite.items():
            y = or_any_element(y, x, where & anywhere, reason)
            if x.dtype is not STRING:
                y = y.or_else(0, reason, where).or_else(np.nan, reason, where & x.dtype.is_float)
    else:
        y = filtered(shape, lambda axis, _: axis)
    if shape is _CUBIC and padding_mode == "border" and scope.bounded:
        fringe = np.any([_in_fringe(axis, n) for axis, n in zip(positions(own), extents, strict=True)], 0)
        # padding_mode is only for a position outside [-1, 1]. There each tap may be moved to the border,
        # or the whole position, or only its coordinates that are outside.
        fringe &= (np.abs(grid.value) + uncertainty(grid) > 1).any(-1)
        for margin in (0.0,) if align_corners else (0.0, 0.5):
            if fringe.any():
                moved = filtered(_CUBIC, functools.partial(_on_border, margin))
                y = y.or_else(moved, Reason.NOT_STATED, fringe[..., None])
    y = y.inheriting(None if grid.reason is None else grid.reason.max(-1, keepdims=True))
    return carry(lambda part: np.moveaxis(part, -1, 1), y)


def _nearest(
    x: Allowance, images: Array, positions: Sequence[Positions], border: Border, repeats: bool
) -> Allowance:
    def candidates(axis: Positions, extent: int) -> list[Array]:
        value, position_error = (
            border(axis.value, extent) if repeats else axis.value,
            np.minimum(axis.position_error, MAX_POSITION_ERROR),
        )
        usual, low, high = (
            border(np.rint(value + step).astype(np.int64), extent)
            for step in (0, -position_error, position_error)
        )
        other = np.where(low == usual, high, low)
        return [usual] if (other == usual).all() else [usual, other]

    def taken(indices: Sequence[Array]) -> Allowance:
        return carry(lambda part: sampling.pixels_at(part, images, indices), x)

    usual, *others = itertools.product(*map(candidates, positions, x.shape[2:]))
    y = taken(usual)
    for other in others:
        y = either(y, taken(other), np.not_equal(usual, other).max(0)[..., None])
    lost = np.max([axis.position_error for axis in positions], 0)[..., None] > MAX_POSITION_ERROR
    y = or_any_element(y, x, lost, Reason.ILL_CONDITIONED)
    if x.dtype is STRING:
        return or_spelled_zero(y, (np.min(usual, 0) < 0)[..., None])
    y = y.or_else(0, Reason.ILL_CONDITIONED, lost & (border is sampling.zeros_outside))
    if x.dtype.is_integer and x.dtype.bits > FLOAT32.precision:  # "computed as floating point"
        y = _or_through_floats(y)
    return y.either_zero((np.min(usual, 0) < 0)[..., None])


def _or_through_floats(y: Allowance) -> Allowance:
    def through(dtype: DType, values: Array) -> Array:
        return truncated(np.minimum(nearest(values.astype(np.float64), dtype), float(y.dtype.max)), y.dtype)

    result, unfit = y, nearest(y.spans[-1].high.astype(np.float64), FLOAT32) >= float(y.dtype.max)
    for dtype in (FLOAT64, FLOAT32):
        carried = monotone(functools.partial(through, dtype), replace(y, readings=()))
        result = or_if_different(result, carried, Reason.NOT_STATED, ~unfit)
    return result.unspecified(unfit, Reason.OUT_OF_RANGE)


@family.operator(
    "AffineGrid",
    SUM,
    unspecified="whether align_corners puts a lone element at -1, 0, 1 or NaN",
    sized_by=(1,),
)
def affine_grid(theta: Real, size: Array, *, align_corners: int) -> Real:
    batch, _, *extents = ints(size)
    rank = len(extents)
    if rank not in (2, 3) or theta.shape != (batch, rank, rank + 1):
        raise InvalidInput(f"A theta of shape {list(theta.shape)} does not fit the size {ints(size)}.")
    shape = checked_shape((batch, *extents, rank))

    def grid(lone: float) -> Real:
        lines = [
            np.full(1, lone)
            if n == 1 and align_corners
            else (2 * np.arange(n, dtype=np.float64) + (not align_corners)) / max(n - bool(align_corners), 1)
            - 1
            for n in extents
        ]
        columns = [*np.meshgrid(*lines, indexing="ij")[::-1], np.ones(extents)]
        points = np.stack(columns, -1).reshape(math.prod(extents), rank + 1)
        # The function body adds a multiple of a rounded step to a rounded start: four roundings of up to 2.
        radii = own_error(np.array([8.0] * rank + [0.0]) * 2.0**-theta.dtype.precision, 0.0, theta.dtype)
        return (Real(points, theta.dtype, radii) @ theta.swapaxes(1, 2)).reshape(shape)

    reach = np.abs(theta.value[:, :, :rank]).sum(-1).reshape((batch,) + (1,) * rank + (rank,))
    y = grid(-1.0).or_non_finite(Reason.ILL_CONDITIONED, ~np.isfinite(reach))
    if align_corners and 1 in extents:
        # A lone element is both corners. PyTorch takes the middle, and the function body divides by zero.
        for lone in (0.0, 1.0):
            y = y.or_else(grid(lone), Reason.NOT_STATED)
        return y.or_non_finite(Reason.NOT_STATED)
    return y


@family.operator(
    "DeformConv",
    f"{SUM}, of terms that are each {ACCURACY}",
    unspecified="whether a sample less than a pixel outside an image without padding is blended or 0; "
    "0 or NaN for an offset that is not finite; an infinity or NaN next to a sample",
)
def deform_conv(
    x: Real,
    w: Real,
    offset: Real,
    b: Real | None = None,
    mask: Real | None = None,
    *,
    group: int,
    offset_group: int,
    kernel_shape: tuple[int, ...] | None = None,
    **geometry: Any,
) -> Allowance:
    check_weights(x, w, group, kernel_shape)
    windows = SlidingWindows.over(x.shape[2:], w.shape[2:], **geometry)
    (batch, channels), rank, count = x.shape[:2], len(windows.axes), math.prod(windows.shape)
    if (
        offset_group < 1
        or channels % offset_group
        or offset.shape != (batch, offset_group * windows.size * rank, *windows.shape)
        or (mask is not None and mask.shape != (batch, offset_group * windows.size, *windows.shape))
    ):
        raise InvalidInput(f"The offsets or the mask do not fit an output of extents {list(windows.shape)}.")
    planes = batch * offset_group
    image = x.reshape((planes, channels // offset_group, *x.shape[2:]))
    samples, fringe = _displaced(image, offset.reshape((planes, windows.size, rank, count)), windows)
    terms, shape = w.shape[1] * windows.size, (batch, w.shape[0], *windows.shape)

    def filtered(weights: Real, values: Real) -> Real:
        patches = values.transpose((0, 3, 1, 2)).reshape((batch, group, terms, count))
        return (weights.reshape((group, w.shape[0] // group, terms)) @ patches).reshape(shape)

    def convolved(samples: Real) -> Real:
        if mask is None:
            return biased(filtered(w, samples), b, terms)
        factors = mask.reshape((planes, windows.size, count, 1))
        y = filtered(w, samples * factors)
        if y.bounded:  # a term's three factors may be multiplied in any order
            first, second, third = (
                Real(np.maximum(np.abs(part.value), 1.0), FLOAT64, bounded=False)
                for part in (w, samples, factors)
            )
            y = y.or_non_finite(
                Reason.INTERMEDIATE_OVERFLOW, filtered(first, second * third).value > x.dtype.max
            )
        return biased(y, b, terms)

    y = convolved(samples).allowance()
    if not (x.bounded and fringe.any()):
        return y
    # The papers blend with zeros there; the text says that a location outside "gives zero".
    marks = (
        Real(np.ones(w.shape), FLOAT64, bounded=False),
        Real(np.broadcast_to(fringe, samples.shape) * 1.0, FLOAT64, bounded=False),
    )
    cut = convolved(samples.move(lambda part: np.where(fringe, np.zeros((), part.dtype), part)))
    return y.or_else(cut.allowance(), Reason.CONTRADICTION, filtered(*marks).value > 0)


def _displaced(image: Real, offsets: Real, windows: SlidingWindows) -> tuple[Real, Array]:
    """Returns samples by plane, tap, output and channel, and which lie under a pixel outside the padding."""
    rank = len(windows.axes)
    taps = np.indices([axis.kernel for axis in windows.axes], np.int64).reshape(rank, windows.size, 1)
    outputs = np.indices(windows.shape, np.int64).reshape(rank, 1, offsets.shape[-1])
    positions, fringe = [], np.zeros((), np.bool_)
    for place, axis in enumerate(windows.axes):
        regular, shift = axis.starts[outputs[place]] + taps[place] * axis.dilation, offsets[:, :, place]
        value, magnitude = regular + shift.value, np.abs(regular) + np.abs(shift.value) + axis.before
        own = np.where(
            adds_up_exactly(shift.value, magnitude, image.dtype),
            0.0,
            2.0 ** (1 - image.dtype.precision) * magnitude,
        )
        positions.append(sampling.clamped_positions(value, own + uncertainty(shift), axis.extent))
        for beyond, padding in ((-value, axis.before), (value - (axis.extent - 1), axis.after)):
            fringe = fringe | ((beyond > 0) & (beyond < 1) & (padding == 0))
    images = np.arange(image.shape[0], dtype=np.int64).reshape(-1, 1, 1)
    y = sampling.sampled(image, images, positions, LINEAR, sampling.zeros_outside)
    if offsets.reason is not None:
        y = y.unspecified(offsets.reason.max(2)[..., None] > 0, Reason.UNCERTAIN_INPUT)
    y = y.or_non_finite(Reason.OUTSIDE_DOMAIN, ~np.isfinite(np.abs(offsets.value).max(2)[..., None]))
    return y, fringe[..., None]
