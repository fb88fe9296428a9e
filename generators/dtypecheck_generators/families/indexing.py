from __future__ import annotations

from ..operands import Data, Indices
from ..recipes import Form, Forms, Op, recipe
from ..values import Work


@recipe("Gather", Work.MOVES)
def gather(op: Op) -> Forms:
    yield Form("main", Data((7, 15)), Indices((3, 5), 7))
    yield Form("embedding", Data((10, 100), fed=False), Indices((1, 30, 1, 1), 10))
    yield Form("inner-axis", Data((3, 5, 3)), Indices((3,), 5), axis=1)
    yield Form("negative", Data((3, 7)), Indices((9,), 7, negative=True), axis=-1, since=11)
    yield Form("scalar-index", Data((5,)), Indices((), 5))
    yield Form("no-indices", Data((3, 2)), Indices((0,), 3))
    yield Form("empty-rows", Data((3, 0)), Indices((2,), 3))
    yield Form("long", Data((1031,)), Indices((67,), 1031))
