"""Lowers the element-wise mathematical functions."""

from __future__ import annotations

from .. import ir
from ..lowering import lowering

lowering("Sqrt")(ir.sqrt)
lowering("Erf")(ir.erf)
lowering("Exp")(ir.exp)
lowering("Expm1")(ir.expm1)
lowering("Log")(ir.log)
lowering("Log1p")(ir.log1p)
lowering("Sin")(ir.sin)
lowering("Cos")(ir.cos)
lowering("Tan")(ir.tan)
lowering("Asin")(ir.asin)
lowering("Acos")(ir.acos)
lowering("Atan")(ir.atan)
lowering("Sinh")(ir.sinh)
lowering("Cosh")(ir.cosh)
lowering("Asinh")(ir.asinh)
lowering("Acosh")(ir.acosh)
lowering("Atanh")(ir.atanh)
