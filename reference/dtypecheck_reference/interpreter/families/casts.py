from __future__ import annotations

from functools import partial

import numpy as np

from ...allowed import Allowance, Reason, Tier
from ...allowed.rounding import widened
from ...dtypes import FLOAT8E8M0, dtype_coded, dtype_named
from ...model import Node
from ...signatures import ValueType
from ..conversion import convert
from ..operators import pointwise

_ACCURACY = "rounded once, to nearest even or by round_mode"
_UNSPECIFIED = (
    "a float out of an integer type's range; text that is no plain number; digits past the sixth; "
    "NaN to a type without one; a negative to float8_e8m0fnu; infinity to an fnuz type before version 24"
)


@pointwise("Cast", _ACCURACY, unspecified=_UNSPECIFIED)
def cast(x: Allowance, *, to: int | str, node: Node, saturate: int = 1, round_mode: str = "up") -> Allowance:
    target = dtype_named(to) if isinstance(to, str) else dtype_coded(to)
    node.signature.check_types([None], [ValueType(target)])
    return convert(x, target, saturate=bool(saturate), round_mode=round_mode, version=node.version)


@pointwise("CastLike", "as Cast", unspecified="as Cast; round_mode, which the function body drops")
def cast_like(
    x: Allowance, like: Allowance, *, node: Node, saturate: int = 1, round_mode: str = "up"
) -> Allowance:
    rounding = partial(convert, x, like.dtype, saturate=bool(saturate), version=node.version)
    result = rounding(round_mode=round_mode)
    if like.dtype is not FLOAT8E8M0 or round_mode == "up":
        return result
    in_the_body = widened(rounding(round_mode="up").value)
    return result.also(in_the_body, Tier.UNSPECIFIED, ~np.isnan(in_the_body), Reason.CONTRADICTION)
