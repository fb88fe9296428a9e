"""The allowance of a large tensor, whose bounds would take many times its size if they were all held."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from dtypecheck_reference.allowed import Allowance
from dtypecheck_reference.allowed.vagueness import unconstrained

Region: TypeAlias = tuple[slice, ...]  # one for each axis, with its start


@dataclass(frozen=True, eq=False, kw_only=True)
class Deferred(Allowance):
    """Holds only the value. The bounds are worked out slab by slab, each time that they are needed."""

    regions: tuple[Region, ...]
    slab: Callable[[Region], Allowance]
    _loose: dict[int, int] = field(default_factory=dict)

    def slabs(self) -> Iterator[tuple[Region, Allowance]]:
        for number, region in enumerate(self.regions):
            slab = self.slab(region)
            if number not in self._loose:
                self._loose[number] = unconstrained_count(slab)
            yield region, slab


def unconstrained_count(allowance: Allowance) -> int:
    if not isinstance(allowance, Deferred):
        return int(np.count_nonzero(unconstrained(allowance)))
    if len(allowance._loose) < len(allowance.regions):
        for _ in allowance.slabs():
            pass
    return sum(allowance._loose.values())
