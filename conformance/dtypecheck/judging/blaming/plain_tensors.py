"""Edits that each take one notable thing out of a draft's inputs. They give None if it has no such thing."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from dtypecheck_generators.editing import CaseEditor
from dtypecheck_generators.editing.simplifying import (
    with_values,
)
from dtypecheck_generators.values.limits import as_dtype
from dtypecheck_reference.allowed.rounding import is_subnormal, widened
from dtypecheck_reference.dtypes import Array, at, dtype_of
from dtypecheck_reference.tensors import Value

from ...support.nested import flattened, mapped
from ..altering import counting
from ..edits import changed
from ..faults import Trigger

_SHORT = 16
_ORDINARY_FLOATS = 2.0**-12, 2.0**12
_ORDINARY_INTEGERS = 2**14


def _is_extreme(tensor: Array) -> Array:
    dtype = dtype_of(tensor)
    if not (dtype.is_float or dtype.is_integer):
        return np.zeros(tensor.shape, np.bool_)
    size = np.abs(tensor.astype(np.float64))
    if dtype.is_integer:
        return np.asarray(size > _ORDINARY_INTEGERS)
    low, high = _ORDINARY_FLOATS
    return np.asarray(~((low <= size) & (size <= high) | (size == 0) | _is_corner(tensor)))


def _is_corner(tensor: Array) -> Array:
    dtype = dtype_of(tensor)
    if not dtype.is_float:
        return np.zeros(tensor.shape, np.bool_)
    numbers = widened(tensor)
    is_tiny = is_subnormal(numbers, dtype) & (dtype.bits > 8)
    return np.asarray(is_tiny | (numbers == 0) & np.signbit(numbers))


NOTABLE_VALUES = {Trigger.EXTREMES: _is_extreme, Trigger.CORNERS: _is_corner}


def with_ordinary_values(draft: CaseEditor, is_notable: Callable[[Array], Array]) -> CaseEditor | None:
    """The constants of a pattern stay, since they are what an optimiser recognises it by."""
    changes: dict[str, Value] = {}
    for name, value in draft.operands.items():
        is_free = len(draft.nodes) == 1 or name in draft.feeds
        tensors = flattened([value]) if isinstance(value, np.ndarray | list) else []
        if is_free and any(is_notable(one).any() for one in tensors):
            (changes[name],) = mapped(lambda one: _ordinary_at(is_notable(one), one), [value])
    return with_values(draft, changes) if changes else None


def _ordinary_at(mask: Array, tensor: Array) -> Array:
    """Each keeps its sign. A float fills its significand, or a loss of precision would seem cured."""
    if not mask.any():
        return tensor
    dtype = dtype_of(tensor)
    numbers = np.arange(tensor.size, dtype=np.int64).reshape(tensor.shape) % 3 + 1
    signs = np.where(tensor.astype(np.float64) < 0, -1, 1)
    plain = tensor.copy()
    plain[mask] = as_dtype(signs * (numbers * 0.7 if dtype.is_float else numbers), dtype)[mask]
    return plain


def with_short_axes(draft: CaseEditor, share: float = 0) -> CaseEditor | None:
    """`share` of what is cut off comes from the start."""

    def kept(extent: int) -> slice:
        return slice(start := int(max(extent - _SHORT, 0) * share), start + _SHORT)

    shorter = {
        name: np.ascontiguousarray(tensor[at(*map(kept, tensor.shape))])
        for name, tensor in draft.tensors.items()
        if max(tensor.shape, default=0) > _SHORT
    }
    return with_values(draft, shorter) if shorter else None


def without_empty_tensors(draft: CaseEditor) -> CaseEditor | None:
    filled = {
        name: counting([extent or 2 for extent in tensor.shape], dtype_of(tensor), period=3)
        for name, tensor in draft.tensors.items()
        if not tensor.size
    }
    return with_values(draft, filled) if filled else None


def without_scalar(draft: CaseEditor) -> CaseEditor | None:
    """Of a single node's first input, which is its data."""
    names = draft.nodes[0].input[:1] if len(draft.nodes) == 1 else ()
    vectors = {name: one.reshape(1) for name, one in draft.tensors.items() if name in names and not one.ndim}
    return with_values(draft, vectors) if vectors else None


def without_symbols(draft: CaseEditor) -> CaseEditor | None:
    return changed(draft, is_symbolic=False) if draft.is_symbolic else None


def with_all_fed(draft: CaseEditor) -> CaseEditor | None:
    stored = {name: x for name, x in draft.tensors.items() if name not in draft.feeds}
    edited = draft.copy()
    for name, tensor in stored.items():
        edited.put_operand(name, tensor)
    return edited if stored else None
