from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from dtypecheck_reference.dtypes import Array

from ..recipes.choices import FLAG, SWITCH, Isolated, choices, chosen
from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.layouts import EXTENTS, shape_of
from ..recipes.operands import Computed, Data, Given, Slot
from ..recipes.spatial import geometries
from ..recipes.windows import FITS, PADDINGS, WINDOW, WINDOW_FIRST_RULES, window
from ..values.classes import Work

_IMAGE = Data((2, 2, 5, 7))
_HALVING: dict[str, Any] = {"kernel_shape": [2, 2], "strides": [2, 2]}


def _windowed() -> Forms:
    yield Form("main", _IMAGE, kernel_shape=[2, 2], pads=[1, 0, 0, 1])
    for name, extents, kernel, attributes in geometries():
        yield Form(name, Data((1, 2, *extents)), kernel_shape=kernel, **attributes)
    yield Form("ceil-mode", _IMAGE, ceil_mode=1, **_HALVING)
    yield Form(
        "many-channels", Data((1, 16, 4, 4)), values=["mixed", "negative"], pads=[1, 1, 1, 1], **_HALVING
    )
    yield Form("empty-batch", Data((0, 2, 4, 4)), **_HALVING)


def _last_window() -> Form:
    return Form("ceil-mode-in-padding", _IMAGE, ceil_mode=1, pads=[1, 1, 1, 1], since=22, **_HALVING)


@recipe("MaxPool", Work.ORDERS)
def max_pool(op: Op) -> Forms:
    yield from _windowed()
    yield _last_window()
    yield Form("indices", _IMAGE, outputs=2, values=["mixed", "ordinary", "lowest"], **_HALVING)
    yield Form("indices-column-major", _IMAGE, outputs=2, storage_order=1, values=["full"], **_HALVING)
    yield Form("indices-pads", _IMAGE, outputs=2, pads=[1, 0, 0, 1], values=["full"], **_HALVING)
    yield Form("indices-3d", Data((1, 2, 3, 4, 5)), outputs=2, kernel_shape=[2, 2, 2], values=["full"])


@recipe("AveragePool", Work.COMPUTES, legacy=True)
def average_pool(op: Op) -> Forms:
    yield from _windowed()
    yield _last_window()
    for name, extents, kernel, attributes in geometries():
        if name in ("pads", "dilations", "same-upper", "same-lower-strides", "1d"):
            image = Data((1, 2, *extents))
            yield Form(f"{name}-counted", image, kernel_shape=kernel, count_include_pad=1, **attributes)
    yield Form("ceil-mode-counted", _IMAGE, ceil_mode=1, count_include_pad=1, pads=[1, 0, 0, 0], **_HALVING)


@recipe("LpPool", Work.COMPUTES)
def lp_pool(op: Op) -> Forms:
    yield from _windowed()
    for p in (1, 3):
        yield Form(f"p{p}", _IMAGE, p=p, **_HALVING)


def _whole_images() -> Forms:
    shapes = {
        "main": (3, 11, 2, 3),
        "1d": (2, 3, 37),
        "3d": (2, 3, 2, 3, 3),
        "one-pixel": (2, 19, 1, 1),
        "many-channels": (1, 16, 3, 3),
        "empty-batch": (0, 2, 3, 3),
    }
    yield from (Form(name, Data(shape)) for name, shape in shapes.items())
    yield Form("long", Data((1, 3, 17, 19)), values=["ordinary", "offset"])


@recipe("GlobalAveragePool", Work.COMPUTES)
def global_average_pool(op: Op) -> Forms:
    return _whole_images()


@recipe("GlobalMaxPool", Work.ORDERS)
def global_max_pool(op: Op) -> Forms:
    return _whole_images()


@recipe("GlobalLpPool", Work.COMPUTES)
def global_lp_pool(op: Op) -> Forms:
    yield from _whole_images()
    for p in (1, 3):
        yield Form(f"p{p}", Data((3, 5, 2, 3)), p=p)


