"""Lowers Range."""

from __future__ import annotations

import math

from .. import ir
from ..ir import Tensor
from ..lowering import lowering


@lowering("Range")
def range_(start: Tensor, limit: Tensor, delta: Tensor, *, stash_type: int = 1) -> Tensor:
    """Floats compute in float64, which is at least as wide as any `stash_type`."""
    start, limit, delta = (scalar.reshape(()) for scalar in (start, limit, delta))
    ir.require(delta.item() != 0, "The step is 0.")
    if start.dtype.is_float:
        start, delta = start.double(), delta.double()
        count = ir.maximum(ir.ceil((limit - start) / delta), 0).item()
        ir.require(math.isfinite(count), "The range has no finite length.")
    else:
        whole, rest = divmod(limit.item() - start.item(), delta.item())
        count = max(whole + (rest != 0), 0)
    return start + ir.indices([int(count)])[0] * delta
