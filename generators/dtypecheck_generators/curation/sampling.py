"""Samples, by a hash of the id, the cases that a variation starts from and the neighbours to ask."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from operator import itemgetter
from typing import TypeAlias

from dtypecheck_reference.interpreter.traits import has_trait
from dtypecheck_reference.signatures import operator_versions, signature_of
from dtypecheck_reference.traits import Trait

from ..cases import Depth, Entry, Plan
from ..catalog.ids import VENDOR, group_of, split_suite
from ..editing import REJECTIONS
from ..notes import Notes
from ..suites.varied import BaseCase, every_variation
from ..values.draws import stable_hash
from ..variations.declaring import Neighbour
from ..variations.quantizing import BLOCKED_AXES
from . import degenerate, unknowns
from .candidates import Candidate, Stem
from .near_misses import weighted_near_misses

_Start: TypeAlias = Callable[[Entry, Stem], Depth | None]  # the depth that asks a case's neighbours, if any

_FLOATS = frozenset(("float32", "float16", "float64", "bfloat16"))
_COMMON = _FLOATS | {"int64", "int32", "int8", "uint8", "bool", "string"}
_WITH_STATE = _FLOATS | {"int64", "uint8", "string"}  # Other types' kernels keep what these keep.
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
_NEXT_TYPES = 2  # how many after the commonest have a turn at `full`
_RARER_FOR_CASTS = 8  # chains of Casts are many, and much alike
# These show a kernel that keeps too much between runs, or shares its packed weights.
_FOR_VENDORS = ("later_values", "later_shapes", "later_with_weights", "only_one_output", "sharing")
# These change the graph around a pattern. Optimisers go wrong on them so often that none is left to chance.
_STRUCTURAL = frozenset((
    "exposed", "reread", "captured", "hidden", "only_one_output", "aliased", "alike_but_for_an_attribute",
    "twice", "sharing", "equal_constants", "in_functions", "in_branches", "in_loops",
))  # fmt: skip
_WITH_MANY_WAYS = ("in_functions", "reread", "operand_counts")  # The crossed groups get fewer of them.
_USUAL_CASTS = frozenset(("float32", "float16", "float64", "int64", "int32", "bool"))


def varied(stem: Candidate) -> Iterator[Candidate]:
    """Yields the neighbours that are asked. A weight is the chance at `standard`; `full` doubles it."""
    assert stem.stem
    base, entry = BaseCase(stem.plan), stem.plan.entry
    for name, variation in every_variation().items():
        is_certain = name in _STRUCTURAL and _is_a_pattern(entry, stem.stem)
        if is_certain:
            least: Depth | None = Depth.STANDARD
        elif entry.suite == VENDOR:
            least = _of_a_vendor(name, entry, stem.stem)
        else:
            least = _STARTS.get(name, _one_in(name, operators=1, patterns=2))(entry, stem.stem)
        if least is None:
            continue
        share = _share_of_near_misses(entry, stem.stem) if variation.is_near_miss else 1
        if name in _WITH_MANY_WAYS:
            share = _CROSSED.get(split_suite(group_of(entry.id))[1], 1)
        neighbours = weighted_near_misses if variation.is_near_miss else variation.neighbours
        lots = [(one, _lot(entry, one, share)) for one in neighbours(base.question) if one.weight]
        by_luck = (one for one, _ in sorted(lots, key=itemgetter(1)) if is_certain)
        certain = next((one for one in by_luck if _is_valid(base.plan_of(variation, one))), None)
        for neighbour, lot in lots:
            if lot < 2 or neighbour is certain:
                depth = least if lot < 1 or neighbour is certain else Depth.FULL
                yield Candidate(base.plan_of(variation, neighbour), depth, None, name, neighbour.opset)


def _is_valid(plan: Plan) -> bool:
    try:
        plan.build(0, Notes())
    except REJECTIONS:
        return False
    return True


def _lot(entry: Entry, neighbour: Neighbour, share: float) -> float:
    """Draws a number that is below 1 with the neighbour's chance."""
    return stable_hash(entry.id + neighbour.name) / 2**64 / (neighbour.weight * share)


def _is_a_pattern(entry: Entry, stem: Stem) -> bool:
    """Tells a pattern's first case. The chains of Casts through rare types count as one with the usual."""
    is_rare = entry.ops == ("Cast",) and not _USUAL_CASTS.issuperset(entry.dtypes)
    return entry.suite == "graphs" and stem == Stem(is_main=True, type_rank=0) and not is_rare


