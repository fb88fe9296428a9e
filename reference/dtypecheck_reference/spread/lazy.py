"""Gives an allowance whose samples are taken only when a result is too far off to pass without them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..allowed import Allowance, Band, Reason, Tier
from ..dtypes import Array
from .limits import Samples, spread_allowance


class SampledBands(Sequence[Band]):
    """Holds the bands of a tensor of numbers. `usual` and `rough` take the samples.

    What `least` admits is sure to pass, and it needs no sample.
    """

    def __init__(
        self, value: Array, precision: int, usual: Callable[[], list[Array]], rough: Callable[[], list[Array]]
    ) -> None:
        self._value, self._precision, self._usual, self._rough = value, precision, usual, rough

    def allowance(self, rule: str) -> Allowance:
        precision = self._unsampled.precision
        return Allowance(
            self._value,
            self,
            hazard=Reason.ILL_CONDITIONED,
            rule=rule,
            precision=precision,
            check=self._check,
        )

    @property
    def least(self) -> Band:
        return self._unsampled.spans[Tier.PASS]

    @cached_property
    def widest(self) -> Allowance:
        """This has all samples. Elements that they do not constrain are open in it."""
        return self._with(Samples(self._usual(), self._rough()))

    def __len__(self) -> int:
        return len(Tier)

    def __getitem__(self, tier: Any) -> Any:
        if tier == Tier.PASS:
            return self._near.spans[tier]
        (low, high), codes = self.widest.spans[tier], self.widest.open_codes
        if codes is None:
            return Band(low, high)
        return Band(np.where(codes != 0, -np.inf, low), np.where(codes != 0, np.inf, high))

    @cached_property
    def _unsampled(self) -> Allowance:
        return self._with(Samples())

    @cached_property
    def _near(self) -> Allowance:
        return self._with(Samples(self._usual()))

    def _with(self, samples: Samples[Array]) -> Allowance:
        with np.errstate(all="ignore"):
            return spread_allowance(self._value, samples, self._precision, are_sums=True)

    def _check(self, actual: Array) -> str | None:
        def broken(allowance: Allowance) -> str | None:
            return allowance.check(actual) if allowance.check else None

        return broken(self._unsampled) and broken(self._near) and broken(self.widest)
