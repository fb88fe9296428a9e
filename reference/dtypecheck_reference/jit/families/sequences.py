"""Lowers the operators on sequences. A sequence is a Python list of tensors."""

from __future__ import annotations

from ...dtypes import FLOAT32, dtype_coded
from ...errors import TypeConflict
from ...graphs.loading import Node
from ...shapes import axis_of
from ...signatures import ValueType
from .. import ir
from ..ir import Tensor
from ..lowering import lowering
from .rearranging import cut


@lowering("SequenceEmpty")
def sequence_empty(*, dtype: int = FLOAT32.code, node: Node) -> list[Tensor]:
    node.signature.check_types((), [ValueType(dtype_coded(dtype), sequence=True)])
    return []


@lowering("SequenceConstruct")
def sequence_construct(*tensors: Tensor) -> list[Tensor]:
    return [*tensors]


@lowering("SequenceLength")
def sequence_length(sequence: list[Tensor]) -> Tensor:
    return ir.vector([len(sequence)]).reshape(())


@lowering("SequenceAt")
def sequence_at(sequence: list[Tensor], position: Tensor) -> Tensor:
    return sequence[_place(sequence, position.item())]


@lowering("SequenceErase")
def sequence_erase(sequence: list[Tensor], position: Tensor | None = None) -> list[Tensor]:
    result = sequence.copy()
    del result[_place(sequence, -1 if position is None else position.item())]
    return result


@lowering("SequenceInsert")
def sequence_insert(sequence: list[Tensor], tensor: Tensor, position: Tensor | None = None) -> list[Tensor]:
    if sequence and sequence[0].dtype is not tensor.dtype:
        raise TypeConflict(f"SequenceInsert needs one type, not {sequence[0].dtype} and {tensor.dtype}.")
    result = sequence.copy()
    result.insert(len(sequence) if position is None else _place(sequence, position.item(), spare=1), tensor)
    return result


@lowering("SplitToSequence")
def split_to_sequence(x: Tensor, split: Tensor | None = None, *, axis: int, keepdims: int) -> list[Tensor]:
    axis = axis_of(axis, x.rank)
    if split is not None and split.rank:
        return cut(x, axis, ir.ints(split))
    size, extent = 1 if split is None else split.item(), x.shape[axis]
    ir.require(size > 0, f"Parts cannot have the size {size}.")
    views = cut(x, axis, [min(size, extent - start) for start in range(0, extent, size)])
    if keepdims or split is not None:
        return views
    return [view.reshape(x.shape[:axis] + x.shape[axis + 1 :]) for view in views]


@lowering("ConcatFromSequence")
def concat_from_sequence(sequence: list[Tensor], *, axis: int, new_axis: int) -> Tensor:
    ir.require(len(sequence) > 0, "The sequence is empty.")
    return (ir.stack if new_axis else ir.concat)(sequence, axis)


def _place(sequence: list[Tensor], position: int, spare: int = 0) -> int:
    count = len(sequence)
    ir.require(-count <= position < count + spare, f"A sequence of {count} has no position {position}.")
    return position
