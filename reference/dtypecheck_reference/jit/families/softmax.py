"""Softmax and its relatives."""

from __future__ import annotations

from ...model import Node
from ...shapes import axis_of
from .. import ir
from ..ir import Tensor
from ..lowering import lowering


@lowering("Softmax")
def softmax(x: Tensor, *, axis: int, node: Node) -> Tensor:
    axis = axis_of(axis, x.rank)
    axes = [axis] if node.version >= 13 else range(axis, x.rank)
    powers = ir.exp(x - ir.largest(x, axes)).stored()
    return powers / ir.total(powers, axes).cast(powers.dtype)
