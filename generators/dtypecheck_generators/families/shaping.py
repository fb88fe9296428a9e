from __future__ import annotations

from dtypecheck_reference.dtypes import INT64

from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.operands import Data, Items, Nothing
from ..recipes.pointwise import LONG, SHAPES
from ..values.classes import Work

BLOCK = Data((3, 5, 7))  # an odd count, so that packed types end in half a byte


@recipe("Identity", Work.MOVES)
def identity(op: Op) -> Forms:
    kind = op.input_type(0)
    yield Form("main", Items(((3, 5), (7,), ())) if kind.sequence else BLOCK)
    if kind.optional:
        yield Form("nothing", Nothing())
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
