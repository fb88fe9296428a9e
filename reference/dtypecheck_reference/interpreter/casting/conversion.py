"""Converts between element types, as Cast defines it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...allowed import Allowance, Band, Reason, Tier, monotone
from ...allowed.rounding import downward, narrowed, nearest, upward, widened
from ...dtypes import BOOL, FLOAT4E2M1, FLOAT8E8M0, FLOAT64, INT8, STRING, UINT64, Array, DType, Specials
from ...errors import InvalidModel
from .number_text import read_numbers, write_numbers

_WRAPS_FROM = 25  # the first version for which ONNX's tests wrap a float into int4 and int2


def convert(
    x: Allowance,
    target: DType,
    *,
    saturate: bool = True,
    round_mode: str = "up",
    version: int = 24,
    bounded: bool = True,
) -> Allowance:
    """`version` is that of the Cast text whose tables apply."""
    if x.dtype is STRING and target is not STRING:
        x = read_numbers(x, target)
    if x.dtype is target and not (target.is_float and target.bits == 8):
        return x
    if target is STRING:
        return write_numbers(x)
    if target is BOOL:
        return _to_bool(x)
    if target.is_integer and target.bits < 8 and x.dtype.is_float:
        return _float_to_small_integer(x, target, version)
    if target.is_integer:
        return _float_to_integer(x, target) if x.dtype.is_float else _integer_to_integer(x, target)
    if target is FLOAT8E8M0:
        result = _to_power_of_two(x, saturate, round_mode)
    elif target.bits <= 8:
        result = _to_small_float(x, target, saturate, version)
    else:
        result = _to_float(x, target, bounded)
    precision = min(target.precision, x.precision or target.precision)
    return replace(
        result, precision=precision, onward=result.onward and replace(result.onward, precision=precision)
    )


def truncated(values: Array, target: DType) -> Array:
    """Converts float64 by convention: NaN gives 0, and the rest saturates at 64 bits and then wraps."""
    carrier = np.uint64 if target is UINT64 else np.int64
    limits = np.iinfo(carrier)
    too_high = values >= float(limits.max)
    inside = np.where(too_high | np.isnan(values), 0.0, np.maximum(values, float(limits.min))).astype(carrier)
    return wrapped(np.where(too_high, carrier(limits.max), inside), target)


def wrapped(integers: Array, target: DType) -> Array:
    """Returns the low bits, read as the target type and `widened`."""
    if target.bits >= 8:
        return integers.astype(target.numpy)
    low = (integers.astype(np.uint8) & np.uint8(2**target.bits - 1)).astype(np.int8)
    signed = np.where(low > target.max, low - np.int8(2**target.bits), low)
    return signed.astype(np.int8 if target.is_signed else np.uint8)


def fits(values: Array, target: DType) -> Array:
    """Tells whether each whole float64 is in the integer type's range."""
    return (values >= float(target.min)) & (values < float(target.max + 1))


def leaves_range(low: Array, high: Array, target: DType) -> Array:
    """Tells whether some rounding takes a float64 between the two ends out of the integer type's range."""
    return ~(fits(np.floor(low), target) & fits(np.ceil(high), target))


def or_extremes(result: Allowance, reason: Reason, where: Array | bool) -> Allowance:
    """A type without NaN gets a zero for it, or a limit: whichever side of a clamp it falls to."""
    for stand_in in (0, -0.0, result.dtype.min, result.dtype.max):
        result = result.or_else(stand_in, reason, where)
    return result


def either_integer(real: Array, dtype: DType, error: Array | float = 0.0) -> Allowance:
    """Converts float64 to an integer type. It truncates by convention, but either neighbour will do."""
    below, above = np.floor(real - error), np.ceil(real + error)
    result = Allowance(np.asarray(truncated(real, dtype)))
    for end in (below, above):
        nearest = truncated(np.clip(end, float(dtype.min), float(dtype.max)), dtype)
        result = result.also(nearest, Tier.UNSPECIFIED, hazard=Reason.FRACTIONAL_INTEGER)
    return result.unspecified(~fits(np.trunc(real), dtype), Reason.OUT_OF_RANGE)


def as_float64(values: Array, exact_enough_for: DType = FLOAT64) -> Array:
    """Converts `widened` values to float64 so that a later conversion to `exact_enough_for` rounds once."""
    if values.dtype.kind not in "iu" or values.itemsize < 8 or exact_enough_for is FLOAT64:
        return values.astype(np.float64)
    size = np.where(values < 0, ~values.astype(np.uint64) + np.uint64(1), values.astype(np.uint64))
    low_bits = size & np.uint64(0x7FF)
    odd = (size - low_bits) | np.where(low_bits != 0, np.uint64(0x800), np.uint64(0))
    return np.copysign(
        np.where(size >= np.uint64(2**53), odd, size).astype(np.float64), values.astype(np.float64)
    )


