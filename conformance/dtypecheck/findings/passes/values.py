"""Passes that give data plain values. None makes a zero or changes a sign, as that may be another bug."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from dtypecheck_generators.editing import CaseEditor
from dtypecheck_generators.editing.simplifying import with_values
from dtypecheck_generators.values.limits import as_dtype
from dtypecheck_reference.allowed.rounding import is_subnormal, widened
from dtypecheck_reference.dtypes import Array, dtype_of
from dtypecheck_reference.tensors import Value

from ...judging.outputs.elements import same_elements
from ...support.nested import flattened, mapped
from ..reducer import Reducer

HUGE = 2.0**40  # From here on, even an attribute or a pattern's constant counts as an extreme value.
_ORDINARY_FLOATS = 2.0**-12, 2.0**12
_ORDINARY_INTEGERS = 2**14
_LARGEST_PLAIN = 9
_MOST_PARTS = 32


def plain_values(reducer: Reducer, names: Iterable[str]) -> None:
    """Tries small whole numbers, and then numbers of two digits."""
    for name in names:
        for plainer in (_small_whole_numbers, _two_digits):
            tensor = reducer.editor.tensors.get(name)
            if tensor is not None and tensor.size and _is_real(tensor):
                _approach(reducer, name, plainer(tensor))


def _approach(reducer: Reducer, name: str, target: Array) -> None:
    """Takes the target's elements all at once, then by halves and so on."""
    parts = 1
    while parts <= _MOST_PARTS and not reducer.budget.is_spent:
        places = np.flatnonzero(~same_elements(reducer.editor.tensors[name], target))
        for part in filter(len, np.array_split(places, parts)):
            plainer = reducer.editor.tensors[name].copy()
            plainer.flat[part] = target.flat[part]
            reducer.keep(with_values(reducer.editor, {name: plainer}))
        if parts >= len(places):
            return
        parts *= 2


def _small_whole_numbers(tensor: Array) -> Array:
    numbers = tensor.astype(np.float64)
    largest = int(min(_LARGEST_PLAIN, dtype_of(tensor).max))
    is_plain = (np.abs(numbers) <= _LARGEST_PLAIN) & (numbers == np.rint(numbers))
    return _replaced(tensor, np.asarray(~is_plain), _counting(tensor, largest))


def _two_digits(tensor: Array) -> Array:
    if not dtype_of(tensor).is_float:
        return tensor
    rounded = np.vectorize(lambda x: float(f"{x:.2g}"), otypes=[np.float64])(tensor.astype(np.float64))
    return _replaced(tensor, np.asarray(np.isfinite(rounded)), np.abs(rounded))


def is_nan(tensor: Array) -> Array:
    return np.asarray(np.isnan(tensor.astype(np.float64)))


def is_infinite(tensor: Array) -> Array:
    return np.asarray(np.isinf(tensor.astype(np.float64)))


def is_large_or_tiny(tensor: Array) -> Array:
    size, (low, high) = np.abs(tensor.astype(np.float64)), _ORDINARY_FLOATS
    if dtype_of(tensor).is_integer:
        return np.asarray(size > _ORDINARY_INTEGERS)
    return np.asarray(np.isfinite(size) & ((size < low) | (size > high)) & (size != 0) & ~is_corner(tensor))


def is_corner(tensor: Array) -> Array:
    """Marks -0 and the subnormals."""
    dtype = dtype_of(tensor)
    if not dtype.is_float:
        return np.zeros(tensor.shape, np.bool_)
    numbers = widened(tensor)
    is_tiny = is_subnormal(numbers, dtype) & (dtype.bits > 8)
    return np.asarray(is_tiny | (numbers == 0) & np.signbit(numbers))


def with_ordinary_values(editor: CaseEditor, is_notable: Callable[[Array], Array]) -> CaseEditor | None:
    """Returns None if there is no such value. A pattern's constants stay, unless they are huge or NaN."""

    def ordinary(tensor: Array) -> Array:
        if not _is_real(tensor):
            return tensor
        # A float fills its significand, or a loss of precision would seem cured.
        scale = 0.7 if dtype_of(tensor).is_float else 1
        return _replaced(tensor, is_notable(tensor), _counting(tensor, 3) * scale)

    changes: dict[str, Value] = {}
    for name, value in _free_operands(editor):
        if any(_is_real(tensor) and is_notable(tensor).any() for tensor in flattened([value])):
            (changes[name],) = mapped(ordinary, [value])
    return with_values(editor, changes) if changes else None


def _free_operands(editor: CaseEditor) -> Iterator[tuple[str, Value]]:
    is_pattern = len(editor.nodes) > 1
    for name, value in editor.operands.items():
        is_free = not is_pattern or name in editor.feeds or _has_huge_or_nan(value)
        if is_free and isinstance(value, np.ndarray | list):
            yield name, value


def _has_huge_or_nan(value: Value) -> bool:
    floats = (one for one in flattened([value]) if dtype_of(one).is_float)
    return not all((np.abs(one.astype(np.float64)) < HUGE).all() for one in floats)


def _is_real(tensor: Array) -> bool:
    return dtype_of(tensor).is_float or dtype_of(tensor).is_integer


def _counting(tensor: Array, period: int) -> Array:
    return np.arange(tensor.size, dtype=np.int64).reshape(tensor.shape) % period + 1


def _replaced(tensor: Array, mask: Array, sizes: Array) -> Array:
    """The marked elements get these sizes, and keep their signs."""
    if not mask.any():
        return tensor
    signs, plain = np.where(tensor.astype(np.float64) < 0, -1, 1), tensor.copy()
    plain[mask] = as_dtype(signs * sizes, dtype_of(tensor))[mask]
    return plain
