"""Pooling over sliding windows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .. import ir
from ..ir import Tensor
from ..lowering import lowering
from ..windows import sources, windows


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
