"""Tests whether a sample can come from a distribution. The bounds hold for samples of any size."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ..dtypes import Array

FALSE_ALARMS = 1e-10  # the most often that one test here rejects a sound sample


def follows(sample: Array, cdf: Callable[[Array], Array], blur: Array, slack: float) -> bool:
    """Applies the Dvoretzky-Kiefer-Wolfowitz test to a sorted sample.

    Rounding may have moved each value by `blur`, and each probability by `slack`.
    """
    count = max(len(sample), 1)
    limit = math.sqrt(math.log(2 / FALSE_ALARMS) / (2 * count)) + slack
    before = np.arange(len(sample), dtype=np.float64) / count
    too_low = before + 1 / count - cdf(sample + blur) > limit
    return not (too_low | (cdf(sample - blur) - before > limit)).any()


def counts_fit(hits: Array, trials: Array | int, chance: Array | float, slack: float) -> bool:
    """Applies Bernstein's test to counts of hits, each from independent trials with that mean chance."""
    rarity = math.log(2 * max(np.size(hits), 1) / FALSE_ALARMS)
    variance = trials * (chance * (1 - chance) + slack)
    limit = rarity / 3 + np.sqrt(rarity**2 / 9 + 2 * rarity * variance) + trials * slack
    return bool(np.all(np.abs(hits - trials * chance) <= limit))
