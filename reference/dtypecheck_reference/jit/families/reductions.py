"""Lowers the reductions over axes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from ...graphs.loading import Node
from ...shapes import axes_of, axis_of
from .. import ir
from ..ir import Tensor
from ..lowering import lowering
from .softmax import log_of_powers

Axes = Sequence[int]


def _squares(x: Tensor, axes: Axes) -> Tensor:
    x = x.double() if x.dtype.is_float else x
    return ir.total(x * x, axes)


def _log_sum_exp(x: Tensor, axes: Axes) -> Tensor:
    top = ir.largest(x.double(), axes)
    shift = ir.where(abs(top) < math.inf, top, 0.0)
    return log_of_powers((x.double() - shift).stored(), axes) + shift


# Each keeps the reduced axes, with extent 1.
_REDUCTIONS: dict[str, Callable[[Tensor, Axes], Tensor]] = {
    "ReduceSum": ir.total,
    "ReduceMean": ir.mean,
    "ReduceProd": ir.product,
    "ReduceMax": ir.largest,
    "ReduceMin": ir.smallest,
    "ReduceL1": lambda x, axes: ir.total(abs(x), axes),
    "ReduceSumSquare": _squares,
    "ReduceL2": lambda x, axes: ir.sqrt(_squares(x, axes)),
    "ReduceLogSum": lambda x, axes: ir.log(ir.total(x, axes)),
    "ReduceLogSumExp": _log_sum_exp,
}


@lowering(*_REDUCTIONS)
def reduce(
    x: Tensor, axes: Tensor | None = None, *, keepdims: int, node: Node, noop_with_empty_axes: int = 0
) -> Tensor:
    chosen = axes_of(ir.ints(axes) or range(0 if noop_with_empty_axes else x.rank), x.rank)
    result = _REDUCTIONS[node.op](x, chosen)
    return result if keepdims else result.reshape([n for axis, n in enumerate(x.shape) if axis not in chosen])


@lowering("ArgMax", "ArgMin")
def arg_extreme(x: Tensor, *, axis: int, keepdims: int, node: Node, select_last_index: int = 0) -> Tensor:
    axis = axis_of(axis, x.rank)
    beats = ir.exceeds if node.op == "ArgMax" else ir.undercuts
    position = ir.arg_best(x, axis, (lambda new, best: ~beats(best, new)) if select_last_index else beats)
    return position if keepdims else position.reshape(x.shape[:axis] + x.shape[axis + 1 :])
