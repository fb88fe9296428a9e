"""Gives the sizes of operators over images: pooling, resampling and regions."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dtypecheck_reference.dtypes import (
    BFLOAT16,
    FLOAT32,
)

from ..recipes.forms import Form, Forms, Op
from ..recipes.operands import Computed, Given, Operand
from ..values.limits import as_dtype
from .declaring import MODEST, is_float, padded, scalable
from .operands import Extremes, Levels, PeriodicData, SmallFactors, Terms

_POOLS: dict[str, Any] = {
    "tried": {"kernel": (259, 16), "rank": (6, 5)},
    "layers": {"network": {"channels": 64, "height": 14, "width": 14, "kernel": 3}},
}
_SIDES = {"height": (1024, 67), "width": (1024, 67)}


@scalable("AveragePool LpPool", since=2, is_tight=True, **_POOLS)
@scalable("MaxPool", far="width", **_POOLS)
def pool(
    op: Op, batch: int = 1, channels: int = 2, height: int = 2, width: int = 3, kernel: int = 2, rank: int = 4
) -> Forms:
    """`height` and `width` are about those of the result."""
    taps = [2] * (rank - 3) + [kernel]
    shape = (batch, channels, *(3,) * (rank - 4), height + 1, width + kernel - 1)
    x: Operand = SmallFactors(shape) if kernel < 4 else Terms(shape, unit=4)
    if op.name == "MaxPool":
        x = Levels(shape, -128, 255) if kernel < 4 else Extremes(shape)
    yield Form("main", x, kernel_shape=taps)
    yield Form("ceil-mode", x, kernel_shape=taps, strides=[2] * len(taps), ceil_mode=1)
    strided: dict[str, Any] = {"strides": [2] * len(taps), "pads": [1] * 2 * len(taps)}
    yield Form(
        "strided", x, kernel_shape=taps, outputs=1 + (op.name == "MaxPool" and op.version >= 8), **strided
    )


@scalable(
    "GlobalAveragePool GlobalLpPool GlobalMaxPool",
    layers={"network": {"channels": 1280, "pixels": 49}},
    is_tight=True,
)
def global_pool(op: Op, batch: int = 2, channels: int = 2, pixels: int = 3, rank: int = 4) -> Forms:
    shape = padded((batch, channels, pixels), rank, 2)
    axes = tuple(range(2, rank))
    yield Form("main", Extremes(shape, axes) if "Max" in op.name else Terms(shape, axes, 16))


@scalable("MaxUnpool", far="width")
def max_unpool(op: Op, batch: int = 1, channels: int = 1, height: int = 1, width: int = 3) -> Forms:
    shape = (batch, channels, height, width)
    rows, columns = np.divmod(np.arange(math.prod(shape), dtype=np.int64).reshape(shape), width)
    places = (2 * rows + columns % 2) * 2 * width + 2 * columns + rows % 2
    yield Form("main", PeriodicData(shape), Given(places, fed=True), kernel_shape=[2, 2], strides=[2, 2])


@scalable(
    "Upsample Resize",
    since=9,
    tried={"factor": (64, 8), "batch": MODEST},
    shapes={"all": {"channels": 19, "height": 17, "width": 35}},
)
def resize(
    op: Op, batch: int = 1, channels: int = 2, height: int = 2, width: int = 3, factor: int = 2, rank: int = 4
) -> Forms:
    """Powers of two keep positions exact."""
    shape = padded((batch, channels, height, width), rank, 2)
    keywords: dict[str, Any] = {
        "scales": [1.0] * (rank - 2) + [2.0, float(factor)],
        "roi": [] if op.version == 11 else None,
    }
    yield Form("main", PeriodicData(shape), values=["edges"], **keywords)
    if op.version >= 11 and op.dtype.is_float:
        yield Form("linear", SmallFactors(shape), mode="linear", **keywords)
        yield Form("cubic", SmallFactors(shape), mode="cubic", **keywords)


@scalable(
    "GridSample",
    coordinates="height width",
    tried=_SIDES | {"batch": MODEST},
    types=lambda op: (
        is_float(op) and op.input_type(1).dtype is (op.dtype if op.dtype is not BFLOAT16 else FLOAT32)
    ),
    is_tight=True,
)
def grid_sample(
    op: Op, batch: int = 1, channels: int = 2, height: int = 4, width: int = 4, points: int = 5
) -> Forms:
    x, grid = SmallFactors((batch, channels, height, width)), Levels((batch, 2, points, 2), -16, 16, 1 / 16)
    yield Form("main", x, grid)
    yield Form("border", x, grid, padding_mode="border", align_corners=1)


@scalable("AffineGrid", tried=_SIDES, shapes={"all": {"batch": 67, "height": 16, "width": 32}}, is_tight=True)
def affine_grid(op: Op, batch: int = 2, height: int = 2, width: int = 4) -> Forms:
    yield Form("main", SmallFactors((batch, 2, 3)), Given([batch, 1, height, width]))


@scalable(
    "RoiAlign MaxRoiPool",
    coordinates="width bins",
    tried={"regions": (259, 64, 1031), "bins": (67,), "width": (259, 64)},
    is_tight=True,
)
def regions_of_interest(
    op: Op, batch: int = 2, channels: int = 2, width: int = 4, regions: int = 3, bins: int = 2
) -> Forms:
    """Each bin is two pixels wide, and the first region lies at the far end."""
    span = width + 2 * bins
    turns = np.arange(regions, dtype=np.int64)
    reach = batch if op.name == "RoiAlign" else min(batch, 2**op.dtype.precision)  # there an index is a float
    images, left = (-1 - turns) % reach, (-1 - turns * 2) % width // 2 * 2
    x = (
        SmallFactors((batch, channels, 4, span), positive=True)
        if op.name == "RoiAlign"
        else Levels((batch, channels, 4, span), -99, 99)
    )
    corners = np.stack([left, 0 * left, left + 2 * bins, 0 * left + 2], axis=1)
    if op.name == "RoiAlign":
        boxes = Given(corners.astype(np.float64), fed=True), Given(images, fed=True)
        yield Form("main", x, *boxes, output_height=1, output_width=bins, sampling_ratio=2)
    else:
        rois = np.concatenate([images[:, None], corners - [0, 0, 1, 1]], axis=1).astype(np.float64)
        yield Form("main", x, Given(rois, fed=True), pooled_shape=[1, bins])


@scalable("NonMaxSuppression", tried={"boxes": (1031, 259), "classes": (259,), "batch": (259,)})
def non_max_suppression(op: Op, batch: int = 1, classes: int = 2, boxes: int = 5) -> Forms:
    """Boxes lie in a row, and each overlaps its neighbours by a third."""
    left = np.arange(boxes, dtype=np.float64)
    corners = np.broadcast_to(np.stack([0 * left, left, 0 * left + 1, left + 2], axis=1), (batch, boxes, 4))
    count = batch * classes * boxes
    scores = Computed(
        lambda slot: as_dtype(
            (slot.draw().permutation(count).reshape(batch, classes, boxes) + 1) / 4096, slot.dtype
        )
    )
    yield Form("main", Given(corners, fed=True), scores, Given([boxes]), Given([0.25]))
