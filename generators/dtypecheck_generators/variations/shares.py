"""Which cases a variation starts from, where all of them would be too many."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from dtypecheck_reference.signatures import operator_versions, signature_of

from ..cases import Depth, Entry, Stem
from ..values.draws import stable_hash

Item = TypeVar("Item")

_NEXT_TYPES = 2  # how many after the commonest have a turn at `full`
_RARER_FOR_CASTS = 8  # chains of Casts are many, and much alike


def one_in(
    key: str, *, operators: int = 0, forms: int = 0, patterns: int = 0, several: int = 0
) -> Callable[[Entry, Stem], Depth | None]:
    """The odds that `standard` starts from an operator's main form, from another form, and from a pattern.

    `several` is for the forms of operators with several outputs: those are often inputs, brought up to date.
    0 is never. `full` adds a third, and some on the next types. `key` sets variations apart.
    """

    def depth(entry: Entry, stem: Stem) -> Depth | None:
        if entry.suite == "ops":
            odds = (
                operators if stem.is_main else several if several and _gives_several(entry.ops[0]) else forms
            )
        else:
            odds = patterns * (_RARER_FOR_CASTS if entry.ops == ("Cast",) else 1) * (1 if stem.is_main else 4)
        if not odds or stem.type_rank > _NEXT_TYPES * stem.is_main:
            return None
        roll = stable_hash(key + entry.id)
        if stem.type_rank:
            return None if roll % (odds * 12) else Depth.FULL
        return Depth.STANDARD if roll % odds == 0 else Depth.FULL if roll % (odds * 3) == 1 else None

    return depth


def some(items: Sequence[Item], count: float) -> list[tuple[Item, float]]:
    """Each with the chance that gives so many of them on average."""
    return [(item, count / len(items)) for item in items]


def _gives_several(op: str) -> bool:
    return len(signature_of(op, operator_versions()[op][-1]).outputs) > 1
