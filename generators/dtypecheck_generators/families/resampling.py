from __future__ import annotations

from typing import Any

from dtypecheck_reference.dtypes import BOOL, FLOAT32, STRING, Kind

from ..recipes.choices import SWITCH, Isolated, choices, chosen
from ..recipes.forms import EVERY_CLASS, Form, Forms, Op, recipe
from ..recipes.layouts import spelled
from ..recipes.operands import Data, Given
from ..values.classes import Work

_IMAGE = Data((1, 2, 4, 6))
_EVERY_BIT = ("edges",)


def _resizing(op: Op, name: str, x: Data = _IMAGE, /, **keywords: Any) -> Form:
    if op.version == 11:  # where these inputs are empty, not absent
        keywords = {"roi": [], "scales": []} | keywords
    return Form(name, x, **keywords)


def _transformed(name: str) -> dict[str, Any]:
    return {"coordinate_transformation_mode": name}


@recipe("Resize", Work.COMPUTES, since=11)
def resize(op: Op) -> Forms:
    """Powers of two keep positions exact, so ties and precision tell. Other scales keep clear of ties."""
    interpolates = op.dtype not in (BOOL, STRING)
    if op.input_type(1).dtype is FLOAT32:  # else the type of `roi` is all that is new
        yield from _nearest(op)
        if interpolates:
            yield from _interpolating(op)
    crop = _transformed("tf_crop_and_resize") | {"sizes": [1, 2, 3, 5]}
    inside, outside = [0, 0, 0.1, 0.27, 1, 1, 0.7, 0.9], [0, 0, -0.3, 0.27, 1, 1, 0.9, 1.4]
    yield _resizing(op, "crop", roi=inside, values=["ordinary"], **crop)
    if interpolates:
        yield _resizing(op, "crop-linear", roi=inside, mode="linear", **crop)
    if op.dtype is not STRING:
        yield _resizing(op, "crop-outside", roi=outside, extrapolation_value=7, values=["ordinary"], **crop)


def _nearest(op: Op) -> Forms:
    yield _resizing(op, "main", Data((1, 2, 5, 7)), scales=[1, 1, 2, 2])
    halving, wide = {"scales": [1, 1, 0.5, 0.5]}, Data((1, 3, 6, 10))
    settings: dict[str, tuple[Data, dict[str, Any]]] = {
        "ties-down": (wide, halving),
        "ties-up": (wide, halving | {"nearest_mode": "round_prefer_ceil"}),
        "floor": (_IMAGE, {"scales": [1, 1, 2, 4], "nearest_mode": "floor"} | _transformed("asymmetric")),
        "ceil": (_IMAGE, {"sizes": [1, 2, 6, 4], "nearest_mode": "ceil"}),
        "corners": (_IMAGE, {"sizes": [1, 2, 6, 4]} | _transformed("align_corners")),
        "one-row": (_IMAGE, {"sizes": [1, 2, 1, 18]} | _transformed("pytorch_half_pixel")),
        "1d": (Data((37,)), {"scales": [3]}),
        "every-axis": (Data((2, 3, 4)), {"scales": [2, 2, 0.5]}),
        "axes": (_IMAGE, {"axes": [-1, 2], "scales": [0.5, 2]}),
        "not-larger": (_IMAGE, {"axes": [2, 3], "sizes": [8, 17], "keep_aspect_ratio_policy": "not_larger"}),
        "not-smaller": (_IMAGE, {"axes": [2, 3], "sizes": [8, 5], "keep_aspect_ratio_policy": "not_smaller"}),
        "empty-batch": (Data((0, 2, 3, 3)), {"scales": [1, 1, 2, 2]}),
    }
    if op.version == 11:
        settings["tf-nearest"] = (
            wide,
            halving | {"nearest_mode": "floor"} | _transformed("tf_half_pixel_for_nn"),
        )
    yield from (_resizing(op, name, x, values=_EVERY_BIT, **more) for name, (x, more) in settings.items())


