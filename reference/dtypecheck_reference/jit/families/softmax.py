"""Lowers Softmax, LogSoftmax and Hardmax."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ...graphs.loading import Node
from ...shapes import axis_of
from .. import ir
from ..ir import Tensor
from ..lowering import lowering


def _axes(x: Tensor, axis: int, node: Node) -> Sequence[int]:
    axis = axis_of(axis, x.rank)
    return [axis] if node.version >= 13 else range(axis, x.rank)


def log_of_powers(lowered: Tensor, axes: Sequence[int]) -> Tensor:
    """Computes log(sum(exp(x))) where the largest x is 0.

    That one is set apart, so small terms still count.
    """
    tops = ir.total((lowered == 0).double(), axes)
    return ir.log1p(ir.total(ir.where(lowered == 0, 0.0, ir.exp(lowered)), axes) + (tops - 1)).stored()


def log_softmax_over(x: Tensor, axes: Sequence[int]) -> Tensor:
    lowered = (x.double() - ir.largest(x.double(), axes)).stored()
    return lowered - log_of_powers(lowered, axes)


@lowering("Softmax")
def softmax(x: Tensor, *, axis: int, node: Node) -> Tensor:
    axes = _axes(x, axis, node)
    powers = ir.exp(x - ir.largest(x, axes)).stored()
    return powers / ir.total(powers, axes).cast(powers.dtype)


@lowering("LogSoftmax")
def log_softmax(x: Tensor, *, axis: int, node: Node) -> Tensor:
    return log_softmax_over(x, _axes(x, axis, node))


@lowering("Hardmax")
def hardmax(x: Tensor, *, axis: int, node: Node) -> Tensor:
    axes = _axes(x, axis, node)
    if x.size == 0:
        return x
    parts = x.shape[: axes[0]], x.shape[axes[0] : axes[-1] + 1], x.shape[axes[-1] + 1 :]
    rows = x.reshape([math.prod(part) for part in parts])
    return (ir.indices(rows.shape)[1] == ir.arg_best(rows, 1).stored()).reshape(x.shape)
