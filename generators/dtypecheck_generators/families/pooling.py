from __future__ import annotations

from typing import Any

from ..operands import Data
from ..recipes import Form, Forms, Op, recipe
from ..spatial import geometries
from ..values import Work


@recipe("MaxPool", Work.ORDERS)
def max_pool(op: Op) -> Forms:
    yield Form("main", Data((2, 2, 5, 7)), kernel_shape=[2, 2], pads=[1, 0, 0, 1])
    for name, extents, kernel, attributes in geometries():
        yield Form(name, Data((1, 2, *extents)), kernel_shape=kernel, **attributes)
    image = Data((2, 2, 5, 7))
    halving: dict[str, Any] = {"kernel_shape": [2, 2], "strides": [2, 2]}
    yield Form("ceil-mode", image, ceil_mode=1, **halving)
    yield Form("ceil-mode-in-padding", image, ceil_mode=1, pads=[1, 1, 1, 1], since=22, **halving)
    yield Form("indices", image, outputs=2, values=["mixed", "ordinary", "lowest"], **halving)
    yield Form("indices-column-major", image, outputs=2, storage_order=1, values=["full"], **halving)
    yield Form(
        "many-channels", Data((1, 16, 4, 4)), values=["mixed", "negative"], pads=[1, 1, 1, 1], **halving
    )
    yield Form("empty-batch", Data((0, 2, 4, 4)), **halving)
