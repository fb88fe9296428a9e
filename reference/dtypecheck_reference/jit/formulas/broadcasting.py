"""Before opset 7, binary operators broadcast only as their attributes say."""

from __future__ import annotations

from collections.abc import Callable

from ...errors import InvalidInput
from ...shapes import axis_of
from ..ir import Tensor
from ..ir.tensor import Binary
from ..lowering import lowering


def binary(op: str) -> Callable[[Binary], Binary]:
    """Registers a formula for every version of an operator that once took `broadcast` and `axis`."""

    def register(formula: Binary) -> Binary:
        @lowering(op)
        def legacy(a: Tensor, b: Tensor, *, broadcast: int, axis: int | None = None) -> Tensor:
            if not broadcast and a.shape != b.shape:
                raise InvalidInput(
                    f"The shapes {list(a.shape)} and {list(b.shape)} differ, without broadcast."
                )
            if broadcast and axis is not None and b.size != 1:
                b = b.reshape(b.shape + (1,) * (a.rank - axis_of(axis, a.rank) - b.rank))
            return formula(a, b.expand(a.shape))

        return lowering(op, since=7)(formula)

    return register
