"""Tells a bound that says something from one that is as wide as the results themselves."""

from __future__ import annotations

import numpy as np

from ..dtypes import Array
from .allowance import Allowance, Tier
from .radii import RoundedBands
from .rounding import widened

_FEW_STEPS = 4  # of the smallest normal number: a bound within them is narrow even if every result is smaller


def unconstrained(allowance: Allowance) -> Array:
    """Tells where the spec leaves an element open, or its bound says nothing."""
    codes = allowance.open_codes
    return vague(allowance) if codes is None else vague(allowance) | (codes != 0)


def vague(allowance: Allowance, tier: Tier = Tier.IMPRECISE) -> Array:
    """Tells where that band takes in 0, and also reaches further than the size of a typical element."""
    bands, nowhere = allowance.bands, np.zeros(allowance.shape, np.bool_)
    if bands is None or not allowance.dtype.is_float or allowance.check is not None:
        return nowhere
    sizes = np.abs(widened(allowance.value))
    with np.errstate(all="ignore"):
        reach = (
            bands.reach(tier)
            if isinstance(bands, RoundedBands)
            else bands[tier].high / 2 - bands[tier].low / 2
        )
        takes_zero = (reach > sizes) & (reach > _FEW_STEPS * allowance.dtype.smallest_normal)
    if not takes_zero.any():
        return nowhere
    others = np.sort(sizes[np.isfinite(sizes) & (sizes > 0)])
    return np.asarray(takes_zero & (reach > (others[len(others) // 2] if len(others) else 1.0)))
