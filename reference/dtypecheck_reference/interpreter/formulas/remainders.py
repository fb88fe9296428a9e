"""Computes what Mod asks for. Each of its three versions leaves something else open."""

from __future__ import annotations

import numpy as np

from ...allowed import Allowance, Integer, Reason, Tier
from ...allowed.integer import unbounded
from ...allowed.rounding import is_subnormal, narrowed, nearest, ulp, widened
from ...errors import InvalidModel


def integer_remainder(a: Integer, b: Integer, truncating: bool, version: int) -> Allowance:
    by_zero = b.value == 0
    divisor = np.where(by_zero, 1, b.value)
    rest = unbounded(abs(a.value) % abs(divisor) if truncating else a.value % divisor)
    if truncating:
        rest = np.where(a.value < 0, unbounded(-rest), rest)
    result = a.step(rest, a.reason, b.reason).unspecified(by_zero, Reason.DIVISION_BY_ZERO)
    # Version 10 calls a zero dividend platform dependent.
    allowed = result.unspecified((a.value == 0) & (version == 10), Reason.NOT_STATED).allowance()
    # Version 13 keeps fmod=1 for floats in its text, but not in its types or its tests. So a runtime may
    # raise, but no reading gives another value.
    is_decided = allowed.reason is None or allowed.reason == 0
    return allowed.or_else(allowed.value, Reason.CONTRADICTION, (truncating and version == 13) & is_decided)


def float_remainder(a: Allowance, b: Allowance, truncating: bool, version: int) -> Allowance:
    if not truncating and version < 28:
        raise InvalidModel("Before version 28, Mod of floats needs fmod=1.")
    x, y, dtype = widened(a.value), widened(b.value), a.dtype
    rest = np.asarray(np.fmod(x, y) if truncating else np.remainder(x, y))
    result = Allowance(narrowed(nearest(rest, dtype), dtype)).flushable()
    if version >= 28:
        result = _with_literal_formula(result, a, b, truncating)
    if truncating:
        result = result.also(0.0, Tier.PASS, (x == 0) & (y > 0))
    result = result.either_zero(version == 10 or a.bands is not None)
    result = result.unspecified((x == 0) & (version == 10), Reason.NOT_STATED)
    result = result.or_between(-0.0, 0.0, Reason.FLUSHED_SUBNORMAL, is_subnormal(x, dtype))
    result = result.or_non_finite(Reason.FLUSHED_SUBNORMAL, is_subnormal(y, dtype))
    return result.unspecified(a.uncertain() | b.uncertain(), Reason.UNCERTAIN_INPUT)


def _with_literal_formula(result: Allowance, a: Allowance, b: Allowance, truncating: bool) -> Allowance:
    """Version 28 no longer says "exactly", but "calculated as A - floor(A / B) * B", which cancels."""
    x, y, dtype = widened(a.value), widened(b.value), a.dtype
    times = (np.trunc if truncating else np.floor)(nearest(np.asarray(x / y), dtype))
    product = np.asarray(times * y)
    ordinary = np.isfinite(x) & np.isfinite(y) & (x != 0) & (y != 0)
    overflows = ordinary & (np.abs(product) > dtype.max)
    slack = np.where(times == 0, 0.0, ulp(product, dtype))
    for end in (x - product - slack, x - product + slack):
        result = result.also(nearest(np.asarray(end), dtype), Tier.PASS, ordinary & ~overflows)
    return result.or_non_finite(Reason.INTERMEDIATE_OVERFLOW, overflows)
