"""Convolutions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .. import ir
from ..ir import Tensor
from ..lowering import lowering
from ..windows import sources, windows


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
    ir.require(
        x.rank == w.rank >= 2 and group > 0 and x.shape[1] == w.shape[1] * group and w.shape[0] % group == 0,
        f"Weights of shape {list(w.shape)} in {group} groups do not fit an input of shape {list(x.shape)}.",
    )
    maps, channels, *kernel = w.shape
    ir.require(list(kernel_shape) in ([], kernel), "The kernel_shape is not that of the weights.")
    axes = windows(x.shape[2:], kernel, **geometry)
    n, m, *outputs = ir.indices((x.shape[0], maps, *(axis.outputs for axis in axes)))
    first_channel = m / (maps // group) * channels
    x, w = x.double().stored(), w.double().stored()

    def term(c: Tensor, *taps: Tensor) -> Tensor:
        return x.get((n, first_channel + c, *sources(axes, outputs, taps))) * w[m, c, *taps]

    total = ir.sum_over((channels, *kernel), term).stored()
    return total if bias is None else total + bias.reshape([maps] + [1] * len(kernel))
