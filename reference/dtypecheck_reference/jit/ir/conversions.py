"""Casts between numeric types. Narrow floats use integer operations, since LLVM's own call absent helpers."""

# mypy takes `==` on a type variable for a plain comparison.
# mypy: no-strict-equality

from __future__ import annotations

import math
import struct
from typing import NamedTuple

from ...dtypes import BOOL, DTYPES, FLOAT32, FLOAT64, INT64, UINT8, UINT32, UINT64, DType, Kind, Specials
from ...errors import InvalidModel, Unsupported
from .elementwise import T

UNSIGNED = {dtype.bits: dtype for dtype in DTYPES if dtype.kind is Kind.UNSIGNED}
_NOT_REAL = frozenset(dtype for dtype in DTYPES if dtype.kind in (Kind.STRING, Kind.COMPLEX))


class Rounding(NamedTuple):
    saturate: bool
    mode: str


def convert(x: T, to: DType, rounding: Rounding) -> T:
    source = x.dtype
    if source in _NOT_REAL or to in _NOT_REAL:
        raise Unsupported(f"No kernel converts {source} to {to}.")
    if source.is_float and source.bits < 32:
        return x.as_routine(_decode).cast(to, saturate=rounding.saturate, round_mode=rounding.mode)
    if to is BOOL:
        return x != 0
    if to.is_integer:
        return _to_integer(x, to)
    if to.bits < 32:
        return _to_narrow_float(x if source.is_float else _to_odd_double(x), to, rounding)
    if source.is_float:
        return x.apply("fpext" if to is FLOAT64 else "fptrunc", to)
    return x.apply("sitofp" if source.is_signed else "uitofp", to)


def _to_integer(x: T, to: DType) -> T:
    if x.dtype.is_float:
        wide, name = (UINT64, "fptoui.sat") if to is UINT64 else (INT64, "fptosi.sat")
        return x.apply("intrinsic", wide, data=name).cast(to)
    if x.dtype is BOOL or x.dtype.bits < to.bits:
        return x.apply("sext" if x.dtype.is_signed else "zext", to)
    return x.apply("trunc" if x.dtype.bits > to.bits else "bitcast", to)


def _to_odd_double(x: T) -> T:
    """Bits that do not fit leave a mark in the last one that does, so a second rounding comes out right."""
    return x.as_routine(_keep_sticky_bit).double() if x.dtype.bits == 64 else x.double()


def _keep_sticky_bit(x: T) -> T:
    fits = (x < 2**53) & (x > -(2**53)) if x.dtype.is_signed else x < 2**53
    return (fits | ((x & 0x7FF) == 0)).select(x, x & ~0x7FF | 0x800)


def _to_narrow_float(x: T, to: DType, rounding: Rounding) -> T:
    if to.mantissa_bits:
        return x.as_routine(_encode, to, not to.has_nan or (rounding.saturate and to.bits == 8))
    if rounding.mode not in ("up", "down", "nearest"):
        raise InvalidModel(f"The round_mode {rounding.mode!r} is not up, down or nearest.")
    return x.double().as_routine(_encode_power_of_two, to, *rounding)


def _pattern(value: float, dtype: DType) -> int:
    return int.from_bytes(struct.pack("<f" if dtype is FLOAT32 else "<d", value), "little")


def _largest_pattern(dtype: DType) -> int:
    fraction, exponent = math.frexp(dtype.max)
    mantissa = int(math.ldexp(fraction, dtype.precision)) - (1 << dtype.mantissa_bits)
    return (exponent - 1 + dtype.bias) << dtype.mantissa_bits | mantissa


def _decode(x: T) -> T:
    dtype = x.dtype
    bits = x.bitcast(UNSIGNED.get(dtype.bits, UINT8)).cast(UINT32)
    shift, width = FLOAT32.mantissa_bits - dtype.mantissa_bits, dtype.exponent_bits + dtype.mantissa_bits
    if dtype.has_infinity and dtype.exponent_bits == FLOAT32.exponent_bits:
        return (bits << shift).bitcast(FLOAT32)
    magnitude, largest = bits & (1 << width) - 1, _largest_pattern(dtype)
    normal = ((magnitude << shift) + (FLOAT32.bias - dtype.bias << FLOAT32.mantissa_bits)).bitcast(FLOAT32)
    small = magnitude.cast(FLOAT32) * dtype.smallest_subnormal if dtype.mantissa_bits else dtype.min
    value = (magnitude < 1 << dtype.mantissa_bits).select(small, normal)
    if dtype.specials is Specials.NAN_NEGATIVE_ZERO:
        value = (bits == 1 << width).select(math.nan, value)
    elif dtype.has_nan:
        value = (magnitude > largest).select(math.nan, value)
    if dtype.has_infinity:
        value = (magnitude == largest + 1).select(math.inf, value)
    return (value.bitcast(UINT32) | bits >> width << 31).bitcast(FLOAT32)


def _encode(x: T, to: DType, saturate: bool) -> T:
    """Rounds to nearest, with ties to even."""
    source, word = x.dtype, UNSIGNED[x.dtype.bits]
    shift, largest, sign_bit = source.mantissa_bits - to.mantissa_bits, _largest_pattern(to), 1 << to.bits - 1
    size: T = x.__abs__()
    magnitude = size.bitcast(word)
    sign = x.bitcast(word) >> source.bits - to.bits & sign_bit
    rebiased = magnitude - (source.bias - to.bias << source.mantissa_bits)
    normal = rebiased + ((1 << shift - 1) - 1) + (magnitude >> shift & 1) >> shift
    # Added to this number, a subnormal is rounded by the hardware and lands in the last bits.
    anchor = math.ldexp(to.smallest_subnormal, source.mantissa_bits)
    subnormal = (size + anchor).bitcast(word) - _pattern(anchor, source)
    rounded = (size < to.smallest_normal).select(subnormal, normal)
    # One past the largest number is the infinity, or else the NaN.
    limit = largest if saturate else largest + 1
    rounded = (rounded > limit).select(limit, rounded)
    if to.specials is Specials.NAN_NEGATIVE_ZERO:
        pattern = x.is_nan().select(sign_bit, (rounded == 0).select(0, rounded | sign))
    elif to.has_nan:
        quiet = largest + 1 | 1 << to.mantissa_bits - 1
        pattern = x.is_nan().select(quiet, rounded) | sign
    else:
        pattern = x.is_nan().select(sign_bit, rounded | sign)
    return pattern.cast(UNSIGNED.get(to.bits, UINT8)).bitcast(to)


def _encode_power_of_two(x: T, to: DType, saturate: bool, mode: str) -> T:
    magnitude, one, largest = abs(x), 1 << FLOAT64.mantissa_bits, _largest_pattern(to)
    carry = {"up": one - 1, "nearest": one // 2, "down": 0}[mode]
    exponent = (magnitude.bitcast(UINT64) + carry >> FLOAT64.mantissa_bits) - (FLOAT64.bias - to.bias)
    nan = largest + 1
    exponent = (magnitude > to.max).select(largest if saturate else nan, exponent)
    exponent = (magnitude < to.min).select(0 if saturate else nan, exponent)
    return x.is_nan().select(nan, exponent).cast(UINT8).bitcast(to)
