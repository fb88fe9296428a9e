"""A model's outputs, each a tensor, a sequence of tensors or an empty optional, taken tensor by tensor."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")


def flattened(outputs: Iterable[T | list[T] | None]) -> list[T]:
    lists = (output if isinstance(output, list) else [output] for output in outputs if output is not None)
    return [item for items in lists for item in items]


def mapped(function: Callable[[T], U], outputs: Iterable[T | list[T] | None]) -> list[U | list[U] | None]:
    return [
        list(map(function, output))
        if isinstance(output, list)
        else None
        if output is None
        else function(output)
        for output in outputs
    ]
