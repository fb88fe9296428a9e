"""Functions of one real number."""

from __future__ import annotations

import math

import numpy as np

from ...allowed import Budget, Number, Real, Reason, Whole
from ...allowed.real import ROOT
from ...dtypes import Array
from ..operators import operator

ERF = Budget(8)


def erf_of(x: Array) -> Array:
    return np.fromiter(map(math.erf, x.reshape(-1).tolist()), np.float64, x.size).reshape(x.shape)


@operator("Sqrt", ROOT, defines_nan=True)
def sqrt(x: Real) -> Real:
    return x.apply(np.sqrt, ROOT)


@operator("Erf", ERF, unspecified="an integer result that is not whole")
def erf(x: Number) -> Number:
    if isinstance(x, Real):
        return x.apply(erf_of, ERF)
    assert isinstance(x, Whole)
    result = x.step(erf_of(x.value.astype(np.float64)).astype(np.int64), x.reason)
    return result.unspecified(x.value != 0, Reason.FRACTIONAL_INTEGER)
