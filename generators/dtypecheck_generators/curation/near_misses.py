"""Chooses which near misses are worth asking: the single changes, and some of their pairs."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import partial, reduce

from ..cases import Question
from ..values.draws import stable_hash
from ..variations.declaring import Neighbour
from ..variations.near.operands import broadcast_changes, order_changes, value_changes, weight_changes
from ..variations.near.opsets import opset_changes
from ..variations.near.settings import setting_changes
from ..variations.near.shapes import declaration_changes, shape_changes
from ..variations.near.views import Change, ShapeView
from ..variations.near_misses import KINDS, joined, neighbour_of, view_of

_PAIR = 0.12


def weighted_near_misses(question: Question) -> Iterator[Neighbour]:
    view = view_of(question)
    if view is None:
        return
    thinning = min(1, math.sqrt(4 / len(view.sites)))
    names = set[str]()
    for changes, weight in _combinations(view):
        neighbour = reduce(joined, map(partial(neighbour_of, view), changes))
        if neighbour.name not in names:  # the hash may pick a pair that is asked anyway
            names.add(neighbour.name)
            # The likeliest are asked of a graph of any size.
            yield neighbour._replace(weight=weight if weight >= 1 else weight * thinning)


def _combinations(view: ShapeView) -> Iterator[tuple[Sequence[Change], float]]:
    kinds = {kind: [change for change in kind(view) if change.weight] for kind in KINDS}
    weights = kinds.pop(weight_changes)  # by themselves they give the ops suite's `weights` cases
    yield from (([change], change.weight) for changes in kinds.values() for change in changes)
    shapes, hidden, opsets = kinds[shape_changes], kinds[declaration_changes], kinds[opset_changes]
    settings, orders = kinds[setting_changes], kinds[order_changes]
    broadcasts, values = kinds[broadcast_changes], kinds[value_changes]

    def named(*names: str) -> list[Change]:
        return [change for change in shapes if change.name in names]

    # Where extents are equal, a mistaken axis gives wrong values and no shape gives it away.
    for square in named("cube") or named("square"):
        yield from (
            ([square, other], other.weight * 0.25) for other in (*settings, *orders) if _affects_axes(other)
        )
    # Where data has the rank of the weights, only its place tells it from them.
    for vector in named("rank-1"):
        yield from (([vector, other], 1 if other.name == "all-swapped" else 0.2) for other in orders)
    # A 0 in a shape means something else with `allowzero`, which only shows on an empty tensor.
    for empty in named("empty-axis-0", "empty-axis-1"):
        for other in (other for other in settings if ".allowzero" in other.name):
            yield [empty, other], 4 if empty.name.endswith("0") else 0.5
    # A constant that changes no value may still change the shape.
    for value in (value for value in values if value.name.endswith((".zero", ".one"))):
        operand = value.name.rpartition(".")[0]
        for other in broadcasts:
            if other.name in (f"{operand}.raises-rank", f"{operand}.widens"):
                yield [other, value], value.weight * 0.4
    for stored in weights:
        yield from (
            ([other, stored], other.weight * stored.weight) for other in (*shapes, *broadcasts, *settings)
        )
    for firsts, seconds in (
        ([*shapes, *broadcasts], hidden),
        (shapes, [*settings, *orders]),
        (settings, settings),
        (settings, [*broadcasts, *values]),
        (broadcasts, orders),
        ([*shapes, *settings], opsets),
    ):
        yield from _some_pairs(view, firsts, seconds)


def _affects_axes(change: Change) -> bool:
    return any(word in change.name for word in ("axis", "axes", "perm", "keepdims", "trans", "swapped"))


def _some_pairs(
    view: ShapeView, firsts: Sequence[Change], seconds: Sequence[Change]
) -> Iterator[tuple[Sequence[Change], float]]:
    """Pairs each first change with one second change, which a hash picks."""
    ops = " ".join(site.op for site in view.sites)
    for first in firsts if seconds else ():
        second = seconds[stable_hash(ops + first.name) % len(seconds)]
        if first.name.partition("=")[0] != second.name.partition("=")[0]:
            yield [first, second], _PAIR * math.sqrt(first.weight * second.weight)
