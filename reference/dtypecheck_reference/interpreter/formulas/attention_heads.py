"""Moves attention heads between a packed last axis and an axis of their own."""

from __future__ import annotations

import numpy as np

from ...allowed import Allowance, carry
from ...dtypes import Array
from ...errors import InvalidInput


def split_heads(x: Allowance, count: int | None) -> Allowance:
    """Returns `x` as (batch, head, token, element). A tensor of rank 4 has that layout already."""
    if len(x.shape) == 4:
        return x
    if len(x.shape) != 3 or not count or count < 0 or x.shape[2] % count:
        raise InvalidInput(f"A tensor of shape {list(x.shape)} does not split into {count} heads.")
    batch, tokens, width = x.shape
    return carry(lambda part: part.reshape(batch, tokens, count, width // count).swapaxes(1, 2), x)


def joined_heads(part: Array) -> Array:
    batch, heads, tokens, size = part.shape
    return part.swapaxes(1, 2).reshape(batch, tokens, heads * size)


def shared_heads(part: Array, count: int) -> Array:
    """Repeats each head for the adjacent ones that share it, to make `count` in all."""
    if part.shape[1] == count:
        return part
    if not part.shape[1] or count % part.shape[1]:
        raise InvalidInput(f"{count} heads cannot share {part.shape[1]}.")
    return np.repeat(part, count // part.shape[1], axis=1)
