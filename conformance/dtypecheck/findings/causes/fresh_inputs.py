"""Other values for a case's data, of the kinds that can refute a hypothesis."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from dtypecheck_generators.editing import CaseEditor
from dtypecheck_generators.editing.simplifying import with_values
from dtypecheck_generators.values.draws import Draw
from dtypecheck_generators.values.limits import as_dtype
from dtypecheck_reference.allowed.rounding import narrowed, ulp
from dtypecheck_reference.dtypes import Array, DType, dtype_of

from ...judging.outputs.elements import same_elements
from ...support.nested import mapped

Redraw: TypeAlias = Callable[[Draw, Array], Array]  # It keeps the dtype and the shape.
_SMALL_INTEGER = 2**10


def with_fresh_inputs(editor: CaseEditor, names: Sequence[str], redraw: Redraw, number: int) -> CaseEditor:
    def fresh(draw: Draw, tensor: Array) -> Array:
        dtype = dtype_of(tensor)
        return (
            redraw(draw, tensor.reshape(-1)).reshape(tensor.shape)
            if dtype.is_float or dtype.is_integer
            else tensor
        )

    operands = editor.operands
    named = (name for name in names if isinstance(operands[name], np.ndarray | list))
    return with_values(
        editor,
        {name: mapped(partial(fresh, Draw("fresh", number, name)), [operands[name]])[0] for name in named},
    )


def nearby(draw: Draw, old: Array) -> Array:
    """Keeps each size, but no tie, key or special value, which is how a hypothesis comes to fit by chance."""
    dtype = dtype_of(old)
    if dtype.is_integer:
        size = np.abs(old.astype(np.float64))
        most = np.where(size > _SMALL_INTEGER, 0xFF, np.where(size > 3, 3, 0))
        # Towards zero, and never to it, so that a product neither overflows nor vanishes.
        steps = (draw.integers(0, 0xFF, old.size) & most) * np.where(old.astype(np.float64) < 0, -1, 1)
        return (old.astype(np.int64) - steps).astype(old.dtype)
    numbers = old.astype(np.float64)
    numbers = np.where(np.isfinite(numbers) & (numbers != 0), numbers, draw.uniform(0.5, 4, old.size))
    shares = draw.uniform(-1, 1, old.size)
    change = np.ldexp(shares, -draw.integers(4, max(dtype.precision, 5), old.size).astype(np.int32))
    new = as_dtype(numbers * (1 + change), dtype)
    return np.where(
        same_elements(new, old), as_dtype(numbers - np.sign(numbers) * ulp(numbers, dtype), dtype), new
    )


def anywhere(draw: Draw, old: Array) -> Array:
    """Gives floats of ordinary size that fill their significands, and integers of any length."""
    dtype = dtype_of(old)
    signs = np.where(old.astype(np.float64) < 0, -1, 1)
    if dtype.is_float:
        return as_dtype(signs * draw.uniform(0.25, 4, old.size), dtype)
    bits = dtype.bits - dtype.is_signed
    sizes = draw.bits(old.size) >> (64 - draw.integers(max(bits // 3, 1), bits, old.size)).astype(np.uint64)
    return (sizes.astype(np.int64) * signs).astype(old.dtype)


def barely_apart(draw: Draw, old: Array, narrow: DType) -> Array:
    """Gives numbers that the narrow type tells apart, and that a still narrower one would take for equal."""
    dtype, steps = dtype_of(old), draw.integers(0, 15, old.size)
    if dtype.is_float:
        bits = min(narrow.precision, dtype.precision) if narrow.is_float else dtype.precision
        return as_dtype(0.5 + np.ldexp(steps.astype(np.float64), -bits), dtype)
    # These are past float32's precision, or past 32 bits, and leave room for a sum.
    return as_dtype(steps + 2 ** min(40 if narrow.bits == 64 else 26, dtype.bits - 2), dtype)


def small(draw: Draw, old: Array) -> Array:
    """Gives values on which no operator overflows."""
    dtype = dtype_of(old)
    if dtype.is_float:
        return anywhere(draw, old)
    signs = np.where(old.astype(np.float64) < 0, -1, 1)
    return as_dtype(signs * draw.integers(1, int(min(dtype.max, 9)), old.size), dtype)


def fractions(draw: Draw, old: Array) -> Array:
    """Gives floats below 1 in size, which is the domain of some functions, and small integers."""
    dtype = dtype_of(old)
    signs = np.where(old.astype(np.float64) < 0, -1, 1)
    return as_dtype(signs * draw.uniform(0.1, 0.9, old.size), dtype) if dtype.is_float else small(draw, old)


def with_negative_zeros(draw: Draw, old: Array) -> Array:
    return _sprinkled(draw, old, np.full(old.size, -0.0, np.float64))


def with_subnormals(draw: Draw, old: Array) -> Array:
    dtype = dtype_of(old)
    if not dtype.is_float:
        return old
    steps = draw.integers(1, max(2 ** min(dtype.mantissa_bits, 30) - 1, 1), old.size)
    return _sprinkled(draw, old, steps * ulp(np.zeros(old.size, np.float64), dtype))


def _sprinkled(draw: Draw, old: Array, special: Array) -> Array:
    dtype = dtype_of(old)
    if not dtype.is_float:
        return old
    return np.where(draw.one_in(2, old.size), narrowed(special, dtype), anywhere(draw, old))
