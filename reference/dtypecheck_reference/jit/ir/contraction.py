"""Multiplies matrices, in tiles where they are large."""

from __future__ import annotations

import math

from ...errors import InvalidInput
from ...shapes import broadcast_shape
from ..native import tiles
from ..native.launch import is_fast
from .folds import fold
from .tensor import Tensor, as_tensor, indices, promoted


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """Multiplies over the last two axes and broadcasts the others.

    Floats give float32 or wider; integers wrap.
    """
    if min(a.rank, b.rank) < 2 or a.shape[-1] != b.shape[-2]:
        raise InvalidInput(f"Matrices of shapes {list(a.shape)} and {list(b.shape)} cannot be multiplied.")
    batch = broadcast_shape(a.shape[:-2], b.shape[:-2])
    if a.dtype.is_float and a.size and b.size and is_fast(a.size * b.shape[-1]):
        tiled = _tiled(*promoted(a, b), batch)
        if tiled is not None:
            return tiled
    a, b = ((x.double() if x.dtype.is_float else x).stored().expand((*batch, *x.shape[-2:])) for x in (a, b))
    *outer, row, column = indices((*batch, a.shape[-2], b.shape[-1]))

    def step(total: Tensor, k: Tensor) -> list[Tensor]:
        return [total + a[*outer, row, k] * b[*outer, k, column]]

    return fold([a.shape[-1]], [as_tensor(0, a.dtype)], step)[0].stored()


def _tiled(a: Tensor, b: Tensor, batch: tuple[int, ...]) -> Tensor | None:
    """Returns None if the result is too narrow for a tile, or may have overflowed where float64 would not."""
    (m, k), n = a.shape[-2:], b.shape[-1]
    tile = tiles.tile_for(a.dtype, n)
    if tile is None:
        return None
    if b.size == k * n:  # one matrix for the whole stack, so the stack is one tall matrix
        left, right = a.dense().reshape((1, a.size // k, k)), b.dense().reshape((1, k, n))
    else:
        left, right = (
            x.expand(batch + x.shape[-2:]).dense().reshape((math.prod(batch), *x.shape[-2:])) for x in (a, b)
        )
    result = Tensor.empty((*batch, m, n), a.dtype)
    return result if tiles.multiply(left.memory(), right.memory(), result.memory(), a.dtype, tile) else None
