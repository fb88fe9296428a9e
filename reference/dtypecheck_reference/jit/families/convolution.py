"""Lowers each convolution to a matrix product with the patches of an image."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ...dtypes import BOOL, STRING
from .. import ir
from ..formulas.complexes import by_parts
from ..formulas.windows import AxisWindow, sources, transposed_windows, windows
from ..ir import Tensor
from ..lowering import lowering

_MOST_PATCH_ELEMENTS = 1 << 24  # past this, a batch goes through in parts


def kernel_of(
    x: Tensor, w: Tensor, group: int, kernel_shape: Sequence[int], transposed: bool = False
) -> list[int]:
    ir.require(
        x.rank == w.rank >= 2
        and group > 0
        and x.shape[1] == (w.shape[0] if transposed else w.shape[1] * group)
        and w.shape[0] % group == 0,
        f"Weights of shape {list(w.shape)} in {group} groups do not fit an input of shape {list(x.shape)}.",
    )
    kernel = list(w.shape[2:])
    ir.require(list(kernel_shape) in ([], kernel), "The kernel_shape is not that of the weights.")
    return kernel


def filtered(patches: Tensor, w: Tensor, group: int, outputs: Sequence[int]) -> Tensor:
    """`patches` is ordered by image, channel, tap and output."""
    batch, depth = patches.shape[0], math.prod(w.shape[1:])
    filters = w.reshape((group, w.shape[0] // group, depth))
    product = ir.matmul(filters, patches.reshape((batch, group, depth, math.prod(outputs))))
    return product.reshape((batch, w.shape[0], *outputs))


def biased(y: Tensor, bias: Tensor | None) -> Tensor:
    return y if bias is None else y + bias.reshape([y.shape[1]] + [1] * (y.rank - 2))


@lowering("Conv")
def conv(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None = None,
    *,
    group: int,
    kernel_shape: Sequence[int] = (),
    **geometry: Any,
) -> Tensor:
    kernel = kernel_of(x, w, group, kernel_shape)
    axes = windows(x.shape[2:], kernel, **geometry)
    outputs = [axis.outputs for axis in axes]
    x, w = x.widened().stored(), w.widened().stored()

    def patches(images: Tensor) -> Tensor:
        if all(axis.taps == axis.stride == 1 and axis.before == axis.after == 0 for axis in axes):
            return images
        n, c, *rest = ir.indices((*images.shape[:2], *kernel, *outputs))
        return images.get((n, c, *sources(axes, rest[len(axes) :], rest[: len(axes)]))).stored()

    step = max(_MOST_PATCH_ELEMENTS // max(x.shape[1] * math.prod(kernel + outputs), 1), 1)
    parts = [
        filtered(patches(x[n : n + step]), w, group, outputs) for n in range(0, max(x.shape[0], 1), step)
    ]
    return biased(parts[0] if len(parts) == 1 else ir.concat(parts, 0), bias)


def _folded(blocks: Tensor, channels: int, axes: Sequence[AxisWindow], extents: Sequence[int]) -> Tensor:
    """Returns the image in which each element combines what the windows over it hold for it."""
    kernel = [axis.taps for axis in axes]
    blocks = blocks.stored().reshape((blocks.shape[0], channels, *kernel, *(axis.outputs for axis in axes)))
    n, c, *pixel = ir.indices((blocks.shape[0], channels, *extents))

    def held(*taps: Tensor) -> Tensor:
        return blocks.get((n, c, *taps, *map(AxisWindow.reader, axes, pixel, taps)))

    if blocks.dtype in (BOOL, STRING):
        blank = ir.as_tensor(0, blocks.dtype)
        return ir.fold(
            kernel, [blank], lambda last, *taps: [ir.where(held(*taps) == blank, last, held(*taps))]
        )[0]
    return ir.sum_over(kernel, held).stored()


@lowering("ConvTranspose")
def conv_transpose(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None = None,
    *,
    group: int,
    kernel_shape: Sequence[int] = (),
    **geometry: Any,
) -> Tensor:
    axes, extents = transposed_windows(
        x.shape[2:], kernel_of(x, w, group, kernel_shape, transposed=True), **geometry
    )
    x, w, depth = x.widened().stored(), w.widened().stored(), x.shape[1] // group
    filters = w.reshape((group, depth, math.prod(w.shape[1:]))).moveaxis(1, 2)
    blocks = ir.matmul(filters, x.reshape((x.shape[0], group, depth, math.prod(x.shape[2:]))))
    return biased(_folded(blocks, group * w.shape[1], axes, extents), bias)


@lowering("Col2Im")
def col2im(x: Tensor, image_shape: Tensor, block_shape: Tensor, **geometry: Any) -> Tensor:
    extents, block = ir.ints(image_shape), ir.ints(block_shape)
    axes = windows(extents, block, **geometry)
    ir.require(
        x.rank == 3
        and x.shape[1] % math.prod(block) == 0
        and x.shape[2] == math.prod(a.outputs for a in axes),
        f"An input of shape {list(x.shape)} does not hold the blocks of this image.",
    )
    return by_parts(lambda part: _folded(part, x.shape[1] // math.prod(block), axes, extents), x)
