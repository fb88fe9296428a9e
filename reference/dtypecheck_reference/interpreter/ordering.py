"""What the spec leaves open whenever floats are ordered: NaN, the two zeros, and flushed subnormals."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..allowed import Allowance, Reason, monotone
from ..allowed.rounding import widened
from ..dtypes import Array


def selected(
    choose: Callable[..., Array], *inputs: Allowance, reasons: Callable[..., Array] | None = None
) -> Allowance:
    """A maximum, minimum or clamp. `choose` works on `widened` values and lets NaN win."""
    if not inputs[0].dtype.is_float:
        return monotone(choose, *inputs, reasons=reasons)
    result = monotone(choose, *(item.flushable() for item in inputs), reasons=reasons)
    return result.unspecified(np.isnan(widened(result.value)), Reason.NAN_ORDER).either_zero()
