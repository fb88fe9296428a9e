"""Finds one probability for each class, from those with which each class beats each other.

It is the p, adding up to 1, that minimises the sum of (r[j, i] * p[i] - r[i, j] * p[j])^2. Trainers find it
by coordinate descent and stop early, so their models mean that early result.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...allowed import ErrorBudget, Real, Reason
from ...allowed.radii import Radii
from ...dtypes import Array

COUPLING = ErrorBudget(64, floor=1.0)

_LEAST, _TOLERANCE, _MOST_SWEEPS = 1e-7, 0.005, 100
_NUDGE = 2.0**-24
_SMALL_ERROR = 2.0**-8  # up to which the slopes tell what an error does


def coupled(wins: Real, classes: int) -> Real:
    """`wins` has a column for each pair of classes i < j, in that order."""
    wins = wins.rounded
    point = np.clip(wins.value, _LEAST, 1 - _LEAST)
    usual, sweeps = _descent(_form(point, classes), _TOLERANCE)
    if not wins.bounded:
        return Real(usual, wins.dtype, bounded=False)
    pairs = point.shape[1]
    nudged = (point + _NUDGE * step for step in np.eye(pairs, dtype=np.float64))
    slopes = np.stack([np.abs(_descent(_form(one, classes), sweeps=sweeps)[0] - usual) for one in nudged], 1)
    errors = (wins.radii or Radii()).map(lambda radius: np.broadcast_to(radius, point.shape))
    carried = errors.map(lambda radius: 2 / _NUDGE * np.einsum("np,npc->nc", radius, slopes))
    result = replace(Real(usual, wins.dtype, carried), hazard=wins.hazard).apply(np.positive, COUPLING)
    stops = [_descent(_form(point, classes), _TOLERANCE * share)[0] for share in (1.25, 1, 0.8, 1e-4)]
    reach = carried.hazard + 2.0**-20
    result = result.or_between(np.min(stops, 0) - reach, np.max(stops, 0) + reach, Reason.CONVENTION)
    is_open = (
        np.isnan(point) | (errors.hazard > _SMALL_ERROR) | (wins.reason is not None and wins.reason != 0)
    )
    is_open = is_open.any(1, keepdims=True)
    return result.or_between(0.0, 1.0, Reason.ILL_CONDITIONED, is_open).or_non_finite(
        Reason.ILL_CONDITIONED, is_open
    )


def _form(wins: Array, classes: int) -> Array:
    """Returns each row's matrix Q, for which p Q p is the quantity to minimise."""
    beats = np.zeros((len(wins), classes, classes), np.float64)
    first, second = np.triu_indices(classes, 1)
    beats[:, first, second], beats[:, second, first] = wins, 1 - wins
    return np.eye(classes, dtype=np.float64) * (beats**2).sum(1)[:, None] - beats * beats.swapaxes(1, 2)


def _descent(form: Array, tolerance: float = 0.0, sweeps: Array | None = None) -> tuple[Array, Array]:
    """Descends to the tolerance, or for `sweeps` in each row. Returns p and the number of sweeps."""
    rows, classes, _ = form.shape
    p, done = np.full((rows, classes), 1 / classes, np.float64), np.zeros(rows, np.int64)

    def gradient(p: Array) -> Array:
        product = np.einsum("nij,nj->ni", form, p)
        return product - (p * product).sum(1, keepdims=True)

    for _ in range(max(_MOST_SWEEPS, classes)):
        going = done < sweeps if sweeps is not None else ~(np.abs(gradient(p)).max(1) < tolerance / classes)
        going = going & ~np.isnan(p).any(1)
        if not going.any():
            break
        moved = p.copy()
        for t in range(classes):
            step = -gradient(moved)[:, t] / form[:, t, t]
            moved[:, t] += step
            moved /= 1 + step[:, None]
        p, done = np.where(going[:, None], moved, p), done + going
    return p, done
