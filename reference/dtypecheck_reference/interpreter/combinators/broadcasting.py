"""Broadcasts element-wise operands, in both of ONNX's schemes."""

from __future__ import annotations

from typing import Any, TypeVar

from ...allowed import Allowance, Number, carry
from ...errors import InvalidInput
from ...shapes import axis_of, broadcast_shape

Operand = TypeVar("Operand", bound=Number | Allowance)


def aligned(
    a: Number | Allowance, b: Operand, broadcast: int | None = None, axis: int | None = None
) -> Operand:
    """Reshapes `b` for numpy's broadcasting. Before opset 7, the attributes say where it lies in `a`."""
    result: Any = b
    if broadcast and axis is not None and b.shape:
        shape = b.shape + (1,) * (len(a.shape) - axis_of(axis, len(a.shape)) - len(b.shape))
        result = (
            carry(lambda part: part.reshape(shape), b) if isinstance(b, Allowance) else result.reshape(shape)
        )
    joint = broadcast_shape(a.shape, result.shape)
    if broadcast is not None and (joint != a.shape or not (broadcast or b.shape == a.shape)):
        raise InvalidInput(
            f"The shape {list(b.shape)} does not broadcast to {list(a.shape)} in this version."
        )
    return result
