"""Finds where two tensors of one dtype and shape differ, and by how much."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dtypecheck_reference.dtypes import Array, Kind, dtype_of, part_of
from dtypecheck_reference.nesting import Map
from dtypecheck_reference.tensors import Value, bits_of

from ..judging.outputs.elements import same_elements
from ..judging.outputs.text import element_text
from ..support.nested import flattened


class DifferingElements(NamedTuple):
    """Counts the elements of one class that differ, and holds the pair that is furthest apart."""

    elements: int
    ulps: int | None  # None for text, and between NaN and a number
    place: str
    left: str
    right: str
    reason: int


def form_of(values: Sequence[Value]) -> str:
    """Spells out the dtypes and shapes of outputs."""

    def form(value: Value) -> str:
        if isinstance(value, list):
            return f"sequence({form_of(value)})"
        if isinstance(value, Map):
            return f"map({form_of([value.keys, value.values])})"
        return "none" if value is None else f"{dtype_of(value)}{list(value.shape)}"

    return ", ".join(map(form, values))


def steps_between(left: Array, right: Array) -> Array:
    """Counts the values of their type from one to the other, as uint64. The two zeros are 0 apart."""
    dtype = dtype_of(left)
    if dtype.kind is Kind.COMPLEX:
        parts = (np.ascontiguousarray(array).view(part_of(dtype).numpy) for array in (left, right))
        return steps_between(*parts).reshape(-1, 2).max(axis=1)
    one, other = _ordinals(left), _ordinals(right)
    return np.maximum(one, other).astype(np.uint64) - np.minimum(one, other).astype(np.uint64)


def differing_elements(
    left: Sequence[Value], right: Sequence[Value], reasons: Sequence[Array]
) -> tuple[DifferingElements | None, DifferingElements | None]:
    """Compares outputs of equal forms: first where the spec decides them, then where it leaves them open."""
    found: list[DifferingElements | None] = [None, None]
    for number, (mine, theirs) in enumerate(zip(flattened(left), flattened(right), strict=True)):
        differ = np.flatnonzero(~same_elements(mine, theirs))
        known = (
            number < len(reasons)
            and reasons[number].shape == mine.shape
            and reasons[number].dtype == np.uint8
        )
        codes = reasons[number].reshape(-1) if known else np.zeros(mine.size, np.uint8)
        is_open = codes[differ] != 0
        for slot, positions in enumerate((differ[~is_open], differ[is_open])):
            if positions.size:
                found[slot] = _wider(found[slot], _differing_at(number, mine, theirs, positions, codes))
    return found[0], found[1]


def _differing_at(
    number: int, left: Array, right: Array, positions: Array, codes: Array
) -> DifferingElements:
    mine, theirs = left.reshape(-1)[positions], right.reshape(-1)[positions]
    ulps, worst = None, 0
    if left.dtype != object:
        lost = _is_nan(mine) != _is_nan(theirs)
        steps = lost if lost.any() else steps_between(mine, theirs)
        worst = int(steps.argmax())
        ulps = None if steps is lost else int(steps[worst])
    index = [int(one) for one in np.unravel_index(positions[worst], left.shape)] if left.ndim else ""
    texts = (element_text(array, (worst,)) for array in (mine, theirs))
    return DifferingElements(
        positions.size,
        ulps,
        f"output {number}{index}",
        next(texts),
        next(texts),
        int(codes[positions[worst]]),
    )


def _wider(earlier: DifferingElements | None, gap: DifferingElements) -> DifferingElements:
    if earlier is None:
        return gap
    widest = max(earlier, gap, key=lambda one: (one.ulps is None, one.ulps or 0))
    return widest._replace(elements=earlier.elements + gap.elements)


def _is_nan(array: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return np.asarray(array != array)


def _ordinals(array: Array) -> Array:
    dtype = dtype_of(array)
    if not dtype.is_float:
        return array.astype(np.int64 if dtype.is_signed else np.uint64)
    patterns = bits_of(array).astype(np.uint64)
    sign = np.uint64(1 << (dtype.exponent_bits + dtype.mantissa_bits))
    magnitudes = (patterns & ~sign).astype(np.int64)
    return np.where(patterns & sign, -magnitudes, magnitudes)
