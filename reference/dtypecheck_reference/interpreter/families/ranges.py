"""Evenly spaced numbers."""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np

from ...allowed import Allowance, Real, Reason
from ...allowed.rounding import nearest, widened
from ...dtypes import FLOAT32, FLOAT64, Array, DType, dtype_coded, dtype_of
from ...errors import InvalidInput, InvalidModel
from ...limits import checked_shape
from ..evaluation import Scope
from ..openings import open_shape
from ..operators import operator


@operator(
    "Range",
    "a sum of its steps in any order",
    unspecified="the length, where rounding decides it or `limit - start` overflows",
)
def range_(start: Array, limit: Array, delta: Array, *, stash_type: int = 1, scope: Scope) -> Allowance:
    dtype = dtype_of(start)
    first, end, step = (widened(scalar).item() for scalar in (start, limit, delta))
    if step == 0 or not (end - first) / step < math.inf:
        raise InvalidInput(f"Steps of {step} from {first} to {end} have no end.")
    if dtype.is_integer:
        count = max(-((first - end) // step), 0)
        result = _whole_steps(first, step, count, dtype)
        if not dtype.min <= end - first <= dtype.max:
            return open_shape(result, Reason.INTERMEDIATE_OVERFLOW)
        # The function body divides in float32.
        agreed = count == _rounded_count(end - first, step, FLOAT32)
        return result if agreed else open_shape(result, Reason.CONTRADICTION)
    working = dtype if dtype.bits > 16 else dtype_coded(stash_type)
    if not working.is_float:
        raise InvalidModel(f"Range cannot compute in {working}.")
    count = int(_rounded_count(end - first, step, FLOAT64))
    steps = np.arange(*checked_shape([count]), dtype=np.float64)
    pair = Real.of(Allowance(np.append(start, delta)), working, scope.bounded)
    result = pair.linear(lambda part: part[0] + steps * part[1], steps + 1).to(dtype).allowance()
    span = float(nearest(np.array(end - first), working))
    counts = {count, *(_rounded_count(span, step, way) for way in (working, FLOAT32, FLOAT64))}
    if all(map(math.isfinite, (first, end, step))):
        counts.add(max(math.ceil((Fraction(end) - Fraction(first)) / Fraction(step)), 0))
    return result if len(counts) == 1 else open_shape(result, Reason.ILL_CONDITIONED)


def _whole_steps(first: int, step: int, count: int, dtype: DType) -> Allowance:
    """A product may wrap, but each sum lies between the ends, so it is right."""
    steps = np.arange(*checked_shape([count]), dtype=np.int64)
    return Allowance((np.int64(first) + steps * np.int64(step)).astype(dtype.numpy))


def _rounded_count(span: float, step: float, dtype: DType) -> float:
    above, below = nearest(np.array([span, step], np.float64), dtype)
    return float(np.maximum(np.ceil(nearest(np.asarray(above / below), dtype)), 0))
