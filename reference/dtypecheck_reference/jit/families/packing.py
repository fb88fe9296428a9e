"""Lowers the operators that pack small codes into words, and unpack them."""

from __future__ import annotations

from ...attributes.packed_formats import CodeGrouping
from ...dtypes import INT64, dtype_coded
from ...graphs.loading import Node
from ...signatures import ValueType
from .. import ir
from ..ir import Tensor
from ..lowering import lowering


@lowering("Pack")
def pack(x: Tensor, *, axis: int, output_type: int, node: Node, **spelling: int) -> Tensor:
    grouping, word = CodeGrouping.of(**spelling), dtype_coded(output_type)
    node.signature.check_types([], [ValueType(word)])
    codes, powers = x.moveaxis(axis, -1), ir.vector(grouping.powers)
    *rows, group = ir.indices((*codes.shape[:-1], grouping.groups(codes.shape[-1])))

    def digit(j: Tensor) -> Tensor:
        return codes.get((*rows, group * grouping.size + j)).cast(INT64) % grouping.radix * powers[j]

    groups = ir.sum_over([grouping.size], digit).expand(group.shape).stored()
    words = _regrouped(groups, grouping.width, word.bits, grouping.words(codes.shape[-1], word.bits))
    return words.cast(word).moveaxis(-1, axis)


@lowering("Unpack")
def unpack(x: Tensor, count: Tensor, *, axis: int, **spelling: int) -> Tensor:
    grouping, words, length = CodeGrouping.of(**spelling), x.moveaxis(axis, -1), count.item()
    ir.require(
        length >= 0 and words.shape[-1] == grouping.words(length, x.dtype.bits),
        f"An axis of {words.shape[-1]} words is not that of {length} codes.",
    )
    groups = _regrouped(words, x.dtype.bits, grouping.width, grouping.groups(length))
    *rows, i = ir.indices((*words.shape[:-1], length))
    place = ir.vector(grouping.powers)[i % grouping.size]
    return (groups.get((*rows, i / grouping.size)) / place % grouping.radix).moveaxis(-1, axis)


def _regrouped(fields: Tensor, width: int, new_width: int, count: int) -> Tensor:
    """Cuts the stream of bits along the last axis into `count` fields of another width."""
    *rows, i = ir.indices((*fields.shape[:-1], count))

    def bit(k: Tensor) -> Tensor:
        position = i * new_width + k
        return (fields.get((*rows, position / width)).cast(INT64) >> position % width & 1) << k

    return ir.sum_over([new_width], bit).expand(i.shape).stored()
