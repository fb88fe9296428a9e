"""Lowers the operators that rearrange elements by a rule that depends only on shapes."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ...shapes import axes_of, broadcast_shape
from .. import ir
from ..ir import Tensor
from ..lowering import LazyValue, lowering

Ints = Tensor | Sequence[int] | None


@lowering("Identity")
def identity(x: LazyValue) -> LazyValue:
    return x


@lowering("Reshape")
def reshape(x: Tensor, shape: Ints = None, *, allowzero: int = 0) -> Tensor:
    extents = list(ir.ints(shape))
    if not allowzero:
        ir.require(0 not in extents[x.rank :], f"A tensor of rank {x.rank} has no extent to copy for a 0.")
        extents = [extent or x.shape[axis] for axis, extent in enumerate(extents)]
    if extents.count(-1) == 1:
        known = -math.prod(extents)
        ir.require(known > 0, f"The extent -1 in {extents} cannot be inferred.")
        extents[extents.index(-1)] = x.size // known
    return x.reshape(extents)


@lowering("Flatten")
def flatten(x: Tensor, *, axis: int) -> Tensor:
    ir.require(-x.rank <= axis <= x.rank, f"Axis {axis} is out of range for rank {x.rank}.")
    return x.reshape((math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))


@lowering("Squeeze")
def squeeze(x: Tensor, axes: Ints = None) -> Tensor:
    ones = {axis for axis, extent in enumerate(x.shape) if extent == 1}
    dropped = ones if axes is None else set(axes_of(ir.ints(axes), x.rank))
    ir.require(
        dropped <= ones, f"Axes {sorted(dropped - ones)} of shape {list(x.shape)} are not of extent 1."
    )
    return x.reshape([extent for axis, extent in enumerate(x.shape) if axis not in dropped])


@lowering("Unsqueeze")
def unsqueeze(x: Tensor, axes: Ints) -> Tensor:
    given = ir.ints(axes)
    rank = x.rank + len(given)
    added, extents = set(axes_of(given, rank)), iter(x.shape)
    ir.require(len(added) == len(given), f"The axes {list(given)} repeat.")
    return x.reshape([1 if axis in added else next(extents) for axis in range(rank)])


@lowering("Transpose")
def transpose(x: Tensor, *, perm: Sequence[int] | None = None) -> Tensor:
    return x.transpose(reversed(range(x.rank)) if perm is None else perm)


@lowering("Expand")
def expand(x: Tensor, shape: Tensor) -> Tensor:
    return x.expand(broadcast_shape(x.shape, ir.ints(shape)))


@lowering("Concat")
def concat(*inputs: Tensor, axis: int = 1) -> Tensor:
    return ir.concat(inputs, axis)


@lowering("Slice")
def slice_(x: Tensor, starts: Ints, ends: Ints, axes: Ints = None, steps: Ints = None) -> Tensor:
    firsts, lasts = ir.ints(starts), ir.ints(ends)
    sliced = axes_of(range(len(firsts)) if axes is None else ir.ints(axes), x.rank)
    strides = (1,) * len(firsts) if steps is None else ir.ints(steps)
    ir.require(
        len(firsts) == len(lasts) == len(sliced) == len(strides), "The slice's lists differ in length."
    )
    ir.require(0 not in strides, "A slice's step cannot be 0.")
    key = [slice(None)] * x.rank
    for axis, start, end, step in zip(sliced, firsts, lasts, strides, strict=True):
        extent = x.shape[axis]
        # Going backwards from before the first element, Python takes nothing and ONNX takes that element.
        key[axis] = slice(max(start, -extent), end, max(-extent - 1, min(step, extent + 1)))
    return x[*key, ...]
