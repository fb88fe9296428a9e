"""Takes a model's outputs tensor by tensor. Each is a tensor, a map, a sequence or an empty optional."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeVar

from dtypecheck_reference.nesting import Nested, each, tensors_in

T = TypeVar("T")
U = TypeVar("U")


def flattened(outputs: Iterable[Nested[T]]) -> list[T]:
    return [tensor for output in outputs for tensor in tensors_in(output)]


def mapped(function: Callable[[T], U], outputs: Iterable[Nested[T]]) -> list[Nested[U]]:
    return [each(function, output) for output in outputs]
