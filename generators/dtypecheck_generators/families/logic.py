from __future__ import annotations

from ..operands import Data
from ..pointwise import LONG, binary
from ..recipes import Form, Forms, Op, recipe
from ..values import Work


@recipe("Equal", Work.ORDERS)
def comparison(op: Op) -> Forms:
    return binary(op)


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
