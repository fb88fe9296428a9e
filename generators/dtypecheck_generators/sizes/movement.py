"""Gives the sizes of operators that rearrange a tensor, or make one."""

from __future__ import annotations

from typing import Any

import numpy as np

from dtypecheck_reference.dtypes import (
    BFLOAT16,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    UINT8,
)

from ..recipes.constrained import WideValues
from ..recipes.forms import Form, Forms, Op
from ..recipes.operands import Given, Slot
from .declaring import MODEST, Shape, along, padded, scalable
from .operands import PeriodicData, SmallFactors


def _has_common_output(op: Op) -> bool:
    others = {kind.dtype for kind in op.types.values()} - {op.output_type().dtype, INT64}
    return not others and op.output_type().dtype in (FLOAT32, FLOAT16, BFLOAT16, FLOAT64, INT64, UINT8)


@scalable(
    "Identity Shape Size Reshape Flatten Squeeze Unsqueeze", far="length", tried={"length": (4099, 1024)}
)
def reshaping(op: Op, length: int = 5, rank: int = 2) -> Forms:
    shape = padded((1, length), rank)
    keywords: dict[str, dict[str, Any]] = {
        "Reshape": {"shape": [-1, *shape[-2::-1]]},
        "Flatten": {"axis": rank - 1},
        "Squeeze": {"axes": [0]},
        "Unsqueeze": {"axes": [1, rank + 1]},
    }
    yield Form("main", PeriodicData(shape), **keywords.get(op.name, {}))


@scalable("Transpose", far="columns", layers={"channels-last": {"batch": 2, "rows": 64, "columns": 196}})
def transpose(op: Op, batch: int = 2, rows: int = 3, columns: int = 5, rank: int = 3) -> Forms:
    x, middle = PeriodicData(padded((batch, rows, columns), rank)), list(range(1, rank - 2))
    yield Form("main", x, perm=[0, *middle[::-1], rank - 1, rank - 2])
    yield Form("reversed", x)
    yield Form("inner-kept", x, perm=[rank - 2, *middle, 0, rank - 1])


@scalable("Expand Tile", since=6, far="copies")
def repeating(op: Op, outer: int = 2, copies: int = 3, inner: int = 1, rank: int = 3) -> Forms:
    shape = padded((outer, 1, inner), rank)
    repeats = [2 if extent == 1 else 1 for extent in shape[:-2]] + [copies, 1]
    if op.name == "Tile":
        yield Form("main", PeriodicData((*shape[:-2], 2, inner)), repeats=repeats)
    else:
        yield Form("main", PeriodicData(shape), shape=[a * b for a, b in zip(shape, repeats, strict=True)])


