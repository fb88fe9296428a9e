"""Resizing an image, one axis after another."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...allowed import Allowance, Real, Reason, carry
from ...allowed.rounding import widened
from ...dtypes import FLOAT32, STRING, Array, DType, Kind, dtype_of
from ...errors import InvalidInput, InvalidModel
from ...limits import checked_shape
from ...shapes import axes_of
from ..conversion import convert
from ..evaluation import Scope
from ..openings import either, open_shape
from ..operators import ints, operator
from ..resizing import CROPPING, Stretch, by_scale, by_sizes
from ..sampling import (
    ACCURACY,
    LINEAR,
    LOST,
    Filter,
    Taps,
    cubic,
    edge_outside,
    interpolated,
    moved_inside,
    narrowest,
)

_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda position: np.ceil(position - 0.5),
    "round_prefer_ceil": lambda position: np.floor(position + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


@dataclass(frozen=True)
class _Method:
    mode: str
    coordinate_transformation_mode: str = "asymmetric"
    nearest_mode: str = "floor"
    cubic_coeff_a: float = 0.0
    exclude_outside: int = 0
    antialias: int = 0
    extrapolation_value: float = 0.0

    def __post_init__(self) -> None:
        if self.mode not in ("nearest", "linear", "cubic") or self.nearest_mode not in _ROUNDINGS:
            raise InvalidModel(f"There is no mode {self.mode!r} with nearest_mode {self.nearest_mode!r}.")

    @property
    def filter(self) -> Filter:
        return cubic(self.cubic_coeff_a) if self.mode == "cubic" else LINEAR

    def taps(self, stretch: Stretch, like: Real) -> Taps:
        shrinks = self.antialias and stretch.scale < 1
        shape = self.filter.widened(stretch.scale) if shrinks else self.filter
        positions = stretch.positions(self.coordinate_transformation_mode)
        if shape is LINEAR:
            positions = moved_inside(positions, stretch.extent, shape, edge_outside)
        taps = Taps.at(positions, shape, like)
        if self.exclude_outside:
            return taps.normalised((taps.indices[0] >= 0) & (taps.indices[0] < stretch.extent))
        return taps.normalised(True) if shrinks else taps


@operator(
    "Resize",
    f"nearest: exact, either pixel where rounding decides; else {ACCURACY}",
    since=11,
    unspecified="positions that depend on whether a fractional output length is rounded first; "
    "an infinity or NaN next to the sample; how an integer is rounded, or computed; "
    "align_corners to one element; the shape, if `scales` meets a `roi` or rounding decides it",
)
def resize(
    x: Allowance,
    roi: Array | None = None,
    scales: Array | None = None,
    sizes: Array | None = None,
    *,
    scope: Scope,
    axes: Sequence[int] = (),
    keep_aspect_ratio_policy: str = "stretch",
    **attributes: Any,
) -> Allowance:
    method = _Method(**attributes)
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
    rows = zip(chosen, stretches, limits, strict=True)
    cropped = {
        axis: replace(stretch, start=start, end=end, dtype=dtype) for axis, stretch, (start, end) in rows
    }
    return _resized(x, cropped, method, scope.bounded)


_EARLY = "no positions are given, so everything but nearest with whole scales"


@operator("Resize", "nearest: exact", since=10, unspecified=_EARLY)
@operator("Upsample", "nearest: exact", since=7, unspecified=_EARLY)
def upsample(
    x: Allowance, given: Array | None = None, *, mode: str, scope: Scope, scales: Sequence[float] = ()
) -> Allowance:
    factors = scales if given is None else given.reshape(-1).tolist()
    if len(factors) != len(x.shape):
        raise InvalidInput(f"The scales {list(factors)} do not fit rank {len(x.shape)}.")
    stretches = dict(enumerate(map(by_scale, x.shape, factors)))
    if all(factor == 1 or (mode == "nearest" and factor % 1 == 0) for factor in factors):
        checked_shape([stretch.size for stretch in stretches.values()])
        for axis, factor in enumerate(factors):
            x = carry(functools.partial(np.repeat, repeats=int(factor), axis=axis), x)
        return x
    y = _resized(x, stretches, _Method("linear" if mode == "bilinear" else mode), scope.bounded)
    return y.unspecified(True, Reason.NOT_STATED)


@operator("Upsample", "nearest: exact", unspecified=_EARLY)
def upsample_image(
    x: Allowance, *, height_scale: float, width_scale: float, mode: str, scope: Scope
) -> Allowance:
    return upsample(x, mode=mode, scope=scope, scales=(1.0, 1.0, height_scale, width_scale))


def _resized(x: Allowance, stretches: Mapping[int, Stretch], method: _Method, bounded: bool) -> Allowance:
    transformation = method.coordinate_transformation_mode
    shape = checked_shape(
        [stretches[axis].size if axis in stretches else n for axis, n in enumerate(x.shape)]
    )
    doubt = max((stretch.doubt for stretch in stretches.values()), default=Reason.NONE)
    if 0 in shape:
        return open_shape(Allowance(np.empty(shape, x.value.dtype)), doubt)
    changed = (axis for axis in stretches if not stretches[axis].is_identity(transformation))
    moving = {axis: stretches[axis] for axis in sorted(changed, key=lambda axis: stretches[axis].scale)}
    y = x
    if method.mode == "nearest":
        for axis, stretch in moving.items():
            y = _nearest(y, axis, stretch, method, bounded)
    elif moving:
        y = interpolated(lambda image: _weighted(image, moving, method), x, bounded, np.rint, len(moving))
    for axis, stretch in moving.items():
        if (codes := _doubts(stretch, method)).any():
            y = y.inheriting(_on_axis(codes, axis, y))
    if transformation == CROPPING:
        y = _extrapolated(y, moving, method.extrapolation_value)
    return open_shape(y, doubt)


def _on_axis(values: Array, axis: int, like: Allowance) -> Array:
    return values.reshape((-1,) + (1,) * (len(like.shape) - axis - 1))


def _chosen(position: Array, stretch: Stretch, method: _Method) -> Array:
    return edge_outside(_ROUNDINGS[method.nearest_mode](position), stretch.extent).astype(np.int64)


def _nearest(x: Allowance, axis: int, stretch: Stretch, method: _Method, bounded: bool) -> Allowance:
    def taken(indices: Array) -> Allowance:
        return carry(lambda part: part.take(indices, axis), x)

    position, slip = stretch.positions(method.coordinate_transformation_mode)
    usual = _chosen(position, stretch, method)
    y = taken(usual)
    for other in (_chosen(position + step, stretch, method) for step in (-slip, slip) if bounded):
        if (other != usual).any():
            y = either(y, taken(other), _on_axis(other != usual, axis, y))
    return y


def _weighted(x: Real, stretches: Mapping[int, Stretch], method: _Method) -> Real:
    x = _with_wild_neighbours(x, stretches, int(method.filter.radius))
    for axis, stretch in stretches.items():
        taps = method.taps(stretch, x)
        checked_shape([*taps.weights.shape, x.value.size // stretch.extent])
        pixels = x.swapaxes(0, axis)[edge_outside(taps.indices[0], stretch.extent)]
        x = taps.mix(pixels).swapaxes(0, axis)
    return x


def _with_wild_neighbours(x: Real, stretches: Mapping[int, Stretch], radius: int) -> Real:
    """A runtime may also interpolate along an image's axis that keeps its size, with weights of zero."""
    if not x.bounded or not (wild := ~np.isfinite(x.value)).any():
        return x
    for axis in set(range(max(min(x.ndim - 2, 2), 0), x.ndim)) - set(stretches):
        own = np.arange(x.shape[axis], dtype=np.int64)
        wild = np.any([wild.take(own + step, axis, mode="clip") for step in range(-radius, radius + 1)], 0)
    return x.unspecified(wild, Reason.ILL_CONDITIONED)