def _unpooling(name: str, shape: tuple[int, ...], explicit: bool = False, pad: int = 0) -> Form:
    """Undoes the halving of an image of this shape, with one index in each window."""
    rank = len(shape) - 2
    pooled = (*shape[:2], *((extent + pad) // 2 for extent in shape[2:]))
    corners = itertools.cycle(itertools.product((1, 0), repeat=rank))
    places = [
        np.ravel_multi_index(
            (n, c, *(max(2 * i + step - pad, 0) for i, step in zip(window, corner, strict=True))), shape
        )
        for (n, c, *window), corner in zip(itertools.product(*map(range, pooled)), corners, strict=False)
    ]
    return Form(
        name,
        Data(pooled),
        Given(np.array(places, np.int64).reshape(pooled), fed=True),
        kernel_shape=[2] * rank,
        strides=[2] * rank,
        pads=[pad] * rank + [0] * rank if pad else None,
        output_shape=list(shape) if explicit else None,
    )


@recipe("MaxUnpool", Work.MOVES)
def max_unpool(op: Op) -> Forms:
    yield _unpooling("main", (2, 3, 6, 10))
    yield _unpooling("1d", (1, 2, 38))
    yield _unpooling("3d", (1, 2, 4, 2, 6))
    yield _unpooling("pads", (1, 2, 5, 7), pad=1)
    yield _unpooling("output-shape", (1, 2, 4, 6), explicit=True)
    yield _unpooling("larger-output-shape", (2, 2, 5, 7), explicit=True)
    yield _unpooling("empty-batch", (0, 2, 4, 4))
    yield Form("unit-strides", Data((1, 1, 2, 2)), Given([[[[0, 2], [7, 8]]]], fed=True), kernel_shape=[2, 2])


_POOLING: dict[str, Any] = WINDOW | {"fit": (*FITS, Isolated("never")), "ceil_mode": SWITCH, "batch": (1, 2)}
_FIRST_RULES = (
    *WINDOW_FIRST_RULES,
    lambda ceil_mode, strides, pads: not ceil_mode or (strides == 2 and not pads),
)
_POOLING_RULES = (
    lambda fit, pads: fit != "never" or pads in (None, "VALID"),
    lambda fit, kernel: fit != "never" or kernel != 1,
)


@choices(
    "MaxPool",
    *_POOLING_RULES,
    lambda storage_order, indices: indices or not storage_order,
    first_rules=[*_FIRST_RULES],
    is_rich=True,
    **_POOLING,
    indices=FLAG,
    storage_order=SWITCH,
)
@choices(
    "AveragePool",
    *_POOLING_RULES,
    lambda count_include_pad, pads, kernel: (
        not count_include_pad or (pads not in (None, "VALID") and kernel != 1)
    ),
    first_rules=[*_FIRST_RULES],
    is_rich=True,
    **_POOLING,
    count_include_pad=SWITCH,
)
@choices("LpPool", *_POOLING_RULES, first_rules=[*_FIRST_RULES], **_POOLING, p=(None, 1, 3))
def any_pool(op: Op, batch: int, indices: bool = False, **picks: Any) -> Form:
    geometry = {name: picks.pop(name) for name in WINDOW}
    image, kernel, _, attributes = window(**geometry)
    # onnx's shape inference rounds a negative count of windows up, and applies ceil_mode to auto_pad.
    is_inferred = geometry["fit"] != "never" and not (picks["ceil_mode"] and attributes["auto_pad"])
    x = Data((batch, 2, *image))
    return chosen(
        x,
        outputs=1 + indices,
        kernel_shape=kernel,
        undeclared=() if is_inferred else (0, 1),
        values=["full" if indices else "ordinary"],
        **attributes,
        **picks,
    )


@choices("GlobalAveragePool GlobalMaxPool GlobalLpPool", rank=(4, 3, 5), extents=EXTENTS, p=(None, 1, 3))
def any_global_pool(op: Op, rank: int, extents: str, p: int | None) -> Form:
    return chosen(Data(shape_of(rank, extents)), p=p)


@choices(
    "MaxUnpool",
    lambda output_shape, pads: not (output_shape and pads),
    lambda strides, pads: strides in (2, 3) or not pads,
    rank=WINDOW["rank"],
    kernel=("mixed", 2, 3),
    strides=WINDOW["strides"],
    pads=PADDINGS,
    output_shape=FLAG,
    batch=(1, 2),
)
def any_unpooling(op: Op, output_shape: bool, batch: int, **geometry: Any) -> Form:
    image, kernel, counts, attributes = window(dilations=None, fit="roomy", **geometry)
    # With an output_shape, the last axis has an element that no window reached.
    grown = (*image[:-1], image[-1] + (output_shape and op.version >= 22))
    pooled, planes = (batch, 2, *counts), 2 * batch

    def places(slot: Slot) -> Array:
        draw, size = slot.draw(pooled), math.prod(grown)
        rows = [
            draw.deal(np.arange(size, dtype=np.int64), math.prod(counts)) + n * size for n in range(planes)
        ]
        return np.stack(rows).reshape(pooled)

    return chosen(
        Data(pooled),
        Computed(places),
        kernel_shape=kernel,
        output_shape=[batch, 2, *grown] if output_shape else None,
        **attributes,
    )
