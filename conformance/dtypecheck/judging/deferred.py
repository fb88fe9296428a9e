"""The allowance of a large tensor, whose bounds would take many times its size if they were all held."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from dtypecheck_reference.allowed import Allowance, Tier
from dtypecheck_reference.allowed.rounding import widened
from dtypecheck_reference.allowed.vagueness import unconstrained
from dtypecheck_reference.dtypes import Array

from .elements import same_elements

Region: TypeAlias = tuple[slice, ...]  # one for each axis, with its start
Alteration: TypeAlias = Callable[[Array], Array]  # keeps dtype and shape
_FRACTION_BITS = 23  # of float32


@dataclass(frozen=True, eq=False, kw_only=True)
class Deferred(Allowance):
    """Holds only the value. The bounds are worked out slab by slab, each time that they are needed."""

    regions: tuple[Region, ...]
    slab: Callable[[Region], Allowance]
    rerun: Callable[[Region, Alteration], Array] | None = None  # a slab's value from altered operands
    _loose: dict[int, int] = field(default_factory=dict)
    _margins: dict[int, Array | None] = field(default_factory=dict)

    def slabs(self, actual: Array | None = None) -> Iterator[tuple[Region, Allowance]]:
        """Without those in which an earlier pass shows that `actual` passes, as a second backend tends to."""
        for number, region in enumerate(self.regions):
            margins = self._margins.get(number)
            if (
                actual is not None
                and margins is not None
                and _within(self.value[region], actual[region], margins)
            ):
                continue
            slab = self.slab(region)
            if number not in self._loose:
                self._loose[number], self._margins[number] = unconstrained_count(slab), _margins(slab)
            yield region, slab


def unconstrained_count(allowance: Allowance) -> int:
    if not isinstance(allowance, Deferred):
        return int(np.count_nonzero(unconstrained(allowance)))
    if len(allowance._loose) < len(allowance.regions):
        for _ in allowance.slabs():
            pass
    return sum(allowance._loose.values())


def _margins(slab: Allowance) -> Array | None:
    """A byte for each element: the exponent in float32 of a distance within which it is sure to pass."""
    if slab.check or slab.precision or slab.bands is None or not slab.dtype.is_float:
        return None
    point, (low, high) = widened(slab.value), slab.bands[Tier.PASS]
    with np.errstate(all="ignore"):
        room = np.fmax(np.minimum(point - low, high - point), 0.0)  # NaN leaves none
        room = np.minimum(room * 0.999, np.finfo(np.float32).max).astype(np.float32)  # never rounded up
    return np.asarray(np.abs(room).view(np.uint32) >> _FRACTION_BITS).astype(np.uint8)


def _within(value: Array, actual: Array, margins: Array) -> bool:
    room = np.asarray(margins.astype(np.uint32) << _FRACTION_BITS).view(np.float32)
    with np.errstate(all="ignore"):
        is_near = np.abs(widened(actual) - widened(value)) < room
    return bool(is_near.all() or (is_near | same_elements(value, actual)).all())
