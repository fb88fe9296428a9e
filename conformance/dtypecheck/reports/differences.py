"""Finds where columns give one case different verdicts. A case that a column lacks is no difference."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from ..cells.places import CasePlaces, Place, places_of
from ..judging.verdicts import Verdict
from ..support.text import counted, listed
from .matrix import Matrix

Outcomes: TypeAlias = tuple[Verdict | None, ...]  # of one case, by column


class Differences:
    def __init__(self, matrices: Sequence[Matrix]) -> None:
        self._columns = [matrix.column for matrix in matrices]
        self._verdicts = [
            dict(one.run.verdicts(one.backend.label)) if len(matrices) > 1 else {} for one in self._columns
        ]
        self._by_case: dict[str, Outcomes] = {}
        kinds: set[tuple[CasePlaces, Outcomes]] = set()
        # Every case that two runs share is in one before the last.
        runs = list(dict.fromkeys(column.run for column in self._columns[:-1]))
        for entry in (entry for run in runs for entry in run.entries()):
            outcomes = tuple([verdicts.get(entry.id) for verdicts in self._verdicts])
            if _differ(outcomes):
                self._by_case[entry.id] = outcomes
                kinds.add((places_of(entry), outcomes))
        self._by_place: defaultdict[Place, set[Outcomes]] = defaultdict(set)
        for own, outcomes in kinds:
            counting = [
                matrix.counting(own, verdict) if verdict else ()
                for matrix, verdict in zip(matrices, outcomes, strict=True)
            ]
            for place in own.places:
                there = tuple(
                    one if place in places else None for one, places in zip(outcomes, counting, strict=True)
                )
                if _differ(there):
                    self._by_place[place].add(there)

    def in_cell(self, place: Place) -> list[Outcomes]:
        return sorted(self._by_place.get(place, ()), key=str)

    def among(self, case_ids: Iterable[str]) -> list[Outcomes]:
        return sorted({self._by_case[one] for one in case_ids if one in self._by_case}, key=str)

    @property
    def note(self) -> str:
        """Says so if the columns do not all have the same cases."""
        first, *others = (verdicts.keys() for verdicts in self._verdicts)
        if all(ids == first for ids in others):
            return ""
        shared = len(set(first).intersection(*others))
        pairs = zip(self._columns, self._verdicts, strict=True)
        sizes = listed((f"{column.name} has {counted(len(ids), 'case')}" for column, ids in pairs), 4)
        return (
            f"The selections differ, and only cases in common are compared: {shared:,} are in every run."
            f" {sizes}."
        )


def _differ(outcomes: Outcomes) -> bool:
    return len(set(outcomes) - {None}) > 1
