"""Lowers running sums and products along an axis."""

from __future__ import annotations

import math
import operator

from ...graphs.loading import Node
from ...shapes import axis_of
from .. import ir
from ..ir import Tensor
from ..lowering import lowering


@lowering("CumSum", "CumProd")
def cumulate(x: Tensor, axis: Tensor, *, exclusive: int, reverse: int, node: Node) -> Tensor:
    along = axis_of(axis.item(), x.rank)
    combine, neutral = (operator.add, 0) if node.op == "CumSum" else (operator.mul, 1)
    direction = (*[slice(None)] * along, slice(None, None, -1 if reverse else 1))
    terms = x[direction].double() if x.dtype.is_float else x[direction]
    if exclusive:
        index = list(ir.indices(x.shape))
        index[along] -= 1
        terms = terms.get(index, neutral)
    return ir.scan(terms, along, combine)[direction]


@lowering("LogCumSumExp")
def log_cum_sum_exp(x: Tensor, *, axis: int) -> Tensor:
    def add_powers(a: Tensor, b: Tensor) -> Tensor:
        top = ir.maximum(a, b)
        return ir.where(abs(top) < math.inf, top + ir.log1p(ir.exp(-abs(a - b))), top)

    return ir.scan(x.double(), axis, add_powers)
