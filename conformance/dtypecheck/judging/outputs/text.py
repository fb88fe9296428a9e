"""Writes values and allowances as short text."""

from __future__ import annotations

from typing import Any

import numpy as np

from dtypecheck_reference.allowed import Allowance, Tier
from dtypecheck_reference.allowed.rounding import widened
from dtypecheck_reference.dtypes import FLOAT64, Array, DType, Kind, at, dtype_of
from dtypecheck_reference.nesting import Map
from dtypecheck_reference.tensors import Value

_PREVIEW = 6
_LONGEST_TEXT = 40


def number_text(number: Any, dtype: DType) -> str:
    if dtype.is_float and dtype is not FLOAT64:
        with np.errstate(all="ignore"):
            return str(np.float32(number))
    item = number.item() if isinstance(number, np.generic) else number
    return repr(item[:_LONGEST_TEXT] + "..." if isinstance(item, str) and len(item) > _LONGEST_TEXT else item)


def element_text(tensor: Array, index: tuple[int, ...]) -> str:
    return number_text(widened(tensor[at(*index, ...)])[()], dtype_of(tensor))


def allowed_text(allowance: Allowance, index: tuple[int, ...]) -> str:
    """Writes the conventional value, and the range that passes where there is one."""
    text = element_text(allowance.value, index)
    if allowance.bands is None or allowance.dtype.kind is Kind.COMPLEX:
        return text
    low, high = (np.broadcast_to(end, allowance.shape)[index] for end in allowance.bands[Tier.PASS])
    if not low < high:
        return text
    return f"{text} ({number_text(low, allowance.dtype)} to {number_text(high, allowance.dtype)})"


def type_text(value: Value) -> str:
    if isinstance(value, list):
        return f"a sequence of {len(value)}"
    if isinstance(value, Map):
        return f"a map of {value.keys.size} from {dtype_of(value.keys)} to {dtype_of(value.values)}"
    return "an empty optional" if value is None else f"{dtype_of(value)}{list(value.shape)}"


def value_text(value: Value) -> str:
    """Writes a value's type and first elements."""
    if isinstance(value, Map):
        shown = range(min(value.keys.size, _PREVIEW))
        pairs = [f"{element_text(value.keys, (n,))}: {element_text(value.values, (n,))}" for n in shown]
        return f"{type_text(value)} {_braced(pairs, value.keys.size)}"
    if not isinstance(value, np.ndarray):
        return type_text(value)
    first = np.asarray(value.flat[:_PREVIEW])
    elements = [element_text(first, (position,)) for position in range(first.size)]
    return f"{type_text(value)} {_braced(elements, value.size)}"


def _braced(first: list[str], count: int) -> str:
    return "{" + ", ".join([*first, "..."] if count > len(first) else first) + "}"
