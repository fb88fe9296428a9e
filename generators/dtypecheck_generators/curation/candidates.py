"""Describes a case that the rules of choosing put forward."""

from __future__ import annotations

from typing import NamedTuple

from ..cases import Depth, Plan
from ..catalog.selection import Opset


class Stem(NamedTuple):
    """Describes a case on plain values, which variations may start from."""

    is_main: bool  # a recipe's main form, or a pattern's first staging
    type_rank: int  # 0 for the commonest types of its operator or pattern, 1 for the next, and so on


class Candidate(NamedTuple):
    plan: Plan
    depth: Depth = Depth.STANDARD
    stem: Stem | None = None
    variation: str = ""  # the one that makes it; such a case may turn out to be invalid
    opset: int = 0  # it is not asked where an earlier one is named

    def fits(self, opset: Opset) -> bool:
        return not isinstance(opset, int) or self.opset <= opset
