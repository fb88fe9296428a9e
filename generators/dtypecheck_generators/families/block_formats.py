from __future__ import annotations

from typing import Any

import numpy as np

from dtypecheck_reference.attributes.packed_formats import BLOCKS, FAMILY
from dtypecheck_reference.dtypes import FLOAT32, Array

from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.operands import Computed, Slot
from ..values.classes import Work

# As float16, these are both zeros, both infinities, NaN, a subnormal and the largest number.
_SPECIAL_HALVES = (0x0000, 0x8000, 0x7C00, 0xFC00, 0xFFFF, 0x0001, 0x7BFF)


def _payload(name: str, blocks: int, special: bool) -> Computed:
    """Any bytes are a valid block, and the spec gives each an exact result."""

    def make(slot: Slot) -> Array:
        size = BLOCKS[name].size
        rows = slot.draw(name).integers(0, 255, blocks * size).astype(np.uint8).reshape(blocks, size)
        if special:  # every format but one keeps its scale at one end of a block
            rows[:, :2] = rows[:, -2:] = np.array(_SPECIAL_HALVES, "<u2").view(np.uint8).reshape(blocks, 2)
        return rows.reshape(-1)

    return Computed(make)


@recipe("DequantizePacked", Work.MOVES)
def dequantize_packed(op: Op) -> Forms:
    target = op.output_type().dtype

    def form(label: str, name: str, rows: int, per_row: int = 1, special: bool = False) -> Form:
        attributes: dict[str, Any] = {
            "format": FAMILY + name,
            "shape": [rows, per_row * BLOCKS[name].elements],
            "output_dtype": None if target is FLOAT32 else target.code,
        }
        return Form(label, _payload(name, rows * per_row, special), values=["ordinary"], **attributes)

    yield form("main", "q4_0", 3, 2)
    yield form("empty", "q4_0", 0)
    for name, block in BLOCKS.items():
        yield form(name, name, 5, 256 // block.elements)
        if target is FLOAT32:
            yield form(f"{name}-special", name, len(_SPECIAL_HALVES), special=True)
