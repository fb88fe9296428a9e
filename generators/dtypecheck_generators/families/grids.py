from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dtypecheck_reference.dtypes import BOOL, STRING, Array

from ..recipes.choices import FLAG, SWITCH, Isolated, changed, choices, chosen
from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.layers import moderate, strong
from ..recipes.operands import Computed, Data, Given, Slot
from ..recipes.spatial import coordinates
from ..recipes.windows import GROUPINGS, PADDINGS, WINDOW, window
from ..values.classes import Work
from ..values.limits import as_dtype

_IMAGE = Data((2, 2, 4, 5))
_POINTS = (2, 3, 7)


def _near_pixels(image: Data, points: Sequence[int], outside: int = 0, align_corners: int = 0) -> Computed:
    """Makes a grid that avoids the ties between pixels, and reaches `outside` pixels past the image."""

    def make(slot: Slot) -> Array:
        draw, count, columns = slot.draw(image.shape, outside), math.prod(points), []
        for extent in reversed(image.shape[2:]):
            place = draw.integers(-outside, extent - 1 + outside, count) + draw.uniform(-0.2, 0.2, count)
            columns.append((2 * place + (not align_corners)) / (extent - align_corners) - 1)
        return as_dtype(np.stack(columns, -1).reshape(*points, len(columns)), slot.dtype)

    return Computed(make)


@recipe("GridSample", Work.COMPUTES)
def grid_sample(op: Op) -> Forms:
    interpolates = op.dtype not in (BOOL, STRING)
    anywhere = coordinates((*_POINTS, 2), 1.25)
    nearest: dict[str, Any] = {"mode": "nearest", "values": ["edges"]}
    if op.dtype.is_float:
        yield Form("main", _IMAGE, anywhere)
    yield Form(
        "nearest",
        _IMAGE,
        _near_pixels(_IMAGE, _POINTS),
        mode="nearest",
        values=["ordinary", "edges", "special"],
    )
    for padding in ("zeros", "border", "reflection")[op.dtype is STRING :]:
        corners = int(padding == "border")
        grid = _near_pixels(_IMAGE, _POINTS, 2, corners)
        yield Form(f"nearest-{padding}", _IMAGE, grid, padding_mode=padding, align_corners=corners, **nearest)
    halves = Given([[[[x / 2, y / 2] for x in (-1, 0, 1)] for y in (-1, 0, 1)]], fed=True)
    yield Form("nearest-ties", Data((1, 3, 4, 4)), halves, **nearest)
    if not interpolates:
        return
    exact = coordinates((*_POINTS, 2), 1.25, steps=16)
    yield Form("exact-grid", _IMAGE, exact, values=["ordinary", "large", "offset"])
    cubic = "cubic" if op.version >= 20 else "bicubic"
    yield Form("cubic", _IMAGE, exact, mode=cubic, padding_mode="reflection", values=["offset"])
    if op.dtype.is_float:
        yield from _float_sampling(cubic)


def _float_sampling(cubic: str) -> Forms:
    wide = coordinates((*_POINTS, 2), 1.5)
    for mode in (None, cubic):
        for padding, corners in (("zeros", 1), ("border", 0), ("reflection", 0), ("reflection", 1)):
            name = f"{'cubic' if mode else 'linear'}-{padding}{'-corners' if corners else ''}"
            yield Form(name, _IMAGE, wide, mode=mode, padding_mode=padding, align_corners=corners)
    yield Form("many-reflections", _IMAGE, coordinates((*_POINTS, 2), 7, steps=8), padding_mode="reflection")
    far = Given([[[[1000, 0.25], [-0.5, -3000], [-2000, 5000], [0.5, 0.25]]]], fed=True)
    for padding in ("zeros", "border"):
        yield Form(f"far-{padding}", Data((1, 3, 4, 5)), far, padding_mode=padding)
    yield Form("3d", Data((1, 2, 3, 4, 3)), coordinates((1, 2, 3, 5, 3), 1.25), since=20)
    yield Form("1d", Data((1, 2, 7)), coordinates((1, 37, 1), 1.25), since=20)
    yield Form("one-pixel", Data((2, 2, 1, 1)), wide, padding_mode="reflection", align_corners=1)
    yield Form("empty-batch", Data((0, 2, 4, 5)), coordinates((0, 3, 3, 2), 1))


@recipe("AffineGrid", Work.COMPUTES)
def affine_grid(op: Op) -> Forms:
    flat, solid = Data((3, 2, 3)), Data((2, 3, 4))
    yield Form("main", flat, Given([3, 2, 3, 7]))
    yield Form("corners", flat, Given([3, 1, 4, 5]), align_corners=1)
    yield Form("3d", solid, Given([2, 1, 2, 3, 5]))
    yield Form("3d-corners", solid, Given([2, 1, 3, 2, 4]), align_corners=1)
    yield Form("one-pixel", flat, Given([3, 1, 1, 1]))
    yield Form("one-row-corners", flat, Given([3, 1, 1, 4]), align_corners=1)
    yield Form("empty-batch", Data((0, 2, 3)), Given([0, 1, 2, 2]))