def _parts(shape: Shape, axis: int, count: int) -> tuple[Shape, ...]:
    """Returns the shapes of `count` parts along the axis. All but the first and the last are short."""
    lengths = (shape[axis], *(1 + place % 3 for place in range(count - 2)), shape[axis] // 2 + 1)
    return tuple((*shape[:axis], length, *shape[axis + 1 :]) for length in lengths)


@scalable("Concat", far="length")
def concat(op: Op, outer: int = 2, length: int = 3, inner: int = 1, count: int = 2, rank: int = 2) -> Forms:
    shape, axis = along(outer, length, inner, rank)
    yield Form("main", *map(PeriodicData, _parts(shape, axis, count)), axis=axis)


@scalable("Split SplitToSequence", since=2, far="length")
def split(op: Op, outer: int = 2, length: int = 3, inner: int = 1, count: int = 2, rank: int = 2) -> Forms:
    shape, axis = along(outer, length, inner, rank)
    lengths = [part[axis] for part in _parts(shape, axis, count)]
    x = PeriodicData((*shape[:axis], sum(lengths), *shape[axis + 1 :]))
    yield Form("main", x, split=lengths, axis=axis, outputs=count if op.name == "Split" else 1)


@scalable("Slice", since=10, far="length")
def slice_(op: Op, outer: int = 2, length: int = 5, inner: int = 1, rank: int = 2) -> Forms:
    shape, axis = along(outer + 1, length, inner, rank)
    axes = [0, axis]
    yield Form("main", PeriodicData(shape), starts=[1, 1], ends=[outer + 1, length - 1], axes=axes)
    yield Form(
        "backwards", PeriodicData(shape), starts=[outer, length - 2], ends=[0, 0], axes=axes, steps=[-1, -2]
    )


@scalable("Pad", since=2, far="columns")
def pad(op: Op, rows: int = 2, columns: int = 4, margin: int = 1, rank: int = 2) -> Forms:
    shape = padded((rows, columns), rank)
    pads = [*(axis % 2 for axis in range(1, rank)), margin, *(0,) * (rank - 1), margin + 1]
    fill: dict[str, Any] = {"value": -1.5} if op.version < 11 else {"constant_value": WideValues(())}
    yield Form("main", PeriodicData(shape), pads=pads, **fill)
    yield Form("edge", PeriodicData(shape), pads=pads, mode="edge")
    wide = PeriodicData((*(max(extent, 2) for extent in shape[:-1]), max(columns, margin + 2)))
    yield Form("reflect", wide, pads=pads, mode="reflect")


@scalable("CenterCropPad")
def center_crop_pad(op: Op, rows: int = 3, columns: int = 5, rank: int = 2) -> Forms:
    shape = padded((rows, columns), rank)
    yield Form("main", PeriodicData(shape), Given([rows + 3, *shape[1:-1], columns - 3]))


@scalable(
    "DepthToSpace SpaceToDepth",
    tried={"block": (17, 4, 8), "batch": MODEST},
    shapes={"all": {"channels": 35, "height": 19, "width": 27}},
)
def blocks(
    op: Op, batch: int = 1, channels: int = 2, height: int = 1, width: int = 2, block: int = 2
) -> Forms:
    deep, wide = (channels * block**2, height, width), (channels, height * block, width * block)
    x = PeriodicData((batch, *(deep if op.name == "DepthToSpace" else wide)))
    yield Form("main", x, blocksize=block)
    yield Form("crd", x, blocksize=block, mode="CRD")


@scalable("Trilu")
def trilu(op: Op, batch: int = 2, rows: int = 3, columns: int = 5, rank: int = 3) -> Forms:
    """The diagonal ends near the last element."""
    x, k = PeriodicData(padded((batch, rows, columns), rank)), Given(columns - rows)
    yield Form("main", x, k)
    yield Form("lower", x, k, upper=0)


@scalable("ReverseSequence", far="steps")
def reverse_sequence(op: Op, steps: int = 4, batch: int = 3, inner: int = 1, rank: int = 3) -> Forms:
    lengths = Given(steps - np.arange(batch, dtype=np.int64) % steps, fed=True)
    yield Form("main", PeriodicData(padded((steps, batch, inner), rank, 2)), lengths)


@scalable("EyeLike")
def eye_like(op: Op, rows: int = 3, columns: int = 5) -> Forms:
    yield Form("main", PeriodicData((rows, columns)), k=columns - rows)


@scalable("Constant ConstantOfShape", far="length", tried={"length": (4099, 1024)}, types=_has_common_output)
def constant(op: Op, length: int = 5, rank: int = 1) -> Forms:
    shape, slot = padded((length,), rank), Slot(op.output_type().dtype)
    if op.name == "Constant":
        yield Form("main", value=PeriodicData(shape).make(slot))
    else:
        yield Form("main", Given(shape, fed=True), value=SmallFactors((1,)).make(slot))


@scalable("Range", far="length", types=lambda op: op.dtype in (FLOAT32, FLOAT64, INT32, INT64))
def range_(op: Op, length: int = 5) -> Forms:
    yield Form("main", *(Given(number, fed=True) for number in (-7, length - 7, 1)))


@scalable(
    "HannWindow HammingWindow BlackmanWindow",
    tried={"length": (8195, 512)},  # a window's ends are near 0, so a wrong tail must be long to show
    types=lambda op: _has_common_output(op) and op.output_type().dtype.is_float,
)
def window(op: Op, length: int = 5) -> Forms:
    yield Form("main", Given(length, fed=True), output_datatype=op.output_type().dtype.code)


@scalable(
    "MelWeightMatrix",
    tried={"bands": (80,), "length": (4096, 512)},
    types=lambda op: (
        op.dtype is INT64 and op.input_type(3).dtype is FLOAT32 and op.output_type().dtype.is_float
    ),
)
def mel_weight_matrix(op: Op, bands: int = 3, length: int = 400) -> Forms:
    inputs = (Given(number, fed=True) for number in (bands, length, 16000, 20, 7600))
    yield Form("main", *inputs, output_datatype=op.output_type().dtype.code)
