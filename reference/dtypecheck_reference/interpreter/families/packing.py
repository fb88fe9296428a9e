"""Implements the packing of small codes into words."""

from __future__ import annotations

import numpy as np

from ...allowed import Allowance, Reason
from ...attributes.packed_formats import CodeGrouping
from ...dtypes import Array, dtype_coded
from ...errors import InvalidInput
from ...graphs.loading import Node
from ...limits import checked_shape
from ...shapes import axis_of
from ...signatures import ValueType
from ...traits import Trait
from ..operators import Family

family = Family("packing")


@family.operator("Pack", unspecified="a row with a code that is not below the radix")
def pack(x: Array, *, axis: int, output_type: int, node: Node, **spelling: int) -> Allowance:
    grouping, word = CodeGrouping.of(**spelling), dtype_coded(output_type)
    node.signature.check_types([], [ValueType(word)])
    codes = np.moveaxis(x, axis_of(axis, x.ndim), -1).astype(np.int64)
    count = codes.shape[-1]
    groups = _numbers(codes % grouping.radix, grouping.radix, grouping.size, grouping.groups(count))
    words = _numbers(_digits(groups, 2, grouping.width), 2, word.bits, grouping.words(count, word.bits))
    invalid = np.asarray((codes >= grouping.radix).any(-1, keepdims=True))
    result = Allowance(np.moveaxis(words, -1, axis).astype(word.numpy))
    return result.unspecified(np.moveaxis(invalid, -1, axis), Reason.OUTSIDE_DOMAIN)


@family.operator(
    "Unpack",
    unspecified="a row with a group that is not below radix^group_size",
    traits=Trait.TYPE_BOUND,
    sized_by=(1,),
)
def unpack(x: Array, count: Array, *, axis: int, **spelling: int) -> Allowance:
    grouping, word_bits, length = CodeGrouping.of(**spelling), 8 * x.itemsize, int(count.item())
    words = np.moveaxis(x, axis_of(axis, x.ndim), -1).astype(np.int64)
    if length < 0 or words.shape[-1] != grouping.words(length, word_bits):
        raise InvalidInput(f"{words.shape[-1]} words do not hold exactly {length} codes.")
    groups = _numbers(_digits(words, 2, word_bits), 2, grouping.width, grouping.groups(length))
    codes = _digits(groups, grouping.radix, grouping.size)[..., :length]
    invalid = (groups >= grouping.radix**grouping.size).any(-1, keepdims=True)
    result = Allowance(np.moveaxis(codes, -1, axis).astype(np.uint8))
    return result.unspecified(np.moveaxis(invalid, -1, axis), Reason.OUTSIDE_DOMAIN)


def _digits(numbers: Array, radix: int, each: int) -> Array:
    """Returns `each` digits of every number along the last axis, the lowest first."""
    shape = checked_shape((*numbers.shape[:-1], numbers.shape[-1] * each))
    digits: Array = numbers[..., None] // radix ** np.arange(each, dtype=np.int64) % radix
    return digits.reshape(shape)


def _numbers(digits: Array, radix: int, each: int, count: int) -> Array:
    """Builds `count` numbers from their digits, which are cut off or padded with zeros."""
    rows = digits.shape[:-1]
    padded = np.zeros((*rows, count * each), np.int64)
    padded[..., : digits.shape[-1]] = digits[..., : count * each]
    return np.asarray(padded.reshape(*rows, count, each) @ radix ** np.arange(each, dtype=np.int64))
