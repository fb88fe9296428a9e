"""Implements comparisons, logic and selection."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...allowed import Allowance, Band, Reason, carry, monotone
from ...allowed.rounding import widened
from ...dtypes import Array
from ...shapes import broadcast_shape
from ...traits import Trait
from ..combinators.branches import picking
from ..combinators.broadcasting import aligned
from ..operators import Family

family = Family("logic")


@family.pointwise("Equal", traits=Trait.COMPARES | Trait.COMMUTES)
def equal(a: Allowance, b: Allowance, **legacy: int) -> Allowance:
    def answers(p: Band, q: Band) -> Band:
        return Band((p.low == q.high) & (p.high == q.low), (p.low <= q.high) & (q.low <= p.high))

    b = aligned(a, b, **legacy)
    return _tested(widened(a.value) == widened(b.value), answers, a, b)


@family.pointwise("Greater", traits=Trait.COMPARES)
def greater(a: Allowance, b: Allowance, **legacy: int) -> Allowance:
    return _ordered(np.less, aligned(a, b, **legacy), a)


@family.pointwise("GreaterOrEqual", traits=Trait.COMPARES)
def greater_or_equal(a: Allowance, b: Allowance) -> Allowance:
    return _ordered(np.less_equal, aligned(a, b), a)


@family.pointwise("Less", traits=Trait.COMPARES)
def less(a: Allowance, b: Allowance, **legacy: int) -> Allowance:
    return _ordered(np.less, a, aligned(a, b, **legacy))


@family.pointwise("LessOrEqual", traits=Trait.COMPARES)
def less_or_equal(a: Allowance, b: Allowance) -> Allowance:
    return _ordered(np.less_equal, a, aligned(a, b))


@family.pointwise("IsNaN")
def is_nan(x: Allowance) -> Allowance:
    def answers(p: Band) -> Band:
        low, high = np.isnan(p.low), np.isnan(p.high)
        return Band(low & high, low | high | (np.isneginf(p.low) & np.isposinf(p.high)))

    return _tested(np.isnan(widened(x.value)), answers, x)


@family.pointwise("IsInf")
def is_inf(x: Allowance, *, detect_negative: int, detect_positive: int) -> Allowance:
    def detected(negative: Array, positive: Array) -> Array:
        return (np.isneginf(negative) & bool(detect_negative)) | (
            np.isposinf(positive) & bool(detect_positive)
        )

    point = widened(x.value)
    return _tested(detected(point, point), lambda p: Band(detected(p.high, p.low), detected(*p)), x)


@family.pointwise("And", traits=Trait.COMMUTES)
def and_(a: Allowance, b: Allowance, **legacy: int) -> Allowance:
    return monotone(np.logical_and, a, aligned(a, b, **legacy))


@family.pointwise("Or", traits=Trait.COMMUTES)
def or_(a: Allowance, b: Allowance, **legacy: int) -> Allowance:
    return monotone(np.logical_or, a, aligned(a, b, **legacy))


@family.pointwise("Xor", traits=Trait.COMMUTES)
def xor(a: Allowance, b: Allowance, **legacy: int) -> Allowance:
    return not_(equal(a, b, **legacy))


@family.pointwise("Not")
def not_(x: Allowance) -> Allowance:
    return monotone(np.logical_not, x, falling=True)


@family.pointwise("Where", traits=Trait.CHOOSES)
def where(condition: Allowance, x: Allowance, y: Allowance) -> Allowance:
    broadcast_shape(condition.shape, x.shape, y.shape)
    result = carry(picking(condition.value), x, y)
    if not (doubtful := condition.uncertain()).any():
        return result
    return result.or_else(carry(picking(condition.value), y, x), Reason.UNCERTAIN_INPUT, doubtful)


def _ordered(precedes: Callable[[Array, Array], Array], a: Allowance, b: Allowance) -> Allowance:
    def answers(p: Band, q: Band) -> Band:
        return Band(precedes(p.high, q.low), precedes(p.low, q.high))

    return _tested(precedes(widened(a.value), widened(b.value)), answers, a, b)


def _tested(value: Array, answers: Callable[..., Band], *inputs: Allowance) -> Allowance:
    """`answers` says, from one band of each input, whether the test must hold and whether it may."""
    result = Allowance(np.asarray(value), hazard=max(item.hazard for item in inputs))
    if any(item.bands is not None for item in inputs):
        bands = (Band(*map(np.asarray, band)) for band in map(answers, *(item.spans for item in inputs)))
        result = replace(result, bands=tuple(bands))
    return result.inheriting(*(item.reason for item in inputs))
