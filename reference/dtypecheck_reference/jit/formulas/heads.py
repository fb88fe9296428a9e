"""Splits and joins attention heads. A tensor with heads has the axes batch, head, token and element."""

from __future__ import annotations

from .. import ir
from ..ir import Tensor


def unpack_heads(x: Tensor, count: int) -> Tensor:
    if x.rank == 4:
        return x
    ir.require(
        x.rank == 3 and count > 0 and x.shape[2] % count == 0,
        f"The shape {list(x.shape)} does not hold {count} heads.",
    )
    return x.reshape((*x.shape[:2], count, x.shape[2] // count)).moveaxis(2, 1)


def pack_heads(x: Tensor) -> Tensor:
    return x.moveaxis(1, 2).reshape((x.shape[0], x.shape[2], x.shape[1] * x.shape[3]))


def repeat_heads(x: Tensor, count: int) -> Tensor:
    """Neighbouring heads of the result read the same one of `x`."""
    if x.shape[1] == count:
        return x
    ir.require(x.shape[1] > 0 and count % x.shape[1] == 0, f"{count} heads cannot share {x.shape[1]}.")
    batch, head, *rest = ir.indices((x.shape[0], count, *x.shape[2:]))
    return x.get((batch, head / (count // x.shape[1]), *rest))
