"""Lowers the operators on bit patterns."""

from __future__ import annotations

import operator

from ...dtypes import dtype_coded
from ...errors import InvalidModel
from ...graphs.loading import Node
from ...signatures import ValueType
from ..ir import Tensor
from ..lowering import lowering

lowering("BitwiseAnd")(operator.and_)
lowering("BitwiseOr")(operator.or_)
lowering("BitwiseXor")(operator.xor)
lowering("BitwiseNot")(operator.invert)


@lowering("BitShift")
def bit_shift(x: Tensor, count: Tensor, *, direction: str) -> Tensor:
    if direction not in ("LEFT", "RIGHT"):
        raise InvalidModel(f"There is no direction {direction!r}.")
    return x << count if direction == "LEFT" else x >> count


@lowering("BitCast")
def bit_cast(x: Tensor, *, to: int, node: Node) -> Tensor:
    target = dtype_coded(to)
    node.signature.check_types([], [ValueType(target)])
    if target.bits != x.dtype.bits:
        raise InvalidModel(f"{x.dtype} and {target} differ in width.")
    return x if target is x.dtype else x.bitcast(target)