def _interpolating(op: Op) -> Forms:
    doubling, halving = {"scales": [1, 1, 2, 2]}, {"scales": [1, 1, 0.5, 0.5]}
    wide, uneven = Data((1, 2, 6, 10)), {"sizes": [1, 2, 7, 5]}
    classes = EVERY_CLASS if op.dtype.is_float else ("ordinary", "large", "offset")
    yield _resizing(op, "linear", mode="linear", values=classes, **doubling)
    if op.dtype.kind is Kind.COMPLEX:
        return
    linear: dict[str, tuple[Data, dict[str, Any]]] = {
        "sizes": (_IMAGE, uneven),
        "corners": (_IMAGE, uneven | _transformed("align_corners")),
        "antialias": (wide, halving | {"antialias": 1}),
    }
    cubic: dict[str, tuple[Data, dict[str, Any]]] = {"up": (_IMAGE, doubling)}
    if op.dtype.is_float:
        linear |= {
            "asymmetric": (_IMAGE, {"scales": [1, 1, 1.5, 0.5]} | _transformed("asymmetric")),
            "one-row": (_IMAGE, {"sizes": [1, 2, 1, 9]} | _transformed("pytorch_half_pixel")),
            "fractional-size": (_IMAGE, {"scales": [1, 1, 1.3, 0.6]}),
            "3d": (Data((1, 1, 2, 3, 4)), {"scales": [1, 1, 2, 2, 0.5]}),
            "antialias-sizes": (wide, {"sizes": [1, 2, 4, 3], "antialias": 1, "exclude_outside": 1}),
        }
        cubic |= {
            "sizes": (_IMAGE, uneven | _transformed("align_corners")),
            "coefficient": (_IMAGE, doubling | {"cubic_coeff_a": -0.5}),
            "exclude-outside": (_IMAGE, doubling | {"exclude_outside": 1}),
            "antialias": (wide, halving | {"antialias": 1}),
        }
    linear["channels-last"] = (Data((1, 3, 4, 5)), {"scales": [1, 2, 2, 1]})
    if op.version >= 19:
        linear["symmetric"] = (_IMAGE, {"scales": [1, 1, 1.3, 0.6]} | _transformed("half_pixel_symmetric"))
    for mode, settings in (("linear", linear), ("cubic", cubic)):
        for name, (x, more) in settings.items():
            # Unsigned values keep clear of zero, which a cubic would overshoot.
            image = x if op.dtype.is_signed else Data(x.shape, low=9)
            yield _resizing(op, f"{mode}-{name}", image, mode=mode, **more)


@recipe("Resize", Work.MOVES, since=10)
@recipe("Upsample", Work.MOVES, since=7)
def upsample(op: Op) -> Forms:
    yield Form("main", Data((1, 2, 5, 7)), scales=Given([1.0, 1.0, 2.0, 3.0]))
    yield Form("1d", Data((37,)), scales=[2.0], mode="nearest")
    yield Form("every-axis", Data((2, 1, 3)), scales=[2.0, 3.0, 2.0])
    yield Form("empty-batch", Data((0, 2, 3, 3)), scales=[1.0, 1.0, 2.0, 2.0])
    if op.dtype.is_float:
        yield Form("linear", _IMAGE, scales=[1.0, 1.0, 2.0, 2.0], mode="linear", values=["ordinary"])


# Each layout has a shape, and the two axes that get the factors.
_LAYOUTS = {
    "nchw": ((1, 2, 4, 8), [2, 3]),
    "batch": ((2, 1, 8, 4), [2, 3]),
    "nhwc": ((1, 4, 8, 3), [1, 2]),
    "matrix": ((4, 8), [0, 1]),
    "volume": ((1, 1, 4, 2, 8), [2, 4]),
    "chw": ((2, 4, 8), [1, 2]),
}
_FACTORS = (2, 1, 0.5, 0.25, 0.75, 1.5, 3, 1.3)
_CROPPING = "tf_crop_and_resize"


