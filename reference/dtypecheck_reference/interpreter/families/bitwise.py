"""Implements the operators on bit patterns."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ...allowed import Allowance, Reason, monotone
from ...allowed.rounding import widened
from ...dtypes import BOOL, Array, DType, Kind, dtype_coded
from ...errors import InvalidModel
from ...graphs.loading import Node
from ...shapes import broadcast_shape
from ...signatures import ValueType
from ...tensors import from_bytes, to_bytes
from ...traits import Trait
from ..operators import Family

family = Family("bitwise")


@family.pointwise("BitwiseAnd", traits=Trait.COMMUTES)
def bitwise_and(a: Allowance, b: Allowance) -> Allowance:
    return _bit_by_bit(np.bitwise_and, a, b)


@family.pointwise("BitwiseOr", traits=Trait.COMMUTES)
def bitwise_or(a: Allowance, b: Allowance) -> Allowance:
    return _bit_by_bit(np.bitwise_or, a, b)


@family.pointwise("BitwiseXor", traits=Trait.COMMUTES)
def bitwise_xor(a: Allowance, b: Allowance) -> Allowance:
    return _bit_by_bit(np.bitwise_xor, a, b)


@family.pointwise("BitwiseNot")
def bitwise_not(x: Allowance) -> Allowance:
    return monotone(np.invert, x, falling=True)


@family.pointwise(
    "BitShift", unspecified="a count of the type's width or more, before version 28", traits=Trait.TYPE_BOUND
)
def bit_shift(x: Allowance, y: Allowance, *, direction: str, node: Node) -> Allowance:
    if direction not in ("LEFT", "RIGHT"):
        raise InvalidModel(f"There is no direction {direction!r}.")

    def shifted(values: Array, counts: Array) -> Array:
        fits = (counts >= 0) & (counts < x.dtype.bits)
        counts = np.where(fits, counts, np.zeros_like(counts))
        if direction == "LEFT":
            return np.where(fits, values << counts, np.zeros_like(values))
        return np.where(fits, values >> counts, np.negative((values < 0).astype(values.dtype)))

    result = _bit_by_bit(shifted, x, y)
    if node.version < 28 and np.any(too_far := y.value >= x.dtype.bits):
        # A processor reads only the low bits of a count: those that the type or a register needs, or a byte.
        for mask in sorted({x.dtype.bits - 1, max(x.dtype.bits - 1, 31), 63, 255}):
            other = shifted(x.value, y.value & y.value.dtype.type(mask))
            result = result.or_else(Allowance(other), Reason.NOT_STATED, too_far)
    return result


@family.pointwise(
    "BitCast",
    unspecified="a byte above 1 as bool; the bits of a NaN that another node gave",
    traits=Trait.TYPE_BOUND,
)
def bit_cast(x: Allowance, *, to: int, node: Node) -> Allowance:
    target = dtype_coded(to)
    node.signature.check_types([None], [ValueType(target)])
    if target.bits != x.dtype.bits:
        raise InvalidModel(f"{x.dtype} and {target} differ in width.")
    if target is BOOL:
        patterns = x.value.view(np.uint8)
        result = Allowance(np.asarray(patterns != 0)).unspecified(patterns > 1, Reason.OUT_OF_RANGE)
    else:
        result = Allowance(from_bytes(to_bytes(x.value), target, x.shape))
    doubtful = x.uncertain()
    if x.dtype.is_float:
        low, high = x.spans[-1]
        doubtful = doubtful | (np.signbit(low) != np.signbit(high))
        is_computed = bool(x.rule)
        if is_computed and target is not BOOL and (is_nan := np.isnan(widened(x.value))).any():
            result = _or_any_nan(result, x.dtype, is_nan)
    return result.unspecified(doubtful, Reason.UNCERTAIN_INPUT)


def _or_any_nan(result: Allowance, source: DType, where: Array) -> Allowance:
    """At `where`, the bits are those of some NaN of `source`."""
    target, reason = result.dtype, Reason.UNCERTAIN_INPUT
    if target.kind is Kind.COMPLEX:  # the upper half of a float64 NaN is a float32 NaN
        low, high = (np.asarray(complex(end, np.nan)) for end in (-np.inf, np.inf))
        return result.or_between(low, high, reason, where)
    word, sign = np.dtype(f"uint{source.bits}"), 1 << (source.bits - 1)
    if source.bits <= 16:
        unsigned = np.arange(sign, dtype=word)
    else:  # the first and the last NaN
        unsigned = np.array([sign - (1 << (source.precision - 1)) + 1, sign - 1], word)
    for patterns in (unsigned, unsigned | word.type(sign)):
        values = widened(patterns[np.isnan(widened(patterns.view(source.numpy)))].view(target.numpy))
        if (lost := np.isnan(values)).any():
            result = result.or_else(np.nan, reason, where)
        if not lost.all():
            result = result.or_between(values[~lost].min(), values[~lost].max(), reason, where)
    return result


def _bit_by_bit(function: Callable[[Array, Array], Array], a: Allowance, b: Allowance) -> Allowance:
    broadcast_shape(a.shape, b.shape)
    result = Allowance(np.asarray(function(a.value, b.value)))
    return result.unspecified(a.uncertain() | b.uncertain(), Reason.UNCERTAIN_INPUT)
