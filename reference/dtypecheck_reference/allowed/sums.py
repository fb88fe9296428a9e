"""Bounds the error of sums and products of many terms, taken in any order. Operands come rounded."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..dtypes import Array, DType
from ..reasons import Reason
from .alternatives import Alternatives
from .masks import anywhere, everywhere
from .radii import Radii, finite_part, joined, own_error
from .reason_codes import merged
from .sum_alternatives import multiplied, summed, without_overflow

if TYPE_CHECKING:
    from .real import Real

# A sum whose worst case is past this share of its magnitude is searched for zeros, which cost no rounding.
_LOOSE = 2.0**-6


def linear(x: Real, function: Callable[[Array], Array], terms: int | Array) -> Real:
    value = np.asarray(function(x.value))
    if not x.bounded:
        return x.of_same_type(value, bounded=False)
    errors = x.radii and _mapped_radii(x, function)
    magnitude = function(np.abs(finite_part(x.value)))
    sparse = None
    if _has_long_sum_of_zeros([x], terms):
        sparse = _ZeroTerms(
            function(1 - _nonzero_mask(x)), x.radii and _mapped_radii(_among_zeros(x, terms), function)
        )
    return _total(function, [x], value, magnitude, np.maximum(terms - 1, 0), errors, sparse)


def bilinear(
    a: Real, b: Real, function: Callable[[Array, Array], Array], terms: int | Array, spare: int
) -> Real:
    value = np.asarray(function(a.value, b.value))
    if not (a.bounded and b.bounded):
        return a.of_same_type(value, bounded=False)
    size_a, size_b = np.abs(finite_part(a.value)), np.abs(finite_part(b.value))

    def errors(a: Real, b: Real, terms: Any) -> Radii | None:
        reach_b = size_b if b.radii is None else size_b + b.radii.hazard
        from_a = a.radii and _mapped_radii(a, lambda radius: function(radius, reach_b))
        from_b = b.radii and _mapped_radii(b, lambda radius: function(size_a, radius))
        if a.radii and b.radii:  # where both are 0, only this term has a scale
            coarse = (
                np.where(np.isfinite(x.value), radii.coarse, 0.0) for x, radii in ((a, a.radii), (b, b.radii))
            )
            from_b = Radii(coarse=function(*coarse)).joined(from_b)
        underflow = Radii(terms * a.dtype.smallest_subnormal, terms * a.dtype.smallest_normal)
        return joined(underflow, from_a, from_b)

    sparse = None
    if _has_long_sum_of_zeros([a, b], terms):
        zeros = np.maximum(terms - spare - function(_nonzero_mask(a), _nonzero_mask(b)), 0)
        sparse = _ZeroTerms(zeros, errors(_among_zeros(a, terms), _among_zeros(b, terms), terms - zeros))
    total = _total(function, [a, b], value, function(size_a, size_b), terms, errors(a, b, terms), sparse)
    if anywhere(np.isinf(value)):
        for codes in _doubtful_signs(a).reasons_of_products(function, _doubtful_signs(b)):
            if codes is not None:
                total = total.or_non_finite(Reason.ILL_CONDITIONED, (codes != 0) & np.isinf(value))
    return total


def product(x: Real, function: Callable[[Array], Array], terms: int | Array) -> Real:
    value, size = np.asarray(function(x.value)), np.abs(finite_part(x.value))
    if x.radii is None and x.reason is None and _is_long(terms, x.dtype):  # a factor of 1 rounds nothing
        terms = np.minimum(terms, np.log2(function(np.where(size == 1, 1.0, 2.0))))
    growth = np.expm1(np.maximum(terms - 1, 0) * 2.0**-x.dtype.precision)
    own = own_error(np.abs(finite_part(value)) * growth, np.abs(finite_part(value)), x.dtype)
    errors = x.radii and _mapped_radii(
        x, lambda radius: (function(size + radius) - function(size)) * (1 + growth)
    )
    reason = x.reasons_of_factors(function)
    result = x.of_same_type(
        value, own.joined(errors), reason=reason, unrounded=True, hazard=x.hazard, bounded=x.bounded
    )
    largest = function(np.maximum(size, 1.0)) * (1 + growth)
    least = function(np.where(size == 0, 1.0, np.minimum(size, 1.0))) * (1 - growth)
    underflows, overflows = least < x.dtype.smallest_normal, largest > x.dtype.max
    if not (x.bounded and anywhere(underflows | overflows)):
        return result
    share = np.where(size > 0, (x.radii or Radii()).error / size, 0.0)
    slack = function(1 + share) * (1 + growth) - 1
    true, damaged = multiplied(
        function, x.value, slack, terms * x.dtype.smallest_subnormal * largest, x.dtype
    )
    result = result.or_alternatives(
        Alternatives(~np.isfinite(value), (damaged,)), Reason.FLUSHED_SUBNORMAL, underflows
    )
    return result.or_alternatives(Alternatives(np.True_, (true,)), Reason.INTERMEDIATE_OVERFLOW, overflows)


def _doubtful_signs(x: Real) -> Real:
    return x.of_same_type(x.value).unspecified(x.may_be_zero(), Reason.ILL_CONDITIONED)


def _nonzero_mask(x: Real) -> Array:
    """Returns 0 where `x` is zero under every reading, and 1 elsewhere."""
    is_other = x.value != 0 if x.reason is None else (x.value != 0) | (x.reason != 0)
    return np.asarray(is_other, np.float64)


def _among_zeros(x: Real, terms: int | Array) -> Real:
    """Adds what its zeros cost a sum that does not count them, since a runtime may hold a little more.

    Such terms add up among themselves with the usual error. Rounding one as a product, or adding their
    sum to any other number, is then off by no more than its own size.
    """
    if x.radii is None:
        return x
    growth = np.where(_nonzero_mask(x), 1.0, 4 * (1 + np.max(terms) * 2.0**-x.dtype.precision))
    error, hazard, coarse = x.radii
    return replace(x, radii=Radii(error * growth, hazard * growth, coarse))


def _mapped_radii(x: Real, function: Callable[[Array], Array]) -> Radii:
    """Takes the radii through a function of whole arrays."""
    finite = np.isfinite(x.value)
    return (x.radii or Radii()).map(lambda radius: function(np.where(finite, radius, 0.0)))


class _ZeroTerms(NamedTuple):
    """Describes sums that have zeros among their terms."""

    zero_terms: Array
    errors: Radii | None  # those that the operands bring, if the zeros are not counted


def _has_long_sum_of_zeros(operands: list[Real], terms: int | Array) -> bool:
    return _is_long(terms, operands[0].dtype) and not all(
        everywhere(_nonzero_mask(item)) for item in operands
    )


def _is_long(terms: int | Array, dtype: DType) -> bool:
    most = terms if isinstance(terms, int) else np.max(terms, initial=0)
    return bool(most * 2.0**-dtype.precision > _LOOSE)


def _total(
    function: Callable[..., Array],
    operands: list[Real],
    value: Array,
    magnitude: Array,
    roundings: Any,
    errors: Radii | None,
    sparse: _ZeroTerms | None,
) -> Real:
    """In any order, n roundings cost at most n * 2^-p of the terms' summed magnitudes."""
    first, dtype = operands[0], operands[0].dtype
    unit = roundings * 2.0**-dtype.precision
    own = own_error(unit * magnitude, magnitude, dtype)
    errors = errors and errors.map(lambda radius: radius * (1 + unit))
    true = value
    if anywhere(beyond := np.isinf(magnitude)):
        small, size, shift = without_overflow(function, *(item.value for item in operands))
        scaled = own_error(unit * size, size, dtype)
        own = Radii(*(np.where(beyond, np.ldexp(a, shift), b) for a, b in zip(scaled, own, strict=True)))
        reach = np.maximum(scaled.hazard, scaled.coarse)
        true, swamped = np.ldexp(small, shift), beyond & (np.abs(small) < reach)
    radii = own.joined(errors)
    if sparse:
        lean = np.maximum(roundings - sparse.zero_terms, 0) * 2.0**-dtype.precision
        brought = sparse.errors and sparse.errors.map(lambda radius: radius * (1 + lean))
        radii = Radii(*map(np.fmin, radii, own_error(lean * magnitude, magnitude, dtype).joined(brought)))
    reason = merged(_reasons_of_terms(function, operands), value.shape)
    hazard, zero_terms = max(item.hazard for item in operands), sparse.zero_terms if sparse else 0
    total = first.of_same_type(
        value, radii, reason=reason, unrounded=True, hazard=hazard, zero_terms=zero_terms
    )
    if any(anywhere(item.confined) for item in operands):
        free = [
            first.of_same_type(x.value).unspecified(x.takes_anything, Reason.UNCERTAIN_INPUT)
            for x in operands
        ]
        anything = merged(_reasons_of_terms(function, free), value.shape)
        total = replace(
            total,
            alternatives=summed(function, [(item.span, item.alternatives) for item in operands], 2 * unit),
            confined=(reason != 0) & (anything is None or anything == 0),
        )
    overflows = (magnitude + radii.error > dtype.max) & (roundings > 0)
    if anywhere(beyond):  # float64 has no wider type, so the usual value may have overflowed itself
        lost = beyond & ~np.isfinite(value)
        total = total.unspecified(lost & swamped, Reason.ILL_CONDITIONED)
        overflows = overflows & ~(lost & swamped)
        span = first.of_same_type(true, radii).span.stretched(0.0)
        total = total.or_between(*span, Reason.INTERMEDIATE_OVERFLOW, lost & overflows)
    return total.or_non_finite(Reason.INTERMEDIATE_OVERFLOW, overflows)


def _reasons_of_terms(function: Callable[..., Array], operands: list[Real]) -> list[Array | None]:
    first, *others = operands
    return first.reasons_of_products(function, *others) if others else [first.reasons_through(function)]
