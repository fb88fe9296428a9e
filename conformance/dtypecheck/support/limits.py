"""Checks the number that an option, a setting or an argument of the API gives."""

from __future__ import annotations

import math
import os
from typing import TypeVar

from .errors import UsageError

Number = TypeVar("Number", int, float)

_LARGEST = 2**63 - 1  # that a run file holds
_RANGES = {
    "seed": (0, _LARGEST),
    "jobs": (1, max(256, os.cpu_count() or 1)),
    "count": (0, _LARGEST),
    "timeout": (0.001, math.inf),
    "seconds": (0, math.inf),
    "tolerance": (0, 1_000_000),
}
_LONGEST_WAIT = 1_000_000  # seconds: twice this still fits the milliseconds that a system call takes


def checked(kind: str, number: Number, name: str = "") -> Number:
    """`name` is what the user calls it. A timeout beyond all use, such as `inf`, becomes 11 days."""
    low, high = _RANGES[kind]
    if not low <= number <= high:  # also for NaN
        wanted = f"a number of seconds from {low} up" if high == math.inf else f"from {low} to {high}"
        raise UsageError(f"{name or kind} must be {wanted}, not {str(number)[:40]}.")
    return min(number, _LONGEST_WAIT) if kind == "timeout" else number
