"""Draws Casts in a row or around an operator, which optimisers merge, move or drop."""

from __future__ import annotations

import itertools
from functools import partial

import numpy as np

from dtypecheck_reference.dtypes import BOOL, DTYPES, FLOAT32, INT32, INT64, STRING, Array, DType, Kind
from dtypecheck_reference.tensors import strings

from ..recipes.operands import Computed, Data, Slot
from ..values.classes import Work
from ..values.limits import as_dtype, edges, specials
from .declaring import FLOATS, INTEGERS, NUMBERS, Pattern, family
from .formulas import Formula, Step, Term

_CASTABLE = tuple(dtype for dtype in DTYPES if dtype.kind is not Kind.COMPLEX)
_COMMON = (BOOL, *NUMBERS)  # with the integers of 8 bits or more, and the floats of 16 or more
_WIDE_STARTS = (FLOAT32, INT32, INT64)  # each holds values that many other types change


@family
def cast_chain() -> dict[str, Pattern]:
    """Chains every triple of the common types.

    Each other type goes between those, and from and to float32.
    """
    found = {}
    for middle, last in itertools.product(_CASTABLE, repeat=2):
        draw = partial(_chain, middle, last)
        if middle in _COMMON and last in _COMMON:
            usual = _CASTABLE if last is FLOAT32 else _COMMON
        elif last in _COMMON or middle is FLOAT32:
            usual = (last,)
        else:
            usual = (FLOAT32,) if middle is last else ()
        rest = [dtype for dtype in _CASTABLE if dtype not in usual]
        deep = [first for first in usual if first not in (last, *_WIDE_STARTS) and last is not FLOAT32]
        found[f"{middle},{last}"] = Pattern(
            draw, usual, Work.ORDERS, stagings=["constant"], rare_dtypes=rest, deep_dtypes=deep
        )
    return found


@family
def cast_around() -> dict[str, Pattern]:
    """Puts an operator between two Casts, which optimisers move past it."""
    found = {}
    steps: dict[str, Step] = {
        "Transpose": lambda g, x: g.Transpose(x),
        "Relu": lambda g, x: g.Relu(x),
        "Abs": lambda g, x: g.Abs(x),
        "Add": lambda g, x: x + 1,
        "Div": lambda g, x: x / 3,
        "Greater": lambda g, x: g.Greater(x, 0),
    }
    for (name, step), middle in itertools.product(steps.items(), [*FLOATS, *INTEGERS[2:4]]):

        def draw(g: Formula, middle: DType = middle, step: Step = step) -> Term:
            return step(g, g.operand(Computed(_changed_by_narrowing)).to(middle)).to(g.dtype)

        found[f"{middle},{name}"] = Pattern(
            draw, [*FLOATS, *INTEGERS[2:4]], Work.ORDERS, stagings=["constant"]
        )
    return found


def _chain(middle: DType, last: DType, g: Formula) -> Term:
    return g.operand(Computed(_changed_by_narrowing)).to(middle).to(last)


def _changed_by_narrowing(slot: Slot) -> Array:
    """Makes the values that a narrower type in the middle would change."""
    dtype = slot.dtype
    if dtype is STRING:
        return strings(["0", "1"])
    parts = [edges(dtype), Data((16,)).make(slot)]
    if dtype.is_float:
        parts += [as_dtype([0.1, -0.3, 1 / 3], dtype), specials(dtype)]
    return np.concatenate(parts)
