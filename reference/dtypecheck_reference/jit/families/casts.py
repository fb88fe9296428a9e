"""Lowers the conversions between element types."""

from __future__ import annotations

import math
from typing import Any

from ...dtypes import STRING, DType, Specials, dtype_coded, dtype_named
from ...graphs.loading import Node
from ...signatures import ValueType
from .. import ir
from ..formulas import text
from ..ir import Tensor
from ..lowering import lowering


@lowering("Cast")
def cast(x: Tensor, *, to: int | str, node: Node, **rounding: Any) -> Tensor:
    return _converted(x, dtype_named(to) if isinstance(to, str) else dtype_coded(to), node, **rounding)


@lowering("CastLike")
def cast_like(x: Tensor, like: Tensor, *, node: Node, **rounding: Any) -> Tensor:
    return _converted(x, like.dtype, node, **rounding)


def _converted(x: Tensor, to: DType, node: Node, saturate: bool = True, round_mode: str = "up") -> Tensor:
    node.signature.check_types([], [ValueType(to)])
    if to is STRING:
        return x if x.dtype is STRING else text.formatted(x)
    if x.dtype is STRING:
        x = text.parsed(x, to)
    if x.dtype.has_infinity and to.bits == 8 and to.is_float:
        x = x.widened()  # even a cast to its own type saturates
        if to.specials is Specials.NAN_NEGATIVE_ZERO and node.version < 24:
            x = ir.where(abs(x) == math.inf, math.nan, x)
    return x.cast(to, saturate=saturate, round_mode=round_mode)
