"""Finds few rows that hold every value of every choice, then every pair of values, then every triple."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ..values.draws import stable_hash

Pick = tuple[int, int]  # a choice and one of its values, both by position
Picks = tuple[int, ...]  # a value for each choice
Interaction = tuple[Pick, ...]  # in the order of the choices


class Constraint(NamedTuple):
    choices: tuple[int, ...]
    holds: Callable[[Picks], bool]


@dataclass(frozen=True)
class ChoiceSpace:
    """Holds the choices. A pick that is `isolated` may hide what the others do, as an empty tensor does.

    So it meets every other pick once, and its rows count for nothing else.
    """

    sizes: Sequence[int]
    constraints: Sequence[Constraint] = ()
    isolated: frozenset[Pick] = frozenset()

    def covering(self, strength: int, salt: str, start: Sequence[Picks] = ()) -> Iterator[tuple[int, Picks]]:
        """Yields the rows to add to `start`, each with the strength that needed it, the weakest first."""
        rows = list(start)
        for size in range(1, strength + 1):
            met = {interaction for row in rows for interaction in self.interactions(row, size)}
            wanted = [interaction for interaction in self._wanted(size) if interaction not in met]
            missing = set(wanted)
            for interaction in wanted:
                if interaction in missing and (
                    row := self._best(interaction, missing, f"{salt}/{len(rows)}")
                ):
                    missing.difference_update(self.interactions(row, size))
                    rows.append(row)
                    yield size, row

    def interactions(self, row: Picks, size: int) -> Iterator[Interaction]:
        """Yields the combinations of `size` picks that the row counts for."""
        hiding = self.isolated.intersection(enumerate(row))
        return filter(hiding.issubset, itertools.combinations(enumerate(row), size))

    @cached_property
    def _picks(self) -> list[list[Pick]]:
        return [[(choice, value) for value in range(size)] for choice, size in enumerate(self.sizes)]

    def _wanted(self, size: int) -> Iterator[Interaction]:
        groups = itertools.combinations((picks for picks in self._picks if len(picks) > 1), size)
        for group in sorted(groups, key=lambda group: -sum(map(len, group))):  # the hardest to fit go first
            for interaction in itertools.product(*group):
                if len(self.isolated.intersection(interaction)) <= (size < 3):
                    yield interaction

    def _best(self, interaction: Interaction, missing: set[Interaction], salt: str) -> Picks | None:
        """Completes a row around these picks.

        Each other choice in turn takes the value that covers most of what is missing.
        """
        fixed = dict(interaction)
        row = self._completed(fixed, (0,) * len(self.sizes))
        if row is None:
            return None
        hiding, turn = self.isolated.intersection(interaction), stable_hash(salt)
        for choice in _rotated(range(len(self.sizes)), turn):
            if choice in fixed:
                continue
            turn //= 3
            others = list(
                filter(hiding.issubset, itertools.combinations(fixed.items(), len(interaction) - 1))
            )
            gains = {
                value: sum(tuple(sorted((*other, (choice, value)))) in missing for other in others)
                for value in _rotated(self._plain[choice], turn)
            }
            for value in sorted(gains, key=gains.__getitem__, reverse=True):
                if found := self._completed({**fixed, choice: value}, row):
                    fixed[choice], row = value, found
                    break
        return row

    @cached_property
    def _plain(self) -> list[list[int]]:
        return [[pick[1] for pick in picks if pick not in self.isolated] for picks in self._picks]

    def _completed(self, fixed: dict[int, int], near: Picks) -> Picks | None:
        """Returns an allowed row with these picks, if there is one."""
        row = tuple(map(fixed.get, range(len(near)), near))
        broken = next((constraint for constraint in self.constraints if not constraint.holds(row)), None)
        if broken is None:
            return row
        free = next((choice for choice in broken.choices if choice not in fixed), None)
        if free is None:
            return None
        tries = (self._completed({**fixed, free: value}, row) for value in self._plain[free])
        return next(filter(None, tries), None)


def _rotated(items: Sequence[int], turn: int) -> list[int]:
    start = turn % len(items)
    return [*items[start:], *items[:start]]
