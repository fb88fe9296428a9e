"""Handles the values that hold tensors: maps, sequences and optionals."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np

from .dtypes import STRING, Array, dtype_of

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True, eq=False)
class Map(Generic[T]):
    """Holds two vectors of one length. A map has no order, so it is put `in_key_order` to be compared."""

    keys: T
    values: T


# A list is a sequence, of tensors or of maps. None is an empty optional; one with content is that content.
Nested: TypeAlias = T | Map[T] | list[Any] | None


def tensors_in(value: Nested[T]) -> list[T]:
    if isinstance(value, list):
        return [tensor for item in value for tensor in tensors_in(item)]
    if isinstance(value, Map):
        return [value.keys, value.values]
    return [] if value is None else [value]


def each(function: Callable[[T], U], value: Nested[T]) -> Nested[U]:
    """Returns the same nesting, with the function's result in place of each tensor."""
    if isinstance(value, list):
        return [each(function, item) for item in value]
    if isinstance(value, Map):
        return Map(function(value.keys), function(value.values))
    return None if value is None else function(value)


def names_in(name: str, value: Nested[Any]) -> list[str]:
    """Returns a name for each of `tensors_in`, such as `z[3].keys`."""
    if isinstance(value, list):
        return [one for position, item in enumerate(value) for one in names_in(f"{name}[{position}]", item)]
    if isinstance(value, Map):
        return [f"{name}.keys", f"{name}.values"]
    return [] if value is None else [name]


def in_key_order(keys: Array, values: Array) -> Map[Array]:
    """Raises ValueError unless the two make a map."""
    is_keyed = dtype_of(keys) is STRING or dtype_of(keys).is_integer
    if not is_keyed or keys.ndim != 1 or keys.shape != values.shape or len(set(keys.tolist())) < keys.size:
        raise ValueError("a map needs distinct integers or strings as keys, and one value for each")
    order = np.argsort(keys, kind="stable")
    return Map(keys[order], values[order])


def with_dicts(value: Nested[Array]) -> Any:
    """Returns the value as the standard backend API gives it. A map's numbers become numpy scalars."""
    if isinstance(value, list):
        return list(map(with_dicts, value))
    return dict(zip(value.keys.tolist(), value.values, strict=True)) if isinstance(value, Map) else value
