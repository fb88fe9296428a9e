"""Implements the resizing of an image, under each reading of the spec."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...allowed import Allowance, Reason, carry
from ...allowed.rounding import widened
from ...dtypes import FLOAT32, Array, dtype_of
from ...errors import InvalidInput
from ...graphs.loading import Node
from ...limits import checked_shape
from ...shapes import axes_of
from ..combinators.readings import or_if_different
from ..evaluation import Scope
from ..operators import Family, ints
from ..spatial.resize_geometry import CROPPING, ResizedAxis, by_scale, by_sizes
from ..spatial.resizing import NEAREST_MODES, ResizeMethod, resized
from ..spatial.sampling import ACCURACY, narrowest

family = Family("resampling")

_TESTED = 19  # the version of ONNX's tests, which keep a given scale, and align a lone output with the start


@family.operator(
    "Resize",
    f"nearest: exact, either pixel where rounding decides; else {ACCURACY}",
    since=11,
    unspecified="whether the scale is the ratio of the lengths, "
    "with keep_aspect_ratio_policy or before version 19; "
    "whether align_corners takes the length that `scales` give before it is rounded down; "
    "before version 19, where align_corners puts a lone output; an infinity or NaN next to the sample; "
    "how an integer is rounded, or computed; whether a `roi` shrinks the shape that `scales` give; "
    "an extent that rounding decides",
    sized_by=(1, 2, 3),
)
def resize(
    x: Allowance,
    roi: Array | None = None,
    scales: Array | None = None,
    sizes: Array | None = None,
    *,
    node: Node,
    scope: Scope,
    axes: Sequence[int] = (),
    keep_aspect_ratio_policy: str = "stretch",
    **attributes: Any,
) -> Allowance:
    method = ResizeMethod(**attributes)
    chosen = axes_of(axes or range(len(x.shape)), len(x.shape))
    extents = [x.shape[axis] for axis in chosen]
    factors, lengths = ([] if given is None else given.reshape(-1).tolist() for given in (scales, sizes))
    if sorted((len(factors), len(lengths))) != [0, len(set(chosen))] or len(set(chosen)) < len(chosen):
        raise InvalidInput(f"Either scales or sizes must have one value for each of the axes {list(chosen)}.")
    limits, dtype = [[0.0, 1.0]] * len(chosen), FLOAT32
    if method.coordinate_transformation_mode == CROPPING:
        if roi is None or roi.size != 2 * len(chosen) or not np.isfinite(widened(roi)).all():
            raise InvalidInput(f"{CROPPING} needs a roi of {2 * len(chosen)} finite values.")
        limits, dtype = widened(roi).reshape(2, -1).T.tolist(), narrowest(dtype, dtype_of(roi))
    if lengths:
        stretches = by_sizes(extents, ints(lengths), keep_aspect_ratio_policy)
    else:
        stretches = list(map(by_scale, extents, factors, (end - start for start, end in limits)))

    def placed(stretches: Iterable[ResizedAxis]) -> dict[int, ResizedAxis]:
        rows = zip(chosen, stretches, limits, strict=True)
        return {axis: replace(one, start=start, end=end, dtype=dtype) for axis, one, (start, end) in rows}

    def reading(stretches: Iterable[ResizedAxis]) -> Allowance:
        cropped = placed(stretches)
        y = resized(x, cropped, method, scope.bounded)
        if scope.bounded and (lengths or node.version < _TESTED):
            y = _or_by_lengths(y, x, cropped, method)
        if scope.bounded and node.version < _TESTED:
            y = _or_unaligned(y, x, cropped, method)
        return _or_aligned_to_width(y, x, cropped, method) if scope.bounded and factors else y

    y = _in_each_size(reading, stretches)
    if factors and any(
        end - start != 1 for start, end in limits
    ):  # shape inference takes no account of `roi`
        y = _in_each_size(reading, list(map(by_scale, extents, factors)), y, Reason.CONTRADICTION)
    return y


def _in_each_size(
    reading: Callable[[Sequence[ResizedAxis]], Allowance],
    stretches: Sequence[ResizedAxis],
    usual: Allowance | None = None,
    reason: Reason = Reason.ILL_CONDITIONED,
) -> Allowance:
    """Gives a reading for each way to round the extents. All of them are added to `usual`, if it is given."""
    results = map(reading, itertools.product(*(stretch.roundings() for stretch in stretches)))
    y = usual or next(results)
    for other in results:
        y = or_if_different(y, other, reason)
    return y


def _or_by_lengths(
    y: Allowance, x: Allowance, stretches: Mapping[int, ResizedAxis], method: ResizeMethod
) -> Allowance:
    others = {axis: stretch.by_lengths() for axis, stretch in stretches.items()}
    transformation = method.coordinate_transformation_mode
    uses_scale = method.antialias or transformation not in ("align_corners", CROPPING)
    if others == stretches or not uses_scale or transformation == "half_pixel_symmetric":
        return y
    return or_if_different(y, resized(x, others, method, True), Reason.CONTRADICTION)


def _or_aligned_to_width(
    y: Allowance, x: Allowance, stretches: Mapping[int, ResizedAxis], method: ResizeMethod
) -> Allowance:
    """Before onnx 1.24, its tests took the text's `length_resized` for the input's length times the scale."""
    others = {
        axis: replace(one, aligns_width=one.is_rounded and one.size > 1) for axis, one in stretches.items()
    }
    if method.coordinate_transformation_mode != "align_corners" or others == stretches:
        return y
    return or_if_different(y, resized(x, others, method, True), Reason.CONTRADICTION)


def _or_unaligned(
    y: Allowance, x: Allowance, stretches: Mapping[int, ResizedAxis], method: ResizeMethod
) -> Allowance:
    """For a lone output, the formula of align_corners divides 0 by 0."""
    is_lone = any(stretch.size == 1 < stretch.extent for stretch in stretches.values())
    if method.coordinate_transformation_mode != "align_corners" or not is_lone:
        return y
    centred = {axis: replace(stretch, is_centred=True) for axis, stretch in stretches.items()}
    y = y.or_else(resized(x, centred, method, True), Reason.DIVISION_BY_ZERO)
    return y.or_else(np.nan, Reason.DIVISION_BY_ZERO, y.dtype.is_float and method.mode != "nearest")


_EARLY = (
    "but for nearest with whole scales, the positions: "
    "asymmetric, half_pixel or align_corners, rounded in any way"
)


@family.operator("Resize", "nearest: exact", since=10, unspecified=_EARLY)
@family.operator("Upsample", "nearest: exact", since=7, unspecified=_EARLY, sized_by=(1,))
def upsample(
    x: Allowance,
    given: Array | None = None,
    *,
    mode: str,
    scope: Scope,
    scales: Sequence[float] = (),
    window: Sequence[tuple[int, int, int]] = (),
) -> Allowance:
    factors = scales if given is None else given.reshape(-1).tolist()
    if len(factors) != len(x.shape):
        raise InvalidInput(f"The scales {list(factors)} do not fit rank {len(x.shape)}.")
    stretches = dict(enumerate(map(by_scale, x.shape, factors)))
    if all(factor == 1 or (mode == "nearest" and factor % 1 == 0) for factor in factors):
        if window:
            return resized(x, stretches, ResizeMethod("nearest", window=window), bounded=False)
        checked_shape([stretch.size for stretch in stretches.values()])
        for axis, factor in enumerate(factors):
            x = carry(functools.partial(np.repeat, repeats=int(factor), axis=axis), x)
        return x
    usual = ResizeMethod("linear" if mode == "bilinear" else mode, window=window)

    def reading(sized: Sequence[ResizedAxis]) -> Allowance:
        axes = dict(enumerate(sized))
        y = resized(x, axes, usual, scope.bounded)
        for method in _early_methods(usual) if scope.bounded else ():
            other = _or_by_lengths(resized(x, axes, method, True), x, axes, method)
            y = or_if_different(y, other, Reason.NOT_STATED)
        return y

    return _in_each_size(reading, list(stretches.values()))


def _early_methods(usual: ResizeMethod) -> list[ResizeMethod]:
    """Returns the methods that later versions offer as attributes."""
    methods = [usual]
    if usual.mode == "nearest":
        methods = [replace(usual, nearest_mode=name) for name in NEAREST_MODES] + [
            replace(usual, shrinking_mode="ceil")
        ]
    transformations = ("asymmetric", "half_pixel", "pytorch_half_pixel", "align_corners")
    return [replace(one, coordinate_transformation_mode=name) for name in transformations for one in methods]


@family.operator("Upsample", "nearest: exact", unspecified=_EARLY)
def upsample_image(
    x: Allowance, *, height_scale: float, width_scale: float, mode: str, scope: Scope
) -> Allowance:
    return upsample(x, mode=mode, scope=scope, scales=(1.0, 1.0, height_scale, width_scale))
