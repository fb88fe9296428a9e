"""Comparison, logic and selection."""

from __future__ import annotations

from .. import ir
from ..broadcasting import binary
from ..ir import Tensor
from ..lowering import lowering


@binary("Equal")
def equal(a: Tensor, b: Tensor) -> Tensor:
    return a == b


lowering("Where")(ir.where)
