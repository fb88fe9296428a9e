"""Describes where the rows of a batch lie in a tensor, and how a constant can grow with them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from dtypecheck_reference.dtypes import Array

from ..structure.axes import Shape, row_shape

FACTOR = 2  # The larger batch of a search is this many times the usual one.


class RowLayout(NamedTuple):
    """Names the axis with the rows. It may merge the batch with others, as in [sequence * batch]."""

    axis: int
    lead: int = 1  # This is the extent of what is merged in front of the batch.

    def rows(self, tensor: Array, count: int) -> list[Array]:
        before, extent, after = (
            tensor.shape[: self.axis],
            tensor.shape[self.axis],
            tensor.shape[self.axis + 1 :],
        )
        split = tensor.reshape(*before, self.lead, count, extent // self.lead // count, *after)
        return [split.take(n, self.axis + 1).reshape(*before, extent // count, *after) for n in range(count)]


class Scale(NamedTuple):
    """One element of a shape is a multiple of the batch size."""

    operand: str
    place: int


class Repeat(NamedTuple):
    """A tensor has a part for each row."""

    operand: str
    axis: int


class Shift(NamedTuple):
    """Indices into `data` must point at their own row."""

    operand: str
    axis: int  # The indices have their rows on this axis.
    data: str
    data_axis: int
    component: int | None  # If an index has several components on the last axis, this one is shifted.
    may_be_negative: bool  # A negative index counts from the end of its own row.


Growth: TypeAlias = Scale | Repeat | Shift


def grown(growths: Sequence[Growth], values: Mapping[str, Any], size: int, count: int) -> dict[str, Array]:
    """Returns the operands for `count` rows, given those for `size` rows. All rows follow the first."""
    found: dict[str, Array] = {}
    for growth in growths:
        tensor = found.get(growth.operand, values[growth.operand])
        match growth:
            case Scale(_, place):
                tensor = tensor.copy()
                tensor[place] = tensor[place] // size * count
            case Repeat(_, axis):
                tensor = np.concatenate([RowLayout(axis).rows(tensor, size)[0]] * count, axis)
            case Shift(_, axis, data, data_axis):
                stride = found.get(data, values[data]).shape[data_axis] // count
                rows = np.arange(count, dtype=np.int64).repeat(tensor.shape[axis] // count)
                starts = (rows.reshape(row_shape(axis, tensor.ndim)) + (tensor < 0)) * stride
                tensor = (tensor + starts * shifted_part(growth, tensor)).astype(tensor.dtype)
        found[growth.operand] = tensor
    return found


def doubled_axis(usual: Shape, larger: Shape) -> int | None:
    """Gives the axis that has grown with the batch, if that is the only difference."""
    shapes = ((*usual[:n], usual[n] * FACTOR, *usual[n + 1 :]) for n in range(len(usual)))
    return next((n for n, shape in enumerate(shapes) if shape == larger and usual[n]), None)


def shifted_part(shift: Shift, indices: Array) -> Array:
    return np.ones((), np.int64) if shift.component is None else one_at(shift.component, indices.shape[-1])


def one_at(place: int, length: int) -> Array:
    return (np.arange(length, dtype=np.int64) == place).astype(np.int64)


def places_after_reshape(outer: int, size: int, result: Shape) -> list[int]:
    """Returns the axes that can hold a batch with `outer` elements in front of it, the likeliest first.

    A batch of 1 fits in several. Exporters give it an axis of its own, or else merge it with what follows, as
    in [batch * heads], unless that is the last axis, which holds the features.
    """
    fronts = [math.prod(result[:n]) for n in range(len(result) + 1)]
    places = [n for n in range(len(result)) if outer % fronts[n] == 0 and fronts[n + 1] % (outer * size) == 0]
    return sorted(
        places,
        key=lambda n: ((fronts[n], result[n]) != (outer, size), n == len(result) - 1, fronts[n] != outer),
    )
