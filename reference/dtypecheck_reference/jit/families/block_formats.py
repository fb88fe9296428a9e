"""Lowers DequantizePacked. A decoder gives element `j` of a block, in float32."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ...attributes.packed_formats import DOUBLED_E2M1, NONLINEAR_LEVELS, block_format, codebook
from ...dtypes import FLOAT16, FLOAT32, INT8, INT64, UINT16, UINT32, dtype_coded
from ...graphs.loading import Node
from ...signatures import ValueType
from .. import ir
from ..ir import Tensor
from ..lowering import lowering


@dataclass(frozen=True)
class _BlockReader:
    payload: Tensor
    row: Tensor

    def byte(self, offset: Tensor | int) -> Tensor:
        return self.payload.get((self.row, offset)).cast(INT64)

    def signed(self, offset: Tensor) -> Tensor:
        return self.byte(offset).cast(INT8)

    def field(self, offset: Tensor | int, bit: Tensor | int, width: int) -> Tensor:
        """Reads up to nine bits, which start `bit` bits after the byte at `offset`."""
        first = offset + (bit >> 3)
        return (self.byte(first) | self.byte(first + 1) << 8) >> (bit & 7) & (1 << width) - 1

    def strided(self, offset: int, j: Tensor, width: int, stride: int) -> Tensor:
        """Reads element `j` where neighbours lie in neighbouring bytes.

        A byte's elements are `stride` apart.
        """
        per_byte, run = 8 // width, j / stride
        return (
            self.byte(offset + run / per_byte * stride + j % stride) >> run % per_byte * width
            & (1 << width) - 1
        )

    def word(self, offset: int) -> Tensor:
        return self.byte(offset) | self.byte(offset + 1) << 8

    def half(self, offset: int = 0) -> Tensor:
        return _as_half(self.word(offset))


@lowering("DequantizePacked")
def dequantize_packed(
    x: Tensor, *, format: str, shape: Sequence[int], output_dtype: int, node: Node
) -> Tensor:
    to = dtype_coded(output_dtype)
    node.signature.check_types([], [ValueType(to)])
    name, block = block_format(format, x.shape, shape)
    payload = x.reshape((x.size // block.size, block.size))
    row, j = ir.indices((payload.shape[0], block.elements))
    return _DECODERS[name](_BlockReader(payload, row), j).cast(to).stored().reshape(shape)


def _as_half(bits: Tensor) -> Tensor:
    return bits.cast(UINT16).bitcast(FLOAT16).widened()


def _as_float(bits: Tensor) -> Tensor:
    return bits.cast(UINT32).bitcast(FLOAT32)


def _entry(table: Sequence[int], code: Tensor) -> Tensor:
    return ir.vector(table).get([code])


def _grid(name: str, index: Tensor, j: Tensor) -> Tensor:
    table = Tensor.of(codebook(name))
    return table.get((index, j % table.shape[1]))


def _q5(b: _BlockReader, offset: int, j: Tensor) -> Tensor:
    return b.strided(offset + 4, j, 4, 16) | b.field(offset, j, 1) << 4


def _q2_k(b: _BlockReader, j: Tensor) -> Tensor:
    both = b.byte(j >> 4)
    return b.half(80) * (both & 15) * b.strided(16, j, 2, 32) - b.half(82) * (both >> 4)


def _q3_k(b: _BlockReader, j: Tensor) -> Tensor:
    scale = (b.strided(96, j >> 4, 4, 8) | b.strided(104, j >> 4, 2, 4) << 4) - 32
    return b.half(108) * scale * ((b.strided(32, j, 2, 32) | b.strided(0, j, 1, 32) << 2) - 4)


def _k_affine(b: _BlockReader, j: Tensor, level: Tensor) -> Tensor:
    def six_bits(which: int) -> Tensor:
        column = j >> 5 & 3
        own = b.byte(4 + 4 * which + column)
        return ir.where(j < 128, own & 63, b.field(12 + column, 4 * which, 4) | own >> 6 << 4)

    return b.half() * six_bits(0) * level - b.half(2) * six_bits(1)


def _q6_k(b: _BlockReader, j: Tensor) -> Tensor:
    level = (b.strided(0, j, 4, 64) | b.strided(128, j, 2, 32) << 4) - 32
    return b.half(208) * b.signed(192 + (j >> 4)) * level


def _iq4_xs(b: _BlockReader, j: Tensor) -> Tensor:
    scale = (b.field(4, 4 * (j >> 5), 4) | b.field(2, 2 * (j >> 5), 2) << 4) - 32
    return b.half() * scale * _entry(NONLINEAR_LEVELS, b.strided(8, j, 4, 16))


def _tq1_0(b: _BlockReader, j: Tensor) -> Tensor:
    offset = ir.where(j < 160, j & 31, ir.where(j < 240, 32 + (j & 15), 48 + (j & 3)))
    digit = ir.where(j < 160, j >> 5, ir.where(j < 240, j - 160 >> 4, j - 240 >> 2))
    return b.half(52) * (((b.byte(offset) * _entry((1, 3, 9, 27, 81), digit) & 255) * 3 >> 8) - 1)


def _mxfp4(b: _BlockReader, j: Tensor) -> Tensor:
    exponent = b.byte(0)
    half_scale = _as_float(ir.where(exponent < 2, 1 << 21 + exponent, exponent - 1 << 23))
    return half_scale * _entry(DOUBLED_E2M1, b.strided(1, j, 4, 16))


def _nvfp4(b: _BlockReader, j: Tensor) -> Tensor:
    code = b.byte(j >> 4)
    exponent, mantissa = code >> 3 & 15, code & 7
    units = ir.where(code == 127, 0, ir.where(exponent == 0, 2 * mantissa, 8 + mantissa << exponent))
    return units.cast(FLOAT32) * 2.0**-11 * _entry(DOUBLED_E2M1, b.strided(4, j, 4, 8))


def _sign(b: _BlockReader, offset: int, j: Tensor) -> Tensor:
    return 1 - 2 * b.field(offset, j, 1)


def _even_sign(seven: Tensor, j: Tensor) -> Tensor:
    """The eighth sign makes the count of minus signs even."""
    folded = seven ^ seven >> 4
    folded = folded ^ folded >> 2
    return 1 - 2 * ((seven | (folded ^ folded >> 1) << 7) >> (j & 7) & 1)


def _local_scale(b: _BlockReader, step: Tensor, unit: float) -> Tensor:
    return b.half() * (step.cast(FLOAT32) + 0.5) * unit


def _xxs(b: _BlockReader, j: Tensor, word: Tensor, unit: float, level: Tensor) -> Tensor:
    return (
        _local_scale(b, b.field(word, 28, 4), unit)
        * level
        * _even_sign(b.field(word, 7 * (j >> 3 & 3), 7), j)
    )


def _iq2_xxs(b: _BlockReader, j: Tensor) -> Tensor:
    start = 2 + 8 * (j >> 5)
    return _xxs(b, j, start + 4, 0.25, _grid("iq2xxs", b.byte(start + (j >> 3 & 3)), j))


def _iq2_xs(b: _BlockReader, j: Tensor) -> Tensor:
    word = 2 + 2 * (j >> 3)
    scale = _local_scale(b, b.field(66, 4 * (j >> 4), 4), 0.25)
    return scale * _grid("iq2xs", b.field(word, 0, 9), j) * _even_sign(b.field(word, 9, 7), j)


def _iq2_s(b: _BlockReader, j: Tensor) -> Tensor:
    index = b.byte(2 + (j >> 3)) | b.field(66, 2 * (j >> 3), 2) << 8
    return _local_scale(b, b.field(74, 4 * (j >> 4), 4), 0.25) * _grid("iq2s", index, j) * _sign(b, 34, j)


def _iq3_s(b: _BlockReader, j: Tensor) -> Tensor:
    index = b.byte(2 + (j >> 2)) | b.field(66, j >> 2, 1) << 8
    return b.half() * (1 + 2 * b.field(106, 4 * (j >> 5), 4)) * _grid("iq3s", index, j) * _sign(b, 74, j)


def _ternary(index: Tensor, is_lowered: Tensor, j: Tensor) -> Tensor:
    return (_grid("iq1s", index, j) * 8 + 1 - 2 * is_lowered).cast(FLOAT32) * 0.125


def _iq1_s(b: _BlockReader, j: Tensor) -> Tensor:
    word = 34 + 2 * (j >> 5)
    index = b.byte(2 + (j >> 3)) | b.field(word, 3 * (j >> 3 & 3), 3) << 8
    return b.half() * (1 + 2 * b.field(word, 12, 3)) * _ternary(index, b.field(word, 15, 1), j)


def _iq1_m(b: _BlockReader, j: Tensor) -> Tensor:
    scale = _as_half(b.byte(49) >> 4 | b.byte(51) & 0xF0 | b.byte(53) >> 4 << 8 | b.byte(55) >> 4 << 12)
    high, step = b.field(32, 4 * (j >> 3), 4), b.field(48 + 2 * (j >> 6), 3 * (j >> 4 & 3), 3)
    return scale * (1 + 2 * step) * _ternary(b.byte(j >> 3) | (high & 7) << 8, high >> 3, j)


_DECODERS: dict[str, Callable[[_BlockReader, Tensor], Tensor]] = {
    "iq1_m": _iq1_m,
    "iq1_s": _iq1_s,
    "iq2_s": _iq2_s,
    "iq2_xs": _iq2_xs,
    "iq2_xxs": _iq2_xxs,
    "iq3_s": _iq3_s,
    "iq3_xxs": lambda b, j: _xxs(b, j, 66 + 4 * (j >> 5), 0.5, _grid("iq3xxs", b.byte(2 + (j >> 2)), j)),
    "iq4_nl": lambda b, j: b.half() * _entry(NONLINEAR_LEVELS, b.strided(2, j, 4, 16)),
    "iq4_xs": _iq4_xs,
    "mxfp4": _mxfp4,
    "nvfp4": _nvfp4,
    "q1_0": lambda b, j: b.half() * -_sign(b, 2, j),
    "q2_0": lambda b, j: b.half() * (b.field(2, 2 * j, 2) - 1),
    "q2_k": _q2_k,
    "q3_k": _q3_k,
    "q4_0": lambda b, j: b.half() * (b.strided(2, j, 4, 16) - 8),
    "q4_1": lambda b, j: b.half() * b.strided(4, j, 4, 16) + b.half(2),
    "q4_k": lambda b, j: _k_affine(b, j, b.strided(16, j, 4, 32)),
    "q5_0": lambda b, j: b.half() * (_q5(b, 2, j) - 16),
    "q5_1": lambda b, j: b.half() * _q5(b, 4, j) + b.half(2),
    "q5_k": lambda b, j: _k_affine(b, j, b.strided(48, j, 4, 32) | b.strided(16, j, 1, 32) << 4),
    "q6_k": _q6_k,
    "q8_0": lambda b, j: b.half() * b.signed(2 + j),
    "q8_1": lambda b, j: b.half() * b.signed(4 + j),
    "q8_k": lambda b, j: _as_float(b.word(0) | b.word(2) << 16) * b.signed(4 + j),
    "tq1_0": _tq1_0,
    "tq2_0": lambda b, j: b.half(64) * (b.strided(0, j, 2, 32) - 1),
}
