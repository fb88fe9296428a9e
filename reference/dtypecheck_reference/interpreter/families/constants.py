"""Implements the operators that make a tensor from attributes or from a shape."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...allowed import Allowance
from ...dtypes import Array, dtype_coded
from ...errors import InvalidInput, InvalidModel
from ...limits import checked_shape
from ...traits import Trait
from ..operators import Family, ints

family = Family("constants")

_ATTRIBUTE_TYPES = {"float": np.float32, "int": np.int64, "string": object}


@family.operator("Constant")
def constant(**attributes: Any) -> Array:
    if len(attributes) != 1:
        raise InvalidModel("Constant needs exactly one attribute.")
    ((name, value),) = attributes.items()
    if isinstance(value, np.ndarray):
        return value
    return np.array(value, _ATTRIBUTE_TYPES[name.removeprefix("value_").removesuffix("s")])


@family.operator("ConstantOfShape", traits=Trait.SETTING_FIRST, sized_by=(0,))
def constant_of_shape(shape: Array, *, value: Array | None = None) -> Array:
    element = np.zeros((), np.float32) if value is None else value.reshape(())
    return np.broadcast_to(element, checked_shape(ints(shape))).copy()


@family.operator("Shape", traits=Trait.MEASURES)
def shape_(data: Allowance, *, start: int = 0, end: int | None = None) -> Array:
    return np.array(data.shape[start:end], np.int64)


@family.operator("Size", traits=Trait.MEASURES)
def size(data: Allowance) -> Array:
    return np.array(data.value.size, np.int64)


@family.operator("EyeLike", traits=Trait.FILLS)
def eye_like(x: Allowance, *, k: int, dtype: int | None = None) -> Array:
    if len(x.shape) != 2:
        raise InvalidInput(f"The input must have rank 2, not {len(x.shape)}.")
    rows, columns = np.indices(x.shape, np.int64, sparse=True)
    return (columns - rows == np.int64(k)).astype((x.dtype if dtype is None else dtype_coded(dtype)).numpy)
