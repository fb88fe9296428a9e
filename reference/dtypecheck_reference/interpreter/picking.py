"""Choosing between formulas by a condition that is certain."""

from __future__ import annotations

import numpy as np

from ..allowed import Real
from ..dtypes import Array


def where(condition: Array, chosen: Real, otherwise: Real) -> Real:
    def pick(a: Array, b: Array) -> Array:
        return np.where(condition, a, b)

    return chosen.move(pick, otherwise)
