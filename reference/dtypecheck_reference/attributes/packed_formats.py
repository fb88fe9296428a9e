"""Describes packed data: DequantizePacked's formats and tables, and the groups of Pack and Unpack."""

from __future__ import annotations

import math
import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..dtypes import Array
from ..errors import InvalidInput, InvalidModel
from ..limits import checked_shape


class Block(NamedTuple):
    elements: int
    size: int  # in bytes


BLOCKS = {
    "q4_0": Block(32, 18), "q4_1": Block(32, 20), "q5_0": Block(32, 22), "q5_1": Block(32, 24),
    "q8_0": Block(32, 34), "q8_1": Block(32, 36), "q1_0": Block(128, 18), "q2_0": Block(64, 18),
    "q2_k": Block(256, 84), "q3_k": Block(256, 110), "q4_k": Block(256, 144), "q5_k": Block(256, 176),
    "q6_k": Block(256, 210), "q8_k": Block(256, 292), "tq1_0": Block(256, 54), "tq2_0": Block(256, 66),
    "iq1_s": Block(256, 50), "iq1_m": Block(256, 56), "iq2_xxs": Block(256, 66), "iq2_xs": Block(256, 74),
    "iq2_s": Block(256, 82), "iq3_xxs": Block(256, 98), "iq3_s": Block(256, 110), "iq4_nl": Block(32, 18),
    "iq4_xs": Block(256, 136), "mxfp4": Block(32, 17), "nvfp4": Block(64, 36),
}  # fmt: skip
FAMILY = "gguf:"
NONLINEAR_LEVELS = (-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113)
DOUBLED_E2M1 = (0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12)


def block_format(identifier: str, payload: Sequence[int], shape: Sequence[int]) -> tuple[str, Block]:
    """Returns the format's name and block, or raises unless the payload holds exactly a tensor of `shape`."""
    name = identifier.removeprefix(FAMILY)
    if name == identifier or name not in BLOCKS:
        raise InvalidModel(f"There is no format {identifier!r}.")
    block, count = BLOCKS[name], math.prod(checked_shape(shape))
    if not shape or shape[-1] % block.elements or tuple(payload) != (count // block.elements * block.size,):
        raise InvalidInput(f"Bytes of shape {list(payload)} are not a {list(shape)} tensor in {identifier}.")
    return name, block


@cache
def codebook(name: str) -> Array:
    """Returns the codebook as rows of levels."""
    table = tomllib.loads(Path(__file__).with_name("codebooks.toml").read_text(encoding="utf-8"))[name]
    return np.array(
        [[table["levels"][int(digit)] for digit in row] for row in table["rows"].split()], np.int8
    )


class CodeGrouping(NamedTuple):
    """Each `size` codes below `radix` form one number of `width` bits."""

    radix: int
    size: int

    @staticmethod
    def of(bits: int | None = None, radix: int | None = None, group_size: int | None = None) -> CodeGrouping:
        if bits is not None and radix is None and group_size is None and 1 <= bits <= 8:
            return CodeGrouping(2**bits, 1)
        is_grouped = bits is None and radix in range(2, 257) and group_size in range(1, 63)
        if is_grouped and radix and group_size and radix**group_size < 2**63:
            return CodeGrouping(radix, group_size)
        raise InvalidModel("Give bits from 1 to 8, or a radix from 2 to 256 and a group_size that fit int64.")

    @property
    def width(self) -> int:
        return int(self.radix**self.size - 1).bit_length()

    @property
    def powers(self) -> list[int]:
        return [self.radix**digit for digit in range(self.size)]

    def groups(self, codes: int) -> int:
        return -(-codes // self.size)

    def words(self, codes: int, word_bits: int) -> int:
        return -(-self.groups(codes) * self.width // word_bits)
