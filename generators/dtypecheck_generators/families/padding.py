from __future__ import annotations

from typing import Any

from dtypecheck_reference.dtypes import FLOAT32, INT32

from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.operands import Data, Given
from ..recipes.picks import Telling
from ..values.classes import Work

_PLANE = Data((7, 15))


@recipe("Pad", Work.MOVES, since=2)
def pad(op: Op) -> Forms:
    fill: dict[str, Any] = {"value": -1.5} if op.version < 11 else {"constant_value": Telling(())}
    # onnx's checker refuses int32 axes that are constant. So they are fed, and stay out of the main
    # form of float32, the one type whose cases with them also turn every input into a constant.
    fed = op.version >= 18 and op.input_type(3).dtype is INT32
    with_axes = op.version >= 18 and not (fed and op.dtype is FLOAT32)
    yield Form("main", _PLANE, pads=[1, 2, 1, 0], axes=Given([1, 0], fed=fed) if with_axes else None, **fill)
    yield Form("zeros", Data((3, 1, 5)), pads=[0, 1, 2, 1, 1, 0])
    yield Form("edge", Data((3, 5)), pads=[1, 6, 3, 2], mode="edge")
    yield Form("reflect", Data((3, 5)), pads=[2, 1, 0, 3], mode="reflect")
    yield Form("wrap", Data((3, 5)), pads=[1, 2, 1, 4], mode="wrap", since=19)
    yield Form("crop", _PLANE, pads=[-1, 3, 1, -5], **fill)
    if op.dtype is not FLOAT32:
        return
    yield Form("from-empty", Data((0, 3)), pads=[1, 0, 2, 0], **fill)
    yield Form("negative-axes", Data((2, 3, 3)), pads=[2, 1], axes=Given([-2], fed=fed), **fill)
    yield Form("nothing-added", Data((3, 3)), pads=[0, 0, 0, 0], **fill)
    yield Form("to-empty", Data((3, 3)), pads=[-1, 0, -2, 1])
    yield Form("scalar", Data(()), pads=[], since=11)
    yield Form("edge-and-crop", Data((3, 5)), pads=[1, -2, -1, 2], mode="edge")
    yield Form("reflect-and-crop", Data((3, 7)), pads=[0, -1, 0, 2], mode="reflect")
    yield Form("reflect-twice", Data((2, 3)), pads=[0, 5, 0, 3], mode="reflect")
    yield Form("wrap-twice", Data((2, 3)), pads=[3, 7, 0, 4], mode="wrap", since=19)


@recipe("CenterCropPad", Work.MOVES)
def center_crop_pad(op: Op) -> Forms:
    yield Form("main", Data((3, 7, 9)), Given([3, 10, 6]))
    yield Form("even", Data((7, 5)), Given([3, 9]))
    yield Form("axes", Data((3, 4, 5)), Given([2, 4]), axes=[-1, 0])
    if op.dtype is FLOAT32:
        yield Form("to-empty", Data((3, 3)), Given([0, 3]))
    yield Form("from-empty", Data((0, 3)), Given([3, 3]))
