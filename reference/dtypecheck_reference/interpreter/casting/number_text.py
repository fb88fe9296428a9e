"""Reads and writes numbers as text, for Cast from and to strings."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from decimal import Decimal

import numpy as np

from ...allowed import Allowance, Reason, Tier
from ...allowed.rounding import nearest, widened
from ...dtypes import BOOL, FLOAT64, INT64, UINT64, DType
from ...tensors import strings

_INTEGER = re.compile(r"[+-]?[0-9]{1,400}")
_FLOAT = re.compile(r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf)|nan", re.IGNORECASE)


def parse_integer(text: str) -> int | None:
    return int(text) if _INTEGER.fullmatch(text) else None


def parse_float(text: str) -> float | None:
    return float(text) if _FLOAT.fullmatch(text) else None


def read_numbers(x: Allowance, target: DType) -> Allowance:
    """Returns the numbers that the strings spell, in a type that is one conversion away from `target`."""
    texts = list(x.value.flat)
    floats = [parse_float(text) for text in texts]
    pairs = list(zip(floats, texts, strict=True))
    if target.is_integer:
        integers = [parse_integer(text) for text in texts]
        defined = [n is not None and target.min <= n <= target.max for n in integers]
        whole = [_truncated(f, target) if n is None else n for n, f in zip(integers, floats, strict=True)]
        result = Allowance(np.array([n % 2**64 for n in whole], np.uint64).reshape(x.shape))
    else:
        defined = [
            f is not None and target is not BOOL and (not math.isinf(f) or t[-1] in "fF") for f, t in pairs
        ]
        nearest_double = np.array([0.0 if f is None else f for f in floats], np.float64).reshape(x.shape)
        result = Allowance(nearest_double)
        if target is not FLOAT64:  # reading a double first, and so rounding twice, is as good
            odd = np.array([0.0 if f is None else _to_odd(f, text) for f, text in pairs], np.float64)
            result = Allowance(odd.reshape(x.shape)).also(nearest_double, Tier.PASS)
    undefined = ~np.array(defined, np.bool_).reshape(x.shape)
    return result.inheriting(x.reason).unspecified(undefined, Reason.TEXT_FORMAT)


def write_numbers(x: Allowance) -> Allowance:
    """The spec gives no format, so any text will do that reads back as the number."""
    point = widened(x.value)
    texts = [_float_text(n, x.dtype) if x.dtype.is_float else str(int(n)) for n in point.reshape(-1).tolist()]
    result = Allowance(strings(texts, x.shape), reason=x.reason)
    onward = result.unspecified(True, Reason.TEXT_FORMAT)
    if x.dtype is BOOL:
        return replace(_as_truth(x, result), onward=onward)
    if x.dtype.is_float:
        x = x.also(-point, Tier.PASS, point == 0)
        # No number of digits is given either; C's default is six, significant or after the point.
        finite = np.isfinite(point)
        slack = np.maximum(np.abs(np.where(finite, point, 0.0)) * 5e-6, 5e-7)
        low, high = (np.where(np.isfinite(end), end, point) for end in x.spans[Tier.UNSPECIFIED])
        for end in (low - slack, high + slack):
            x = x.also(nearest(end, x.dtype), Tier.UNSPECIFIED, finite, Reason.TEXT_FORMAT)
    return replace(result, number=replace(x, precision=None), onward=onward)


def _to_odd(double: float, text: str) -> float:
    """An inexact double with an odd last bit rounds to a narrower type as the text itself would."""
    if double == 0 or not math.isfinite(double) or double / math.ulp(double) % 2 or Decimal(text) == double:
        return double
    return math.nextafter(double, math.inf if Decimal(text) > double else -math.inf)


def _truncated(number: float | None, target: DType) -> int:
    """Truncates the number as Cast would truncate a float."""
    carrier = UINT64 if target is UINT64 else INT64
    return 0 if number is None or math.isnan(number) else int(max(min(number, carrier.max), carrier.min))


def _as_truth(x: Allowance, digits: Allowance) -> Allowance:
    """A bool may be written as any number, or as a word."""
    result = replace(digits, number=Allowance(x.value.astype(np.float32)))
    for spelling in (str.lower, str.title, str.upper):
        words = strings([spelling(str(truth)) for truth in x.value.reshape(-1).tolist()], x.shape)
        result = result.or_else(Allowance(words), Reason.TEXT_FORMAT)
    return result.unspecified(x.uncertain(), Reason.UNCERTAIN_INPUT)


def _float_text(number: float, dtype: DType) -> str:
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "INF" if number > 0 else "-INF"
    # Types under 32 bits print as the float32 that holds them.
    return repr(number if dtype is FLOAT64 else float(np.format_float_scientific(np.float32(number))))
