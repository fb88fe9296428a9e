"""Allows a tensor the interpreter's value, and values as far from it as its other evaluations lie.

Bounds through a long graph allow anything, so the limits come from samples. See docs/models.md.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from ..allowed import Allowance, Band, Reason
from ..allowed.rounding import widened
from ..dtypes import BFLOAT16, BOOL, Array, dtype_of
from ..nesting import tensors_in
from ..tensors import Value

T = TypeVar("T")
U = TypeVar("U")

FINEST = 64  # No type has this many bits of precision.
_JUMP = 0.5  # An element that moves by more than this share of its size jumps, and is not constrained.
_JUMP_REACH = 64  # A value that is this many times further off than any jump is wrong all the same.
_SMALL_SHARE = 0.1  # The smallest elements, up to this share, are measured by the largest among them.
# Functions that flatten out are off by this many steps of rounding, at the tensor's size or at 1.
_FEW_STEPS = 16
_MOST_SORTED = 2**12


class Samples(NamedTuple, Generic[T]):
    """Holds what one value is in other evaluations of its graph."""

    usual: Sequence[T] = ()  # These have the noise of rounding.
    rough: Sequence[T] = ()  # These have more noise.
    alternatives: Sequence[T] = ()  # These follow other readings of the spec.

    def map(self, function: Callable[[T], U | None]) -> Samples[U]:
        """Leaves out those for which the function returns None."""
        return Samples(*([new for one in group if (new := function(one)) is not None] for group in self))

    def flat(self) -> list[T]:
        return [*self.usual, *self.rough, *self.alternatives]


def spread_allowance(
    value: Array, samples: Samples[Array], precision: int, slack: int = 0, *, are_sums: bool = False
) -> Allowance:
    """`precision` is that of the coarsest arithmetic behind the value, and `slack` is a further error.

    With `are_sums`, an element that happens to be small may be as far off as a typical one.
    """
    dtype = dtype_of(value)
    is_number = dtype.is_float or dtype.is_integer or dtype is BOOL
    if not dtype.is_float:
        differs = np.any([_differs(value, one) for one in samples.flat()], axis=0)
        if not (is_number and (slack or differs.any())):
            return Allowance(value).unspecified(differs, Reason.ILL_CONDITIONED)
    scales = _Scales(value, precision, slack, are_sums)
    gaps = samples.map(scales.gaps)
    # Rough noise may leave a function's domain where no runtime would.
    gaps = gaps._replace(rough=[np.where(np.isinf(one), 0.0, one) for one in gaps.rough])
    is_open = scales.open_elements(gaps)
    constrained_gaps = gaps.map(lambda one: np.where(is_open, 0.0, one))
    near = scales.limits(constrained_gaps.usual)
    far = _SpreadLimits(
        *map(np.maximum, near, scales.limits([*constrained_gaps.rough, *constrained_gaps.alternatives]))
    )
    if far.mean >= _JUMP:  # Even zeros would be within the limits.
        is_open, near = np.ones(value.shape, np.bool_), scales.limits([])
        far = near

    def check(actual: Array) -> str | None:
        is_within = (
            actual.shape != value.shape
            or scales.mean(np.where(is_open, 0.0, scales.gaps(actual))) <= far.mean
        )
        return (
            None
            if is_within
            else f"its elements are off by more than {far.mean:.2g} of their size on average"
        )

    usual = scales.band(near.each)
    bands = usual, usual, scales.band(far.each)
    # With a precision given, the judge does not ask whether a narrower type was used: nodes tell that.
    allowance = Allowance(value, bands, precision=dtype.precision if dtype.is_float else None, check=check)
    if not is_open.any():
        return allowance
    reach = max((float(one.max(initial=0.0, where=is_open)) for one in gaps.flat()), default=0.0)
    if not dtype.is_float or not np.isfinite(reach):
        return allowance.unspecified(is_open, Reason.ILL_CONDITIONED)
    wide = scales.band(_JUMP_REACH * reach)
    allowance = allowance.or_between(*wide, Reason.ILL_CONDITIONED, is_open)
    allowance = allowance.or_non_finite(Reason.ILL_CONDITIONED, is_open)
    return allowance.unspecified(scales.is_nan & bool(samples.flat()), Reason.NOT_A_NUMBER)


def jump_count(value: Array, sample: Array) -> int:
    """Counts the elements that the sample moves very far."""
    return int(np.count_nonzero(_Scales(value, FINEST).jumps(sample)))


def _differs(value: Array, sample: Array) -> Array:
    differs = np.asarray(widened(value) != widened(sample))
    return differs & ~(np.isnan(value) & np.isnan(sample)) if value.dtype.kind == "c" else differs


class _SpreadLimits(NamedTuple):
    each: Array  # Each element may move this far.
    mean: Array  # This limits the root mean square of the moves, each as a share of its element's size.


class _Scales:
    """Measures gaps from one tensor: by its largest element, and by each element's own size."""

    def __init__(self, value: Array, precision: int, slack: int = 0, are_sums: bool = False) -> None:
        self._value, self._dtype, self._slack = value, dtype_of(value), slack
        self._points = widened(value).astype(np.float64)
        self.is_nan = np.isnan(self._points)
        sizes = np.where(np.isfinite(self._points), np.abs(self._points), 0.0)
        is_float = self._dtype.is_float
        self._floor = 2.0 ** (-min(precision, self._dtype.precision) / 2) if is_float else 0.0
        self._largest = float(sizes.max(initial=self._dtype.smallest_normal if is_float else 1.0))
        least = min(_FEW_STEPS * self._floor, 1.0) * min(self._largest, 1.0) if is_float else 1.0
        some = sizes[sizes > 0]
        some = some[:: max(some.size // _MOST_SORTED, 1)] if some.size else np.zeros(1, np.float64)
        small, typical = np.quantile(some, (0.5 if are_sums else _SMALL_SHARE, 0.5), method="lower")
        self._own, self._typical = (np.maximum(sizes, max(one, least)) for one in (small, typical))

    def gaps(self, other: Array) -> Array:
        """Returns each element's distance, which is infinite where only one of the two is finite, or NaN."""
        points = widened(other).astype(np.float64)
        with np.errstate(all="ignore"):
            gaps = np.maximum(np.abs(points - self._points) - self._slack, 0.0)
        is_same = (points == self._points) | (np.isnan(points) & self.is_nan)
        return np.asarray(np.where(is_same, 0.0, np.where(np.isnan(gaps), np.inf, gaps)))

    def jumps(self, other: Array) -> Array:
        return self._is_jump(self.gaps(other))

    def _is_jump(self, gaps: Array) -> Array:
        return np.asarray(gaps > _JUMP * self._typical)

    def open_elements(self, gaps: Samples[Array]) -> Array:
        """Tells which elements the samples do not constrain.

        A jump that only one sample makes could as well have come elsewhere, so it widens the limits instead.
        """
        jumps = gaps.map(self._is_jump)
        is_open = (sum(jumps.flat(), np.zeros(self._value.shape, np.int64)) > 1) | np.any(
            jumps.alternatives, axis=0
        )
        is_open |= np.any([np.isinf(one) for one in gaps.flat()], axis=0)
        return np.asarray(is_open | (self.is_nan & bool(gaps.flat())))

    def mean(self, gaps: Array) -> float:
        with np.errstate(all="ignore"):
            return float(np.sqrt(np.mean(np.square(gaps / self._typical)))) if gaps.size else 0.0

    def limits(self, gaps: Sequence[Array]) -> _SpreadLimits:
        absolute = _limit([one.max(initial=0.0) for one in gaps], self._floor * self._largest)
        relative = _limit([(one / self._own).max(initial=0.0) for one in gaps], self._floor)
        mean = _limit(list(map(self.mean, gaps)), self._floor)
        # Samples say little of an element that may move by its own size.
        own = relative * self._own if relative < 1 else np.inf
        return _SpreadLimits(np.asarray(np.minimum(absolute, own)), np.asarray(mean))

    def band(self, reach: Array | float) -> Band:
        reach = reach + self._slack
        if self._dtype.is_float:
            ends = (self._points + step for step in (-reach, reach))
            return Band(*(np.asarray(np.where(np.isinf(self._points), self._points, end)) for end in ends))
        points = widened(self._value)
        low, high = (
            np.clip(self._points + step, self._dtype.min, self._dtype.max) for step in (-reach, reach)
        )
        low, high = np.ceil(low).astype(points.dtype), np.floor(high).astype(points.dtype)
        return Band(np.asarray(np.minimum(low, points)), np.asarray(np.maximum(high, points)))


def _limit(distances: Sequence[float], floor: float) -> float:
    """Widens the samples' distances, since a few may all fall short, and the more so the more they vary."""
    most, least = max(distances, default=0.0), min(distances, default=0.0)
    return max(floor, 2 * most + 2 * (most - least))


def coarsest_precision(values: Iterable[Value]) -> int:
    """Returns the bits of the coarsest arithmetic. Anything below bfloat16 is a format for quantising."""
    dtypes = (dtype_of(tensor) for value in values for tensor in tensors_in(value))
    return min(
        (one.precision for one in dtypes if one.is_float and one.precision >= BFLOAT16.precision),
        default=FINEST,
    )
