"""Reads an image between its pixels, in float64."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence

from ...dtypes import BOOL, INT64, STRING
from .. import ir
from ..ir import Tensor
from .complexes import by_parts

# From any index and the axis' extent to the index that is read. One out of range reads a zero.
Border = Callable[[Tensor, int], Tensor]
_FAR = 2.0**40


def bounded(position: Tensor) -> Tensor:
    """Makes a position small enough for an index. NaN ends up far outside the image."""
    return ir.where(position > -_FAR, ir.where(position < _FAR, position, _FAR), -_FAR)


def clamped(index: Tensor, extent: int) -> Tensor:
    return ir.clamp(index, 0, extent - 1)


def unchanged(index: Tensor, extent: int) -> Tensor:
    return index


def taps(position: Tensor, cubic: float | None, scale: float = 1.0) -> tuple[Tensor, Tensor]:
    """Returns the pixels around each position, on a new last axis, and their weights.

    `cubic` is that filter's coefficient, or None for the linear one. A `scale` under 1 widens it.
    """
    radius = (1 if cubic is None else 2) / scale
    position = position.stored()[..., None]
    pixel = ir.floor(position - radius) + 1 + ir.indices([math.ceil(2 * radius)])[0]
    d = abs(pixel - position) * scale
    weight = ir.where(d < 1, 1 - d, 0.0)
    if cubic is not None:
        near, far = (d - 1) * (((cubic + 2) * d - 1) * d - 1), (d - 1) * (d - 2) * (d - 2) * cubic
        weight = ir.where(d < 1, near, ir.where(d < 2, far, 0.0))
    return pixel.cast(INT64).stored(), weight.stored()


def weighted(weight: Tensor, pixel: Tensor) -> Tensor:
    """A pixel without weight takes no part, even if it is not finite."""
    return ir.where(weight == 0, 0.0, weight * pixel)


def sampled(x: Tensor, positions: Sequence[Tensor], cubic: float | None, border: Border) -> Tensor:
    """Positions are by image and sample; the result is by image, channel and sample."""
    tables = [taps(position, cubic) for position in positions]
    pixels = [border(index, extent).stored() for (index, _), extent in zip(tables, x.shape[2:], strict=True)]
    n, c, sample = ir.indices((*x.shape[:2], positions[0].shape[1]))
    x = x.double().stored()

    def term(*chosen: Tensor) -> Tensor:
        weights = (weight[n, sample, tap] for (_, weight), tap in zip(tables, chosen, strict=True))
        index = (pixel[n, sample, tap] for pixel, tap in zip(pixels, chosen, strict=True))
        return weighted(functools.reduce(operator.mul, weights), x.get((n, c, *index)))

    return ir.sum_over([pixel.shape[-1] for pixel in pixels], term).stored()


def interpolated(
    formula: Callable[[Tensor], Tensor], x: Tensor, rounding: Callable[[Tensor], Tensor]
) -> Tensor:
    """Applies the formula to any kind of number. Integers come back by `rounding`, and saturate."""
    ir.require(x.dtype not in (BOOL, STRING), f"There is nothing between two values of type {x.dtype}.")
    y = by_parts(formula, x)
    return (ir.clamp(rounding(y), float(x.dtype.min), float(x.dtype.max)) if x.dtype.is_integer else y).cast(
        x.dtype
    )
