"""Applies a linear operator to complex numbers, by treating the two parts alike."""

from __future__ import annotations

import itertools
from collections.abc import Callable

import numpy as np

from ...allowed import Allowance, Band, Reading, Real, Reason
from ...dtypes import Array


def by_parts(formula: Callable[[Real], Real], x: Allowance, bounded: bool) -> Allowance:
    """The bands of the result are complex too, and bound each part."""

    def part(of: Callable[[Array], Array]) -> Allowance:
        bands = x.bands and tuple(Band(*(of(end).astype(np.float64) for end in band)) for band in x.bands)
        return formula(
            Real.of(Allowance(of(x.value), bands, x.reason, x.hazard), bounded=bounded)
        ).allowance()

    def joined(real: Array, imaginary: Array) -> Array:
        result = np.empty(real.shape, x.dtype.numpy)
        result.real, result.imag = real, imaginary
        return result

    def paired(a: Allowance, b: Allowance) -> Allowance:
        bands = tuple(Band(*map(joined, *pair)) for pair in zip(a.spans, b.spans, strict=True))
        return Allowance(joined(a.value, b.value), bands, a.reason, max(a.hazard, b.hazard)).inheriting(
            b.reason
        )

    a, b = part(np.real), part(np.imag)
    result = paired(a, b)
    choices = ((Reading(Reason.NONE, one, np.asarray(True)), *one.readings) for one in (a, b))
    for first, second in itertools.islice(itertools.product(*choices), 1, None):
        reason = max(first.reason, second.reason)
        result = result.or_else(paired(first.result, second.result), reason, first.where & second.where)
    return result
