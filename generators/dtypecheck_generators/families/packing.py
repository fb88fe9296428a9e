from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from dtypecheck_reference.attributes.packed_formats import CodeGrouping
from dtypecheck_reference.dtypes import UINT8, Array

from ..recipes.choices import choices, chosen
from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.layouts import AXES, RANKS, axis_fits, replaced, shape_of
from ..recipes.operands import Computed, Given, Indices, Slot
from ..values.classes import Work


def _layouts() -> Iterator[tuple[str, tuple[int, ...], int | None, dict[str, Any]]]:
    """Yields each layout's name, the shape of the codes, the axis, and how codes are grouped."""
    yield "main", (3, 37), None, {"bits": 3}
    for bits in (1, 2, 4, 5, 6, 7, 8):
        yield f"bits-{bits}", (3, 37), None, {"bits": bits}
    # The last three pass 32 bits, the 53 of float64, and fill int64.
    for radix, size in ((3, 5), (5, 3), (6, 1), (256, 5), (7, 20), (3, 39), (2, 62)):
        yield f"radix-{radix}-by-{size}", (2, 131), None, {"radix": radix, "group_size": size}
    yield "first-axis", (11, 3, 2), 0, {"bits": 5}
    yield "negative-axis", (2, 11, 3), -2, {"radix": 3, "group_size": 5}
    yield "one-code", (1,), None, {"bits": 3}
    yield "whole-words", (2, 32), None, {"bits": 3}
    yield "empty-axis", (2, 0), None, {"bits": 3}
    yield "empty-rows", (0, 5), None, {"bits": 3}


@recipe("Pack", Work.MOVES)
def pack(op: Op) -> Forms:
    word = op.output_type().dtype
    common: dict[str, Any] = {"output_type": None if word is UINT8 else word.code, "values": ["ordinary"]}
    for name, shape, axis, spelling in _layouts():
        yield Form(name, Indices(shape, CodeGrouping.of(**spelling).radix), axis=axis, **spelling, **common)
    yield Form("code-too-large", Indices((2, 9), 256), bits=3, **common)


def _words(shape: tuple[int, ...], axis: int, grouping: CodeGrouping) -> Computed:
    """Makes valid groups, with ones in the padding that follows them."""

    def make(slot: Slot) -> Array:
        extents, bits = list(shape), slot.dtype.bits
        codes = extents.pop(axis)
        # The key is spelled out, since the cases' bytes must not depend on a class's name.
        draw = slot.draw(shape, f"Grouping(radix={grouping.radix}, size={grouping.size})")
        length, groups = grouping.words(codes, bits), grouping.groups(codes)
        words = []
        for _ in range(math.prod(extents)):
            stream = -1
            for group in draw.integers(0, grouping.radix**grouping.size - 1, groups).tolist():
                stream = stream << grouping.width | group
            words += [stream >> bits * n & slot.dtype.max for n in range(length)]
        return np.moveaxis(np.array(words, slot.dtype.numpy).reshape(*extents, length), -1, axis).copy()

    return Computed(make)


@recipe("Unpack", Work.MOVES)
def unpack(op: Op) -> Forms:
    for name, shape, axis, spelling in _layouts():
        along = -1 if axis is None else axis
        words = _words(shape, along, CodeGrouping.of(**spelling))
        yield Form(name, words, Given(shape[along]), axis=axis, values=["ordinary"], **spelling)
    yield Form("group-too-large", Given([255], fed=True), Given(5), radix=3, group_size=5)


_GROUPINGS: dict[str, dict[str, Any]] = {
    "3-bits": {"bits": 3},
    "4-bits": {"bits": 4},
    "7-bits": {"bits": 7},
    "trits": {"radix": 3, "group_size": 5},
}


@choices(
    "Pack Unpack",
    axis_fits,
    partners=lambda op: True,
    rank=RANKS,
    axis=AXES,
    codes=tuple(_GROUPINGS),
    count=(11, 1, 40),
)
def any_packing(op: Op, rank: int, axis: int | None, codes: str, count: int) -> Form:
    spelling, along = _GROUPINGS[codes], -1 if axis is None else axis
    shape, grouping = replaced(shape_of(rank), along, count), CodeGrouping.of(**spelling)
    if op.name == "Unpack":
        return chosen(_words(shape, along, grouping), Given(count), axis=axis, **spelling)
    return chosen(
        Indices(shape, grouping.radix), axis=axis, output_type=op.output_type().dtype.code, **spelling
    )
