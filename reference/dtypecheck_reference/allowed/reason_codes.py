"""Marks and merges the arrays that hold a Reason for each element."""

from __future__ import annotations

import functools

import numpy as np

from ..dtypes import Array
from .masks import anywhere, broadcast


def marked(reasons: Array | None, where: Array | bool, reason: int, shape: tuple[int, ...]) -> Array | None:
    """Returns `reasons` with the code added at `where`. Nothing is allocated while nothing is marked."""
    if not anywhere(where):
        return reasons
    return merged([reasons, np.where(where, np.uint8(reason), np.uint8(0))], shape)


def merged(reasons: list[Array | None], shape: tuple[int, ...]) -> Array | None:
    """Where there are two reasons the higher code stays: it is the more specific."""
    present = [codes for codes in reasons if codes is not None]
    return broadcast(functools.reduce(np.maximum, present), shape) if present else None
