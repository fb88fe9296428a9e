"""Recipes over images share these window geometries and coordinates."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from dtypecheck_reference.dtypes import Array

from ..values.limits import as_dtype
from .operands import Computed, Slot

Geometry = tuple[str, tuple[int, ...], tuple[int, ...], dict[str, Any]]


def geometries() -> Iterator[Geometry]:
    """Yields each geometry's name, the image's spatial extents, the kernel's, and the attributes."""
    yield "pads", (5, 6), (3, 3), {"pads": [1, 0, 2, 1]}
    yield "strides", (7, 8), (3, 2), {"strides": [2, 3]}
    yield "dilations", (7, 8), (2, 3), {"dilations": [3, 2], "pads": [1, 1, 1, 1]}
    yield "valid", (6, 7), (3, 2), {"auto_pad": "VALID", "strides": [2, 2]}
    for mode in ("SAME_UPPER", "SAME_LOWER"):
        name = mode.lower().replace("_", "-")
        yield name, (5, 6), (2, 3), {"auto_pad": mode}
        yield f"{name}-strides", (7, 6), (2, 3), {"auto_pad": mode, "strides": [2, 2]}
    yield "same-upper-dilations", (6, 7), (2, 3), {"auto_pad": "SAME_UPPER", "dilations": [2, 2]}
    yield "1d", (37,), (3,), {"pads": [1, 1]}
    yield "3d", (3, 4, 5), (2, 2, 3), {"strides": [1, 2, 1]}
    yield "pointwise", (3, 5), (1, 1), {}
    yield "whole-image", (3, 4), (3, 4), {}


def coordinates(shape: tuple[int, ...], reach: float, steps: int = 0) -> Computed:
    """Makes values within `reach` of zero, whatever their class.

    With `steps` to the unit, arithmetic is exact.
    """

    def make(slot: Slot) -> Array:
        values = slot.draw(shape).uniform(-reach, reach, math.prod(shape)).reshape(shape)
        return as_dtype(np.rint(values * steps) / steps if steps else values, slot.dtype)

    return Computed(make)
