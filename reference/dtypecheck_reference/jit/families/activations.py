"""Activation functions."""

from __future__ import annotations

from .. import ir
from ..ir import Tensor
from ..lowering import lowering


@lowering("Relu")
def relu(x: Tensor) -> Tensor:
    return ir.maximum(x, 0)
