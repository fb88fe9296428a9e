"""Gives the sizes of quantisation per tensor, per axis and in blocks, and of packed codes."""

from __future__ import annotations

from typing import Any

import numpy as np

from dtypecheck_reference.attributes.packed_formats import BLOCKS, FAMILY

from ..recipes.forms import Form, Forms, Op
from ..recipes.operands import Computed, Given
from .declaring import MODEST, Shape, along, padded, scalable
from .operands import Extremes, Levels

_LEVELS = ("int8", "uint8", "int4", "uint4", "int16", "float8_e4m3fn")


def _is_common(op: Op) -> bool:
    """Admits one real type throughout: float32 with several types of levels, and the others with int8."""
    names = {kind.dtype.name for kind in op.types.values()}
    level = (op.output_type() if op.name == "QuantizeLinear" else op.input_type(0)).dtype.name
    reals = names - {level}
    return (
        level in _LEVELS if reals == {"float32"} else level == "int8" and reals in ({"float16"}, {"bfloat16"})
    )


@scalable("QuantizeLinear DequantizeLinear", far="length", tried={"block": (512, 128, 32)}, types=_is_common)
def linear(op: Op, outer: int = 2, length: int = 5, inner: int = 1, block: int = 2, rank: int = 2) -> Forms:
    """Scales are powers of two, so that each level is exact."""
    shape, axis = along(outer, max(length, 2 * block + 1), inner, rank)
    is_quantizing = op.name == "QuantizeLinear"
    x = Levels(shape, -250, 250, 0.25) if is_quantizing else Levels(shape, -128, 255)
    reach = 0 if op.input_type(2).dtype.is_float else 3

    def form(name: str, scales: Shape, **keywords: Any) -> Form:
        scale = Levels(scales, 1, 2, 0.5, fed=False)
        return Form(name, x, scale, Levels(scales, -reach, reach, fed=False), **keywords)

    yield form("main", (shape[axis],), axis=axis)
    blocks = (*shape[:axis], -(-shape[axis] // block), *shape[axis + 1 :])
    yield form("per-tensor", ())
    yield form("blocks", blocks, axis=axis, block_size=block)


@scalable("DynamicQuantizeLinear", far="length")
def dynamic(op: Op, length: int = 5, rank: int = 1) -> Forms:
    shape = padded((length,), rank)
    yield Form("main", Extremes(shape, tuple(range(rank))), outputs=3)
    yield Form("least-last", Extremes(shape, tuple(range(rank)), -1), outputs=3)


@scalable("Pack Unpack")
def packing(op: Op, rows: int = 2, length: int = 5, rank: int = 2) -> Forms:
    """Codes of 4 bits fill words with no bit to spare, so that any word is valid."""
    stack = padded((rows,), rank - 1)
    if op.name == "Pack":
        yield Form("main", Levels((*stack, length), 0, 15), bits=4, output_type=op.output_type().dtype.code)
    else:
        yield Form("main", Levels((*stack, length), 0, 2**31), Given(length * op.dtype.bits // 4), bits=4)


@scalable("DequantizePacked", tried={"rows": MODEST, "blocks": MODEST}, types=lambda op: True)
def dequantize_packed(op: Op, rows: int = 2, blocks: int = 1) -> Forms:
    block = BLOCKS["q4_0"]
    payload = Computed(
        lambda slot: np.resize(Levels((13 * block.size,), 0, 63).make(slot), rows * blocks * block.size)
    )
    shape, code = [rows, blocks * block.elements], op.output_type().dtype.code
    yield Form("main", payload, format=FAMILY + "q4_0", shape=shape, output_dtype=code)
