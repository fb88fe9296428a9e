"""Grades each element of a backend's tensor by the bands of its allowance."""

from __future__ import annotations

import enum
from typing import Any

import numpy as np

from dtypecheck_reference.allowed import Allowance, Band, Reading, Tier
from dtypecheck_reference.allowed.masks import anywhere, everywhere
from dtypecheck_reference.allowed.rounding import fits_precision, narrowed, nearest, widened
from dtypecheck_reference.dtypes import FLOAT16, FLOAT32, FLOAT64, STRING, Array, Kind, dtype_of
from dtypecheck_reference.interpreter.casting.number_text import parse_float, parse_integer
from dtypecheck_reference.spread.lazy import SampledBands
from dtypecheck_reference.tensors import bits_of

_NARROWER = {FLOAT64: FLOAT32, FLOAT32: FLOAT16}
_ENOUGH_TO_TELL = 4


class Grade(enum.IntEnum):
    PASS = 0
    IMPRECISE = 1
    UNSPECIFIED = 2
    WRONG = 3


_GRADE_IN = {Tier.PASS: Grade.PASS, Tier.UNSPECIFIED: Grade.UNSPECIFIED, Tier.IMPRECISE: Grade.IMPRECISE}


def same_elements(a: Array, b: Array) -> Array:
    """Compares tensors of one dtype and shape bit for bit, except that all NaNs are equal."""
    dtype = dtype_of(a)
    if dtype.kind is Kind.COMPLEX:
        return same_elements(a.real, b.real) & same_elements(a.imag, b.imag)
    if not dtype.is_float:
        return np.asarray(widened(a) == widened(b))
    same = np.asarray(bits_of(a) == bits_of(b))
    return same if everywhere(same) else np.asarray(same | (np.isnan(widened(a)) & np.isnan(widened(b))))


def grade(allowance: Allowance, actual: Array) -> Array:
    """Returns a Grade for each element. `actual` has the allowance's dtype and shape."""
    same = same_elements(allowance.value, actual)
    bands = allowance.bands
    if everywhere(same) or (
        isinstance(bands, SampledBands) and everywhere(same | inside(actual, bands.least))
    ):
        return np.zeros(actual.shape, np.uint8)
    grades = np.full(actual.shape, Grade.WRONG, np.uint8)
    if allowance.number is not None:
        numbers, readable = _spelled(actual, allowance.number)
        grades[readable] = grade(allowance.number, numbers)[readable]
    elif allowance.bands is not None and allowance.dtype is not STRING:
        points = widened(actual)
        outside = ~same
        for tier in Tier:
            within = outside & inside(points, allowance.bands[tier])
            grades[within], outside = _GRADE_IN[tier], outside & ~within
            if not anywhere(outside):
                break
        if allowance.precision:
            grades[~fits_precision(points, allowance.precision)] = Grade.WRONG
    if allowance.reason is not None:
        # In an open region the bands say nothing, so only the conventional answer passes outright.
        grades[(allowance.reason != 0) & (grades != Grade.PASS)] = Grade.UNSPECIFIED
    grades[same] = Grade.PASS
    if not anywhere(grades):
        return grades
    for reading in allowance.readings:
        if anywhere(is_off := (grades == Grade.IMPRECISE) | (grades == Grade.WRONG)):
            grades[is_off & follows(reading, actual)] = Grade.UNSPECIFIED
    if narrower_type(allowance, actual, grades):
        grades[grades == Grade.IMPRECISE] = Grade.WRONG
    return grades


def follows(reading: Reading, actual: Array) -> Array:
    """Marks where the elements are what that reading gives."""
    if reading.result.shape != actual.shape:
        return np.zeros(actual.shape, np.bool_)
    return np.asarray(reading.where & (grade(reading.result, actual) < Grade.WRONG))


def narrower_type(allowance: Allowance, actual: Array, grades: Array) -> str | None:
    """Names the narrower float whose precision every element has, if that puts several past the budget."""
    narrower = _NARROWER.get(allowance.dtype)
    past_budget = (grades == Grade.IMPRECISE) | (grades == Grade.WRONG)
    if narrower is None or allowance.precision or not anywhere(past_budget):
        return None
    points = widened(actual)
    lost_bits = past_budget & ~fits_precision(widened(allowance.value), narrower.precision)
    lost_bits &= np.isfinite(points) & (points != 0)
    if (
        len(np.unique(points[lost_bits])) < _ENOUGH_TO_TELL
        or not fits_precision(points, narrower.precision).all()
    ):
        return None
    return narrower.name


def inside(tensor: Array, band: Band) -> Array:
    points, (low, high) = widened(tensor), band
    if points.dtype.kind == "c":
        return inside(points.real, Band(low.real, high.real)) & inside(points.imag, Band(low.imag, high.imag))
    if points.dtype.kind != "f":
        return np.asarray((low <= points) & (points <= high))
    anything = (low == -np.inf) & (high == np.inf)
    # One part of a complex number can be NaN while the other has bounds.
    both_nan = np.isnan(low) & np.isnan(high) & np.isnan(points)
    return np.asarray(anything | both_nan | (_at_most(low, points) & _at_most(points, high)))


def _at_most(a: Array, b: Array) -> Array:
    return (a <= b) & (np.signbit(a) >= np.signbit(b))


def _spelled(texts: Array, number: Allowance) -> tuple[Array, Array]:
    """Returns the numbers that the texts spell, in the dtype of `number`, and marks the readable ones."""
    dtype = number.dtype
    parsed: list[Any] = [(parse_float if dtype.is_float else parse_integer)(text) for text in texts.flat]
    readable = [n is not None and (dtype.is_float or dtype.min <= n <= dtype.max) for n in parsed]
    values = np.array(
        [n if ok else 0 for n, ok in zip(parsed, readable, strict=True)], widened(number.value).dtype
    )
    values = nearest(values, dtype) if dtype.is_float else values
    return narrowed(values, dtype).reshape(texts.shape), np.array(readable, np.bool_).reshape(texts.shape)