def _to_bool(x: Allowance) -> Allowance:
    result = Allowance(np.asarray(widened(x.value) != 0), reason=x.reason, hazard=x.hazard)
    if x.bands is None:
        return result
    bands = (Band(~((low <= 0) & (high >= 0)), (low != 0) | (high != 0)) for low, high in x.bands)
    return replace(result, bands=tuple(bands))


def _integer_to_integer(x: Allowance, target: DType) -> Allowance:
    result = monotone(lambda values: wrapped(values, target), x, dtype=target)
    if x.bands is None or result.bands is None:
        return result
    (low, high), (new_low, new_high) = x.bands[-1], result.bands[-1]
    straddles = (new_low > new_high) | (high.astype(object) - low.astype(object) >= 2**target.bits)
    return result.unspecified(straddles, Reason.UNCERTAIN_INPUT)


def _float_to_integer(x: Allowance, target: DType) -> Allowance:
    low, high = x.spans[-1]
    result = monotone(lambda values: truncated(values, target), x, dtype=target)
    result = result.unspecified(leaves_range(low, high, target), Reason.OUT_OF_RANGE)
    fractional = (low != np.trunc(low)) | (high != np.trunc(high))
    tier = Tier.PASS if target.bits < 8 else Tier.IMPRECISE
    result = result.also(truncated(np.rint(widened(x.value)), target), tier, fractional)
    # Later nodes reckon with truncation and with rounding: 0.3 cast to int and then to bool is false.
    onward = result
    for end in (np.ceil(low - 0.5), np.floor(high + 0.5)):
        onward = onward.also(truncated(end, target), Tier.IMPRECISE, fractional)
    for end in (np.floor(low), np.ceil(high)):
        result = result.also(truncated(end, target), Tier.IMPRECISE, fractional)
    return result if onward is result else replace(result, onward=onward)


def _float_to_small_integer(x: Allowance, target: DType, version: int) -> Allowance:
    """The notes on int4 and int2 round to nearest even and keep the low bits. Wider types truncate."""
    point, (low, high) = widened(x.value), x.spans[-1]
    value, rounded = truncated(point, target), truncated(np.rint(point), target)
    outside = leaves_range(low, high, target)

    def end(values: Array, outermost: np.ufunc) -> Array:
        return np.where(outside, value, truncated(outermost(np.trunc(values), np.rint(values)), target))

    bands = tuple(Band(end(span.low, np.minimum), end(span.high, np.maximum)) for span in x.spans)
    result = Allowance(narrowed(value, target), bands, x.reason, x.hazard)
    # Cast's text calls it undefined, but the tests side with the notes. They stay within a byte.
    wraps = outside & (low == high) & ~leaves_range(low, high, INT8) & (version >= _WRAPS_FROM)
    result = result.unspecified(outside & ~wraps, Reason.OUT_OF_RANGE)
    result = result.or_else(rounded, Reason.CONTRADICTION, wraps & (rounded != value))
    if ((low == high) & (low == np.trunc(low))).all():
        return replace(result, bands=None)
    # Cast's own text names no rounding, so later nodes reckon with a tie that went either way.
    return replace(result, onward=_float_to_integer(x, target).onward)


def _to_float(x: Allowance, target: DType, bounded: bool) -> Allowance:
    result = monotone(lambda values: nearest(as_float64(values, target), target), x, dtype=target)
    if x.dtype.is_float and target.precision >= x.dtype.precision and target.max >= x.dtype.max:
        return result
    return _with_neighbours(result, x, target) if bounded else result


def _with_neighbours(result: Allowance, x: Allowance, target: DType, limit: float = np.inf) -> Allowance:
    """The spec names no rounding here, so the neighbour on the other side is only imprecise."""
    for end, rounding, direction in zip(x.spans[-1], (downward, upward), (-np.inf, np.inf), strict=True):
        neighbour = rounding(as_float64(end, target), target)
        if target is FLOAT64:
            # Python compares an int with a float exactly.
            as_objects = neighbour.astype(object), end.astype(object)
            inward = np.greater(*as_objects) if direction < 0 else np.less(*as_objects)
            neighbour = np.where(inward, np.nextafter(neighbour, direction), neighbour)
        neighbour = np.clip(neighbour, -limit, limit)
        result = result.also(
            neighbour, Tier.IMPRECISE, ~np.isnan(neighbour) & (neighbour != widened(result.value))
        )
    return result


