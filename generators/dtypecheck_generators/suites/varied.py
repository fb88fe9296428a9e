"""Builds the neighbours of a case, as cases."""

from __future__ import annotations

import importlib
import pkgutil
from functools import cache, cached_property, partial

from .. import variations
from ..cases import Entry, Plan, Question
from ..catalog.ids import MARK, VENDOR, in_suite, split_neighbour
from ..notes import Notes
from ..variations.declaring import VARIATIONS, Neighbour, Variation
from ..variations.near_misses import joined
from ..variations.neighbour_editor import NeighbourEditor

# The catalog's rows and the fuzzer's examples follow this order.
_ORDER = (
    "in_functions", "later_values", "later_shapes", "later_batches", "later_with_weights", "later_settings",
    "measured_settings", "near_misses", "in_branches", "in_loops", "quantized_around", "quantized_weights",
    "exposed", "reread", "captured", "hidden", "only_one_output", "aliased", "alike_but_for_an_attribute",
    "twice", "sharing", "equal_constants", "lookalikes",
)  # fmt: skip
# The others look up a node in the standard's schemas, or would make calls that a vendor does not document.
_FOR_VENDORS = (
    "in_functions", "later_values", "later_shapes", "later_with_weights", "in_branches", "hidden",
    "only_one_output", "aliased", "sharing",
)  # fmt: skip


@cache
def every_variation() -> dict[str, Variation]:
    """Returns the variations by name. Any that `_ORDER` lacks come last, alphabetically."""
    for module in pkgutil.iter_modules(variations.__path__):
        importlib.import_module(f"{variations.__name__}.{module.name}")
    by_name = {one.name: one for one in VARIATIONS}
    return {name: by_name[name] for name in (*_ORDER, *sorted(by_name.keys() - _ORDER))}


def variations_for(suite: str) -> dict[str, Variation]:
    return {name: one for name, one in every_variation().items() if suite != VENDOR or name in _FOR_VENDORS}


class BaseCase:
    """Holds a case that variations start from.

    `noted` is the text of its notes at seed 0, if there is one.
    """

    def __init__(self, plan: Plan, noted: str = "") -> None:
        self.plan, self._noted = plan, noted
        self._neighbours: dict[str, dict[str, Neighbour]] = {}

    @cached_property
    def question(self) -> Question:
        return self.plan.build(0, Notes(self._noted))

    def entry_of(self, variation: Variation, neighbour: Neighbour) -> Entry:
        start = self.plan.entry
        suite = "graphs" if variation.makes_graphs and start.suite != VENDOR else start.suite
        ops, dtypes = dict.fromkeys(start.ops + neighbour.ops), dict.fromkeys(start.dtypes + neighbour.dtypes)
        stem = start.id if suite == start.suite else in_suite(suite, start.id)
        return Entry(f"{stem}{MARK}{neighbour.name}", tuple(ops), tuple(dtypes), suite)

    def plan_of(self, variation: Variation, neighbour: Neighbour) -> Plan:
        return Plan(self.entry_of(variation, neighbour), partial(self._edited, neighbour))

    def plan_named(self, case_id: str, variation_name: str = "") -> Plan | None:
        """Any valid case has neighbours. Without a variation's name, each is tried."""
        name = split_neighbour(case_id)[1]
        variations = variations_for(self.plan.entry.suite).values()
        for variation in variations if self.question.expected is not None else ():
            if variation_name in ("", variation.name) and (neighbour := self._named(variation, name)):
                plan = self.plan_of(variation, neighbour)
                if plan.entry.id == case_id:
                    return plan
        return None

    def _named(self, variation: Variation, name: str) -> Neighbour | None:
        if variation.name not in self._neighbours:
            found = self._neighbours[variation.name] = {}
            for neighbour in sorted(variation.neighbours(self.question), key=lambda one: not one.weight):
                found.setdefault(neighbour.name, neighbour)
        found, (first, _, second) = self._neighbours[variation.name], name.partition(",")
        if variation.is_near_miss and name not in found and first in found and second in found:
            return joined(found[first], found[second])
        return found.get(name)

    def _edited(self, neighbour: Neighbour, seed: int, notes: Notes) -> Question:
        question = self.plan.build(seed, Notes()) if seed else self.question
        neighbour.edit(editor := NeighbourEditor(question, seed, self.plan.build, notes))
        return editor.checked_question(notes)
