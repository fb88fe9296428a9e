"""Tests and broadcasts masks. On small tensors these take a fraction of the time of numpy's usual calls."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..dtypes import Array


def anywhere(mask: Any) -> bool:
    """Does what `np.any` does."""
    return bool(np.count_nonzero(mask) if isinstance(mask, np.ndarray) else mask)


def everywhere(mask: Any) -> bool:
    """Does what `np.all` does."""
    return bool(np.count_nonzero(mask) == mask.size if isinstance(mask, np.ndarray) else mask)


def broadcast(part: Any, shape: tuple[int, ...]) -> Array:
    """Does what `np.broadcast_to` does, but returns an array of that shape itself."""
    return part if isinstance(part, np.ndarray) and part.shape == shape else np.broadcast_to(part, shape)
