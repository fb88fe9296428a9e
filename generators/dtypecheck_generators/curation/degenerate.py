"""Chooses the degenerate forms of single nodes, so that no operator version loses one in a lottery.

A neighbour's name says which form it is. Each name is asked once, of the plainest case that can take it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from dtypecheck_reference.dtypes import FLOAT16
from dtypecheck_reference.signatures import Signature

from ..answers import answer_of
from ..cases import Depth, Entry, Plan
from ..editing import REJECTIONS
from ..notes import Notes
from ..recipes.forms import Form, Op, Treatment
from ..suites.combinations import combinations, leading_combinations, shared_entry, signatures_of
from ..suites.ops import form_plans
from ..suites.varied import BaseCase, every_variation
from ..values.draws import stable_hash
from . import paired
from .candidates import Candidate, Stem
from .ops import only_adds_types

# By variation: the chance that a further form of the operator gets one of its neighbours too.
VARIATIONS = {
    "optional_ports": 0.3,
    "operand_counts": 0.05,
    "special_constants": 0.05,
    "special_attributes": 0.05,
    "short_lists": 0.1,
    "index_counts": 0.6,
    "predictor_changes": 0.8,
}
_MOST_TRIES = 12
_LONGEST_ID = 160  # so that an exported case fits in a path on Windows
_OF_THE_NEXT_TYPE = 0.1  # which is float16 where there is that; also of a version that only adds types


class _Option(NamedTuple):
    variation: str
    name: str
    weight: float
    plan: Plan


def in_patterns(entry: Entry, stem: Stem) -> Depth | None:
    """Tells `sampling` where these variations start. `candidates` sees to the single nodes."""
    return Depth.STANDARD if entry.suite == "graphs" and stem.is_main and stem.type_rank == 0 else None


@lru_cache(maxsize=16)
def candidates(signature: Signature) -> list[Candidate]:
    if signature.definition or signature not in signatures_of(signature.op, None):
        return []
    ops = [combinations(signature)[types] for types in leading_combinations(signature)]
    if not ops:
        return []
    forms, is_changed = _options_by_form(ops[0]), not only_adds_types(signature)
    rows = _options_of_rows(ops[0]) if any(port.optional for port in signature.inputs) else []
    found = list(_each_name_once(ops[0], [*forms, *rows], 1 if is_changed else _OF_THE_NEXT_TYPE))
    if is_changed:
        found += _across_forms(forms[1:])
        for op in sorted(ops[1:], key=lambda op: op.dtype is not FLOAT16)[:1]:
            found += _each_name_once(op, _options_by_form(op), _OF_THE_NEXT_TYPE)
    return list({one.plan.entry.id: one for one in reversed(found)}.values())[::-1]


def _options_by_form(op: Op) -> list[list[_Option]]:
    plans: dict[Form, Plan] = {}
    for form, plan in form_plans(op, Treatment.FULL, is_common=False):
        plans.setdefault(form, plan)
    return [_options(plan, list(VARIATIONS)) for plan in plans.values()]


def _options_of_rows(op: Op) -> list[list[_Option]]:
    """A row of a table may have optional inputs together that no form has."""
    cell = shared_entry(op).id
    rows = (one for one in paired.candidates(op.signature) if one.depth <= Depth.STANDARD)
    return [_options(one.plan, ["optional_ports"]) for one in rows if one.plan.entry.id.startswith(cell)]


def _options(plan: Plan, variations: Sequence[str]) -> list[_Option]:
    base, every = BaseCase(plan), every_variation()
    options = (
        _Option(name, neighbour.name, neighbour.weight, base.plan_of(every[name], neighbour))
        for name in variations
        for neighbour in every[name].neighbours(base.question)
    )
    return [option for option in options if len(option.plan.entry.id) <= _LONGEST_ID]


def _each_name_once(op: Op, forms: Sequence[Sequence[_Option]], share: float) -> Iterator[Candidate]:
    """A weight is the chance at `standard`, and `full` doubles it."""
    by_name = defaultdict(list)
    for option in (option for options in forms for option in options):
        by_name[option.name].append(option)
    for name, options in by_name.items():
        options.sort(key=lambda option: -option.weight)
        drawn, chance = _drawn(shared_entry(op).id + name), options[0].weight * share
        if drawn < 2 * chance:
            yield from _first_that_tells(options, Depth.STANDARD if drawn < chance else Depth.FULL)


def _across_forms(forms: Sequence[Sequence[_Option]]) -> Iterator[Candidate]:
    """Lets the degenerate forms meet the other attributes and shapes."""
    for options in forms:
        for variation, chance in VARIATIONS.items():
            own = [option for option in options if option.variation == variation]
            own.sort(key=lambda option: _drawn(option.plan.entry.id))
            if own and (drawn := _drawn(own[0].plan.entry.id + variation)) < 2 * chance:
                yield from _first_that_tells(own, Depth.STANDARD if drawn < chance else Depth.FULL)


def _first_that_tells(options: Sequence[_Option], depth: Depth) -> Iterator[Candidate]:
    """Yields the first valid one with a constrained element, or else the first valid one."""
    valid = []
    for option in options:
        try:
            expected = option.plan.build(0, Notes()).expected
        except REJECTIONS:
            continue
        valid.append(option)
        if answer_of(expected or ()).constrained:
            valid = [option]
            break
        if len(valid) == _MOST_TRIES:
            break
    yield from (Candidate(one.plan, depth, variation=one.variation) for one in valid[:1])


def _drawn(key: str) -> float:
    return stable_hash(key) / 2**64
