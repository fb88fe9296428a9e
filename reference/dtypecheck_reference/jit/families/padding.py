"""Lowers the operators that add or remove elements at the ends of axes."""

from __future__ import annotations

from collections.abc import Sequence

from ...graphs.loading import Node
from ...shapes import axes_of
from .. import ir
from ..ir import Tensor, TensorLike
from ..lowering import lowering
from .shaping import Ints


@lowering("Pad", since=2)
def pad(
    x: Tensor,
    pads: Ints,
    constant_value: Tensor | None = None,
    axes: Ints = None,
    *,
    mode: str,
    value: float = 0,
    node: Node,
) -> Tensor:
    modes = ("constant", "edge", "reflect", "wrap")[: 3 if node.version < 19 else 4]
    ir.require(mode in modes, f"There is no mode {mode!r}.")
    padded, amounts = _distinct(axes, x.rank), ir.ints(pads)
    ir.require(len(amounts) == 2 * len(padded), f"{len(amounts)} pads do not suit {len(padded)} axes.")
    befores, afters = [0] * x.rank, [0] * x.rank
    for place, axis in enumerate(padded):
        befores[axis], afters[axis] = amounts[place], amounts[len(padded) + place]
    shape = [sum(three) for three in zip(befores, x.shape, afters, strict=True)]
    if mode == "constant":
        return _window(x, shape, befores, value if constant_value is None else constant_value.reshape(()))
    ends = zip(befores, afters, strict=True)
    core = x[*(slice(max(-before, 0), after if after < 0 else None) for before, after in ends), ...]
    index = zip(ir.indices(shape), befores, core.shape, strict=True)
    return core[[_source(position - max(before, 0), extent, mode) for position, before, extent in index]]


@lowering("CenterCropPad")
def center_crop_pad(x: Tensor, shape: Tensor, *, axes: Ints = None) -> Tensor:
    changed = _distinct(axes, x.rank)
    ir.require(shape.size == len(changed), f"{shape.size} extents do not suit {len(changed)} axes.")
    wanted = dict(zip(changed, ir.ints(shape), strict=True))
    extents = [wanted.get(axis, extent) for axis, extent in enumerate(x.shape)]
    return _window(x, extents, [int((new - old) / 2) for new, old in zip(extents, x.shape, strict=True)], 0)


def _distinct(axes: Ints, rank: int) -> tuple[int, ...]:
    given = tuple(range(rank)) if axes is None else axes_of(ir.ints(axes), rank)
    ir.require(len({*given}) == len(given), "An axis is named twice.")
    return given


def _window(x: Tensor, shape: Sequence[int], offsets: Sequence[int], fill: TensorLike) -> Tensor:
    return x.get([at - offset for at, offset in zip(ir.indices(shape), offsets, strict=True)], fill)


def _source(position: Tensor, extent: int, mode: str) -> Tensor:
    if mode == "edge":
        return ir.clamp(position, 0, extent - 1)
    if mode == "wrap":
        return position % extent
    period = 2 * (extent - 1)
    return ir.minimum(position % period, -position % period)
