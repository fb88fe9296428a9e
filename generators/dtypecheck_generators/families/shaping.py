from __future__ import annotations

import itertools
import math

from dtypecheck_reference.dtypes import INT64

from ..recipes.choices import SWITCH, Isolated, choices, chosen
from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.layouts import (
    AXES,
    BROADCASTS,
    EXTENTS_OR_EMPTY,
    RANKS,
    SPELLINGS,
    SUBSETS,
    axis_fits,
    narrowed,
    replaced,
    shape_of,
    spelled,
    subset_of,
)
from ..recipes.operands import Data, EmptyOptional, Items
from ..recipes.pointwise import LONG, SHAPES
from ..values.classes import Work

BLOCK = Data((3, 5, 7))  # an odd count, so that packed types end in half a byte


@recipe("Identity", Work.MOVES)
def identity(op: Op) -> Forms:
    kind = op.input_type(0)
    yield Form("main", Items(((3, 5), (7,), ())) if kind.sequence else BLOCK)
    if kind.optional:
        yield Form("nothing", EmptyOptional())
    elif kind.sequence:
        yield Form("no-items", Items(()))
    else:
        yield from (Form(name, Data(shape)) for name, shape in SHAPES.items())


@recipe("Reshape", Work.MOVES, legacy=True)
def reshape(op: Op) -> Forms:
    yield Form("main", BLOCK, shape=[7, 15])
    yield Form("copied-and-inferred", BLOCK, shape=[0, -1, 1])
    yield Form("to-scalar", Data((1, 1)), shape=[], since=5)
    yield Form("from-scalar", Data(()), shape=[1, -1])
    yield Form("empty", Data((2, 0, 3)), shape=[6, 0])
    yield Form("allowzero", Data((2, 0, 3)), shape=[0, 5], allowzero=1)


@recipe("Flatten", Work.MOVES, legacy=True)
def flatten(op: Op) -> Forms:
    yield Form("main", BLOCK)
    yield Form("axis-0", BLOCK, axis=0)
    yield Form("axis-rank", BLOCK, axis=3)
    yield Form("negative-axis", BLOCK, axis=-1, since=11)
    yield Form("scalar", Data(()), axis=0)
    yield Form("empty", Data((2, 0, 3)), axis=2)


@recipe("Squeeze", Work.MOVES)
def squeeze(op: Op) -> Forms:
    yield Form("main", Data((1, 7, 1, 15)), axes=[0])
    yield Form("all-ones", Data((1, 3, 1, 5)))
    yield Form("negative-axes", Data((1, 3, 1, 1)), axes=[-1, 0], since=11)
    yield Form("to-scalar", Data((1, 1)), axes=[0, 1])
    yield Form("empty", Data((0, 1, 3)), axes=[1])


@recipe("Unsqueeze", Work.MOVES)
def unsqueeze(op: Op) -> Forms:
    yield Form("main", Data((7, 15)), axes=[1])
    yield Form("unsorted-axes", Data((3, 5)), axes=[3, 0], since=11)
    yield Form("negative-axes", Data((3, 5)), axes=[-1, -4], since=11)
    yield Form("scalar", Data(()), axes=[0])
    yield Form("empty", Data((0, 3)), axes=[2])


@recipe("Transpose", Work.MOVES)
def transpose(op: Op) -> Forms:
    yield Form("main", BLOCK, perm=[2, 0, 1])
    yield Form("reversed", BLOCK)
    yield Form("matrix", Data((19, 35)), perm=[1, 0])
    yield Form("inner-kept", Data((2, 3, 2, 5)), perm=[0, 2, 1, 3])
    yield Form("only-ones-move", Data((1, 5, 1, 3)), perm=[1, 0, 3, 2])
    yield Form("scalar", Data(()))
    yield Form("empty", Data((2, 0, 3)), perm=[1, 2, 0])


@recipe("Expand", Work.MOVES)
def expand(op: Op) -> Forms:
    yield Form("main", Data((7, 1, 9)), shape=[7, 3, 9])
    yield Form("inner", Data((5, 1)), shape=[5, 37])
    yield Form("rank-up", Data((3, 1)), shape=[2, 1, 5])
    yield Form("lower-rank-shape", Data((2, 3, 1)), shape=[5])
    yield Form("ones-in-shape", Data((3, 5)), shape=[1, 1])
    yield Form("scalar", Data(()), shape=[LONG])
    yield Form("no-extents", Data(()), shape=[])
    yield Form("to-empty", Data((1, 3)), shape=[0, 3])
    yield Form("from-empty", Data((0, 1)), shape=[1, 3])


