from __future__ import annotations

import numpy as np

from ...allowed import Real
from ...model import Node
from ...shapes import axis_of
from ..operators import FORMULA, operator


def normalised_axes(x: Real, axis: int, node: Node) -> tuple[int, ...]:
    """Before version 13, the input is flattened to a matrix at `axis`."""
    axis = axis_of(axis, x.ndim)
    return (axis,) if node.version >= 13 else tuple(range(axis, x.ndim))


def shifted(x: Real, axes: tuple[int, ...]) -> Real:
    """Less its maximum, as in the function body. Any shift would do, so this one has no error."""
    return x - Real(np.asarray(x.value.max(axes, keepdims=True, initial=-np.inf)), x.dtype)


def softmax_over(x: Real, axes: tuple[int, ...]) -> Real:
    powers = shifted(x, axes).exp()
    return powers / powers.sum(axes, keepdims=True)


@operator("Softmax", FORMULA)
def softmax(x: Real, *, axis: int, node: Node) -> Real:
    return softmax_over(x, normalised_axes(x, axis, node))
