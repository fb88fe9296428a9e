"""Lowers the operators that repeat, cut or reorder parts of a tensor."""

from __future__ import annotations

from collections.abc import Sequence

from ...graphs.loading import Node
from ...shapes import axis_of
from .. import ir
from ..ir import Tensor
from ..lowering import lowering
from .shaping import Ints


def cut(x: Tensor, axis: int, lengths: Sequence[int]) -> list[Tensor]:
    fits = sum(lengths) == x.shape[axis] and all(length >= 0 for length in lengths)
    ir.require(fits, f"Parts of {list(lengths)} do not make up an extent of {x.shape[axis]}.")
    views, start, whole = [], 0, x.stored()
    for length in lengths:
        views.append(whole[*[slice(None)] * axis, start : start + length])
        start += length
    return views


@lowering("Tile", since=6)
def tile(x: Tensor, repeats: Tensor) -> Tensor:
    times = ir.ints(repeats)
    ir.require(len(times) == x.rank and min(times, default=0) >= 0, f"{list(times)} are not valid repeats.")
    index = ir.indices([extent * n for extent, n in zip(x.shape, times, strict=True)])
    return x[[position % extent for position, extent in zip(index, x.shape, strict=True)]]


@lowering("Split", since=2)
def split_(
    x: Tensor, split: Ints = None, *, axis: int, num_outputs: int | None = None, node: Node
) -> tuple[Tensor, ...]:
    axis, count = axis_of(axis, x.rank), len(node.outputs)
    extent = x.shape[axis]
    ir.require(node.version < 18 or (split is None) != (num_outputs is None), "Give one way to split.")
    lengths = list(ir.ints(split)) if split is not None else [(extent + count - 1) // count] * count
    if num_outputs is not None:
        lengths[-1] += extent - sum(lengths)
    ir.require(len(lengths) == count and num_outputs in (None, count), f"There must be {count} parts.")
    return tuple(cut(x, axis, lengths))


@lowering("DepthToSpace")
def depth_to_space(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    _require_blocks(x, blocksize, mode)
    area = blocksize**2
    depth, rest = divmod(x.shape[1], area)
    ir.require(rest == 0, f"{x.shape[1]} channels do not fill blocks of {area}.")
    n, c, row, column = ir.indices((x.shape[0], depth, x.shape[2] * blocksize, x.shape[3] * blocksize))
    within = row % blocksize * blocksize + column % blocksize
    return x[
        n, within * depth + c if mode == "DCR" else c * area + within, row / blocksize, column / blocksize
    ]


@lowering("SpaceToDepth")
def space_to_depth(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    _require_blocks(x, blocksize, mode)
    (batch, depth, height, width), area = x.shape, blocksize**2
    ir.require(height % blocksize == width % blocksize == 0, f"Blocks of {blocksize} do not tile the image.")
    n, c, row, column = ir.indices((batch, depth * area, height // blocksize, width // blocksize))
    within, source = (c / depth, c % depth) if mode == "DCR" else (c % area, c / area)
    return x[n, source, row * blocksize + within / blocksize, column * blocksize + within % blocksize]


def _require_blocks(x: Tensor, blocksize: int, mode: str) -> None:
    ir.require(x.rank == 4, f"A tensor of rank {x.rank} is not a batch of images.")
    ir.require(blocksize > 0 and mode in ("DCR", "CRD"), "The block size or the mode is not valid.")


@lowering("Trilu")
def trilu(x: Tensor, k: Tensor | None = None, *, upper: int) -> Tensor:
    ir.require(x.rank >= 2, f"A tensor of rank {x.rank} holds no matrices.")
    row, column = ir.indices(x.shape[-2:])
    edge = 0 if k is None else k.item()
    return ir.where(column - row >= edge if upper else column - row <= edge, x, ir.as_tensor(0, x.dtype))


@lowering("ReverseSequence")
def reverse_sequence(x: Tensor, sequence_lens: Tensor, *, batch_axis: int, time_axis: int) -> Tensor:
    ir.require(x.rank >= 2 and sorted((batch_axis, time_axis)) == [0, 1], "The two axes must be 0 and 1.")
    ir.require(sequence_lens.shape == (x.shape[batch_axis],), "Each sequence needs one length.")
    ir.require(sequence_lens.is_below(x.shape[time_axis] + 1), "A sequence's length is out of range.")
    index = ir.indices(x.shape)
    length, time = sequence_lens[index[batch_axis]], index[time_axis]
    return x.along(time_axis, ir.where(time < length, length - 1 - time, time))
