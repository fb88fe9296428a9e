from __future__ import annotations

import math
from typing import Any

from dtypecheck_reference.dtypes import BOOL, STRING

from ..recipes.choices import FLAG, changed, choices, chosen
from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.layers import moderate, strong
from ..recipes.operands import Data, Given
from ..recipes.spatial import geometries
from ..recipes.windows import GROUPINGS, PADDINGS, WINDOW, WINDOW_FIRST_RULES, window
from ..values.classes import Work


@recipe("Conv", Work.COMPUTES)
def conv(op: Op) -> Forms:
    yield Form("main", Data((2, 2, 5, 6)), Data((3, 2, 2, 2)), Data((3,)))
    for name, image, kernel, attributes in geometries():
        yield Form(name, Data((1, 2, *image)), Data((3, 2, *kernel)), kernel_shape=kernel, **attributes)
    yield Form("groups", Data((2, 4, 4, 5)), Data((6, 2, 2, 3)), Data((6,)), group=2)
    yield Form(
        "depthwise", Data((1, 17, 5, 5)), Data((17, 1, 3, 3)), Data((17,)), group=17, pads=[1, 1, 1, 1]
    )
    yield Form("many-channels", Data((1, 16, 4, 4)), Data((19, 16, 3, 3), fed=False), Data((19,), fed=False))
    yield Form("empty-batch", Data((0, 2, 4, 4)), Data((3, 2, 2, 2)))


@recipe("ConvTranspose", Work.COMPUTES)
def conv_transpose(op: Op) -> Forms:
    yield Form("main", Data((2, 2, 3, 4)), Data((2, 3, 2, 2)), Data((3,)))
    x, w = Data((1, 2, 3, 4)), Data((2, 3, 3, 3))
    doubling: dict[str, Any] = {"strides": [2, 2]}
    settings: dict[str, dict[str, Any]] = {
        "pads": {"pads": [1, 0, 2, 1], "kernel_shape": [3, 3]},
        "strides": {"strides": [2, 4]},
        "dilations": {"dilations": [2, 3], "pads": [1, 1, 1, 1]},
        "output-padding": {"output_padding": [1, 0], "pads": [1, 1, 0, 1], **doubling},
        "output-shape": {"output_shape": [5, 7], **doubling},
        "valid": {"auto_pad": "VALID", **doubling},
        "same-upper": {"auto_pad": "SAME_UPPER"},
        "same-lower": {"auto_pad": "SAME_LOWER"},
    }
    yield from (Form(name, x, w, **attributes) for name, attributes in settings.items())
    yield Form("same-upper-strides", x, w, auto_pad="SAME_UPPER", since=11, **doubling)
    yield Form("same-lower-strides", x, w, auto_pad="SAME_LOWER", since=11, **doubling)
    yield Form("output-shape-uneven", x, w, output_shape=[6, 8], since=11, **doubling)
    yield Form("1d", Data((1, 2, 19)), Data((2, 2, 3)), Data((2,)), strides=[2])
    yield Form("3d", Data((1, 2, 2, 3, 2)), Data((2, 2, 2, 2, 3)), strides=[1, 2, 1])
    yield Form("groups", Data((2, 4, 3, 3)), Data((4, 3, 2, 2)), Data((6,)), group=2)
    yield Form("many-channels", Data((1, 16, 2, 2)), Data((16, 17, 2, 2), fed=False), **doubling)
    yield Form("empty-batch", Data((0, 2, 3, 4)), w)


def _folding(
    name: str, image: tuple[int, ...], block: tuple[int, ...], count: int, batch: int = 1, **more: Any
) -> Form:
    return Form(name, Data((batch, 2 * math.prod(block), count)), Given(image), Given(block), **more)


@recipe("Col2Im", Work.COMPUTES)
def col2im(op: Op) -> Forms:
    """Bools and strings cannot be added up, so their blocks tile the image."""
    adds = op.dtype not in (BOOL, STRING)
    if adds:
        yield _folding("main", (5, 7), (2, 2), 18, strides=[2, 1], pads=[1, 0, 0, 0])
    yield _folding("tiles", (6, 9), (2, 3), 9, strides=[2, 3], values=["mixed", "edges", "full"])
    yield _folding("pads", (3, 5), (2, 3), 4, strides=[2, 3], pads=[1, 0, 0, 1])
    yield _folding("dilations", (4, 6), (2, 2), 6, dilations=[2, 3])
    yield _folding("3d", (2, 4, 3), (2, 2, 1), 6, batch=2, strides=[2, 2, 1])
    yield _folding("empty-batch", (2, 2), (2, 2), 1, batch=0)
    if adds:
        yield _folding("overlaps", (4, 5), (2, 3), 9)
    if op.dtype is not STRING:
        yield _folding("gaps", (5, 6), (2, 2), 4, strides=[3, 3])