def _doubts(stretch: Stretch, method: _Method) -> Array:
    """Reason codes along the axis."""
    transformation = method.coordinate_transformation_mode
    (position, slip), other = stretch.positions(transformation), stretch.by_lengths(transformation)
    differs = np.abs(other - position) > slip
    if method.mode == "nearest":
        differs &= _chosen(other, stretch, method) != _chosen(position, stretch, method)
    elif method.antialias and stretch.scale < 1:
        differs |= abs(stretch.size - stretch.width) > stretch.width * 2.0**-FLOAT32.precision
    codes = np.where(differs, Reason.CONTRADICTION, np.where(slip > LOST, Reason.ILL_CONDITIONED, 0))
    if transformation == "align_corners" and stretch.size == 1 < stretch.extent:
        codes[:] = Reason.DIVISION_BY_ZERO
    return codes.astype(np.uint8)


def _extrapolated(y: Allowance, stretches: Mapping[int, Stretch], value: float) -> Allowance:
    outside: Array = np.zeros((), np.bool_)
    doubtful = outside
    for axis, stretch in stretches.items():
        position, slip = stretch.positions(CROPPING)
        readings = np.stack([position, position - slip, position + slip])
        beyond = (readings < 0) | (readings > stretch.extent - 1)
        outside = outside | _on_axis(beyond[0], axis, y)
        doubtful = doubtful | _on_axis((beyond != beyond[0]).any(0), axis, y)
    if outside.any():
        y = carry(lambda *parts: np.where(outside, parts[0], parts[1]), _filler(value, y.dtype), y)
    return y.unspecified(doubtful, Reason.TIE)


def _filler(value: float, dtype: DType) -> Allowance:
    if dtype is STRING:
        return Allowance(np.array("", object)).unspecified(True, Reason.NOT_STATED)
    if dtype.kind is Kind.COMPLEX:
        return Allowance(np.array(value, dtype.numpy))
    return convert(Allowance(np.array(value, np.float32)), dtype)
