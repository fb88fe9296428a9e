from __future__ import annotations

from typing import Any

from dtypecheck_reference.dtypes import FLOAT32

from ..recipes.choices import SWITCH, choices, chosen
from ..recipes.constrained import WideValues
from ..recipes.forms import Form, Forms, Op, Unreachable, recipe
from ..recipes.layouts import AXES, RANKS, axis_fits, replaced, shape_of
from ..recipes.operands import Data, Given, Items
from ..values.classes import Work
from .shaping import BLOCK

ITEMS = Items(((3,), (7, 15), (), (2, 0)))  # the second is the one that meets every edge
NO_ITEMS = Items(())


def _require_one_dtype(op: Op) -> None:
    if op.types["S"].dtype is not op.types["T"].dtype:
        raise Unreachable("a sequence holds tensors of its own element type")


@recipe("SequenceEmpty", Work.MOVES)
def sequence_empty(op: Op) -> Forms:
    yield Form("main", dtype=op.dtype.code)
    if op.dtype is FLOAT32:
        yield Form("default")


@recipe("SequenceConstruct", Work.MOVES)
def sequence_construct(op: Op) -> Forms:
    _require_one_dtype(op)
    yield Form("main", BLOCK, WideValues(()), Data((0, 2)))
    yield Form("single", Data((5,)))


@recipe("SequenceLength", Work.MOVES)
def sequence_length(op: Op) -> Forms:
    yield Form("main", ITEMS, values=["mixed"])
    yield Form("no-items", NO_ITEMS)


@recipe("SequenceAt", Work.MOVES)
def sequence_at(op: Op) -> Forms:
    _require_one_dtype(op)
    yield Form("main", ITEMS, Given(1, fed=True))
    yield Form("scalar-from-the-end", ITEMS, Given(-2))
    if op.dtype is FLOAT32:
        yield Form("first-from-the-end", ITEMS, Given(-4))


@recipe("SequenceErase", Work.MOVES)
def sequence_erase(op: Op) -> Forms:
    yield Form("main", ITEMS, Given(2, fed=True))
    if op.types["I"].dtype.bits == 64:
        yield Form("last", ITEMS)
    if op.dtype is FLOAT32:
        yield Form("first-from-the-end", ITEMS, Given(-4))
        yield Form("only-item", Items(((3,),)))


@recipe("SequenceInsert", Work.MOVES)
def sequence_insert(op: Op) -> Forms:
    _require_one_dtype(op)
    yield Form("main", ITEMS, BLOCK, Given(1, fed=True))
    yield Form("negative", ITEMS, Data((5,)), Given(-1))
    if op.types["I"].dtype.bits == 64:
        yield Form("appended", ITEMS, WideValues(()))
        yield Form("into-no-items", NO_ITEMS, Data((5,)), Given(0))
    if op.dtype is FLOAT32:
        yield from (Form(name, ITEMS, Data((5,)), Given(at)) for name, at in (("front", -4), ("back", 4)))


@recipe("SplitToSequence", Work.MOVES)
def split_to_sequence(op: Op) -> Forms:
    _require_one_dtype(op)
    yield Form("main", BLOCK, Given([1, 4, 2]), axis=-1)
    yield Form("last-smaller", Data((7, 3)), Given(3))
    if op.types["I"].dtype.bits == 64:
        yield Form("ones", Data((3, 5)))
        yield Form("axis-dropped", Data((5, 3)), axis=1, keepdims=0)
    if op.dtype is FLOAT32:
        yield Form("to-scalars", Data((3,)), keepdims=0)
        yield Form("keepdims-ignored", Data((3, 2)), Given(1), keepdims=0)
        yield Form("keepdims-ignored-for-lengths", Data((2, 3)), Given([1, 1]), keepdims=0)
        yield Form("one-short-part", Data((3,)), Given(5))
        yield Form("empty", Data((2, 0)), Given(1))


@recipe("ConcatFromSequence", Work.MOVES)
def concat_from_sequence(op: Op) -> Forms:
    _require_one_dtype(op)
    yield Form("main", Items(((3, 7, 5), (3, 2, 5))), axis=1)
    yield Form("empty-part", Items(((3, 1), (3, 0), (3, 4))), axis=-1)
    yield Form("new-axis", Items(((3, 5),) * 3), axis=1, new_axis=1)
    yield Form("new-last-axis", Items(((5,),) * 3), axis=-1, new_axis=1)
    yield Form("scalars", Items(((),) * 3), axis=0, new_axis=1)


@choices(
    "SplitToSequence",
    axis_fits,
    first_rules=[lambda keepdims, split: keepdims is None or split is None, lambda split: split != 5],
    rank=RANKS,
    axis=AXES,
    split=(None, 1, 2, 5, "lengths"),
    keepdims=(None, 0),
)
def any_split_to_sequence(op: Op, rank: int, split: int | str | None, **attributes: Any) -> Form:
    x = Data(replaced(shape_of(rank), attributes["axis"] or 0, 5))
    return chosen(x, split=[1, 3, 1] if split == "lengths" else split, **attributes)


@choices(
    "ConcatFromSequence",
    lambda rank, axis, new_axis: axis_fits(rank + (new_axis or 0), axis),
    rank=(2, 1, 3),
    axis=AXES[1:],
    new_axis=SWITCH,
    count=(3, 1, 2),
)
def any_concat_from_sequence(op: Op, rank: int, axis: int, new_axis: int | None, count: int) -> Form:
    shape = shape_of(rank)
    shapes = tuple(shape if new_axis else replaced(shape, axis, n + 1) for n in range(count))
    return chosen(Items(shapes), axis=axis, new_axis=new_axis)


@choices(
    "SequenceAt SequenceErase SequenceInsert",
    lambda op, position: position is not None or op.name != "SequenceAt",
    lambda count, position: axis_fits(count, position),
    count=(3, 1, 2),
    position=(0, None, 1, 2, -1, -3),
)
def any_position(op: Op, count: int, position: int | None) -> Form:
    items = Items(tuple((n + 1, 2) for n in range(count)))
    inserted = [Data((5,))] if op.name == "SequenceInsert" else []
    return chosen(items, *inserted, position=position)
