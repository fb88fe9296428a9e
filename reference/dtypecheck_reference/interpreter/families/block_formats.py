"""Implements DequantizePacked. A decoder takes one block in each row, and rounds every step to float32."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ...allowed.rounding import narrowed, nearest, widened
from ...attributes.packed_formats import DOUBLED_E2M1, NONLINEAR_LEVELS, block_format, codebook
from ...dtypes import Array, dtype_coded
from ...graphs.loading import Node
from ...signatures import ValueType
from ..operators import Family

family = Family("block_formats")


@family.operator("DequantizePacked")
def dequantize_packed(x: Array, *, format: str, shape: Sequence[int], output_dtype: int, node: Node) -> Array:
    target = dtype_coded(output_dtype)
    node.signature.check_types([], [ValueType(target)])
    name, block = block_format(format, x.shape, shape)
    values = _DECODERS[name](x.reshape(-1, block.size)) if x.size else np.zeros(0, np.float32)
    return narrowed(nearest(widened(values), target), target).reshape(shape)


def _read(part: Array, kind: str) -> Array:
    values = np.ascontiguousarray(part).view(f"<{kind}")
    return values.astype(np.float32 if kind[0] == "f" else np.int64)


def _half(b: Array, offset: int = 0) -> Array:
    return _read(b[:, offset : offset + 2], "f2")


def _fields(words: Array, width: int, count: int, run: int = 1) -> Array:
    """Reads the lowest field of `run` words, then their next field, `count` times, and then the next run."""
    shifts = width * np.arange(count, dtype=np.int32)[:, None]
    runs = words.reshape(len(words), -1, 1, run)
    return np.asarray(runs >> shifts & 2**width - 1).reshape(len(words), -1)


def _nibbles(part: Array, run: int = 1) -> Array:
    return _fields(part, 4, 2, run)


def _pairs(part: Array, run: int = 1) -> Array:
    return _fields(part, 2, 4, run)


def _bits(part: Array, run: int = 1) -> Array:
    return _fields(part, 1, 8, run)


def _product(*factors: Array, length: int = 0) -> Array:
    """Multiplies from left to right. A shorter factor has one entry for each run of elements."""
    length = length or factors[-1].shape[1]
    result = np.ones((1, length), np.float32)
    for factor in factors:
        result = result * np.repeat(factor.astype(np.float32), length // factor.shape[1], axis=1)
    return result


def _looked_up(table: Sequence[int], codes: Array) -> Array:
    return np.array(table, np.int8)[codes]


def _five_bits(part: Array) -> Array:
    return _nibbles(part[:, 4:], 16) + 16 * _bits(part[:, :4])


def _q2_k(b: Array) -> Array:
    scales, minima = b[:, :16] % 16, b[:, :16] // 16
    scaled = _product(_half(b, 80), scales, _pairs(b[:, 16:80], 32))
    return np.asarray(scaled - _product(_half(b, 82), minima, length=256))


def _q3_k(b: Array) -> Array:
    scales = _nibbles(b[:, 96:104], 8) + 16 * _pairs(b[:, 104:108], 4) - 32
    return _product(_half(b, 108), scales, _pairs(b[:, 32:96], 32) + 4 * _bits(b[:, :32], 32) - 4)


def _with_six_bit_scales(b: Array, levels: Array) -> Array:
    """Four scales and four minima have a byte each. The others are a nibble and those bytes' top bits."""
    scales, minima, shared = b[:, 4:8], b[:, 8:12], b[:, 12:16]
    scales = np.hstack([scales % 64, shared % 16 + scales // 64 * 16])
    minima = np.hstack([minima % 64, shared // 16 + minima // 64 * 16])
    return np.asarray(_product(_half(b), scales, levels) - _product(_half(b, 2), minima, length=256))


def _q6_k(b: Array) -> Array:
    levels = _nibbles(b[:, :128], 64) + 16 * _pairs(b[:, 128:192], 32) - 32
    return _product(_half(b, 208), _read(b[:, 192:208], "i1"), levels)


def _iq4_xs(b: Array) -> Array:
    scales = _nibbles(b[:, 4:8]) + 16 * _pairs(b[:, 2:4]) - 32
    return _product(_half(b), scales, _looked_up(NONLINEAR_LEVELS, _nibbles(b[:, 8:], 16)))


def _tq1_0(b: Array) -> Array:
    """A byte is a fraction of 256, whose digits in base 3 are the codes."""
    runs = ((b[:, :32], 5), (b[:, 32:48], 5), (b[:, 48:52], 4))
    shifted = [_read(part, "u1") * 3**digit % 256 for part, digits in runs for digit in range(digits)]
    return _product(_half(b, 52), np.hstack(shifted) * 3 // 256 - 1)


def _mxfp4(b: Array) -> Array:
    half_scale = np.ldexp(1.0, b[:, :1].astype(np.int32) - 128)
    return _product(half_scale, _looked_up(DOUBLED_E2M1, _nibbles(b[:, 1:], 16)))


def _nvfp4(b: Array) -> Array:
    exponent, mantissa = b[:, :4].astype(np.int32) // 8 % 16, b[:, :4] % 8
    half_scales = np.ldexp(mantissa + 8.0 * (exponent > 0), np.maximum(exponent, 1) - 11)
    levels = _looked_up(DOUBLED_E2M1, _nibbles(b[:, 4:], 8))
    return _product(np.where(b[:, :4] == 127, 0.0, half_scales), levels)


def _rows(book: str, indices: Array) -> Array:
    return codebook(book)[indices].reshape(len(indices), -1)


def _signed(magnitudes: Array, sign_bytes: Array) -> Array:
    return _product(magnitudes, 1 - 2 * _bits(sign_bytes))


def _with_parity(sevens: Array) -> Array:
    ones = _fields(sevens, 1, 7).reshape(*sevens.shape, 7).sum(-1, dtype=np.int64)
    return np.asarray(sevens + 128 * (ones % 2))


def _stepped(b: Array, steps: Array, unit: float, rows: Array) -> Array:
    return _product(_half(b), steps + 0.5, np.full((1, 1), unit, np.float32), rows)


def _xxs(b: Array, words: Array, unit: float, rows: Array) -> Array:
    """Each word holds four times seven signs, and then a scale."""
    return _signed(_stepped(b, words >> 28, unit, rows), _with_parity(_fields(words, 7, 4)))


def _iq2_xxs(b: Array) -> Array:
    words = _read(b[:, 2:], "u4")
    return _xxs(b, words[:, 1::2], 0.25, _rows("iq2xxs", _fields(words[:, ::2], 8, 4)))


def _iq2_xs(b: Array) -> Array:
    words = _read(b[:, 2:66], "u2")
    return _signed(
        _stepped(b, _nibbles(b[:, 66:]), 0.25, _rows("iq2xs", words % 512)), _with_parity(words >> 9)
    )


def _iq2_s(b: Array) -> Array:
    rows = _rows("iq2s", b[:, 2:34] + 256 * _pairs(b[:, 66:74]))
    return _signed(_stepped(b, _nibbles(b[:, 74:]), 0.25, rows), b[:, 34:66])


def _iq3_s(b: Array) -> Array:
    rows = _rows("iq3s", b[:, 2:66] + 256 * _bits(b[:, 66:74]))
    return _signed(_product(_half(b), 2 * _nibbles(b[:, 106:]) + 1, rows), b[:, 74:106])


def _iq1(scale: Array, steps: Array, indices: Array, is_lowered: Array) -> Array:
    shifts = _product(np.where(is_lowered, -0.125, 0.125), length=256)
    return _product(scale, 2 * steps + 1, _rows("iq1s", indices) + shifts)


def _iq1_s(b: Array) -> Array:
    words = _read(b[:, 34:], "u2")
    return _iq1(_half(b), words >> 12 & 7, b[:, 2:34] + 256 * _fields(words, 3, 4), words >> 15)


def _iq1_m(b: Array) -> Array:
    """The top nibbles of the four scale words spell the block's float16."""
    words, high = _read(b[:, 48:], "u2"), _nibbles(b[:, 32:48])
    scale = _half((words[:, ::2] // 4096 + words[:, 1::2] // 4096 * 16).astype(np.uint8))
    return _iq1(scale, _fields(words, 3, 4), b[:, :32] + 256 * (high % 8), high // 8)


_DECODERS: dict[str, Callable[[Array], Array]] = {
    "q1_0": lambda b: _product(_half(b), 2 * _bits(b[:, 2:]) - 1),
    "q2_0": lambda b: _product(_half(b), _pairs(b[:, 2:]) - 1),
    "q4_0": lambda b: _product(_half(b), _nibbles(b[:, 2:], 16) - 8),
    "q4_1": lambda b: _product(_half(b), _nibbles(b[:, 4:], 16)) + _half(b, 2),
    "q5_0": lambda b: _product(_half(b), _five_bits(b[:, 2:]) - 16),
    "q5_1": lambda b: _product(_half(b), _five_bits(b[:, 4:])) + _half(b, 2),
    "q8_0": lambda b: _product(_half(b), _read(b[:, 2:], "i1")),
    "q8_1": lambda b: _product(_half(b), _read(b[:, 4:], "i1")),
    "q2_k": _q2_k,
    "q3_k": _q3_k,
    "q4_k": lambda b: _with_six_bit_scales(b, _nibbles(b[:, 16:], 32)),
    "q5_k": lambda b: _with_six_bit_scales(b, _nibbles(b[:, 48:], 32) + 16 * _bits(b[:, 16:48], 32)),
    "q6_k": _q6_k,
    "q8_k": lambda b: _product(_read(b[:, :4], "f4"), _read(b[:, 4:260], "i1")),
    "tq1_0": _tq1_0,
    "tq2_0": lambda b: _product(_half(b, 64), _pairs(b[:, :64], 32) - 1),
    "iq1_s": _iq1_s,
    "iq1_m": _iq1_m,
    "iq2_xxs": _iq2_xxs,
    "iq2_xs": _iq2_xs,
    "iq2_s": _iq2_s,
    "iq3_xxs": lambda b: _xxs(b, _read(b[:, 66:], "u4"), 0.5, _rows("iq3xxs", b[:, 2:66])),
    "iq3_s": _iq3_s,
    "iq4_nl": lambda b: _product(_half(b), _looked_up(NONLINEAR_LEVELS, _nibbles(b[:, 2:], 16))),
    "iq4_xs": _iq4_xs,
    "mxfp4": _mxfp4,
    "nvfp4": _nvfp4,
}
