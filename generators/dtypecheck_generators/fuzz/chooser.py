"""Makes the random choices from which a case is drawn."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from ..values.draws import Draw

Item = TypeVar("Item")


@dataclass(frozen=True)
class Chooser:
    """A lower number should give a simpler case, since that is how Hypothesis shrinks."""

    below: Callable[[int], int]

    @staticmethod
    def seeded(*key: object) -> Chooser:
        draw = Draw(*key)
        return Chooser(lambda count: int(draw.bits(1)[0]) % count)

    def between(self, low: int, high: int) -> int:
        return low + self.below(high - low + 1)

    def one_in(self, odds: int) -> bool:
        return self.below(odds) == odds - 1

    def pick(self, items: Sequence[Item]) -> Item:
        return items[self.below(len(items))]

    def some(self, items: Sequence[Item], count: int) -> list[Item]:
        """Picks `count` of the items, in any order and none twice."""
        rest = list(items)
        return [rest.pop(self.below(len(rest))) for _ in range(count)]
