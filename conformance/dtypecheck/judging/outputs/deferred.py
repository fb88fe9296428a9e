"""Represents the allowance of a tensor whose bounds are too large to hold at once."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from dtypecheck_reference.allowed import Allowance, Tier
from dtypecheck_reference.allowed.rounding import widened
from dtypecheck_reference.allowed.wide_bounds import unconstrained
from dtypecheck_reference.dtypes import Array

from .elements import same_elements

Region: TypeAlias = tuple[slice, ...]  # one for each axis, with its start
_LOOSE = np.uint16(2**15)


class PassMargins:
    """Holds a tensor's conventional value, and how far from it each element is sure to pass.

    That takes two bytes: the upper half of a float32, whose sign says that the element is not constrained.
    """

    def __init__(self, value: Array) -> None:
        self.value, self._codes = value, np.empty(value.shape, np.uint16)

    def note(self, region: Region, slab: Allowance) -> None:
        self._codes[region] = unconstrained(slab) * _LOOSE
        if slab.bands is not None and slab.dtype.is_float and not (slab.check or slab.precision):
            point, (low, high) = widened(self.value[region]), slab.bands[Tier.PASS]
            with np.errstate(all="ignore"):
                room = np.fmax(np.minimum(point - low, high - point), 0.0)  # NaN leaves no room.
                room = np.minimum(room * 0.999, np.finfo(np.float32).max).astype(np.float32)
            self._codes[region] |= (np.abs(room).view(np.uint32) >> 16).astype(np.uint16)  # This rounds down.

    def admit(self, region: Region, actual: Array) -> bool:
        value, codes = self.value[region], self._codes[region] & ~_LOOSE
        is_near = same_elements(value, actual)
        if not is_near.all() and codes.any():
            room = (codes.astype(np.uint32) << 16).view(np.float32)
            with np.errstate(all="ignore"):
                is_near |= np.abs(widened(actual) - widened(value)) < room
        return bool(is_near.all())

    def loose_count(self, region: Region) -> int:
        return int(np.count_nonzero(self._codes[region] >= _LOOSE))


@dataclass(eq=False, kw_only=True)
class DeferredAllowance(Allowance):
    """Holds the whole `value`, but no bounds. `slabs` works those out for one region at a time."""

    regions: tuple[Region, ...]
    slab: Callable[[Region], Allowance]
    margins: PassMargins | None = None  # no wider than the bounds

    def slabs(self, actual: Array | None = None) -> Iterator[tuple[Region, Allowance]]:
        """Yields each region with its bounds, except where the margins show that `actual` passes."""
        for region in self.regions:
            if actual is None or self.margins is None or not self.margins.admit(region, actual[region]):
                slab = self.slab(region)
                if actual is not None and self.margins:  # The next backend can use the margins.
                    self.margins.note(region, slab)
                yield region, slab

    @cached_property
    def loose_count(self) -> int:
        if self.margins:
            return sum(map(self.margins.loose_count, self.regions))
        return sum(unconstrained_count(slab) for _, slab in self.slabs())


def unconstrained_count(allowance: Allowance) -> int:
    if isinstance(allowance, DeferredAllowance):
        return allowance.loose_count
    return int(np.count_nonzero(unconstrained(allowance)))