@choices(
    "Resize",
    lambda op, mode: mode is None or op.dtype.is_float or (mode == "linear" and op.dtype.is_integer),
    lambda op, coordinates: coordinates != "half_pixel_symmetric" or op.version >= 19,
    lambda op, coordinates: coordinates != _CROPPING or op.dtype is not STRING,
    lambda op, by: by in ("scales", "sizes") or op.version >= 18,
    lambda mode, nearest_mode: not (mode and nearest_mode),
    lambda mode, cubic_coeff_a: mode == "cubic" or not cubic_coeff_a,
    lambda mode, exclude_outside, antialias: mode == "cubic" or antialias or not exclude_outside,
    lambda mode, antialias, width: not antialias or (mode and width < 1),
    lambda mode, layout: mode != "cubic" or layout in ("nchw", "batch", "matrix"),
    lambda by, axes: by in ("scales", "sizes") or axes,
    lambda coordinates, extrapolation_value: coordinates == _CROPPING or not extrapolation_value,
    # The spec and its tests differ on the lengths that these two modes use, unless they are whole and stated.
    lambda coordinates, by: coordinates != _CROPPING or by == "sizes",
    lambda coordinates, by, height, width: (
        coordinates != "align_corners" or by == "sizes" or (by == "scales" and 1.3 not in (height, width))
    ),
    lambda coordinates, antialias: coordinates != _CROPPING or not antialias,
    first_rules=[
        lambda layout: layout == "nchw",
        lambda height, width: height in (2, 1, 0.25) and width in (2, 0.5, 1.3),
        lambda coordinates, by, width: (
            coordinates != "half_pixel_symmetric" or (by, width) == ("scales", 1.3)
        ),
        lambda coordinates, by, height: (
            coordinates != "pytorch_half_pixel" or (by, height) == ("sizes", 0.25)
        ),
        lambda nearest_mode, coordinates, by: not nearest_mode or (coordinates, by) == (None, "scales"),
        lambda nearest_mode, height, width: not nearest_mode or (height, width) == (2, 0.5),
        lambda cubic_coeff_a, coordinates, width: not cubic_coeff_a or (coordinates, width) == (None, 2),
        lambda cubic_coeff_a, height, by: not cubic_coeff_a or (height, by) == (1, "scales"),
        lambda exclude_outside, height, cubic_coeff_a: (
            not exclude_outside or (height, cubic_coeff_a) == (1, None)
        ),
        lambda op, exclude_outside, mode: not exclude_outside or mode == "linear" or op.version < 18,
        lambda coordinates, mode: coordinates != "half_pixel_symmetric" or mode is None,
        lambda antialias, by: not antialias or by == "scales",
    ],
    is_rich=True,
    mode=(None, "linear", "cubic"),
    coordinates=(
        None,
        "asymmetric",
        "align_corners",
        "pytorch_half_pixel",
        "half_pixel_symmetric",
        _CROPPING,
    ),
    by=("scales", "sizes", "not_larger", "not_smaller"),
    layout=tuple(_LAYOUTS),
    height=_FACTORS,
    width=_FACTORS,
    axes=(None, "ascending", "descending", Isolated("negative")),
    nearest_mode=(None, "round_prefer_ceil", "floor", "ceil"),
    cubic_coeff_a=(None, -0.5, -4.0),
    exclude_outside=SWITCH,
    antialias=SWITCH,
    extrapolation_value=(None, 9.0),
)
def any_resize(
    op: Op,
    coordinates: str | None,
    by: str,
    layout: str,
    height: float,
    width: float,
    axes: str | None,
    **keywords: Any,
) -> Form:
    shape, resized = _LAYOUTS[layout]
    rank = len(shape)
    listed = spelled(resized, rank, axes) if axes else list(range(rank))

    def per_axis(first: float, second: float, other: float) -> list[float]:
        return [{resized[0]: first, resized[1]: second}.get(axis % rank, other) for axis in listed]

    factors = per_axis(height, width, 1)
    if by == "scales":
        keywords["scales"] = factors
    else:
        keywords["sizes"] = [int(shape[axis] * factor) for axis, factor in zip(listed, factors, strict=True)]
        keywords["keep_aspect_ratio_policy"] = None if by == "sizes" else by
    if coordinates == _CROPPING:
        keywords["roi"] = per_axis(0.125, -0.375, 0) + per_axis(0.8125, 0.9375, 1)
    return chosen(
        Data(shape), axes=listed if axes else None, coordinate_transformation_mode=coordinates, **keywords
    )


@choices("Upsample", layout=tuple(_LAYOUTS), height=(2, 1, 3), width=(2, 1, 4), mode=(None, "nearest"))
def any_upsample(op: Op, layout: str, height: int, width: int, mode: str | None) -> Form:
    shape, resized = _LAYOUTS[layout]
    scales = [{resized[0]: height, resized[1]: width}.get(axis, 1) for axis in range(len(shape))]
    return chosen(Data(shape), scales=scales, mode=mode)
