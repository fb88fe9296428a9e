"""Follows a result that has two right shapes through the rest of its graph."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..allowed import Allowance, Allowed, Reason
from .combinators.readings import or_if_different


@dataclass
class Layouts:
    """Says which of the two shapes one evaluation takes, and notes whether any operator has asked."""

    is_other: bool = False
    was_asked: bool = False

    def takes_other(self) -> bool:
        self.was_asked = True
        return self.is_other


def or_other_layout(usual: Allowed, other: Allowed) -> Allowed:
    """Joins what a graph's output may be under each of the two shapes."""
    if isinstance(usual, list) and isinstance(other, list) and len(usual) == len(other):
        return list(map(or_other_layout, usual, other))
    if not (isinstance(usual, Allowance) and isinstance(other, Allowance)):
        return usual
    if usual.shape != other.shape:
        return replace(usual, other_layout=other)
    is_same = usual.value.tolist() == other.value.tolist()
    return usual if is_same else or_if_different(usual, other, Reason.CONTRADICTION)
