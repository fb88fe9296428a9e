"""Lowers pooling over sliding windows."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from ...limits import checked_shape
from .. import ir
from ..formulas.windows import AxisWindow, sources, windows
from ..ir import Tensor
from ..lowering import lowering


def _pixels(x: Tensor) -> Tensor:
    """Merges the spatial axes into one, so that a kernel serves every rank."""
    ir.require(x.rank >= 2, f"Pooling needs a batch and a channel axis, not rank {x.rank}.")
    return x.stored().reshape((*x.shape[:2], math.prod(x.shape[2:])))


def _per_channel(y: Tensor, x: Tensor) -> Tensor:
    return y.reshape(x.shape[:2] + (1,) * (x.rank - 2))


def _window_sums(x: Tensor, axes: Sequence[AxisWindow]) -> Tensor:
    ir.require(x.rank >= 2, f"Pooling needs a batch and a channel axis, not rank {x.rank}.")
    n, c, *outputs = ir.indices((*x.shape[:2], *(axis.outputs for axis in axes)))
    x = x.double().stored()
    return ir.sum_over(
        [axis.taps for axis in axes], lambda *taps: x.get((n, c, *sources(axes, outputs, taps)))
    ).stored()


@lowering("AveragePool")
def average_pool(
    x: Tensor, *, kernel_shape: Sequence[int], count_include_pad: int = 0, **geometry: Any
) -> Tensor:
    axes = windows(x.shape[2:], kernel_shape, **geometry)
    count = (
        math.prod(kernel_shape)
        if count_include_pad
        else _window_sums(ir.full((1, 1, *x.shape[2:]), 1.0), axes)
    )
    return _window_sums(x, axes) / count


@lowering("GlobalAveragePool")
def global_average_pool(x: Tensor) -> Tensor:
    pixels = _pixels(x)
    return _per_channel(ir.total(pixels, [2]), x) / pixels.shape[2]


def _norm(x: Tensor, p: float, add_up: Callable[[Tensor], Tensor]) -> Tensor:
    ir.require(p != 0, "There is no norm with p = 0.")
    return ir.power(add_up(ir.power(abs(x.double()), float(p)).stored()), 1 / p)


@lowering("LpPool")
def lp_pool(x: Tensor, *, p: float, kernel_shape: Sequence[int] = (), **geometry: Any) -> Tensor:
    return _norm(x, p, lambda powers: _window_sums(powers, windows(x.shape[2:], kernel_shape, **geometry)))


@lowering("GlobalLpPool")
def global_lp_pool(x: Tensor, *, p: float) -> Tensor:
    return _per_channel(_norm(_pixels(x), p, lambda powers: ir.total(powers, [2])), x)


@lowering("GlobalMaxPool")
def global_max_pool(x: Tensor) -> Tensor:
    return _per_channel(ir.largest(_pixels(x), [2]), x)


@lowering("MaxPool")
def max_pool(
    x: Tensor, *, kernel_shape: Sequence[int], storage_order: int = 0, **geometry: Any
) -> tuple[Tensor, Tensor]:
    ir.require(x.rank >= 2, f"Pooling needs a batch and a channel axis, not rank {x.rank}.")
    extents = x.shape[2:]
    axes = windows(extents, kernel_shape, **geometry)
    n, c, *outputs = ir.indices((*x.shape[:2], *(axis.outputs for axis in axes)))
    x = x.widened().stored()
    lowest = ir.as_tensor(ir.lowest(x.dtype), x.dtype)

    def step(best: Tensor, place: Tensor, *taps: Tensor) -> list[Tensor]:
        position = sources(axes, outputs, taps)
        value = x.get((n, c, *position), lowest)
        flat, inside = n * x.shape[1] + c, ir.as_tensor(True)
        for index, extent in list(zip(position, extents, strict=True))[:: -1 if storage_order else 1]:
            flat, inside = flat * extent + index, inside & index.is_below(extent)
        wins = inside & ((place < 0) | ir.exceeds(value, best))
        return [ir.maximum(best, value), ir.where(wins, flat, place)]

    largest, place = ir.fold(kernel_shape, [lowest, -1], step)
    return largest, place


@lowering("MaxUnpool")
def max_unpool(
    x: Tensor,
    indices: Tensor,
    output_shape: Tensor | None = None,
    *,
    kernel_shape: Sequence[int],
    strides: Sequence[int] = (),
    pads: Sequence[int] = (),
) -> Tensor:
    rank = len(kernel_shape)
    strides, pads = strides or [1] * rank, pads if pads and output_shape is None else [0] * 2 * rank
    ir.require(
        x.shape == indices.shape and x.rank - 2 == rank == len(strides) == len(pads) / 2,
        f"The indices or the attributes do not fit an input of shape {list(x.shape)}.",
    )
    frame = list(x.shape)
    for axis in range(rank):
        frame[axis + 2] = (frame[axis + 2] - 1) * strides[axis] + kernel_shape[axis] - sum(pads[axis::rank])
    shape = frame if output_shape is None else list(ir.ints(output_shape))
    ir.require(len(shape) == x.rank, f"The output_shape {shape} does not have rank {x.rank}.")
    places = indices.reshape([x.size])
    size = math.prod(checked_shape(shape))
    return ir.scatter(ir.full([size], 0, x.dtype), [places], x.reshape([x.size])).reshape(shape)
