"""Lowers the operators whose result does not depend on any element of an input."""

from __future__ import annotations

from typing import Any

from ...dtypes import FLOAT32, INT64, STRING, dtype_coded
from ...errors import InvalidModel
from .. import ir
from ..ir import Tensor
from ..lowering import lowering

_LITERAL_TYPES = {"float": FLOAT32, "int": INT64, "string": STRING}


@lowering("Constant")
def constant(**attributes: Any) -> Tensor:
    if len(attributes) != 1:
        raise InvalidModel(f"Constant takes one attribute, not {len(attributes)}.")
    ((name, value),) = attributes.items()
    if isinstance(value, Tensor):
        return value
    dtype = _LITERAL_TYPES[name.removeprefix("value_").removesuffix("s")]
    return ir.vector(value, dtype) if name.endswith("s") else ir.vector([value], dtype).reshape(())


@lowering("ConstantOfShape")
def constant_of_shape(shape: Tensor, *, value: Tensor | None = None) -> Tensor:
    return ir.full(ir.ints(shape), ir.as_tensor(0, FLOAT32) if value is None else value.reshape(()))


@lowering("Shape")
def shape_(x: Tensor, *, start: int = 0, end: int | None = None) -> Tensor:
    return ir.vector(x.shape[start:end])


@lowering("Size")
def size(x: Tensor) -> Tensor:
    return ir.vector([x.size]).reshape(())


@lowering("EyeLike")
def eye_like(x: Tensor, *, k: int, dtype: int | None = None) -> Tensor:
    ir.require(x.rank == 2, f"A tensor of rank {x.rank} is not a matrix.")
    row, column = ir.indices(x.shape)
    return (column - row == k).cast(x.dtype if dtype is None else dtype_coded(dtype))
