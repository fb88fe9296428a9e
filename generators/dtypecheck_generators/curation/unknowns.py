"""Chooses the cases in which shapes and constants are hidden from an optimiser."""

from __future__ import annotations

from collections.abc import Iterator

from ..cases import Depth, Entry
from ..catalog.ids import group_of, split_suite
from ..suites.graphs import patterns_of
from ..suites.varied import BaseCase, every_variation
from ..values.draws import stable_hash
from ..variations.unknown_shapes import ALL_EXTENTS, ALL_RANKS
from .candidates import Candidate, Stem

_STARTS_OF_A_GROUP = 14  # about; a larger group tries one rewrite on many operators or types
# Each variation has the odds for an operator's main form, and for another. Few forms have a constant.
_OF_ONE_NODE = {
    "unknown_ranks": (3, 200),
    "unnamed_extents": (4, 300),
    "computed_constants": (1, 30),
    "overridden_constants": (1, 15),
}
VARIATIONS = tuple(_OF_ONE_NODE)
# Each variation has the neighbour that a near miss may get, and the odds of that.
_OF_NEAR_MISSES = {"unknown_ranks": (ALL_RANKS, 4), "unnamed_extents": (ALL_EXTENTS, 2)}


def start(variation: str, entry: Entry, stem: Stem) -> Depth | None:
    """Starts from the canonical patterns and from a sample of single nodes."""
    if stem.type_rank:
        return None
    lot = stable_hash(variation + entry.id) / 2**64
    if entry.suite == "ops":
        chance = 1 / _OF_ONE_NODE[variation][not stem.is_main]
    elif stem.is_main:
        patterns = patterns_of(split_suite(group_of(entry.id))[1])
        chance = _STARTS_OF_A_GROUP / sum(pattern.is_varied for pattern in patterns.values())
    else:
        return None
    return Depth.STANDARD if lot < chance else Depth.FULL if lot < 3 * chance else None


def of_near_miss(near_miss: Candidate) -> Iterator[Candidate]:
    """Hides the shapes of a graph that only looks like a rewrite's. A guess about them is wrong there."""
    base = BaseCase(near_miss.plan)
    for name, (wanted, odds) in _OF_NEAR_MISSES.items():
        variation = every_variation()[name]
        depth = Depth.FULL if stable_hash(name + near_miss.plan.entry.id) % odds else Depth.STANDARD
        for neighbour in (one for one in variation.neighbours(base.question) if one.name == wanted):
            plan = base.plan_of(variation, neighbour)
            yield Candidate(plan, max(depth, near_miss.depth), variation=name, opset=near_miss.opset)
