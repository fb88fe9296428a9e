"""Allowances for results that may be one of several, or whose very shape is open."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..allowed import Allowance, Band, Reason
from ..allowed.rounding import greater, lesser, widened
from ..dtypes import STRING, Array, Kind


def open_shape(result: Allowance, reason: Reason) -> Allowance:
    return replace(result, shape_known=False).unspecified(True, reason) if reason else result


def either(first: Allowance, second: Allowance, where: Array) -> Allowance:
    """At `where`, rounding decides between the two. Elsewhere they are the same."""
    result = first.inheriting(second.reason)
    if first.dtype is STRING or first.dtype.kind is Kind.COMPLEX:
        return result.unspecified(where, Reason.TIE)
    spans = zip(first.spans, second.spans, strict=True)
    result = replace(
        result, bands=tuple(Band(lesser(a.low, b.low), greater(a.high, b.high)) for a, b in spans)
    )
    if not first.dtype.is_float:
        return result
    return result.unspecified(
        where & np.isnan(lesser(widened(first.value), widened(second.value))), Reason.TIE
    )
