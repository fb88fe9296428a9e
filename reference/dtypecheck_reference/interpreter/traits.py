"""Answers questions about operators from what each one states where the interpreter declares it.

Operators are spelled as `Node.op` spells them. One that the interpreter lacks has no traits.
The first question imports every family, so code that only lists or selects cases must not ask.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from ..registry import Registry
from ..signatures import short_name
from ..traits import Trait


class Facts(NamedTuple):
    """Holds what an operator states. That of its newest version counts for every version."""

    family: str
    traits: Trait = Trait.NONE
    sized_by: tuple[int, ...] = ()  # The values of the inputs at these positions decide an output's shape.


FACTS: Registry[Facts] = Registry("the interpreter", f"{__package__}.families")


def family_of(op: str) -> str:
    """Returns the operator's family. An unknown operator is a family of its own."""
    return _facts().get(op, Facts(op)).family


def operators_in(family: str) -> frozenset[str]:
    return frozenset(op for op, facts in _facts().items() if facts.family == family)


def has_trait(op: str, traits: Trait) -> bool:
    """Tells whether the operator has any of these traits."""
    return op in operators_with(traits)


@cache
def operators_with(traits: Trait) -> frozenset[str]:
    """Returns the operators that have any of these traits."""
    return frozenset(op for op, facts in _facts().items() if facts.traits & traits)


def sizing_inputs(op: str) -> tuple[int, ...]:
    """Returns the positions of the inputs whose values decide an output's shape, subgraphs aside."""
    return _facts().get(op, Facts(op)).sized_by


@cache
def _facts() -> dict[str, Facts]:
    return {short_name(op): facts for op, _, facts in FACTS}
