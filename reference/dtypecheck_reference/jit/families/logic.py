"""Lowers comparison, logic and selection."""

from __future__ import annotations

import math
import operator

from .. import ir
from ..formulas.broadcasting import binary
from ..ir import Tensor
from ..lowering import lowering

binary("Equal")(operator.eq)
binary("Greater")(operator.gt)
binary("Less")(operator.lt)
lowering("GreaterOrEqual")(operator.ge)
lowering("LessOrEqual")(operator.le)
binary("And")(operator.and_)
binary("Or")(operator.or_)
binary("Xor")(operator.xor)
lowering("Not")(operator.invert)
lowering("IsNaN")(Tensor.is_nan)
lowering("Where")(ir.where)


@lowering("IsInf")
def is_inf(x: Tensor, *, detect_negative: int, detect_positive: int) -> Tensor:
    x = x.widened()
    return ((x == -math.inf) & bool(detect_negative)) | ((x == math.inf) & bool(detect_positive))
