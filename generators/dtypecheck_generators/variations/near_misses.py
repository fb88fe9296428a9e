"""Near misses: a case with one or two things changed, which an optimiser must leave alone or get right.

A pattern has hundreds. A depth takes each with a chance that follows its weight, decided by its id.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from dtypecheck_reference.domains import DEFAULT_DOMAINS
from dtypecheck_reference.errors import ModelError

from ..cases import Depth, Entry, Question, Stem
from ..values.draws import stable_hash
from .declaring import Neighbour, variation
from .near import roles
from .near.fitting import fit
from .near.operands import broadcast_changes, order_changes, source_changes, value_changes, weight_changes
from .near.opsets import opset_changes
from .near.scenes import Change, Scene, Shape
from .near.settings import setting_changes
from .near.shapes import declaration_changes, shape_changes
from .workpieces import Workpiece

# These try one rewrite on many combinations of operators or types, so each needs few neighbours.
_CROSSED = {
    "cast-chain": 0.03,
    "cast-around": 0.1,
    "clamp-pair": 0.3,
    "constant-pair": 0.6,
    "folded": 0.3,
    "function-pair": 0.3,
    "movement-pair": 0.25,
    "qdq": 0.2,
}
_OF_A_PATTERN = 1.25
_OF_ONE_NODE = 0.4
_OF_A_MINOR_STEM = 0.15
_OLDEST_OPSET = 7  # before it, broadcasting is another thing
_PAIR = 0.12


def _depth(entry: Entry, stem: Stem) -> Depth | None:
    if not stem.is_main or stem.type_rank > 2:
        return None
    # Listing a stem's neighbours takes time, so the rarer types have a few stems with several each.
    return Depth.STANDARD if stem.type_rank == 0 or stable_hash(entry.id) % 4 == 0 else None


def _share(entry: Entry, stem: Stem) -> float:
    share = _CROSSED.get(entry.id.split("/")[1], _OF_A_PATTERN) if entry.suite == "graphs" else _OF_ONE_NODE
    return share * (_OF_A_MINOR_STEM if stem.type_rank else 1)


@variation(_depth, share=_share, is_near_miss=True)
def near_misses(question: Question) -> Iterator[Neighbour]:
    if not _is_plain(question):
        return
    try:
        scene = Scene(Workpiece(question, 0))
    except ModelError:  # an optional or an empty sequence lies between its nodes
        return
    fitted = [site.fitted for site in scene.sites]
    thinning = min(1, math.sqrt(4 / len(scene.sites)))
    names = set[str]()
    for changes, weight in _combinations(scene):
        name, opset = ",".join(one.name for one in changes), max(one.opset for one in changes)
        if name in names:  # a lot has fallen on a pair that is asked anyway
            continue
        names.add(name)
        # The likeliest are asked of a graph of any size.
        chance = weight if weight >= 1 else weight * thinning
        yield Neighbour(name, partial(_edit, fitted, changes), chance=chance, opset=opset)


def _is_plain(question: Question) -> bool:
    model = question.model
    return (
        not (question.later or model.functions)
        and all(
            entry.domain in DEFAULT_DOMAINS and entry.version >= _OLDEST_OPSET for entry in model.opset_import
        )
        and all(isinstance(value, np.ndarray) for value in question.feeds.values())
        and any(node.input for node in model.graph.node)
        and not any(node.op_type in roles.UNFORESEEABLE for node in model.graph.node)
        and not any(attribute.HasField("g") for node in model.graph.node for attribute in node.attribute)
    )


def _combinations(scene: Scene) -> Iterator[tuple[Sequence[Change], float]]:
    shapes, hidden = list(shape_changes(scene)), list(declaration_changes(scene))
    settings, orders = list(setting_changes(scene)), list(order_changes(scene))
    broadcasts, values = list(broadcast_changes(scene)), list(value_changes(scene))
    opsets, sources = list(opset_changes(scene)), list(source_changes(scene))
    for change in (*shapes, *hidden, *settings, *orders, *broadcasts, *values, *opsets, *sources):
        yield [change], change.weight

    def named(*names: str) -> list[Change]:
        return [change for change in shapes if change.name in names]

    # Where extents are equal, a mistaken axis gives wrong values and no shape gives it away.
    for square in named("cube") or named("square"):
        yield from (([square, other], other.weight * 0.25) for other in (*settings, *orders) if _turns(other))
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
    for stored in weight_changes(scene):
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
        yield from _some_pairs(scene, firsts, seconds)


def _turns(change: Change) -> bool:
    return any(word in change.name for word in ("axis", "axes", "perm", "keepdims", "trans", "swapped"))


def _some_pairs(
    scene: Scene, firsts: Sequence[Change], seconds: Sequence[Change]
) -> Iterator[tuple[Sequence[Change], float]]:
    """Each first change with the one second change that a lot favours."""
    ops = " ".join(site.op for site in scene.sites)
    for first in firsts if seconds else ():
        second = seconds[stable_hash(ops + first.name) % len(seconds)]
        if first.name.partition("=")[0] != second.name.partition("=")[0]:
            yield [first, second], _PAIR * math.sqrt(first.weight * second.weight)


def _edit(fitted: list[list[Shape | None]], changes: Sequence[Change], piece: Workpiece) -> None:
    scene = Scene(piece, fitted)
    for change in changes:
        change.apply(scene)
        fit(scene)
    scene.drop_unread()
