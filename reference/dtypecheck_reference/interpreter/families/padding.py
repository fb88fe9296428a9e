"""Implements the operators that add or remove elements at the ends of axes."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence

import numpy as np

from ...allowed import Allowance, Real, Reason, carry
from ...dtypes import FLOAT8E8M0, STRING, Array, at
from ...errors import InvalidInput, InvalidModel
from ...graphs.loading import Node
from ...limits import checked_shape
from ...shapes import axes_of
from ...traits import Trait
from ..operators import Family, ints

family = Family("padding")

# Their text has an example that reflects more than once; the later ones have dropped it.
_REFLECTS_REPEATEDLY = (11, 13, 18)
_CROPS_FIRST = 25  # from this version on, by ONNX's test of a negative pad with a wrap


def zeroed(x: Allowance, where: Array) -> Allowance:
    """Returns `x` with zero, False or the empty string at `where`."""
    return carry(lambda kept, other: np.asarray(np.where(where, other, kept)), x, _zero(x))


@family.operator(
    "Pad",
    since=2,
    unspecified="in most versions, whether a reflection longer than the axis turns again or stops; "
    "before version 25, whether cropping comes before a reflection or a wrap; "
    "whether the zero of float8_e8m0fnu is its least value or NaN",
    traits=Trait.MOVES,
    sized_by=(1, 3),
)
def pad(
    data: Allowance,
    pads: Array,
    constant_value: Allowance | None = None,
    axes: Array | None = None,
    *,
    mode: str,
    value: float | None = None,
    node: Node,
) -> Allowance:
    chosen, amounts = _chosen_axes(data, None if axes is None else ints(axes)), ints(pads)
    if len(amounts) != 2 * len(chosen):
        raise InvalidInput(f"{len(chosen)} axes need {2 * len(chosen)} pads, not {len(amounts)}.")
    margins = {axis: (amounts[n], amounts[n + len(chosen)]) for n, axis in enumerate(chosen)}
    if mode == "constant":
        if value is not None:
            constant_value = Real.constant(value, data.dtype).allowance(defines_nan=True)
        return framed(data, margins, constant_value)
    if mode not in ("edge", "reflect", "wrap") or (mode == "wrap" and node.version < 19):
        raise InvalidModel(f"{mode!r} is not a mode of {node.signature}.")
    if 0 in (shape := _padded_shape(data, margins)):
        return Allowance(np.empty(shape, data.value.dtype))
    # Axes that shrink go first, so that nothing on the way is larger than both ends.
    for axis in sorted(margins, key=lambda axis: sum(margins[axis])):
        data = _continued(data, axis, *margins[axis], mode, node.version)
    return data


@family.operator("CenterCropPad", traits=Trait.MOVES, sized_by=(1,))
def center_crop_pad(data: Allowance, shape: Array, *, axes: Sequence[int] | None = None) -> Allowance:
    margins = {}
    for axis, extent in zip(_chosen_axes(data, axes), ints(shape), strict=True):
        growth = extent - data.shape[axis]
        before = growth // 2 if growth > 0 else -(-growth // 2)
        margins[axis] = (before, growth - before)
    return framed(data, margins)


def _zero(like: Allowance) -> Allowance:
    zero = np.array("", object) if like.dtype is STRING else np.zeros((), like.value.dtype)
    return Allowance(zero).or_else(np.nan, Reason.OUT_OF_RANGE, like.dtype is FLOAT8E8M0)


def _chosen_axes(data: Allowance, axes: Sequence[int] | None) -> tuple[int, ...]:
    chosen = axes_of(range(len(data.shape)) if axes is None else axes, len(data.shape))
    if len(set(chosen)) < len(chosen):
        raise InvalidInput(f"The axes {list(chosen)} repeat.")
    return chosen


def _padded_shape(data: Allowance, margins: Mapping[int, tuple[int, int]]) -> tuple[int, ...]:
    return checked_shape([extent + sum(margins.get(axis, ())) for axis, extent in enumerate(data.shape)])


def framed(
    data: Allowance, margins: Mapping[int, tuple[int, int]], fill: Allowance | None = None
) -> Allowance:
    """Adds elements before and after on each axis, or removes them where a margin is negative."""
    shape = _padded_shape(data, margins)
    source, target = [slice(None)] * len(shape), [slice(None)] * len(shape)
    for axis, (before, after) in margins.items():
        source[axis] = slice(max(-before, 0), max(data.shape[axis] + min(after, 0), 0))
        target[axis] = slice(max(before, 0), max(shape[axis] - max(after, 0), 0))

    def frame(inner: Array, element: Array) -> Array:
        result = np.broadcast_to(element.reshape(()), shape).copy()
        result[at(*target, ...)] = inner[at(*source, ...)]
        return result

    return carry(frame, data, fill or _zero(data))


def _continued(data: Allowance, axis: int, before: int, after: int, mode: str, version: int) -> Allowance:
    """Crops one axis, and then pads it from its own elements."""
    extent = data.shape[axis]
    first, kept = max(-before, 0), extent + min(before, 0) + min(after, 0)
    if kept <= 0:
        raise InvalidInput(f"Axis {axis} has no element to pad with in mode {mode!r}.")
    places = np.arange(-before, extent + after, dtype=np.int64)
    sources = first + _folded(places - first, kept, mode)

    def taken(indices: Array) -> Allowance:
        return carry(functools.partial(np.take, indices=indices, axis=axis), data)

    alternatives = [_folded(places, extent, mode)] if version < _CROPS_FIRST else []
    if mode == "reflect" and version not in _REFLECTS_REPEATEDLY:
        alternatives.append(first + _folded(np.clip(places - first, 1 - kept, 2 * kept - 2), kept, mode))
    result = taken(sources)
    for other in alternatives:
        if (differs := other != sources).any():
            where = differs.reshape(-1, *[1] * (len(data.shape) - axis - 1))
            result = result.or_else(taken(other), Reason.NOT_STATED, where)
    return result


def _folded(places: Array, extent: int, mode: str) -> Array:
    if mode == "edge" or extent == 1:
        return np.clip(places, 0, extent - 1)
    if mode == "wrap":
        return places % extent
    return extent - 1 - np.abs(places % (2 * extent - 2) - (extent - 1))