def _to_small_float(x: Allowance, target: DType, saturate: bool, version: int) -> Allowance:
    no_negative_zero = target.specials is Specials.NAN_NEGATIVE_ZERO

    def rounded(values: Array) -> Array:
        result = nearest(as_float64(values, target), target)
        if saturate or not target.has_nan:
            result = np.clip(result, -target.max, target.max)
        elif not target.has_infinity:
            result = np.where(np.isinf(result), np.nan, result)
        if no_negative_zero:
            return np.where(np.isinf(as_float64(values)) & (version < 24), np.nan, result + 0.0)
        return result if target.has_nan else np.where(np.isnan(result), -0.0, result)

    point = as_float64(widened(x.value), target)
    result = monotone(rounded, x, dtype=target)
    if not target.has_nan:
        # Cast says infinity, which these types lack; their own notes say to saturate.
        if target is not FLOAT4E2M1:  # whose note also names the rounding
            result = _with_neighbours(result, x, target, target.max)
        return or_extremes(result, Reason.OUT_OF_RANGE, np.isnan(point))
    if x.bands is not None:
        low, high = x.bands[-1]
        below, above = (np.isnan(rounded(end)) & ~np.isnan(end) for end in (low, high))
        if (below | above).any():
            all_past = below & above & ((low > 0) | (high < 0))
            result = _near_overflow(result, _to_small_float(x, target, True, 24), (below | above) & ~all_past)
    if no_negative_zero and saturate and version < 24 and np.isinf(point).any():
        # Up to version 23 the table sends infinity to NaN; version 24 corrected it to the largest value.
        corrected = _to_small_float(x, target, True, 24)
        return result.or_else(corrected, Reason.CONTRADICTION, np.isinf(point) & _is_bound(result))
    return result


def _near_overflow(usual: Allowance, clamped: Allowance, doubtful: Array) -> Allowance:
    """NaN lies past the largest value, where no band reaches. At `doubtful` either may come out."""
    is_nan = np.isnan(widened(usual.value))
    bands = tuple(Band(*(np.where(is_nan, np.nan, end) for end in band)) for band in clamped.spans)
    result = replace(clamped, value=usual.value, bands=bands)
    result = result.or_else(np.nan, Reason.UNCERTAIN_INPUT, doubtful & ~is_nan)
    return result.or_else(clamped, Reason.UNCERTAIN_INPUT, doubtful & is_nan)


def _is_bound(result: Allowance) -> Array | bool:
    """Tells where the result is still constrained, so that another reading adds something."""
    return True if result.reason is None else np.asarray(result.reason == 0)


def _to_power_of_two(x: Allowance, saturate: bool, round_mode: str) -> Allowance:
    thresholds = {"up": np.nextafter(0.5, 1.0), "nearest": 0.75, "down": 1.0}
    if round_mode not in thresholds:
        raise InvalidModel(f"There is no round_mode {round_mode!r}.")
    least, most = FLOAT8E8M0.min, FLOAT8E8M0.max

    def rounded(values: Array, saturate: bool = saturate) -> Array:
        size = np.abs(as_float64(values, FLOAT8E8M0))
        fraction, exponent = np.frexp(np.clip(size, least, most))
        power = np.ldexp(np.where(fraction >= thresholds[round_mode], 1.0, 0.5), exponent)
        return np.where(np.isnan(size) | (((size < least) | (size > most)) & (not saturate)), np.nan, power)

    low, high = (as_float64(end, FLOAT8E8M0) for end in x.spans[-1])
    result = monotone(rounded, x, dtype=FLOAT8E8M0)
    result = result.unspecified(np.signbit(low) & ~np.isnan(low), Reason.OUTSIDE_DOMAIN)
    # The table covers only these two combinations of the attributes.
    tabled = (saturate, round_mode) in ((True, "up"), (False, "nearest"))
    doubtful = ((low > least / 2) & (low < least)) | ((high > most) & (high < 2 * most))
    outside = ((low == 0) | (doubtful & (not saturate))) & _is_bound(result)
    if not tabled and outside.any():
        clamped = monotone(lambda values: rounded(values, saturate=True), x, dtype=FLOAT8E8M0)
        result = result.or_else(clamped, Reason.NOT_STATED, outside)
        result = result.or_else(np.nan, Reason.NOT_STATED, outside)
    # The table sends 0 to "0", which the type lacks: later nodes may meet a zero, or the least value.
    return replace(result, onward=result.unspecified(low == 0, Reason.CONTRADICTION))
