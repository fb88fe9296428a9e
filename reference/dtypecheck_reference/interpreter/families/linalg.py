from __future__ import annotations

import numpy as np

from ...allowed import Number, Reason, Whole
from ...errors import InvalidInput
from ...limits import checked_shape
from ...model import Node
from ...shapes import broadcast_shape
from ..conversion import truncated
from ..operators import SUM, operator


@operator("MatMul", SUM)
def matmul(a: Number, b: Number) -> Number:
    checked_shape([*broadcast_shape(a.shape[:-2], b.shape[:-2]), *a.shape[-2:-1], *b.shape[1:][-1:]])
    return a @ b


@operator(
    "Gemm",
    f"{SUM}, scaled",
    unspecified="integers with a fractional alpha or beta; before version 29, 0 times a C that is not finite",
)
def gemm(
    a: Number,
    b: Number,
    c: Number | None = None,
    *,
    alpha: float,
    beta: float,
    transA: int,
    transB: int,
    node: Node,
    broadcast: int = 1,
) -> Number:
    if b.ndim != 2 or (a.ndim != 2 and node.version < 29):
        raise InvalidInput("Gemm multiplies matrices.")
    a = a.swapaxes(-1, -2) if transA and a.ndim > 1 else a
    b = b.transpose() if transB else b
    product = matmul(a, b)
    if c is not None and broadcast_shape(product.shape, c.shape) != product.shape:
        raise InvalidInput(f"C of shape {list(c.shape)} does not broadcast to {list(product.shape)}.")
    if c is None or (beta == 0 and node.version >= 29):
        c, beta = None, 0.0
    if isinstance(product, Whole) and not (alpha.is_integer() and beta.is_integer()):
        scaled = alpha * product.value.astype(np.float64) + (
            0 if c is None else beta * c.value.astype(np.float64)
        )
        return product.step(truncated(np.asarray(scaled), product.dtype)).unspecified(
            True, Reason.FRACTIONAL_INTEGER
        )
    if c is None:
        return product if alpha == 1 else product * alpha
    # A runtime may start its accumulator at C, so that C meets every rounding of the sum.
    terms = (product if alpha == 1 else product * alpha), (c if beta == 1 else c * beta)
    return terms[0].accumulated(terms[1], a.shape[-1])