@recipe("Concat", Work.MOVES, legacy=True)
def concat(op: Op) -> Forms:
    yield Form("main", Data((3, 7, 3)), Data((3, 6, 3)), axis=1)
    yield Form("axis-0", Data((1,)), Data((3,)), Data((1,)), axis=0)
    yield Form("negative-axis", Data((3, 1)), Data((3, 4)), axis=-1, since=11)
    yield Form("single", Data((3, 5)), axis=0)
    yield Form("empty-part", Data((2, 0)), Data((2, 3)), axis=1)
    yield Form("empty", Data((0, 2)), Data((0, 3)), axis=1)
    yield Form("long", Data((LONG,)), Data((2,)), axis=0)


@recipe("Slice", Work.MOVES)
def slice_(op: Op) -> Forms:
    index = op.input_type(1).dtype if op.version >= 10 else INT64
    yield Form("main", Data((9, 13)), starts=[1, 2], ends=[8, 13])
    yield Form("axes", BLOCK, starts=[1, -3], ends=[-1, 1000], axes=[2, 0])
    yield Form("negative-axes", BLOCK, starts=[1], ends=[4], axes=[-2], since=11)
    yield Form("steps", Data((7, 11)), starts=[0, 1], ends=[7, 11], steps=[3, 2])
    yield Form("to-the-limit", Data((37,)), starts=[3], ends=[index.max])
    yield Form("backwards", Data((3, 9)), starts=[index.max], ends=[index.min], axes=[1], steps=[-2])
    yield Form("empty", BLOCK, starts=[2], ends=[1], axes=[1])
    yield Form("of-empty", Data((0, 3)), starts=[0, 1], ends=[5, 3])
    if index is INT64:  # bounds whose low 32 bits alone would mean something else
        yield Form("wide-bounds", Data((9,)), starts=[2 - 2**32], ends=[2**32 + 4])


@choices(
    "Reshape",
    lambda allowzero, spelling: not allowzero or "copied" not in spelling,
    lambda extents, spelling: extents != "empty" or spelling == "stated",
    lambda extents, allowzero, target: extents != "empty" or allowzero or target == "same",
    lambda spelling, target: "copied" not in spelling or target in ("same", "merged", "trailing-1"),
    lambda spelling, target, rank: "copied" not in spelling or target != "merged" or rank > 2,
    lambda spelling, rank: spelling != "copied-inferred" or rank > 1,
    rank=RANKS,
    extents=EXTENTS_OR_EMPTY,
    target=("reversed", "same", "flat", "merged", "leading-1", "trailing-1"),
    spelling=("stated", "inferred-first", "inferred-last", "copied", "copied-inferred"),
    allowzero=SWITCH,
)
def any_reshape(op: Op, rank: int, extents: str, target: str, spelling: str, allowzero: int | None) -> Form:
    shape = shape_of(rank, extents)
    targets = {
        "reversed": shape[::-1],
        "same": shape,
        "flat": (math.prod(shape),),
        "merged": (*shape[:-2], math.prod(shape[-2:])),
        "leading-1": (1, *shape),
        "trailing-1": (*shape, 1),
    }
    wanted = list(targets[target])
    if "copied" in spelling:
        wanted[0] = 0
    if "inferred" in spelling:
        wanted[0 if spelling == "inferred-first" else -1] = -1
    return chosen(Data(shape), shape=wanted, allowzero=allowzero)


@choices(
    "Flatten",
    lambda rank, axis: axis is None or abs(axis) <= rank,
    rank=RANKS,
    axis=(*AXES, 3),
    extents=EXTENTS_OR_EMPTY,
)
def any_flatten(op: Op, rank: int, axis: int | None, extents: str) -> Form:
    return chosen(Data(shape_of(rank, extents)), axis=axis)


