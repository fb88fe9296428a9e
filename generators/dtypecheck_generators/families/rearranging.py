from __future__ import annotations

from typing import Any

from dtypecheck_reference.dtypes import FLOAT32

from ..recipes.choices import Isolated, choices, chosen
from ..recipes.constrained import WideValues
from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.layouts import AXES, EXTENTS_OR_EMPTY, RANKS, SUBSETS, axis_fits, replaced, shape_of, subset_of
from ..recipes.operands import Data, Given
from ..recipes.pointwise import LONG
from ..values.classes import Work
from .shaping import BLOCK


@recipe("Tile", Work.MOVES, since=6)
def tile(op: Op) -> Forms:
    yield Form("main", BLOCK, repeats=[2, 1, 3])
    yield Form("outer-only", Data((3, 5)), repeats=[3, 1])
    yield Form("batched", Data((3, 1, 5)), repeats=[1, 3, 1])
    if op.dtype is FLOAT32:
        yield Form("once", Data((3, 5)), repeats=[1, 1])
        yield Form("never", Data((2, 3)), repeats=[2, 0])
    yield Form("long", WideValues((1,)), repeats=[LONG])
    yield Form("scalar", WideValues(()), repeats=[])
    yield Form("empty", Data((0, 3)), repeats=[2, 2])


@recipe("Split", Work.MOVES, since=2)
def split(op: Op) -> Forms:
    yield Form("main", BLOCK, split=[1, 3, 1], axis=1, outputs=3)
    yield Form("equal", Data((9, 3)), outputs=3, num_outputs=3 if op.version >= 18 else None)
    yield Form("last-smaller", Data((3, 7)), outputs=3, num_outputs=3, axis=1)
    yield Form("negative-axis", Data((3, 7)), split=[5, 2], axis=-1, outputs=2, since=11)
    if op.dtype is FLOAT32:
        yield Form("single", Data((5,)), split=[5])
    yield Form("empty-part", Data((3, 3)), split=[1, 0, 2], outputs=3, since=11)
    yield Form("empty", Data((0, 3)), split=[1, 2], axis=1, outputs=2)


@recipe("DepthToSpace", Work.MOVES)
def depth_to_space(op: Op) -> Forms:
    yield Form("main", Data((2, 12, 1, 5)), blocksize=2)
    yield from _block_forms(op, (1, 18, 3, 2), empty=(0, 4, 1, 3))


@recipe("SpaceToDepth", Work.MOVES)
def space_to_depth(op: Op) -> Forms:
    yield Form("main", Data((2, 3, 2, 10)), blocksize=2)
    yield from _block_forms(op, (1, 2, 9, 6), empty=(0, 1, 2, 6))


def _block_forms(op: Op, shape: tuple[int, ...], empty: tuple[int, ...]) -> Forms:
    yield Form("crd", Data(shape), blocksize=3, mode="CRD")
    if op.dtype is FLOAT32:
        yield Form("dcr", Data(shape), blocksize=3, mode="DCR")
        yield Form("blocks-of-one", Data((1, 3, 3, 1)), blocksize=1)
    yield Form("empty", Data(empty), blocksize=2)


@recipe("Trilu", Work.MOVES)
def trilu(op: Op) -> Forms:
    yield Form("main", Data((3, 7, 9)))
    yield Form("lower", Data((9, 7)), upper=0)
    for name, upper in {"upper": 1, "lower": 0}.items():
        yield Form(f"{name}-above", Data((5, 7)), Given(2), upper=upper)
        yield Form(f"{name}-below", Data((2, 1, 5, 3)), Given(-1, fed=True), upper=upper)
        if op.dtype is FLOAT32:
            yield Form(f"{name}-far-above", Data((3, 3)), Given(2**32 + 1), upper=upper)
            yield Form(f"{name}-far-below", Data((3, 3)), Given(-(2**32)), upper=upper)
    if op.dtype is FLOAT32:
        yield Form("one-row", Data((1, 37)), Given(3))
    yield Form("empty", Data((2, 0, 3)))


