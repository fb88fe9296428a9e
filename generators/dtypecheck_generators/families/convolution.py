from __future__ import annotations

import math
from typing import Any

from dtypecheck_reference.dtypes import BOOL, STRING

from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.operands import Data, Given
from ..recipes.spatial import geometries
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
