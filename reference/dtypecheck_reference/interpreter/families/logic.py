"""Comparisons, logic and selection."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...allowed import Allowance, Band, Reason, carry
from ...allowed.rounding import widened
from ...shapes import broadcast_shape
from ..broadcasting import aligned
from ..operators import operator


@operator("Equal")
def equal(a: Allowance, b: Allowance, **legacy: int) -> Allowance:
    b = aligned(a, b, **legacy)
    result = Allowance(np.asarray(widened(a.value) == widened(b.value)), hazard=max(a.hazard, b.hazard))
    if a.bands is not None or b.bands is not None:
        bands = (
            Band((p.low == q.high) & (p.high == q.low), (p.low <= q.high) & (q.low <= p.high))
            for p, q in zip(a.spans, b.spans, strict=True)
        )
        result = replace(result, bands=tuple(bands))
    return result.inheriting(a.reason, b.reason)


@operator("Where")
def where(condition: Allowance, x: Allowance, y: Allowance) -> Allowance:
    broadcast_shape(condition.shape, x.shape, y.shape)
    result = carry(lambda chosen, other: np.asarray(np.where(condition.value, chosen, other)), x, y)
    return result.unspecified(condition.uncertain(), Reason.UNCERTAIN_INPUT)
