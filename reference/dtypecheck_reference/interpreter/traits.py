"""What the operators state about themselves. The first question imports every family."""

from __future__ import annotations

from functools import cache

from ..signatures import short_name
from .operators import OPERATORS, Operator


def family_of(op: str) -> str:
    """The family of an operator, spelled as `Node.op` spells it. An unknown one is a family of its own."""
    operator = _newest_versions().get(op)
    return operator.family if operator else op


@cache
def _newest_versions() -> dict[str, Operator]:
    return {short_name(op): operator for op, _, operator in OPERATORS}
