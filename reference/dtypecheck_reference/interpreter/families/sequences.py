"""Implements the operators on sequences of tensors."""

from __future__ import annotations

import numpy as np

from ...allowed import Allowance, carry
from ...dtypes import FLOAT32, Array, dtype_coded
from ...errors import InvalidInput, TypeConflict
from ...graphs.loading import Node
from ...limits import checked_shape
from ...shapes import axis_of
from ...signatures import ValueType
from ..operators import Data, Family, ints
from .indexing import checked_indices
from .rearranging import pieces

family = Family("sequences")


def joined(items: list[Allowance], axis: int, new_axis: bool) -> Allowance:
    if len({item.dtype for item in items}) > 1:
        raise TypeConflict("Tensors of different types cannot be joined.")
    checked_shape([sum(item.value.size for item in items)])
    return carry(lambda *parts: np.stack(parts, axis) if new_axis else np.concatenate(parts, axis), *items)


@family.operator("SequenceEmpty")
def sequence_empty(*, dtype: int = FLOAT32.code, node: Node) -> list[Array]:
    node.signature.check_types([], [ValueType(dtype_coded(dtype), sequence=True)])  # the result cannot tell
    return []


@family.operator("SequenceConstruct")
def sequence_construct(*inputs: Allowance) -> list[Allowance]:
    return list(inputs)


@family.operator("SequenceLength")
def sequence_length(items: list[Allowance]) -> Array:
    return np.array(len(items), np.int64)


@family.operator("SequenceAt", sized_by=(1,))
def sequence_at(items: list[Allowance], position: Array) -> Allowance:
    return items[checked_indices(position, len(items)).item()]


@family.operator("SequenceErase", sized_by=(1,))
def sequence_erase(items: list[Allowance], position: Array | None = None) -> list[Allowance]:
    place = checked_indices(np.array(-1, np.int64) if position is None else position, len(items)).item()
    return items[:place] + items[place + 1 :]


@family.operator("SequenceInsert", sized_by=(2,))
def sequence_insert(
    items: list[Allowance], tensor: Allowance, position: Array | None = None
) -> list[Allowance]:
    if items and items[0].dtype is not tensor.dtype:
        raise TypeConflict(f"A sequence of {items[0].dtype} cannot take a tensor of {tensor.dtype}.")
    place = len(items) if position is None else position.item()
    if abs(place) > len(items):
        raise InvalidInput(f"Position {place} is out of range for a sequence of {len(items)}.")
    return [*items[:place], tensor, *items[place:]]


@family.operator("SplitToSequence", sized_by=(1,))
def split_to_sequence(x: Data, split: Array | None = None, *, axis: int, keepdims: int) -> list[Array]:
    axis = axis_of(axis, x.ndim)
    if split is None:
        return [piece if keepdims else piece.squeeze(axis) for piece in pieces(x, axis, [1] * x.shape[axis])]
    if split.ndim:
        return pieces(x, axis, ints(split))
    if split <= 0:
        raise InvalidInput(f"An axis cannot be split into parts of {split}.")
    count, rest = divmod(x.shape[axis], int(split))
    return pieces(x, axis, [int(split)] * count + [rest] * (rest > 0))


@family.operator("ConcatFromSequence")
def concat_from_sequence(items: list[Allowance], *, axis: int, new_axis: int) -> Allowance:
    if not items:
        raise InvalidInput("An empty sequence cannot be concatenated.")
    return joined(items, axis, bool(new_axis))
