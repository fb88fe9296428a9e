"""Keeps the faults of an operator's data out of the cells of its other roles.

Gather fails on strings with either type of indices, which says nothing against those types. So a role's cell
leaves out a failure or a refusal that, all else being equal, every other type in that role has too. Where no
other type was tried, it leaves out what its own type does not have with other data. A cell that would lose
every case loses none.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ..cells.places import CasePlaces, MatrixRow, Place
from ..judging.verdicts import Verdict

_REFUSAL = frozenset([Verdict.UNSUPPORTED])
_FAILURES = frozenset(verdict for verdict in Verdict if verdict.fails())


class RoleFilter:
    def __init__(self, outcomes: Iterable[tuple[CasePlaces, Verdict]]) -> None:
        seen: defaultdict[CasePlaces, set[Verdict]] = defaultdict(set)
        for group, verdict in outcomes:
            if len(group.places) > 1:
                seen[group].add(verdict)
        self._varied: set[MatrixRow] = set()  # any other role only repeats the row of the data
        siblings: defaultdict[object, list[tuple[CasePlaces, Place]]] = defaultdict(list)
        spared: defaultdict[Place, set[Verdict]] = defaultdict(set)  # what it ran without, in some group
        for group, verdicts in seen.items():
            absent = set() if verdicts == _REFUSAL else (_FAILURES | _REFUSAL) - verdicts
            for number, place in enumerate(group.places[1:], 1):
                siblings[group.version, group.places[:number], group.places[number + 1 :]].append(
                    (group, place)
                )
                spared[place] |= absent
                if place.dtype != group.places[0].dtype:
                    self._varied.add(place.row)
        self._excused: dict[tuple[CasePlaces, Place], set[Verdict]] = {}
        self._filled: set[Place] = set()
        for members in siblings.values():
            by_type = [seen[group] for group, _ in members]
            ran = [verdicts for verdicts in by_type if verdicts != _REFUSAL]
            shared, untried = _shared(by_type, _REFUSAL) | _shared(ran, _FAILURES), set[Verdict]()
            untried.update(_REFUSAL if len(by_type) < 2 else (), _FAILURES if len(ran) < 2 else ())
            for group, place in members:
                self._excused[group, place] = excused = shared | (untried & spared[place])
                if not seen[group] <= excused:
                    self._filled.add(place)

    def split(self, group: CasePlaces, verdict: Verdict) -> tuple[Sequence[Place], Sequence[Place]]:
        """Returns the places that count such a case, and those that leave it out."""
        counted, left_out = [group.places[0]], list[Place]()
        for place in group.places[1:]:
            if place.row in self._varied:
                is_excused = verdict in self._excused[group, place] and place in self._filled
                (left_out if is_excused else counted).append(place)
        return counted, left_out


def _shared(by_type: Sequence[set[Verdict]], among: frozenset[Verdict]) -> set[Verdict]:
    return set.intersection(*by_type) & among if len(by_type) > 1 else set()