@recipe("DeformConv", Work.COMPUTES)
def deform_conv(op: Op) -> Forms:
    """There is padding on every side, where the spec says what a sample just outside the image gives."""
    x, w, bias = Data((1, 2, 4, 5)), Data((3, 2, 2, 2)), Data((3,))
    pads = [1, 1, 1, 1]
    offsets = coordinates((1, 8, 5, 6), 1.5)
    yield Form("main", x, w, offsets, bias, Data((1, 4, 5, 6), steady=True, low=0, high=1), pads=pads)
    yield Form(
        "exact-offsets",
        x,
        w,
        coordinates((1, 8, 5, 6), 1.5, steps=8),
        pads=pads,
        values=["ordinary", "offset"],
    )
    yield Form("mask-alone", x, w, offsets, None, Data((1, 4, 5, 6)), pads=pads, kernel_shape=[2, 2])
    yield Form("no-pads", x, w, coordinates((1, 8, 3, 4), 2, steps=1), bias)
    yield Form("strides", x, w, coordinates((1, 8, 3, 3), 1.5), strides=[2, 3], pads=[1, 2, 1, 1])
    yield Form("dilations", x, w, coordinates((1, 8, 4, 4), 1.5), dilations=[2, 3], pads=pads)
    many = Data((2, 4, 2, 3))
    yield Form("groups", many, Data((6, 2, 2, 2)), coordinates((2, 8, 3, 4), 1.5), group=2, pads=pads)
    grouped = coordinates((2, 16, 3, 4), 1.5), None, Data((2, 8, 3, 4))
    yield Form("offset-groups", many, Data((3, 4, 2, 2)), *grouped, offset_group=2, pads=pads)
    yield Form("1d", Data((1, 2, 9)), Data((2, 2, 3)), coordinates((1, 3, 9), 1.5), pads=[1, 1])
    yield Form(
        "3d", Data((1, 1, 2, 2, 2)), Data((2, 1, 2, 2, 2)), coordinates((1, 24, 3, 3, 3), 1), pads=[1] * 6
    )
    yield Form("empty-batch", Data((0, 2, 4, 5)), w, coordinates((0, 8, 3, 4), 1))


@choices(
    "GridSample",
    lambda op, rank: rank == 2 or op.version >= 20,
    lambda op, mode: op.dtype.is_float or mode == "nearest",
    lambda op, padding_mode: op.dtype is not STRING or padding_mode in ("border", "reflection"),
    lambda mode, rank: mode != "cubic" or rank == 2,
    lambda mode, align_corners, width: mode != "nearest" or not align_corners or width > 1,
    first_rules=[
        lambda width, channels: (width, channels) == (4, 2),
        lambda mode, far: mode != "cubic" or not far,
    ],
    mode=(None, "linear", "nearest", "cubic"),
    padding_mode=(None, "zeros", "border", "reflection"),
    align_corners=SWITCH,
    rank=(2, 3, Isolated(1)),
    width=(4, 1, 2),
    batch=(1, 2),
    channels=(2, 1),
    far=FLAG,
)
def any_grid_sample(
    op: Op, mode: str | None, rank: int, width: int, batch: int, channels: int, far: bool, **attributes: Any
) -> Form:
    image, points = Data((batch, channels, *(2, 3)[3 - rank :], width)), (batch, *(2, 3, 7)[-rank:])
    if mode == "nearest":
        grid = _near_pixels(image, points, 7 if far else 1, attributes["align_corners"] or 0)
    else:
        grid = coordinates((*points, rank), 4 if far else 1.5, steps=16)
    prefix = "bi" if op.version < 20 and mode != "nearest" else ""
    return chosen(image, grid, mode=mode and prefix + mode, **attributes)


@choices(
    "AffineGrid",
    align_corners=SWITCH,
    rank=(2, 3),
    batch=(2, 1),
    height=(3, 2),
    width=(4, 2, 7),
    channels=(1, 3),
)
def any_affine_grid(
    op: Op, align_corners: int | None, rank: int, batch: int, height: int, width: int, channels: int
) -> Form:
    size = [batch, channels, *(2, height, width)[-rank:]]
    return chosen(Data((batch, rank, rank + 1)), Given(size), align_corners=align_corners)


@choices(
    "DeformConv",
    lambda offset_group, groups: not offset_group or GROUPINGS[groups][0] % 2 == 0,
    **changed(WINDOW, rank=(2, Isolated(1)), pads=PADDINGS, kernel=("mixed", 1, 2)),
    groups=tuple(GROUPINGS),
    offset_group=(None, 2),
    bias=FLAG,
    mask=FLAG,
    batch=(1, 2),
)
def any_deform_conv(
    op: Op, groups: str, offset_group: int | None, bias: bool, mask: bool, batch: int, **geometry: Any
) -> Form:
    """Offsets are whole: between the last pixel and the next, the spec and its tests differ."""
    (image, kernel, counts, attributes), (channels, maps, group) = window(**geometry), GROUPINGS[groups]
    taps = (offset_group or 1) * math.prod(kernel)
    return chosen(
        Data((batch, channels, *image)),
        moderate((maps, channels // (group or 1), *kernel), 0.5),
        coordinates((batch, taps * len(kernel), *counts), 1.25, steps=1),
        B=strong((maps,), 4) if bias else None,
        mask=moderate((batch, taps, *counts), 1, low=0) if mask else None,
        group=group,
        offset_group=offset_group,
        **attributes,
    )
