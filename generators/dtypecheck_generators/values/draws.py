"""Draws random numbers by integer arithmetic alone, so that no platform or numpy version changes them."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from dtypecheck_reference.dtypes import Array

_U = np.uint64
_AHEAD = 256  # Most callers come back for more, and so many cost numpy little more than one.
_STEP, _LAST_SHIFT = _U(0x9E3779B97F4A7C15), _U(31)
_ROUNDS = ((_U(30), _U(0xBF58476D1CE4E5B9)), (_U(27), _U(0x94D049BB133111EB)))


def stable_hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode("utf-8"), digest_size=8).digest(), "little")


class Draw:
    """This is a SplitMix64 stream, named by its key."""

    def __init__(self, *key: object) -> None:
        self._start = _U(stable_hash("/".join(map(str, key))))
        self._used = 0
        self._ready = np.empty(0, _U)

    def bits(self, count: int) -> Array:
        ready = self._ready if count <= len(self._ready) else self._next(max(count, _AHEAD))
        self._ready, self._used = ready[count:], self._used + count
        return ready[:count]

    def _next(self, count: int) -> Array:
        state = np.arange(self._used + 1, self._used + count + 1, dtype=_U)
        state *= _STEP
        state += self._start
        for shift, factor in _ROUNDS:
            state ^= state >> shift
            state *= factor
        return state ^ (state >> _LAST_SHIFT)

    def below(self, count: int) -> int:
        """Returns what `integers(0, count - 1, 1)` holds, for less work."""
        return self.bits(1).item() % count

    def between(self, low: float, high: float) -> float:
        """Returns what `uniform(low, high, 1)` holds."""
        return (self.bits(1).item() >> 11) * 2.0**-53 * (high - low) + low

    def integers(self, low: int, high: int, count: int) -> Array:
        """Draws int64 values from `low` to `high` inclusive."""
        return (self.bits(count) % _U(high - low + 1)).astype(np.int64) + np.int64(low)

    def uniform(self, low: float, high: float, count: int) -> Array:
        return (self.bits(count) >> _U(11)).astype(np.float64) * 2.0**-53 * (high - low) + low

    def one_in(self, odds: int, count: int) -> Array:
        return self.bits(count) % _U(odds) == 0

    def permutation(self, count: int) -> Array:
        return self.bits(count).argsort(kind="stable").astype(np.int64, copy=False)

    def deal(self, pool: Array | Sequence[Any], count: int) -> Array:
        """Draws from the pool in random order, with no repeat until all of it has been drawn."""
        pool = np.asarray(pool)
        return pool[self.permutation(max(count, len(pool)))[:count] % len(pool)]
