from __future__ import annotations

from typing import Any

from ..recipes.choices import choices, chosen
from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.layouts import BROADCASTS, narrowed, shape_of
from ..recipes.operands import Data, Paired
from ..recipes.pointwise import LONG, binary, unary
from ..values.classes import Work


@recipe("Equal Greater GreaterOrEqual Less LessOrEqual And Or Xor", Work.ORDERS)
def relation(op: Op) -> Forms:
    return binary(op)


@recipe("Not", Work.ORDERS)
def not_(op: Op) -> Forms:
    return unary(op)


@recipe("IsNaN IsInf", Work.MOVES)
def classify(op: Op) -> Forms:
    yield from unary(op)
    for name, (negative, positive) in {"negative": (1, 0), "positive": (0, 1), "neither": (0, 0)}.items():
        yield Form(name, Paired(), values=["special"], detect_negative=negative, detect_positive=positive)


@recipe("Where", Work.MOVES)
def where(op: Op) -> Forms:
    yield Form("main", Data((7, 19)), Data((7, 19)), Data((7, 19)))
    shapes = {
        "scalar": ((), (), ()),
        "scalar-condition": ((), (3, 5), (3, 5)),
        "scalar-x": ((37,), (), (37,)),
        "scalar-y": ((37,), (37,), (1,)),
        "outer": ((3, 1, 1), (1, 4, 1), (5,)),
        "empty": ((0, 3), (1, 3), (0, 1)),
        "long": ((LONG,),) * 3,
    }
    for name, three in shapes.items():
        yield Form(name, *map(Data, three))


@choices("IsInf", detect_negative=(None, 0, 1), detect_positive=(None, 0, 1))
def any_is_inf(op: Op, **attributes: Any) -> Form:
    return chosen(Paired(), values=["special"], **attributes)


@choices("Where", lead="T", condition=BROADCASTS, x=BROADCASTS, y=BROADCASTS)
def any_where(op: Op, **broadcasts: str) -> Form:
    return chosen(
        *(Data(narrowed(shape_of(3), broadcast)) for broadcast in broadcasts.values()), values=["ordinary"]
    )
