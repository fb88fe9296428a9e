"""Matrix products."""

from __future__ import annotations

from .. import ir
from ..ir import Tensor
from ..lowering import lowering


@lowering("MatMul")
def matmul(a: Tensor, b: Tensor) -> Tensor:
    product = ir.matmul(a[None, :] if a.rank == 1 else a, b[:, None] if b.rank == 1 else b)
    *batch, rows, columns = product.shape
    return product.reshape(batch + [rows] * (a.rank > 1) + [columns] * (b.rank > 1))


@lowering("Gemm")
def gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float,
    beta: float,
    transA: int,
    transB: int,
    broadcast: int = 1,
) -> Tensor:
    ir.require(a.rank >= 1 and b.rank == 2, f"Gemm does not take ranks {a.rank} and {b.rank}.")
    a, b = a.moveaxis(-1, -2) if transA and a.rank > 1 else a, b.moveaxis(1, 0) if transB else b
    c = c if beta else None
    if a.dtype.is_integer and alpha.is_integer() and (c is None or beta.is_integer()):
        product = matmul(a, b) * int(alpha)
        return product if c is None else product + c.expand(product.shape) * int(beta)
    product = (matmul(a, b) if a.dtype.is_float else matmul(a.double(), b.double())).double() * alpha
    return product if c is None else product + c.expand(product.shape).double() * beta
