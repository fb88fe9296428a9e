"""The quantised patterns share these scales and zero points."""

from __future__ import annotations

from typing import Any, NamedTuple

from dtypecheck_reference.dtypes import FLOAT32, INT8, UINT8

from ..values.classes import Work
from .declaring import Pattern, RewriteTypes, rewrites
from .formulas import Drawing, Formula, Term


class Quantizer(NamedTuple):
    """Holds a scale for 8 bits, and how far the zero point lies from the middle of the range."""

    scale: float
    shift: int = 0

    def operands(self, g: Formula) -> tuple[Term, Term]:
        middle = (g.dtype.min + g.dtype.max + 1) // 2
        return g.number(self.scale * 2.0 ** (8 - g.dtype.bits), FLOAT32), g.number(middle + self.shift)

    def dequantised(self, g: Formula, x: Term) -> Term:
        return g.DequantizeLinear(x, *self.operands(g))

    def quantised(self, g: Formula, x: Term) -> Term:
        return g.QuantizeLinear(x, *self.operands(g))


_BYTES = RewriteTypes((UINT8, INT8), Work.ORDERS)
FINE, COARSE = Quantizer(0.0237, 3), Quantizer(0.0419, -5)
CHANNEL_SCALES = [0.0119, 0.0071, 0.0157]


def reals_of(g: Formula, content: Any) -> Term:
    return g.number(content, FLOAT32)


def byte_rewrites(canonical: dict[str, Drawing], near_misses: dict[str, Drawing]) -> dict[str, Pattern]:
    return rewrites(_BYTES, canonical, near_misses, values=["full"])
