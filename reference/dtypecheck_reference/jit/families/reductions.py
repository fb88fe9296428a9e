"""Reductions over axes."""

from __future__ import annotations

from collections.abc import Sequence

from .. import ir
from ..ir import Tensor
from ..lowering import lowering


def _axes(axes: Tensor | Sequence[int] | None, noop_with_empty_axes: int) -> tuple[int, ...] | None:
    return ir.ints(axes) or (() if noop_with_empty_axes else None)


@lowering("ReduceSum")
def reduce_sum(
    x: Tensor, axes: Tensor | None = None, *, keepdims: bool, noop_with_empty_axes: int = 0
) -> Tensor:
    return ir.total(x, _axes(axes, noop_with_empty_axes), keepdims=keepdims)


@lowering("ReduceMean")
def reduce_mean(
    x: Tensor, axes: Tensor | None = None, *, keepdims: bool, noop_with_empty_axes: int = 0
) -> Tensor:
    return ir.mean(x, _axes(axes, noop_with_empty_axes), keepdims=keepdims)
