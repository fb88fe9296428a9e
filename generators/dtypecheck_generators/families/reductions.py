from __future__ import annotations

from ..operands import Data
from ..pointwise import LONG
from ..recipes import Form, Forms, Op, recipe
from ..values import Work


@recipe("ReduceSum ReduceMean", Work.COMPUTES)
def reduction(op: Op) -> Forms:
    yield Form("main", Data((37, 4)), axes=[1])
    yield Form("outer-axis", Data((4, 19)), axes=[0], keepdims=0)
    yield Form("middle-axis", Data((3, 2, 5)), axes=[1], keepdims=1)
    yield Form("split-axes", Data((2, 7, 2)), axes=[2, 0], keepdims=0)
    yield Form("negative-axis", Data((5, 37)), axes=[-1], since=11)
    yield Form("all", Data((2, 2, 2)))
    yield Form("all-dropped", Data((2, 4)), keepdims=0)
    yield Form("no-axes", Data((2, 4)), axes=[], noop_with_empty_axes=0)
    yield Form("noop", Data((3, 5)), axes=[], noop_with_empty_axes=1)
    yield Form("noop-axes-omitted", Data((3, 5)), noop_with_empty_axes=1)
    yield Form("one", Data((7, 1)), axes=[1])
    yield Form("scalar", Data(()))
    yield Form("empty-axis", Data((2, 0, 3)), axes=[1])
    yield Form("empty-all", Data((0,)))
    yield Form("empty-kept", Data((0, 3)), axes=[1], keepdims=0)
    yield Form("long", Data((2, LONG)), axes=[1], values=["ordinary", "offset"])
