"""Lowers the linear quantization of single tensors."""

from __future__ import annotations

from ...dtypes import FLOAT32, UINT8, DType, dtype_coded
from ...errors import TypeConflict
from ...graphs.loading import Node
from ...shapes import axis_of
from ...signatures import ValueType
from .. import ir
from ..ir import Tensor
from ..lowering import lowering


@lowering("QuantizeLinear")
def quantize_linear(
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    node: Node,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Tensor:
    to = dtype_coded(output_dtype) if output_dtype else UINT8 if zero is None else zero.dtype
    if zero is not None and zero.dtype is not to:
        raise TypeConflict(f"A zero point of {zero.dtype} contradicts the output_dtype {to}.")
    node.signature.check_types([], [ValueType(to)])
    named = dtype_coded(precision) if precision else scale.dtype
    division = named if named.has_infinity and named.bits > 8 else FLOAT32
    scaled = (x.cast(division) / _per_element(x, scale, axis, block_size).cast(division)).cast(division)
    return to_levels(scaled, None if zero is None else _per_element(x, zero, axis, block_size), to, saturate)


@lowering("DequantizeLinear")
def dequantize_linear(
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    node: Node,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    to = dtype_coded(output_dtype) if output_dtype else scale.dtype
    node.signature.check_types([], [ValueType(to)])
    # Either way the product is rounded only once.
    steps = x.cast(FLOAT32) if to is FLOAT32 and x.dtype.is_integer and x.dtype.bits <= 16 else x.double()
    if zero is not None:
        steps = steps - _per_element(x, zero, axis, block_size).cast(steps.dtype)
    return (steps * _per_element(x, scale, axis, block_size)).cast(to)


@lowering("DynamicQuantizeLinear")
def dynamic_quantize_linear(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    x = x.stored()
    low = ir.minimum(ir.smallest(x, keepdims=False), 0)
    high = ir.maximum(ir.largest(x, keepdims=False), 0)
    scale = ir.where(high == low, 1, (high - low) / UINT8.max).stored()
    zero = to_levels(-low / scale, None, UINT8).stored()
    return to_levels(x / scale, zero, UINT8), scale, zero


def to_levels(scaled: Tensor, zero: Tensor | None, to: DType, saturate: int = 1) -> Tensor:
    if to.is_float:
        if zero is not None:
            offset = zero.cast(scaled.dtype)
            scaled = ir.where(offset == 0, scaled, (scaled + offset).cast(scaled.dtype))
        return scaled.cast(to, saturate=bool(saturate))
    level = ir.rint(scaled) if zero is None else ir.rint(scaled) + zero
    return ir.where(level > to.max, to.max, ir.where(level < to.min, to.min, level)).cast(to)


def _per_element(x: Tensor, parameter: Tensor, axis: int, block_size: int) -> Tensor:
    """Returns the scale or zero point of each element of `x`."""
    if parameter.rank <= 1 and parameter.size == 1:
        return parameter.reshape(())
    axis = axis_of(axis, x.rank)
    index, extents = list(ir.indices(x.shape)), list(x.shape)
    if block_size > 0:
        index[axis], extents[axis] = index[axis] / block_size, (extents[axis] + block_size - 1) // block_size
    else:
        index, extents = [index[axis]], [extents[axis]]
    ir.require(
        block_size >= 0 and list(parameter.shape) == extents,
        f"A scale or zero point has the shape {list(parameter.shape)}, not {extents}.",
    )
    return parameter.get(index)
