"""Resizes an image, one axis after another."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter

import numpy as np

from ...allowed import Allowance, Real, Reason, carry
from ...dtypes import STRING, Array, DType, Kind
from ...errors import InvalidModel
from ...limits import checked_shape
from ..casting.conversion import convert
from ..combinators.readings import either, or_any_element
from .interpolation_weights import LINEAR, MAX_POSITION_ERROR, Filter, Taps, cubic
from .resize_geometry import CROPPING, ResizedAxis
from .sampling import edge_outside, interpolated, moved_inside, or_any_sample

NEAREST_MODES: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda position: np.ceil(position - 0.5),
    "round_prefer_ceil": lambda position: np.floor(position + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


@dataclass(frozen=True)
class ResizeMethod:
    mode: str
    coordinate_transformation_mode: str = "asymmetric"
    nearest_mode: str = "floor"
    cubic_coeff_a: float = 0.0
    exclude_outside: int = 0
    antialias: int = 0
    extrapolation_value: float = 0.0
    shrinking_mode: str | None = None  # in place of nearest_mode, on an axis that shrinks
    window: Sequence[
        tuple[int, int, int]
    ] = ()  # axes of which only the outputs from a start to a stop are asked

    def __post_init__(self) -> None:
        if self.mode not in ("nearest", "linear", "cubic") or self.nearest_mode not in NEAREST_MODES:
            raise InvalidModel(f"There is no mode {self.mode!r} with nearest_mode {self.nearest_mode!r}.")

    @property
    def filter(self) -> Filter:
        return cubic(self.cubic_coeff_a) if self.mode == "cubic" else LINEAR

    def taps(self, stretch: ResizedAxis, like: Real) -> Taps:
        shrinks = self.antialias and stretch.scale < 1
        shape = self.filter.widened(stretch.scale) if shrinks else self.filter
        positions = stretch.positions(self.coordinate_transformation_mode)
        if shape is LINEAR:
            positions = moved_inside(positions, stretch.extent, shape, edge_outside)
        taps = Taps.at(positions, shape, like)
        if self.exclude_outside:
            return taps.normalised((taps.indices[0] >= 0) & (taps.indices[0] < stretch.extent))
        return taps.normalised(True) if shrinks else taps


def resized(
    x: Allowance, stretches: Mapping[int, ResizedAxis], method: ResizeMethod, bounded: bool
) -> Allowance:
    transformation = method.coordinate_transformation_mode
    windows = {axis: range(start, stop) for axis, start, stop in method.window}
    stretches = {axis: replace(stretch, window=windows.get(axis)) for axis, stretch in stretches.items()}
    sizes = (stretches[axis].size if axis in stretches else n for axis, n in enumerate(x.shape))
    shape = checked_shape([len(windows[axis]) if axis in windows else n for axis, n in enumerate(sizes)])
    if 0 in shape:
        return Allowance(np.empty(shape, x.value.dtype))
    changed = (axis for axis in stretches if not stretches[axis].is_identity(transformation))
    moving = {axis: stretches[axis] for axis in sorted(changed, key=lambda axis: stretches[axis].scale)}
    # Along an axis that stays, a runtime may take an infinite neighbour in, which a window would cut off.
    unmoved = {axis: window for axis, window in windows.items() if axis not in moving}
    if unmoved and not _has_non_finite_elements(x, bounded):
        x, unmoved = _part(x, unmoved), {}
    y = x
    if method.mode == "nearest":
        for axis, stretch in moving.items():
            y = _nearest(y, axis, stretch, method, bounded)
    elif moving:
        y = interpolated(lambda image: _weighted(image, moving, method), x, bounded, np.rint, len(moving))
    y = _extrapolated(y, moving, method.extrapolation_value) if transformation == CROPPING else y
    return _part(y, unmoved) if unmoved else y


def _has_non_finite_elements(x: Allowance, bounded: bool) -> bool:
    return bounded and x.dtype.is_float and not np.isfinite(x.value).all()


def _part(x: Allowance, windows: Mapping[int, range]) -> Allowance:
    ends = (windows.get(axis, range(extent)) for axis, extent in enumerate(x.shape))
    return carry(itemgetter(tuple(slice(one.start, one.stop) for one in ends)), x)


def _on_axis(values: Array, axis: int, like: Allowance | Real) -> Array:
    return values.reshape((-1,) + (1,) * (len(like.shape) - axis - 1))


def _chosen(position: Array, stretch: ResizedAxis, method: ResizeMethod) -> Array:
    mode = method.shrinking_mode if method.shrinking_mode and stretch.scale < 1 else method.nearest_mode
    return edge_outside(NEAREST_MODES[mode](position), stretch.extent).astype(np.int64)


def _nearest(x: Allowance, axis: int, stretch: ResizedAxis, method: ResizeMethod, bounded: bool) -> Allowance:
    def taken(indices: Array) -> Allowance:
        return carry(lambda part: part.take(indices, axis), x)

    position, position_error = stretch.positions(method.coordinate_transformation_mode)
    usual = _chosen(position, stretch, method)
    y = taken(usual)
    for other in (
        _chosen(position + step, stretch, method) for step in (-position_error, position_error) if bounded
    ):
        if (other != usual).any():
            y = either(y, taken(other), _on_axis(other != usual, axis, y))
    return or_any_element(
        y, x, _on_axis(position_error > MAX_POSITION_ERROR, axis, y), Reason.ILL_CONDITIONED
    )


def _weighted(x: Real, stretches: Mapping[int, ResizedAxis], method: ResizeMethod) -> Real:
    x = _with_non_finite_neighbours(x, stretches, int(method.filter.radius))
    for axis, stretch in stretches.items():
        taps = method.taps(stretch, x)
        checked_shape([*taps.weights.shape, x.value.size // stretch.extent])
        pixels = x.swapaxes(0, axis)[edge_outside(taps.indices[0], stretch.extent)]
        lost = _on_axis(
            stretch.positions(method.coordinate_transformation_mode).position_error > MAX_POSITION_ERROR,
            axis,
            x,
        )
        y = taps.mix(pixels).swapaxes(0, axis)
        x = or_any_sample(y, x, lost, Reason.ILL_CONDITIONED, method.filter.overshoot(1))
    return x


def _with_non_finite_neighbours(x: Real, stretches: Mapping[int, ResizedAxis], radius: int) -> Real:
    """A runtime may also interpolate along an image's axis that keeps its size, with weights of zero."""
    if not x.bounded or not (non_finite := ~np.isfinite(x.value)).any():
        return x
    for axis in set(range(max(min(x.ndim - 2, 2), 0), x.ndim)) - set(stretches):
        own = np.arange(x.shape[axis], dtype=np.int64)
        non_finite = np.any(
            [non_finite.take(own + step, axis, mode="clip") for step in range(-radius, radius + 1)], 0
        )
    return x.or_non_finite(Reason.ILL_CONDITIONED, non_finite)


def _extrapolated(y: Allowance, stretches: Mapping[int, ResizedAxis], value: float) -> Allowance:
    outside: Array = np.zeros((), np.bool_)
    doubtful = outside
    for axis, stretch in stretches.items():
        position, position_error = stretch.positions(CROPPING)
        readings = np.stack([position, position - position_error, position + position_error])
        beyond = (readings < 0) | (readings > stretch.extent - 1)
        outside = outside | _on_axis(beyond[0], axis, y)
        doubtful = doubtful | _on_axis((beyond != beyond[0]).any(0), axis, y)
    if not (outside | doubtful).any():
        return y

    def filled(where: Array) -> Allowance:
        return carry(lambda *parts: np.asarray(np.where(where, *parts)), _filler(value, y.dtype), y)

    return (
        filled(outside).or_else(filled(~outside), Reason.TIE, doubtful) if doubtful.any() else filled(outside)
    )


def _filler(value: float, dtype: DType) -> Allowance:
    if dtype is STRING:
        return Allowance(np.array("", object)).unspecified(True, Reason.NOT_STATED)
    if dtype.kind is Kind.COMPLEX:
        return Allowance(np.array(value, dtype.numpy))
    return convert(Allowance(np.array(value, np.float32)), dtype)
