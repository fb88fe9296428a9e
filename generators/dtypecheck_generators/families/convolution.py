from __future__ import annotations

from ..operands import Data
from ..recipes import Form, Forms, Op, recipe
from ..spatial import geometries
from ..values import Work


@recipe("Conv", Work.COMPUTES)
def conv(op: Op) -> Forms:
    yield Form("main", Data((2, 2, 5, 6)), Data((3, 2, 2, 2)), Data((3,)))
    for name, image, kernel, attributes in geometries():
        yield Form(name, Data((1, 2, *image)), Data((3, 2, *kernel)), kernel_shape=kernel, **attributes)
    yield Form("groups", Data((2, 4, 4, 5)), Data((6, 2, 2, 3)), Data((6,)), group=2)
    yield Form(
        "depthwise", Data((1, 17, 5, 5)), Data((17, 1, 3, 3)), Data((17,)), group=17, pads=[1, 1, 1, 1]
    )
    yield Form("many-channels", Data((1, 16, 4, 4)), Data((19, 16, 3, 3), fed=False), Data((19,), fed=False))
    yield Form("empty-batch", Data((0, 2, 4, 4)), Data((3, 2, 2, 2)))