@recipe("ReverseSequence", Work.MOVES)
def reverse_sequence(op: Op) -> Forms:
    yield Form("main", Data((7, 3, 5)), Given([7, 1, 4], fed=True))
    yield Form("batch-first", Data((3, 9)), Given([2, 9, 5]), batch_axis=0, time_axis=1)
    yield Form("zero-length", Data((3, 3)), Given([2, 0, 3]))
    yield Form("empty", Data((3, 2, 0)), Given([3, 1]))


@choices("Tile", rank=RANKS, extents=EXTENTS_OR_EMPTY, subset=SUBSETS, times=(2, 3, Isolated(0)))
def any_tile(op: Op, rank: int, extents: str, subset: str, times: int) -> Form:
    repeats = [times if axis in subset_of(rank, subset) else 1 for axis in range(rank)]
    return chosen(Data(shape_of(rank, extents)), repeats=repeats)


_PARTS = {
    "unequal": [1, 3, 2],
    "equal": [2, 2, 2],
    "halves": [3, 3],
    "single": [3],
    "last-smaller": [3, 3, 1],
    "ones": [1] * 5,
    "empty-part": [2, 0, 1],
}


@choices(
    "Split",
    axis_fits,
    lambda listed, parts: listed or parts not in ("unequal", "empty-part"),
    lambda op, listed, parts: listed or parts != "last-smaller" or op.version >= 18,
    rank=RANKS,
    axis=AXES,
    extents=EXTENTS_OR_EMPTY,
    parts=tuple(_PARTS),
    listed=(True, False),
)
def any_split(op: Op, rank: int, axis: int | None, extents: str, parts: str, listed: bool) -> Form:
    lengths = _PARTS[parts]
    x = Data(replaced(shape_of(rank, extents), axis or 0, sum(lengths)))
    count = len(lengths) if op.version >= 18 and not listed else None
    return chosen(x, outputs=len(lengths), axis=axis, split=lengths if listed else None, num_outputs=count)


@choices(
    "DepthToSpace SpaceToDepth",
    first_rules=[lambda channels: channels > 1],
    blocksize=(2, 3, 4),
    mode=(None, "DCR", "CRD"),
    batch=(1, 2),
    channels=(2, 1, 3),
    height=(2, 1),
    width=(3, 1),
)
def any_blocks(
    op: Op, blocksize: int, mode: str | None, batch: int, channels: int, height: int, width: int
) -> Form:
    deep, wide = (blocksize**2, 1) if op.name == "DepthToSpace" else (1, blocksize)
    return chosen(Data((batch, channels * deep, height * wide, width * wide)), blocksize=blocksize, mode=mode)


@choices(
    "Trilu",
    upper=(None, 0, 1),
    k=(None, 0, 1, -1, 3, -3, Isolated(7), Isolated(-7)),
    rank=(2, 3, 4),
    rows=(4, 1, 6),
    columns=(4, 1, 6),
)
def any_trilu(op: Op, rank: int, rows: int, columns: int, **keywords: Any) -> Form:
    return chosen(Data((*(2, 1)[: rank - 2], rows, columns)), **keywords)


@choices(
    "ReverseSequence",
    rank=(3, 2, 4),
    batch_axis=(None, 0, 1),
    batch=(3, 1, 4),
    lengths=("ragged", "whole", "short"),
)
def any_reverse_sequence(op: Op, rank: int, batch_axis: int | None, batch: int, lengths: str) -> Form:
    shape = ((batch, 4) if batch_axis == 0 else (4, batch)) + shape_of(rank - 2)
    counts = {"ragged": [3, 4, 1, 2], "whole": [4] * 4, "short": [2, 1, 2, 1]}[lengths][:batch]
    time_axis = None if batch_axis is None else 1 - batch_axis
    return chosen(Data(shape), Given(counts, fed=True), batch_axis=batch_axis, time_axis=time_axis)
