from __future__ import annotations

from ..recipes.choices import FLAG, choices, chosen
from ..recipes.constrained import SmallIntegers
from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.layouts import AXES, EXTENTS_OR_EMPTY, RANKS, axis_fits, shape_of
from ..recipes.operands import Data
from ..recipes.pointwise import LONG
from ..values.classes import Work


@recipe("Hardmax", Work.ORDERS)
@recipe("Softmax LogSoftmax", Work.COMPUTES, legacy=True)
def softmax(op: Op) -> Forms:
    yield Form("main", Data((27, 5)))
    yield Form("default-axis", Data((2, 3, 5)))
    yield Form("axis-0", Data((3, 2, 5)), axis=0)
    yield Form("axis-1", Data((2, 3, 5)), axis=1)
    yield Form("negative-axis", Data((2, 3, 19)), axis=-1, since=11)
    yield Form("one", Data((3, 1)))
    yield Form("empty", Data((0, 3)))
    yield Form("empty-axis", Data((3, 0)))
    yield Form("long", Data((2, LONG)))
    yield Form("masked", Data((9, 37)), values=["lowest"])


@choices("Softmax LogSoftmax Hardmax", axis_fits, rank=RANKS, axis=AXES, extents=EXTENTS_OR_EMPTY, ties=FLAG)
def any_softmax(op: Op, rank: int, axis: int | None, extents: str, ties: bool) -> Form:
    return chosen((SmallIntegers if ties else Data)(shape_of(rank, extents)), axis=axis)