def _one_in(key: str, *, operators: int = 0, forms: int = 0, patterns: int = 0, several: int = 0) -> _Start:
    """Takes the odds that `standard` starts from an operator's main form, another form, and a pattern.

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
        hashed = stable_hash(key + entry.id)
        if stem.type_rank:
            return None if hashed % (odds * 12) else Depth.FULL
        return Depth.STANDARD if hashed % odds == 0 else Depth.FULL if hashed % (odds * 3) == 1 else None

    return depth


def _of_a_vendor(variation: str, entry: Entry, stem: Stem) -> Depth | None:
    """Every type runs again. The other variations go to the commonest types, and to float16."""
    if variation not in _FOR_VENDORS or not stem.is_main:
        return None
    if variation == "later_values" or stem.type_rank == 0:
        return Depth.STANDARD
    if stem.type_rank > _NEXT_TYPES:
        return None
    return Depth.STANDARD if "float16" in entry.dtypes else Depth.FULL


def _gives_several(op: str) -> bool:
    return len(signature_of(op, operator_versions()[op][-1]).outputs) > 1


def _is_an_operator(entry: Entry, stem: Stem) -> bool:
    return entry.suite == "ops" and stem.is_main


def _later_values(entry: Entry, stem: Stem) -> Depth | None:
    if not _is_an_operator(entry, stem):
        return _one_in("later-values", forms=24, patterns=8)(entry, stem)
    is_common = _WITH_STATE.issuperset(entry.dtypes) or (len(entry.dtypes) > 1 and entry.dtypes[0] in _FLOATS)
    return Depth.STANDARD if is_common or stem.type_rank == 0 else Depth.FULL


def _later_shapes(elsewhere: _Start) -> _Start:
    def depth(entry: Entry, stem: Stem) -> Depth | None:
        if not _is_an_operator(entry, stem):
            return elsewhere(entry, stem)
        is_common = _COMMON.issuperset(entry.dtypes)
        has_one_float = len(_FLOATS.intersection(entry.dtypes)) == 1 or has_trait(entry.ops[0], Trait.FILLS)
        if stem.type_rank == 0 or (has_one_float and is_common and "float64" not in entry.dtypes):
            return Depth.STANDARD
        return Depth.FULL if is_common else None

    return depth


def _measured(entry: Entry, stem: Stem) -> Depth | None:
    if _is_an_operator(entry, stem) and stem.type_rank == 0:
        return Depth.STANDARD
    return _one_in("measured", forms=8, patterns=2)(entry, stem)


def _quantized_weights(entry: Entry, stem: Stem) -> Depth | None:
    if set(entry.ops).isdisjoint(BLOCKED_AXES):
        return None
    if _is_an_operator(entry, stem):
        return Depth.STANDARD
    return _one_in("weights", forms=4, patterns=3)(entry, stem)


def _near_misses(entry: Entry, stem: Stem) -> Depth | None:
    """The rarer types have a few stems, with several neighbours each."""
    if not stem.is_main or stem.type_rank > _NEXT_TYPES:
        return None
    return Depth.STANDARD if stem.type_rank == 0 or stable_hash(entry.id) % 4 == 0 else None


def _share_of_near_misses(entry: Entry, stem: Stem) -> float:
    _, group = split_suite(group_of(entry.id))
    share = _CROSSED.get(group, _OF_A_PATTERN) if entry.suite == "graphs" else _OF_ONE_NODE
    return share * (_OF_A_MINOR_STEM if stem.type_rank else 1)


# A variation that is not here starts from each operator and from half of the patterns.
_STARTS: dict[str, _Start] = {
    **dict.fromkeys(degenerate.VARIATIONS, degenerate.in_patterns),
    "in_functions": _one_in("function", operators=1, forms=40, patterns=2),
    "later_values": _later_values,
    "later_shapes": _later_shapes(_one_in("later-shapes", forms=8, patterns=3)),
    "later_batches": _one_in("later-batches", patterns=4),
    "later_with_weights": _later_shapes(_one_in("later-weights", forms=12, several=2)),
    "later_settings": _one_in("later-settings", operators=1, forms=16),
    "measured_settings": _measured,
    "near_misses": _near_misses,
    "in_branches": _one_in("if", operators=1, forms=40, patterns=2),
    "in_loops": _one_in("loop", operators=1, forms=40, patterns=4),
    "quantized_around": _one_in("qdq", operators=1, forms=40, patterns=5),
    "quantized_weights": _quantized_weights,
    "exposed": _one_in("exposed", patterns=1),
    "reread": _one_in("reread", patterns=2),
    "captured": _one_in("captured", patterns=4),
    "hidden": _one_in("hidden", operators=1, forms=10, patterns=5),
    "only_one_output": _one_in("only", operators=1, several=4, patterns=1),
    "aliased": _one_in("aliased", operators=3, patterns=6),
    "alike_but_for_an_attribute": _one_in("twin", operators=1, forms=16, patterns=5),
    "twice": _one_in("twice", operators=4, several=12, patterns=8),
    "sharing": _one_in("shared", operators=1, patterns=2),
    "equal_constants": _one_in("equal", operators=1, forms=24, several=2, patterns=2),
    **{name: partial(unknowns.start, name) for name in unknowns.VARIATIONS},
    "declared": _one_in("declared", operators=1, patterns=2),
    "stale_declarations": _one_in("stale", operators=3, patterns=16),
    "reordered": _one_in("reordered", operators=1, patterns=3),
    "among_others": _one_in("others", operators=2, patterns=4),
    "named": _one_in("named", operators=1, patterns=4),
    "newer_ir": _one_in("newer-ir", operators=4, patterns=32),
    "external_data": _one_in("external", operators=1, forms=24, patterns=4),
    "external_in_branches": _one_in("external-if", operators=3, patterns=16),
    "lookalikes": _one_in("lookalikes", operators=4, patterns=8),
}