@choices(
    "Squeeze Unsqueeze",
    lambda op, axes: axes or op.name == "Squeeze",
    rank=(3, 1, 2, 5),
    subset=SUBSETS,
    axes=(*SPELLINGS, None),
    extents=EXTENTS_OR_EMPTY,
)
def any_squeeze(op: Op, rank: int, subset: str, axes: str | None, extents: str) -> Form:
    ones, shape = subset_of(rank, subset), shape_of(rank, extents)
    if op.name == "Squeeze":
        shape = tuple(1 if axis in ones else extent for axis, extent in enumerate(shape))
    else:
        shape = tuple(extent for axis, extent in enumerate(shape) if axis not in ones)
    return chosen(Data(shape), axes=spelled(ones, rank, axes) if axes else None)


_PERMUTATIONS = [
    "".join(map(str, order)) for rank in (2, 3, 4) for order in itertools.permutations(range(rank))
]


@choices(
    "Transpose",
    first_rules=[lambda perm: perm in ("10", "120", "0231", "0213")],
    perm=(None, *_PERMUTATIONS, "02341", "04123", "03142", "014253"),
    extents=("distinct", "first-1", "last-1"),
)
def any_transpose(op: Op, perm: str | None, extents: str) -> Form:
    return chosen(Data(shape_of(len(perm or "210"), extents)), perm=perm and list(map(int, perm)))


@choices("Expand", rank=RANKS, extents=EXTENTS_OR_EMPTY, data=BROADCASTS, shape=BROADCASTS)
def any_expand(op: Op, rank: int, extents: str, data: str, shape: str) -> Form:
    whole = shape_of(rank, extents)
    return chosen(Data(narrowed(whole, data)), shape=list(narrowed(whole, shape)))


_PARTS = {
    "two": (2, 3),
    "equal": (2, 2, 2),
    "single": (3,),
    "ones": (1,) * 5,
    "empty-first": (0, 2, 1),
    "empty-last": (3, 0),
}


@choices("Concat", axis_fits, rank=RANKS, axis=AXES[1:], extents=EXTENTS_OR_EMPTY, parts=tuple(_PARTS))
def any_concat(op: Op, rank: int, axis: int, extents: str, parts: str) -> Form:
    return chosen(*(Data(replaced(shape_of(rank, extents), axis, part)) for part in _PARTS[parts]), axis=axis)


@choices(
    "Slice",
    lambda axes, subset: axes or subset in ("first", "leading", "all"),
    is_rich=True,
    rank=RANKS,
    subset=SUBSETS,
    axes=(*SPELLINGS, None),
    start=("inside", "edge", "negative", "beyond", "limit", Isolated("far-side")),
    end=("inside", "edge", "negative", "beyond", "limit", Isolated("far-side")),
    steps=(None, 1, 2, -1, -2, "longest", "longest-back"),
)
def any_slice(
    op: Op, rank: int, subset: str, axes: str | None, start: str, end: str, steps: int | str | None
) -> Form:
    """Bounds are named by where they lie for the step's direction. The last listed axis gets the choices."""
    index, listed = op.input_type(1).dtype, spelled(subset_of(rank, subset), rank, axes or "ascending")
    step = (index.max if steps == "longest" else -index.max) if isinstance(steps, str) else steps or 1
    n = 7
    if step > 0:
        starts = {
            "inside": 1,
            "edge": 0,
            "negative": 2 - n,
            "beyond": -n - 3,
            "limit": index.min,
            "far-side": n + 3,
        }
        ends = {
            "inside": n - 1,
            "edge": n,
            "negative": -2,
            "beyond": n + 3,
            "limit": index.max,
            "far-side": index.min,
        }
    else:
        starts = {
            "inside": n - 2,
            "edge": n - 1,
            "negative": -1,
            "beyond": n + 3,
            "limit": index.max,
            "far-side": -n - 3,
        }
        ends = {
            "inside": 0,
            "edge": -n - 1,
            "negative": 1 - n,
            "beyond": -n - 3,
            "limit": index.min,
            "far-side": index.max,
        }
    others = len(listed) - 1
    return chosen(
        Data(replaced(shape_of(rank), listed[-1], n)),
        starts=[1] * others + [starts[start]],
        ends=[3] * others + [ends[end]],
        axes=listed if axes else None,
        steps=[1] * others + [step] if steps else None,
    )
