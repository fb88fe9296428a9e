"""Converts numbers to and from text. Python formats and parses, and kernels do the rounding."""

from __future__ import annotations

import itertools
import math
import re
from decimal import ROUND_HALF_EVEN, ROUND_UP, Context, Decimal, InvalidOperation

from ...dtypes import FLOAT64, INT64, STRING, UINT64, DType
from .. import ir
from ..ir import Tensor

_INTEGER = re.compile(r"[+-]?[0-9]{1,4000}")
_NUMBER = re.compile(r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity|nan)", re.IGNORECASE)
_SPECIALS = {"nan": "NaN", "inf": "INF", "-inf": "-INF"}


def formatted(x: Tensor) -> Tensor:
    """Gives the shortest decimal text that reads back as the same value. Narrow floats count as float32."""
    x = x.widened()
    values = x.tolist()
    if not x.dtype.is_float:
        return ir.vector([str(int(value)) for value in values], STRING).reshape(x.shape)
    texts = [repr(value) for value in values]
    pending = {place for place, value in enumerate(values) if math.isfinite(value) and x.dtype is not FLOAT64}
    powers_of_two = {place for place in pending if abs(math.frexp(values[place])[0]) == 0.5}
    # Above a power of two the gap is twice as wide, so the further text may read back where the nearer fails.
    for digits, rounding in itertools.product(range(1, 10), (ROUND_HALF_EVEN, ROUND_UP)):
        if not pending:
            break
        context = Context(digits, rounding, traps=[])
        tried = pending if rounding == ROUND_HALF_EVEN else pending & powers_of_two
        trials = {place: str(context.create_decimal_from_float(values[place])) for place in tried}
        read = ir.vector([*map(_odd_double, trials.values())], FLOAT64)
        for place, read_back in zip(trials, read.cast(x.dtype).tolist(), strict=True):
            if read_back == values[place]:
                texts[place] = repr(float(trials[place]))
                pending.remove(place)
    return ir.vector([_SPECIALS.get(text, text) for text in texts], STRING).reshape(x.shape)


def parsed(x: Tensor, to: DType) -> Tensor:
    """Reads the texts as numbers that a cast to `to` rounds correctly. Text that is no number gives 0."""
    texts = [text.strip() if _NUMBER.fullmatch(text.strip()) else "0" for text in x.tolist()]
    numbers = ir.vector([*map(float if to is FLOAT64 or to.is_integer else _odd_double, texts)], FLOAT64)
    if to.is_integer:
        whole = [int(text) % 2**64 if _INTEGER.fullmatch(text) else None for text in texts]
        exact = ir.vector([number or 0 for number in whole], UINT64)
        is_whole = ir.vector([number is not None for number in whole], INT64)
        numbers = ir.where(is_whole, exact.cast(to), numbers.cast(to))
    return numbers.reshape(x.shape)


def _odd_double(text: str) -> float:
    """Picks the odd one of the two doubles around an inexact number.

    A narrower float then rounds correctly from it.
    """
    nearest = float(text)
    if not math.isfinite(nearest) or nearest == 0 or nearest / math.ulp(nearest) % 2:
        return nearest
    try:
        side = Decimal(text).compare(Decimal(nearest))
    except InvalidOperation:
        return nearest
    return math.nextafter(nearest, math.copysign(math.inf, side)) if side else nearest
