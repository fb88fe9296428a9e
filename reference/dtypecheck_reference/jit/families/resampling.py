"""Lowers the operators that resize an image, one axis after another."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...dtypes import FLOAT32, INT64, STRING, Kind, part_of
from ...errors import InvalidInput
from ...limits import checked_shape
from ...shapes import axes_of
from .. import ir
from ..formulas import sampling
from ..ir import Tensor
from ..lowering import lowering

_NEAREST: dict[str, Callable[[Tensor], Tensor]] = {
    "round_prefer_floor": lambda position: ir.ceil(position - 0.5),
    "round_prefer_ceil": lambda position: ir.floor(position + 0.5),
    "floor": ir.floor,
    "ceil": ir.ceil,
}


class _ResizedAxis(NamedTuple):
    place: int
    extent: int
    size: int
    scale: float
    width: float  # the size, before it is made whole
    start: float
    end: float

    def positions(self, mode: str) -> Tensor:
        x, last = ir.indices([self.size])[0].double(), self.extent - 1.0
        if mode in ("align_corners", "tf_crop_and_resize") and self.size > 1:
            position = self.start * last + x * (self.end - self.start) * last / (self.size - 1.0)
        elif mode in ("align_corners", "tf_crop_and_resize") or (mode, self.size) == (
            "pytorch_half_pixel",
            1,
        ):
            position = x + (0.5 * (self.start + self.end) * last if mode == "tf_crop_and_resize" else 0.0)
        else:
            # What is added before scaling, and twice after it
            shifts = {
                "asymmetric": (0.0, 0.0, 0.0),
                "tf_half_pixel_for_nn": (0.5, 0.0, 0.0),
                "half_pixel": (0.5, 0.0, -0.5),
                "pytorch_half_pixel": (0.5, 0.0, -0.5),
                "half_pixel_symmetric": (0.5, self.extent / 2 * (1 - self.size / self.width), -0.5),
            }
            ir.require(mode in shifts, f"There is no coordinate_transformation_mode {mode!r}.")
            before, offset, after = shifts[mode]
            position = (x + before) / self.scale + offset + after
        return sampling.bounded(position).stored()

    def mapped(self, x: Tensor, element: Callable[[Callable[[Tensor], Tensor], Tensor], Tensor]) -> Tensor:
        """Maps `element(read, output)` along this axis. Merging the others lets a kernel serve every rank."""
        leading, trailing = x.shape[: self.place], x.shape[self.place + 1 :]
        lines = x.stored().reshape((math.prod(leading), x.shape[self.place], math.prod(trailing)))
        outer, output, inner = ir.indices((lines.shape[0], self.size, lines.shape[2]))
        y = element(lambda index: lines[outer, index, inner], output)
        return y.stored().reshape((*leading, self.size, *trailing))


def _axes(
    x: Tensor, places: Sequence[int], roi: list[float], scales: list[float], sizes: list[int], policy: str
) -> list[_ResizedAxis]:
    count, extents = len(places), [x.shape[place] for place in places]
    ir.require(
        len(set(places)) == count == len(scales or sizes) == len(roi) / 2 and not (scales and sizes),
        f"Either scales or sizes must have one value, and a roi two, for each of the axes {list(places)}.",
    )
    ir.require(
        all(map(math.isfinite, roi + scales)) and min(scales, default=1) > 0,
        "A scale or the roi is unusable.",
    )
    if scales:
        widths = [n * (roi[count + i] - roi[i]) * scales[i] for i, n in enumerate(extents)]
        sizes = list(ir.ints(ir.floor(ir.vector(widths, FLOAT32)).cast(INT64)))
    else:
        ir.require(
            all(n or not size for n, size in zip(extents, sizes, strict=True)), "An empty axis cannot grow."
        )
        ratios = [(size, n) if n else (1, 1) for size, n in zip(sizes, extents, strict=True)]
        if policy != "stretch":
            ir.require(
                policy in ("not_larger", "not_smaller"), f"There is no keep_aspect_ratio_policy {policy!r}."
            )
            ratios = [
                (min if policy == "not_larger" else max)(ratios, key=lambda pair: pair[0] / pair[1])
            ] * count
        scales = [new / old for new, old in ratios]
        widths = [n * new / old for n, (new, old) in zip(extents, ratios, strict=True)]
        sizes = [(2 * n * new + old) // (2 * old) for n, (new, old) in zip(extents, ratios, strict=True)]
    return list(map(_ResizedAxis, places, extents, sizes, scales, widths, roi[:count], roi[count:]))


@lowering("Resize", since=11)
def resize(
    x: Tensor,
    roi: Tensor | None = None,
    scales: Tensor | None = None,
    sizes: Tensor | None = None,
    *,
    mode: str,
    coordinate_transformation_mode: str = "asymmetric",
    nearest_mode: str = "floor",
    cubic_coeff_a: float = 0.0,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    antialias: int = 0,
    axes: Sequence[int] = (),
    keep_aspect_ratio_policy: str = "stretch",
) -> Tensor:
    if mode not in ("nearest", "linear", "cubic") or nearest_mode not in _NEAREST:
        raise InvalidInput(f"There is no mode {mode!r} with nearest_mode {nearest_mode!r}.")
    transformation, places = coordinate_transformation_mode, axes_of(axes or range(x.rank), x.rank)
    crops = transformation == "tf_crop_and_resize"
    region, factors, lengths = ([] if given is None else given.tolist() for given in (roi, scales, sizes))
    region = region if crops else [0.0] * len(places) + [1.0] * len(places)
    resized = _axes(x, places, region, factors, lengths, keep_aspect_ratio_policy)
    new = {axis.place: axis.size for axis in resized}
    shape = checked_shape([new.get(place, extent) for place, extent in enumerate(x.shape)])
    if 0 in shape:
        return Tensor.empty(shape, x.dtype)
    moving = {
        axis: axis.positions(transformation)
        for axis in sorted(resized, key=lambda axis: axis.scale)
        if (axis.size, axis.scale, axis.start, axis.end) != (axis.extent, 1, 0, 1)
        or transformation == "tf_half_pixel_for_nn"
    }

    def blended(image: Tensor) -> Tensor:
        for axis, position in moving.items():
            scale = min(axis.scale, 1.0) if antialias else 1.0
            taps = sampling.taps(position, cubic_coeff_a if mode == "cubic" else None, scale)
            image = _blended(image.double(), axis, *taps, bool(exclude_outside), scale < 1)
        return image

    if mode == "nearest":
        for axis, position in moving.items():
            x = _picked(x, axis, _NEAREST[nearest_mode](position))
    elif moving:
        x = sampling.interpolated(blended, x, ir.rint)
    if crops:
        for axis, position in moving.items():
            inside = ((position >= 0) & (position <= axis.extent - 1)).stored()
            x = inside.reshape([axis.size] + [1] * (x.rank - axis.place - 1)).select(
                x, _filler(extrapolation_value, x)
            )
    return x


def _picked(x: Tensor, axis: _ResizedAxis, position: Tensor) -> Tensor:
    chosen = sampling.clamped(position.cast(INT64), axis.extent).stored()
    return axis.mapped(x, lambda read, output: read(chosen[output]))


def _blended(
    x: Tensor, axis: _ResizedAxis, pixels: Tensor, weights: Tensor, excludes: bool, widened: bool
) -> Tensor:
    if excludes:
        weights = ir.where(pixels.is_below(axis.extent), weights, 0.0).stored()
    if excludes or widened:
        weights = (weights / ir.total(weights, [1])).stored()
    pixels = sampling.clamped(pixels, axis.extent).stored()

    def element(read: Callable[[Tensor], Tensor], output: Tensor) -> Tensor:
        return ir.sum_over(
            pixels.shape[1:], lambda tap: sampling.weighted(weights[output, tap], read(pixels[output, tap]))
        )

    return axis.mapped(x, element)


def _filler(value: float, like: Tensor) -> Tensor:
    if like.dtype.kind is Kind.COMPLEX:
        return Tensor.of(ir.vector([value, 0.0], part_of(like.dtype)).memory().view(like.dtype.numpy))
    return ir.as_tensor(0, STRING) if like.dtype is STRING else ir.as_tensor(value).cast(like.dtype)


@lowering("Resize", since=10)
@lowering("Upsample", since=7)
def upsample(x: Tensor, given: Tensor | None = None, *, mode: str, scales: Sequence[float] = ()) -> Tensor:
    factors = ir.vector(scales, FLOAT32) if given is None else given
    return resize(x, None, factors, mode="linear" if mode == "bilinear" else mode)


@lowering("Upsample")
def upsample_image(x: Tensor, *, height_scale: float, width_scale: float, mode: str) -> Tensor:
    return upsample(x, mode=mode, scales=(1.0, 1.0, height_scale, width_scale))
