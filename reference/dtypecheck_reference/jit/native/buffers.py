"""Allocates tensors. Large blocks are used again, because fresh pages cost as much as filling them."""

from __future__ import annotations

import math
import weakref
from collections import deque
from typing import Any

import numpy as np

from ...dtypes import Array

_ALIGNMENT = 64  # a cache line, and the widest vector
_SMALLEST_RECYCLED, _LARGEST_RECYCLED = 1 << 17, 1 << 24
# At most 128 MB. Appending and popping are atomic, which matters as any thread may free a block.
_SPARE: deque[Array] = deque(maxlen=8)


def allocate(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    size = math.prod(shape) * dtype.itemsize
    if not _SMALLEST_RECYCLED <= size <= _LARGEST_RECYCLED:
        return np.empty(shape, dtype)
    block = _block(size + _ALIGNMENT)
    start = -block.ctypes.data % _ALIGNMENT
    # Through a memoryview, every view of the result has `owner` as its base and keeps it alive.
    owner = np.frombuffer(block.data, np.uint8, size, start)
    weakref.finalize(owner, _SPARE.append, block).atexit = False
    return owner.view(dtype).reshape(shape)


def _block(size: int) -> Array:
    for _ in range(len(_SPARE)):
        try:
            block = _SPARE.pop()
        except IndexError:  # another thread took it
            break
        if block.size == size:
            return block
        _SPARE.appendleft(block)
    return np.empty(size, np.uint8)
