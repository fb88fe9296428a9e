"""Implements the operators that repeat, cut or reorder parts of a tensor."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from ...allowed import Allowance
from ...dtypes import Array, at
from ...errors import InvalidInput, InvalidModel
from ...graphs.loading import Node
from ...limits import checked_shape
from ...shapes import axis_of
from ...traits import Trait
from ..combinators.readings import or_spelled_zero
from ..operators import Data, Family, ints
from .padding import zeroed

family = Family("rearranging")


def pieces(x: Array, axis: int, lengths: Sequence[int]) -> list[Array]:
    if min(lengths, default=0) < 0 or sum(lengths) != x.shape[axis]:
        raise InvalidInput(f"An extent of {x.shape[axis]} does not split into {list(lengths)}.")
    ends = itertools.accumulate(lengths, initial=0)
    return [x[at(*[slice(None)] * axis, slice(start, stop))] for start, stop in itertools.pairwise(ends)]


@family.operator("Tile", since=6, traits=Trait.MOVES | Trait.LINEAR, sized_by=(1, 2))
def tile(x: Data, repeats: Array) -> Array:
    if repeats.shape != (x.ndim,) or (repeats < 0).any():
        raise InvalidInput(f"A tensor of rank {x.ndim} cannot be repeated {repeats.tolist()} times.")
    checked_shape([extent * times for extent, times in zip(x.shape, ints(repeats), strict=True)])
    return np.tile(x, ints(repeats))


@family.operator("Split", since=2, traits=Trait.MOVES | Trait.LINEAR, sized_by=(1,))
def split_(
    x: Data, split: Array | None = None, *, axis: int, num_outputs: int | None = None, node: Node
) -> tuple[Array, ...]:
    axis, count = axis_of(axis, x.ndim), len(node.outputs)
    if node.version >= 18 and (split is None) == (num_outputs is None):
        raise InvalidModel("Split needs either `split` or `num_outputs`.")
    if split is not None:
        lengths = ints(split)
    elif num_outputs is None:
        lengths = [x.shape[axis] // count] * count
    else:
        usual = -(-x.shape[axis] // count)
        lengths = [usual] * (count - 1) + [x.shape[axis] - usual * (count - 1)]
    if len(lengths) != count or num_outputs not in (None, count):
        raise InvalidInput(f"The number of parts is not that of the {count} outputs.")
    return tuple(pieces(x, axis, lengths))


@family.operator("DepthToSpace", traits=Trait.MOVES)
def depth_to_space(x: Data, *, blocksize: int, mode: str = "DCR") -> Array:
    batch, channels, height, width = _image_shape(x, blocksize, mode)
    depth = _whole_blocks(channels, blocksize**2)
    if mode == "DCR":
        blocks = np.moveaxis(x.reshape(batch, blocksize, blocksize, depth, height, width), 3, 1)
    else:
        blocks = x.reshape(batch, depth, blocksize, blocksize, height, width)
    return np.moveaxis(blocks, (2, 3), (3, 5)).reshape(batch, depth, height * blocksize, width * blocksize)


@family.operator("SpaceToDepth", traits=Trait.MOVES)
def space_to_depth(x: Data, *, blocksize: int, mode: str = "DCR") -> Array:
    batch, depth, height, width = _image_shape(x, blocksize, mode)
    rows, columns = _whole_blocks(height, blocksize), _whole_blocks(width, blocksize)
    blocks = x.reshape(batch, depth, rows, blocksize, columns, blocksize)
    blocks = np.moveaxis(blocks, (3, 5), (1, 2) if mode == "DCR" else (2, 3))
    return blocks.reshape(batch, depth * blocksize**2, rows, columns)


def _whole_blocks(extent: int, size: int) -> int:
    """A reshape would not object if the tensor is empty."""
    if extent % size:
        raise InvalidInput(f"An extent of {extent} is no whole number of blocks of {size}.")
    return extent // size


def _image_shape(x: Array, blocksize: int, mode: str) -> tuple[int, ...]:
    if blocksize < 1 or mode not in ("DCR", "CRD"):
        raise InvalidModel(f"There are no blocks of size {blocksize} in mode {mode!r}.")
    if x.ndim != 4:
        raise InvalidInput(f"The input must have rank 4, not {x.ndim}.")
    return x.shape


@family.operator(
    "Trilu",
    unspecified="whether the zero of a string is empty or `0`",
    traits=Trait.MOVES | Trait.ANY_EXTENTS,
)
def trilu(x: Allowance, k: Array | None = None, *, upper: int) -> Allowance:
    if len(x.shape) < 2:
        raise InvalidInput(f"The input must have rank 2 or more, not {len(x.shape)}.")
    rows, columns = (np.arange(extent, dtype=np.int64) for extent in x.shape[-2:])
    diagonals, last = columns - rows[:, None], np.int64(0 if k is None else k.item())
    dropped = diagonals < last if upper else diagonals > last
    y = zeroed(x, dropped)
    return or_spelled_zero(y, dropped)


@family.operator("ReverseSequence", traits=Trait.MOVES)
def reverse_sequence(x: Data, sequence_lens: Array, *, batch_axis: int, time_axis: int) -> Array:
    if {batch_axis, time_axis} != {0, 1}:
        raise InvalidModel("The batch and time axes must be 0 and 1, in either order.")
    result = x.copy()
    for source, target, length in zip(
        x.swapaxes(0, batch_axis), result.swapaxes(0, batch_axis), ints(sequence_lens), strict=True
    ):
        if not 0 <= length <= x.shape[time_axis]:
            raise InvalidInput(f"A sequence of {x.shape[time_axis]} steps cannot have the length {length}.")
        target[:length] = source[:length][::-1]
    return result
