"""Allows a whole graph the interpreter's answer, and values as far from it as its other evaluations lie.

Bounds through a long graph allow anything, so the limits come from samples. See docs/models.md.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from dtypecheck_reference.allowed import Allowance, Allowed, Band, Reason
from dtypecheck_reference.allowed.rounding import widened
from dtypecheck_reference.dtypes import BOOL, Array, dtype_of
from dtypecheck_reference.nesting import each, tensors_in
from dtypecheck_reference.tensors import Value

from ...judging.outputs.deferred import DeferredAllowance, Region
from ...judging.outputs.elements import same_elements
from ..evaluating.slabs import regions_of

T = TypeVar("T")
U = TypeVar("U")

FINEST = 64  # No type has this many bits of precision.
_JUMP = 0.5  # An element that moves by more than this share of its size jumps, and is not constrained.
_JUMP_REACH = 64  # A value that is this many times further off than any jump is wrong all the same.
_FEW_JUMPS = 0.25  # This is a share of the elements.
_SMALL_SHARE = 0.1  # The smallest elements, up to this share, are measured by the largest among them.
# Functions that flatten out are off by this many steps of rounding, at the tensor's size or at 1.
_FEW_STEPS = 16
_MOST_SORTED = 2**12
_WHOLE: Region = ()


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


def within_spread(
    value: Value,
    samples: Samples[Value],
    precision: int,
    rule: str,
    bounds: Allowed = None,
    slack: int = 0,
    *,
    defer: bool = False,
) -> Allowed:
    """Returns an allowance around the value that is as wide as the samples ask for.

    `precision` is that of the coarsest arithmetic behind the value, and each element may also be off by
    `slack`. What `bounds` leave open stays open. The limits take about 90 bytes an element, so those of a
    large tensor are worked out each time they are needed; `defer` asks that for small tensors too.
    """
    count, positions, known = len(tensors_in(value)), itertools.count(), tensors_in(bounds)
    lists = samples.map(lambda one: tensors_in(one) if len(tensors_in(one)) == count else None)

    def tensor_allowed(tensor: Array) -> Allowance:
        position = next(positions)
        own = lists.map(lambda one: one[position] if one[position].shape == tensor.shape else None)
        codes = _spec_codes(known[position]) if len(known) == count else None
        allowance = _tensor_allowed(tensor, own, precision, rule, codes, slack)
        if len(own.flat()) == len(samples.flat()):
            return allowance if defer else worked_out(allowance)
        allowance = worked_out(allowance)
        if not own.flat():
            allowance = Allowance(tensor, rule=rule).unspecified(True, Reason.ILL_CONDITIONED)
        # Without reason codes, only the shapes of its readings would be open.
        codes = np.zeros(tensor.shape, np.uint8) if allowance.reason is None else allowance.reason
        return replace(allowance, shape_known=False, reason=codes)

    return each(tensor_allowed, value)


def worked_out(allowance: Allowance) -> Allowance:
    """Returns the limits themselves in place of deferred ones, if the tensor is a single slab."""
    if isinstance(allowance, DeferredAllowance) and allowance.regions == (_WHOLE,):
        return allowance.slab(_WHOLE)
    return allowance


def has_few_jumps(value: Value, samples: Samples[Value]) -> bool:
    """Tells whether a sample moves some of the elements very far, but not so many that all may move so."""
    for sample in samples.flat():
        for ours, other in zip(tensors_in(value), tensors_in(sample), strict=False):
            if ours.shape == other.shape and ours.dtype.kind not in "Oc":
                with np.errstate(all="ignore"):
                    parts = (
                        (np.asarray(ours[one]), np.asarray(other[one])) for one in regions_of(ours.shape)
                    )
                    count = sum(np.count_nonzero(_Scales(a, FINEST).jumps(b)) for a, b in parts)
                if 0 < count < _FEW_JUMPS * ours.size:
                    return True
    return False


def _spec_codes(bounds: Allowance) -> Array | None:
    """Returns where the spec leaves an element open, but not where only its bound has grown too wide."""
    codes = bounds.open_codes
    return (
        None if codes is None else codes * ~np.isin(codes, (Reason.ILL_CONDITIONED, Reason.UNCERTAIN_INPUT))
    )


def _tensor_allowed(
    value: Array, samples: Samples[Array], precision: int, rule: str, codes: Array | None, slack: int
) -> Allowance:
    def slab(region: Region) -> Allowance:
        def part(tensor: Array) -> Array:
            return np.asarray(tensor[region], tensor.dtype)

        with np.errstate(all="ignore"):
            allowance = replace(_allowed(part(value), samples.map(part), precision, slack), rule=rule)
        return allowance if codes is None else _opened(allowance, part(codes))

    regions = regions_of(value.shape)
    return DeferredAllowance(value, rule=rule, regions=regions if len(regions) > 1 else (_WHOLE,), slab=slab)


def _opened(allowance: Allowance, codes: Array) -> Allowance:
    """Marks the elements that the spec leaves open, and drops the check that would count them."""
    return replace(allowance.inheriting(codes), check=None) if codes.any() else allowance


def _allowed(value: Array, samples: Samples[Array], precision: int, slack: int) -> Allowance:
    dtype = dtype_of(value)
    is_number = dtype.is_float or dtype.is_integer or dtype is BOOL
    if not dtype.is_float:
        differs = np.any([~same_elements(value, one) for one in samples.flat()], axis=0)
        if not (is_number and (slack or differs.any())):
            return Allowance(value).unspecified(differs, Reason.ILL_CONDITIONED)
    scales = _Scales(value, precision, slack)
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


class _SpreadLimits(NamedTuple):
    each: Array  # Each element may move this far.
    mean: Array  # This limits the root mean square of the moves, each as a share of its element's size.


class _Scales:
    """Measures gaps from one tensor: by its largest element, and by each element's own size."""

    def __init__(self, value: Array, precision: int, slack: int = 0) -> None:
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
        small, typical = np.quantile(some, (_SMALL_SHARE, 0.5), method="lower")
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
