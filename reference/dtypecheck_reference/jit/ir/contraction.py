"""The matrix product."""

from __future__ import annotations

from ...errors import InvalidInput
from ...shapes import broadcast_shape
from .folds import fold
from .tensor import Tensor, as_tensor, indices


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """Over the last two axes; the others broadcast. Floats give float32 or wider, and integers wrap."""
    if min(a.rank, b.rank) < 2 or a.shape[-1] != b.shape[-2]:
        raise InvalidInput(f"Matrices of shapes {list(a.shape)} and {list(b.shape)} cannot be multiplied.")
    batch = broadcast_shape(a.shape[:-2], b.shape[:-2])
    a, b = ((x.double() if x.dtype.is_float else x).stored().expand((*batch, *x.shape[-2:])) for x in (a, b))
    *outer, row, column = indices((*batch, a.shape[-2], b.shape[-1]))

    def step(total: Tensor, k: Tensor) -> list[Tensor]:
        return [total + a[*outer, row, k] * b[*outer, k, column]]

    return fold([a.shape[-1]], [as_tensor(0, a.dtype)], step)[0].stored()
