"""Moves small tensors to and from Python, such as shapes, axes and tables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...dtypes import FLOAT64, INT64, STRING, DType
from ...errors import InvalidInput
from ...tensors import strings
from .folds import smallest
from .tensor import Tensor


def ints(values: Tensor | Sequence[int] | None) -> tuple[int, ...]:
    """Reads what one version takes as an attribute and another as an input. An absent one is empty."""
    return tuple(
        map(int, values.tolist() if isinstance(values, Tensor) else () if values is None else values)
    )


def vector(values: Sequence[Any], dtype: DType = INT64) -> Tensor:
    if dtype is STRING:
        return Tensor.of(strings(values))
    return Tensor.of(np.array(values, (FLOAT64 if dtype.is_float else dtype).numpy)).cast(dtype)


def require(condition: Tensor | bool, message: str) -> None:
    """Raises InvalidInput unless the condition holds for every element."""
    if not (smallest(condition).item() if isinstance(condition, Tensor) else condition):
        raise InvalidInput(message)
