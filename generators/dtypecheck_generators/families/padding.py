from __future__ import annotations

from typing import Any

from dtypecheck_reference.dtypes import FLOAT32, INT32

from ..recipes.choices import FLAG, Isolated, choices, chosen
from ..recipes.constrained import WideValues
from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.layouts import RANKS, SPELLINGS, SUBSETS, spelled, subset_of
from ..recipes.operands import Data, Given
from ..values.classes import Work

_PLANE = Data((7, 15))


@recipe("Pad", Work.MOVES, since=2)
def pad(op: Op) -> Forms:
    fill: dict[str, Any] = {"value": -1.5} if op.version < 11 else {"constant_value": WideValues(())}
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


# What is added before and after an axis of 4.
_MARGINS = {
    "both": (1, 2),
    "none": (0, 0),
    "before": (3, 0),
    "after": (0, 1),
    "crop": (-1, -1),
    "shift-right": (1, -1),
    "shift-left": (-2, 1),
    "longer": (5, 6),
    "pushed-out-right": (4, -4),
    "pushed-out-left": (-4, 2),
    "cropped-away": (-3, -1),
}
_KEEPS_NOTHING = ("pushed-out-right", "pushed-out-left", "cropped-away")
_SIDES = (*list(_MARGINS)[:-1], Isolated("cropped-away"))


def _has_source(mode: str | None, margin: str) -> bool:
    """A reflection longer than the axis is left open by most versions."""
    return mode in (None, "constant") or (
        margin not in _KEEPS_NOTHING and (mode, margin) != ("reflect", "longer")
    )


@choices(
    "Pad",
    lambda op, mode: mode != "wrap" or op.version >= 19,
    lambda mode, first: _has_source(mode, first),
    lambda mode, last: _has_source(mode, last),
    lambda mode, constant_value: mode in (None, "constant") or not constant_value,
    lambda rank, first: rank > 1 or first == "both",
    # onnx's checker refuses int32 axes that are constant.
    lambda op, axes, arrival: (
        op.version < 18 or op.input_type(3).dtype is not INT32 or (axes and arrival == "all-fed")
    ),
    first_rules=[lambda first, last: first == "both" and last in ("before", "shift-left")],
    mode=(None, "constant", "edge", "reflect", "wrap"),
    rank=(2, 1, 3, 4),
    first=_SIDES,
    last=_SIDES,
    constant_value=FLAG,
    axes=(None, *SPELLINGS),
)
def any_pad(
    op: Op, mode: str | None, rank: int, first: str, last: str, constant_value: bool, axes: str | None
) -> Form:
    """Two axes get margins. At rank 3 an axis lies between them, and at rank 4 one before and one after."""
    padded = {1: [0], 2: [0, 1], 3: [0, 2], 4: [1, 2]}[rank]
    margins = {padded[0]: _MARGINS[first], padded[-1]: _MARGINS[last]}
    listed = spelled(padded, rank, axes) if axes else list(range(rank))
    return chosen(
        Data(tuple(4 if axis in padded else 2 for axis in range(rank))),
        pads=[margins.get(axis % rank, (0, 0))[side] for side in (0, 1) for axis in listed],
        constant_value=WideValues(()) if constant_value else None,
        axes=listed if axes else None,
        mode=mode,
    )


@choices(
    "CenterCropPad",
    lambda axes, subset: axes or subset == "all",
    rank=RANKS,
    subset=SUBSETS,
    axes=(None, *SPELLINGS),
    growth=(1, 2, -1, -2),
    others=(0, 3, -1),
)
def any_center_crop_pad(op: Op, rank: int, subset: str, axes: str | None, growth: int, others: int) -> Form:
    shape, listed = (3, 6, 4, 5)[-rank:], spelled(subset_of(rank, subset), rank, axes or "ascending")
    wanted = [shape[axis] + (others if at else growth) for at, axis in enumerate(listed)]
    return chosen(Data(shape), Given(wanted), axes=listed if axes else None)
