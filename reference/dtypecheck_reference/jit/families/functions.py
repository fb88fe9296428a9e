"""Element-wise mathematical functions."""

from __future__ import annotations

from .. import ir
from ..lowering import lowering

lowering("Sqrt")(ir.sqrt)
lowering("Erf")(ir.erf)