_LAYER: dict[str, Any] = {"groups": tuple(GROUPINGS), "bias": FLAG, "stated_kernel": FLAG, "batch": (1, 2)}


@choices(
    "Conv",
    first_rules=[*WINDOW_FIRST_RULES],
    is_rich=True,
    **changed(WINDOW, pads=(*WINDOW["pads"], "wide")),
    **_LAYER,
)
def any_conv(op: Op, groups: str, bias: bool, stated_kernel: bool, batch: int, **geometry: Any) -> Form:
    (image, kernel, _, attributes), (channels, maps, group) = window(**geometry), GROUPINGS[groups]
    x, w = Data((batch, channels, *image)), moderate((maps, channels // (group or 1), *kernel), 0.5)
    return chosen(
        x,
        w,
        B=strong((maps,)) if bias else None,
        group=group,
        kernel_shape=kernel if stated_kernel else None,
        **attributes,
    )


@choices(
    "ConvTranspose",
    lambda output_padding, strides: not output_padding or strides,
    lambda output_padding, pads: not output_padding or pads not in ("SAME_UPPER", "SAME_LOWER"),
    lambda cropped_by, pads: cropped_by is None or pads != "VALID",
    lambda cropped_by, kernel: not cropped_by or kernel != 1,
    lambda cropped_by, fit: not cropped_by or fit != "once",
    lambda cropped_by, strides, kernel: cropped_by != 2 or strides in (2, 3) or kernel == 3,
    lambda pads, fit: pads != "uneven" or fit != "once",  # nothing would be left
    # Otherwise SAME would need a negative padding, which the spec does not place.
    lambda pads, kernel, strides: (
        pads not in ("SAME_UPPER", "SAME_LOWER")
        or not strides
        or kernel == 3
        or (kernel != 1 and strides == 2)
    ),
    first_rules=[
        lambda kernel, fit: (kernel, fit) == (3, "roomy"),
        lambda pads, cropped_by: not pads or cropped_by is None,
    ],
    is_rich=True,
    **changed(WINDOW, fit=("roomy", "once")),
    **_LAYER,
    output_padding=FLAG,
    cropped_by=(None, 0, 1, 2),
)
def any_conv_transpose(
    op: Op,
    groups: str,
    bias: bool,
    stated_kernel: bool,
    batch: int,
    output_padding: bool,
    cropped_by: int | None,
    **geometry: Any,
) -> Form:
    """`cropped_by` is how much smaller than the whole result an `output_shape` is."""
    (_, kernel, counts, attributes), (channels, maps, group) = window(**geometry), GROUPINGS[groups]
    steps, gaps = (attributes[name] or (1,) * len(kernel) for name in ("strides", "dilations"))
    extra = [(step - 1) * output_padding for step in steps]
    whole = [
        step * (count - 1) + more + (taps - 1) * gap + 1
        for count, taps, step, gap, more in zip(counts, kernel, steps, gaps, extra, strict=True)
    ]
    return chosen(
        Data((batch, channels, *counts)),
        moderate((channels, maps // (group or 1), *kernel), 0.5),
        B=strong((maps,)) if bias else None,
        group=group,
        kernel_shape=kernel if stated_kernel else None,
        output_padding=extra if output_padding else None,
        output_shape=None if cropped_by is None else [extent - cropped_by for extent in whole],
        **attributes,
    )


@choices(
    "Col2Im",
    partners=lambda op: op.dtype not in (BOOL, STRING),
    **changed(WINDOW, rank=(2, 3), pads=(*PADDINGS, "wide")),
    batch=(1, 2),
    channels=(2, 1),
)
def any_col2im(op: Op, batch: int, channels: int, **geometry: Any) -> Form:
    image, block, counts, attributes = window(**geometry)
    columns = Data((batch, channels * math.prod(block), math.prod(counts)))
    return chosen(columns, Given(image), Given(block), **attributes)
