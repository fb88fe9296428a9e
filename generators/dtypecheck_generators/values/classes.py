"""Defines the classes of values, and fills a tensor from each."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from dtypecheck_reference.allowed.rounding import widened
from dtypecheck_reference.dtypes import BOOL, STRING, Array, DType, Kind, part_of
from dtypecheck_reference.tensors import strings

from .draws import Draw
from .limits import WORDS, as_dtype, complex_from, edges, specials


class Work(enum.Enum):
    """Says what an operator does with its data, which decides what classes of values can show a fault."""

    MOVES = enum.auto()
    ORDERS = enum.auto()  # compares, selects, converts or twiddles bits: any value has an exact answer
    COMPUTES = enum.auto()  # adds up or multiplies, so that too many large values only overflow


class Domain(NamedTuple):
    """Bounds an operand's values. Those outside it are replaced by ordinary ones, and NaN stays."""

    low: float = -math.inf
    high: float = math.inf
    nonzero: bool = False


@dataclass(frozen=True)
class _Request:
    draw: Draw
    dtype: DType
    count: int
    work: Work
    domain: Domain
    leads: bool  # the first data operand gets the extreme values, so that results still fit

    def of(self, numbers: Array) -> Array:
        return as_dtype(numbers, self.dtype)

    def mostly(self, usual: Array, pool: Array, odds: int) -> Array:
        """Returns `usual`, with one element in `odds` taken from the pool."""
        result = usual.copy()
        places = self.draw.permutation(self.count)[: -(-self.count // odds)]
        result[places] = self.draw.deal(pool, len(places))
        return result

    def signed(self, sizes: Array) -> Array:
        if not self.dtype.is_signed:
            return self.of(sizes)
        sizes = sizes if self.dtype.is_float else sizes.astype(np.int64)
        return self.of(np.where(self.draw.one_in(2, self.count), -sizes, sizes))

    def with_bit_length(self, length: Array | int) -> Array:
        shift = (64 - np.asarray(length, np.int64)).astype(np.uint64)
        return self.signed((self.draw.bits(self.count) | np.uint64(2**63)) >> shift)

    def up_to(self, reach: int) -> Array:
        """Draws evenly within the domain, and where that allows, within `reach` of zero."""
        low, high = max(self.domain.low, self.dtype.min), min(self.domain.high, self.dtype.max)
        start = max(low, min(-reach, high - reach))
        stop = min(high, max(reach, start + reach))
        if self.dtype.is_float:
            values = self.of(self.draw.uniform(start, stop, self.count))
        else:
            values = self.of(self.draw.integers(math.ceil(start), math.floor(stop), self.count))
        return (
            np.where(widened(values) == 0, self.of(np.array(stop)), values) if self.domain.nonzero else values
        )


def _ordinary(r: _Request) -> Array:
    if r.dtype is STRING:
        return r.draw.deal(strings(WORDS), r.count)
    if r.dtype is BOOL:
        return r.draw.one_in(2, r.count)
    return r.up_to(100 if r.dtype.is_integer and r.work is Work.MOVES else 4)


def _edges(r: _Request) -> Array:
    if r.work is not Work.COMPUTES:
        return r.draw.deal(edges(r.dtype), r.count)
    return r.mostly(_ordinary(r), edges(r.dtype), 5) if r.leads else r.up_to(1)


def _special(r: _Request) -> Array:
    odds = {Work.MOVES: 2, Work.ORDERS: 3, Work.COMPUTES: 8 if r.leads else 32}[r.work]
    return r.mostly(_ordinary(r), specials(r.dtype), odds)


def _mixed(r: _Request) -> Array:
    """Gives forms that vary a shape or an attribute the values that show most without masking a fault."""
    if r.work is Work.COMPUTES:
        return _large(r) if r.dtype.is_integer else _ordinary(r)
    values = r.mostly(_full(r) if r.dtype.is_integer else _ordinary(r), edges(r.dtype), 2)
    return r.mostly(values, specials(r.dtype), 6) if r.dtype.is_float and r.work is Work.MOVES else values


def _full(r: _Request) -> Array:
    """Draws every bit at random, and every magnitude."""
    if r.dtype.is_float:
        exponents = r.draw.integers(max(r.dtype.min_exponent, -24), 9, r.count).astype(np.int32)
        return r.signed(np.ldexp(r.draw.uniform(1, 2, r.count), exponents))
    most = r.dtype.bits - r.dtype.is_signed
    return r.with_bit_length(np.minimum(r.draw.integers(1, most + most // 4, r.count), most))


def _large(r: _Request) -> Array:
    """Draws values past what any narrower type holds, with room for sums and, in floats, for squares."""
    if r.dtype.is_float:
        return _scaled(r, r.dtype.bias * 9 // 20 + 1)
    return r.with_bit_length(max(r.dtype.bits - 7, min(r.dtype.bits - 1, 3))) if r.leads else r.up_to(2)


def _tiny(r: _Request) -> Array:
    return _scaled(r, -(r.dtype.bias * 2 // 5))


def _scaled(r: _Request, exponent: int) -> Array:
    return r.of(widened(_ordinary(r)) * 2.0**exponent) if r.leads else _ordinary(r)


def _halves(r: _Request) -> Array:
    """Products are large, though no operand is."""
    return r.with_bit_length(r.dtype.bits // 2 - 3)


def _offset(r: _Request) -> Array:
    """Draws a large mean with a small spread. All have one sign, so that a sum's bound is at its tightest."""
    if r.dtype.is_float:
        mean = 2.0 ** (r.dtype.precision // 2 - 1) if r.leads or r.work is Work.ORDERS else 1.0
        return r.of(r.draw.uniform(mean, mean + 1, r.count))
    if r.work is Work.COMPUTES and not r.leads:
        return r.of(r.draw.integers(1, 2, r.count))
    top = r.dtype.bits - (2 if r.work is Work.ORDERS else 7)
    return r.of(r.draw.integers(2**top - 9, 2**top + 9, r.count))


def _low_word(r: _Request) -> Array:
    """Draws 64-bit integers that share their high word, which vector code compares apart from the low one."""
    return r.of(r.draw.integers(0, 2**32 - 1, r.count))


def _ties(r: _Request) -> Array:
    return r.of(r.draw.integers(-7, 7, r.count) / 2)


def _negative(r: _Request) -> Array:
    return replace(r, domain=Domain(high=-1)).up_to(4) if r.leads or r.work is Work.ORDERS else _ordinary(r)


def _zeros(r: _Request) -> Array:
    return r.of(np.zeros(r.count)) if r.leads else _ordinary(r)


def _lowest(r: _Request) -> Array:
    return _mostly_one(r, -math.inf if r.dtype.has_infinity else r.dtype.min)


def _highest(r: _Request) -> Array:
    return _mostly_one(r, math.inf if r.dtype.has_infinity else r.dtype.max)


def _mostly_one(r: _Request, number: float) -> Array:
    """Whole rows at a limit show a wrong starting value."""
    return r.mostly(as_dtype([number] * r.count, r.dtype), _ordinary(r), 16) if r.count else _ordinary(r)


def _is_number(dtype: DType) -> bool:
    return dtype.is_float or dtype.is_integer


_ALL, _CHANGES = frozenset(Work), frozenset(Work) - {Work.MOVES}
_CLASSES: dict[str, tuple[Callable[[_Request], Array], Callable[[DType], bool], frozenset[Work]]] = {
    "ordinary": (_ordinary, lambda dtype: True, _ALL),
    "edges": (_edges, lambda dtype: dtype is not BOOL, _ALL),
    "special": (_special, lambda dtype: dtype.is_float or dtype.kind is Kind.COMPLEX, _ALL),
    "full": (_full, _is_number, _CHANGES),
    "large": (_large, lambda dtype: _is_number(dtype) and dtype.bits >= 16, frozenset({Work.COMPUTES})),
    "tiny": (_tiny, lambda dtype: dtype.is_float and dtype.bits >= 16, frozenset({Work.COMPUTES})),
    "halves": (_halves, lambda dtype: dtype.is_integer and dtype.bits >= 16, frozenset({Work.COMPUTES})),
    "offset": (_offset, lambda dtype: _is_number(dtype) and dtype.bits >= 16, _CHANGES),
    "low-word": (_low_word, lambda dtype: dtype.is_integer and dtype.bits == 64, _CHANGES),
    "ties": (_ties, lambda dtype: dtype.is_float and dtype.bits >= 16, _CHANGES),
    "negative": (_negative, lambda dtype: dtype.is_signed and dtype.bits >= 8, _CHANGES),
    "zeros": (_zeros, _is_number, frozenset({Work.COMPUTES})),
    "lowest": (_lowest, lambda dtype: dtype is BOOL or _is_number(dtype), frozenset({Work.ORDERS})),
    "highest": (_highest, lambda dtype: dtype is BOOL or _is_number(dtype), frozenset({Work.ORDERS})),
    "mixed": (_mixed, lambda dtype: dtype is not BOOL, frozenset()),
}


@cache
def classes_for(work: Work, dtypes: tuple[DType, ...]) -> tuple[str, ...]:
    """Lists the classes that mean something for at least one of these dtypes."""
    return tuple(
        name
        for name, (_, applies, works) in _CLASSES.items()
        if work in works and (name == "ordinary" or any(map(applies, dtypes)))
    )


@lru_cache(maxsize=4096)
def fill(
    values: str, dtype: DType, shape: tuple[int, ...], work: Work, domain: Domain, place: int, seed: int
) -> Array:
    """Returns a read-only tensor of the class `values`. `place` counts the data operands before this one."""
    if dtype.kind is Kind.COMPLEX:
        real, imaginary = (
            fill(values, part_of(dtype), shape, work, domain, place + n, seed) for n in (0, 100)
        )
        result = np.asarray(complex_from(real, imaginary, dtype))
    else:
        make, applies, _ = _CLASSES[values]
        draw = Draw(seed, values, dtype, shape, place)
        request = _Request(draw, dtype, math.prod(shape), work, domain, place == 0)
        with np.errstate(over="ignore", invalid="ignore"):
            result = _confined(make(request) if applies(dtype) else _ordinary(request), request).reshape(
                shape
            )
    result.flags.writeable = False
    return result


def _confined(values: Array, r: _Request) -> Array:
    if r.domain == Domain() or not _is_number(r.dtype):
        return values
    points = widened(values).astype(np.float64)
    outside = (points < r.domain.low) | (points > r.domain.high) | ((points == 0) & r.domain.nonzero)
    return np.where(outside, _ordinary(r), values)
