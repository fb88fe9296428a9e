"""Implements Range, which gives evenly spaced numbers."""

from __future__ import annotations

import math
from collections.abc import Callable, Set
from fractions import Fraction
from functools import partial

import numpy as np

from ...allowed import Allowance, Real, Reason
from ...allowed.rounding import nearest, widened
from ...dtypes import FLOAT32, FLOAT64, Array, DType, dtype_coded, dtype_of
from ...errors import InvalidInput, InvalidModel
from ...limits import checked_shape
from ..combinators.readings import open_shape
from ..evaluation import Scope
from ..operators import Family

family = Family("ranges")

_MOST_EXTRA = 2**16  # an overflow can give a length that is not worth building, or is infinite


@family.operator(
    "Range",
    "a sum of its steps in any order",
    unspecified="the length that its formula gives in another float type, or with `limit - start` wrapped",
    sized_by=(0, 1, 2),
)
def range_(start: Array, limit: Array, delta: Array, *, stash_type: int = 1, scope: Scope) -> Allowance:
    dtype = dtype_of(start)
    first, end, step = (widened(scalar).item() for scalar in (start, limit, delta))
    if step == 0 or not (end - first) / step < math.inf:
        raise InvalidInput(f"Steps of {step} from {first} to {end} have no end.")
    if dtype.is_integer:
        span = end - first
        held = (span - dtype.min) % 2**dtype.bits + dtype.min
        count = max(-(-span // step), 0)
        # The function body divides in float32.
        others = {_rounded_count(one, step, way) for one in (span, held) for way in (FLOAT32, FLOAT64)}
        reason = Reason.CONTRADICTION if held == span else Reason.INTERMEDIATE_OVERFLOW
        others.add(max(-(-held // step), 0))
        return _of_any_length(partial(_whole_steps, first, step, dtype), count, others, reason)
    working = dtype if dtype.bits > 16 else dtype_coded(stash_type)
    if not working.is_float:
        raise InvalidModel(f"Range cannot compute in {working}.")
    count = int(_rounded_count(end - first, step, FLOAT64))
    pair = Real.of(Allowance(np.append(start, delta)), working, scope.bounded)

    def numbers(length: int) -> Allowance:
        steps = np.arange(*checked_shape([length]), dtype=np.float64)
        return pair.linear(lambda part: part[0] + steps * part[1], steps + 1).to(dtype).allowance()

    span = float(nearest(np.array(end - first), working))
    counts = {count, *(_rounded_count(span, step, way) for way in (working, FLOAT32, FLOAT64))}
    if all(map(math.isfinite, (first, end, step))):
        counts.add(max(math.ceil((Fraction(end) - Fraction(first)) / Fraction(step)), 0))
    return _of_any_length(numbers, count, counts, Reason.ILL_CONDITIONED)


def _of_any_length(
    numbers: Callable[[int], Allowance], count: int, others: Set[float], reason: Reason
) -> Allowance:
    result = numbers(count)
    if not all(other <= count + _MOST_EXTRA for other in others):
        return open_shape(result, reason)
    for other in sorted(others - {count}):
        result = result.or_else(numbers(int(other)), reason)
    return result


def _whole_steps(first: int, step: int, dtype: DType, count: int) -> Allowance:
    """A product may wrap, but each sum lies between the ends, so it is right."""
    steps = np.arange(*checked_shape([count]), dtype=np.int64)
    return Allowance((np.int64(first) + steps * np.int64(step)).astype(dtype.numpy))


def _rounded_count(span: float, step: float, dtype: DType) -> float:
    above, below = nearest(np.array([span, step], np.float64), dtype)
    return float(np.fmax(np.ceil(nearest(np.asarray(above / below), dtype)), 0))  # NaN starts no loop
