"""Defines what exact integers and bounded floats have in common, so that one formula serves both."""

from __future__ import annotations

import abc
import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from ..dtypes import Array, DType
from ..reasons import Reason
from .allowance import Allowance

Axes = int | tuple[int, ...] | None


class Number(abc.ABC):
    """Holds a tensor in the middle of a formula. Each step records what a runtime may make of it."""

    __array_ufunc__ = None  # so that `array * number` is ours to compute

    value: Array
    dtype: DType
    reason: Array | None
    zero_terms: Any = 0  # of a sum: how many of its terms are known to be zeros, which cost no rounding

    @abc.abstractmethod
    def allowance(self) -> Allowance: ...

    @abc.abstractmethod
    def unspecified(self, where: Array | bool, reason: Reason) -> Self: ...

    @abc.abstractmethod
    def move(self, function: Callable[..., Array], *others: Self) -> Self:
        """Rearrange, select, join or zero-pad elements: `function` takes one array for each operand."""

    @abc.abstractmethod
    def linear(self, function: Callable[[Array], Array], terms: int | Array) -> Self:
        """Returns sums of up to `terms` elements each, in any order. `function` adds them up."""

    @abc.abstractmethod
    def bilinear(self, function: Callable[[Array, Array], Array], other: Self, terms: int | Array) -> Self:
        """Returns sums of up to `terms` products each, in any order, as in a matrix product."""

    @abc.abstractmethod
    def product(self, function: Callable[[Array], Array], terms: int | Array) -> Self:
        """Returns products of up to `terms` elements each, in any order. `function` multiplies them."""

    @abc.abstractmethod
    def accumulated(self, start: Self, terms: int | Array) -> Self:
        """Adds a bias, `start`, to this sum of `terms` terms. A runtime may add the bias first."""

    @abc.abstractmethod
    def __add__(self, other: Any) -> Self: ...

    @abc.abstractmethod
    def __sub__(self, other: Any) -> Self: ...

    @abc.abstractmethod
    def __mul__(self, other: Any) -> Self: ...

    @abc.abstractmethod
    def __truediv__(self, other: Any) -> Self: ...

    @abc.abstractmethod
    def __neg__(self) -> Self: ...

    @abc.abstractmethod
    def __abs__(self) -> Self: ...

    def __radd__(self, other: Any) -> Self:
        return self + other

    def __rmul__(self, other: Any) -> Self:
        return self * other

    def __matmul__(self, other: Self) -> Self:
        return self.bilinear(np.matmul, other, self.shape[-1])

    def __getitem__(self, index: Any) -> Self:
        return self.move(lambda part: part[index])

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    @property
    def ndim(self) -> int:
        return self.value.ndim

    def reshape(self, shape: Sequence[int]) -> Self:
        return self.move(lambda part: part.reshape(shape))

    def transpose(self, axes: Sequence[int] | None = None) -> Self:
        return self.move(lambda part: part.transpose(axes))

    def swapaxes(self, first: int, second: int) -> Self:
        return self.move(lambda part: part.swapaxes(first, second))

    def count(self, axes: Axes) -> int:
        """Counts the elements that each result of a reduction takes in."""
        if axes is None:
            return self.value.size
        return self.shape[axes] if isinstance(axes, int) else math.prod(self.shape[axis] for axis in axes)

    def sum(self, axes: Axes = None, keepdims: bool = False) -> Self:
        return self.linear(lambda part: np.sum(part, axes, keepdims=keepdims), self.count(axes))

    def mean(self, axes: Axes = None, keepdims: bool = False) -> Self:
        return self.sum(axes, keepdims) / self.count(axes)

    def reasons_through(self, add_up: Callable[[Array], Array]) -> Array | None:
        """Returns the reason codes of results that each take in several elements."""
        if self.reason is None:
            return None
        return np.where(
            add_up((self.reason != 0).astype(np.float64)) > 0, self.reason.max(initial=0), np.uint8(0)
        )

    def reasons_of_products(
        self, function: Callable[[Array, Array], Array], other: Self
    ) -> list[Array | None]:
        return [
            self.reasons_through(lambda mask: function(mask, np.ones(other.shape))),
            other.reasons_through(lambda mask: function(np.ones(self.shape), mask)),
        ]

    def reasons_of_factors(self, function: Callable[[Array], Array]) -> Array | None:
        return self.reasons_through(lambda mask: 1 - function(1 - mask))

    def _moved_reasons(self, function: Callable[..., Array], others: Sequence[Self]) -> Array | None:
        operands = (self, *others)
        if all(item.reason is None for item in operands):
            return None
        codes = (np.zeros(item.shape, np.uint8) if item.reason is None else item.reason for item in operands)
        return np.asarray(function(*codes), np.uint8)
