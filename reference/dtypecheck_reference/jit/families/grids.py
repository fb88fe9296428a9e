"""Lowers the operators that sample an image at positions given as data."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ...dtypes import INT64
from .. import ir
from ..formulas import sampling
from ..formulas.windows import sources, windows
from ..ir import Tensor
from ..lowering import lowering
from .convolution import biased, filtered, kernel_of

_COEFFICIENTS = {"linear": None, "bilinear": None, "cubic": -0.75, "bicubic": -0.75}


@lowering("GridSample")
def grid_sample(x: Tensor, grid: Tensor, *, mode: str, padding_mode: str, align_corners: int) -> Tensor:
    extents, corners = x.shape[2:], bool(align_corners)
    ir.require(
        grid.rank == x.rank > 2
        and (grid.shape[0], grid.shape[-1]) == (x.shape[0], len(extents))
        and (0 not in extents or not grid.size),
        f"A grid of shape {list(grid.shape)} does not fit an input of shape {list(x.shape)}.",
    )

    def reflected(index: Tensor, extent: int) -> Tensor:
        period = max(2 * (extent - corners), 1)
        within = index % period
        return ir.minimum(within, period - (not corners) - within)

    borders: dict[str, sampling.Border] = {
        "zeros": sampling.unchanged,
        "border": sampling.clamped,
        "reflection": reflected,
    }
    ir.require(
        padding_mode in borders and mode in (*_COEFFICIENTS, "nearest"),
        f"There is no mode {mode!r} with padding_mode {padding_mode!r}.",
    )
    border, count = borders[padding_mode], math.prod(grid.shape[1:-1])
    points = grid.double().stored().reshape((x.shape[0], count, len(extents)))
    positions = [
        sampling.bounded(
            ((points[..., -1 - axis] + 1) * float(extent - corners) - float(not corners)) / 2
        ).stored()
        for axis, extent in enumerate(extents)
    ]
    if mode == "nearest":
        if border is reflected:  # before rounding, which takes a tie to the even pixel
            positions = list(map(reflected, positions, extents))
        chosen = [
            border(ir.rint(p).cast(INT64), extent).stored()
            for p, extent in zip(positions, extents, strict=True)
        ]
        n, c, sample = ir.indices((*x.shape[:2], count))
        y = x.get((n, c, *(index[n, sample] for index in chosen)))
    else:
        y = sampling.interpolated(
            lambda part: sampling.sampled(part, positions, _COEFFICIENTS[mode], border), x, ir.trunc
        )
    return y.reshape(x.shape[:2] + grid.shape[1:-1])


@lowering("AffineGrid")
def affine_grid(theta: Tensor, size: Tensor, *, align_corners: int) -> Tensor:
    sizes, corners = ir.ints(size), bool(align_corners)
    rank = len(sizes) - 2
    ir.require(
        rank in (2, 3) and theta.shape == (sizes[0], rank, rank + 1),
        f"A theta of shape {list(theta.shape)} does not fit the size {list(sizes)}.",
    )
    n, *pixel, row = ir.indices((sizes[0], *sizes[2:], rank))
    theta = theta.double().stored()
    terms = (
        theta[n, row, rank - 1 - axis]
        * ((2.0 * index + float(not corners)) / float(max(extent - corners, 1)) - 1)
        for axis, (index, extent) in enumerate(zip(pixel, sizes[2:], strict=True))
    )
    return sum(terms, theta[n, row, rank]).stored()


@lowering("DeformConv")
def deform_conv(
    x: Tensor,
    w: Tensor,
    offset: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    *,
    group: int,
    offset_group: int,
    kernel_shape: Sequence[int] = (),
    **geometry: Any,
) -> Tensor:
    kernel = kernel_of(x, w, group, kernel_shape)
    axes = windows(x.shape[2:], kernel, **geometry)
    outputs, rank, taps = [axis.outputs for axis in axes], len(axes), offset_group * math.prod(kernel)
    ir.require(
        offset_group > 0
        and x.shape[1] % offset_group == 0
        and offset.shape == (x.shape[0], taps * rank, *outputs)
        and (mask is None or mask.shape == (x.shape[0], taps, *outputs)),
        f"The offsets or the mask do not fit an output of extents {outputs}.",
    )
    planes, count = x.shape[0] * offset_group, math.prod(kernel + outputs)
    shifts = offset.double().stored().reshape((planes, *kernel, rank, *outputs)).moveaxis(1 + rank, 0)
    index = ir.indices(kernel + outputs)
    positions = [
        sampling.bounded(regular + shifts[axis, ...]).stored().reshape((planes, count))
        for axis, regular in enumerate(sources(axes, index[rank:], index[:rank]))
    ]
    image = x.reshape((planes, x.shape[1] // offset_group, *x.shape[2:]))
    patches = sampling.sampled(image, positions, None, sampling.unchanged)
    if mask is not None:
        patches = patches * mask.reshape((planes, 1, count))
    patches = patches.stored().reshape((*x.shape[:2], count))
    return biased(filtered(patches, w.double().stored(), group, outputs), bias)
