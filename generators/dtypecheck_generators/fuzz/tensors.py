"""Draws shapes and values."""

from __future__ import annotations

import math

import numpy as np

from dtypecheck_reference.dtypes import Array, DType
from dtypecheck_reference.tensors import from_bits

from ..values.classes import Domain, Work, classes_for, fill
from ..values.limits import edges, specials
from .chooser import Chooser

Shape = tuple[int, ...]

_EXTENTS = (1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 16, 17, 33, 67)
_MOST_ELEMENTS = 400


def extent(chooser: Chooser, most: int = _MOST_ELEMENTS) -> int:
    return chooser.pick([n for n in _EXTENTS if n <= max(most, 1)])


def shape(chooser: Chooser) -> Shape:
    extents: list[int] = []
    for _ in range(chooser.pick((0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5))):
        extents.append(extent(chooser, _MOST_ELEMENTS // math.prod(extents)))
    if extents and chooser.one_in(24):
        extents[chooser.below(len(extents))] = 0
    return tuple(chooser.some(extents, len(extents)))


def within(chooser: Chooser, whole: Shape) -> Shape:
    """Draws a shape that broadcasts to `whole`."""
    if not chooser.one_in(2):
        return whole
    return tuple(1 if chooser.one_in(3) else n for n in whole[chooser.below(len(whole) + 1) :])


def value_class(chooser: Chooser, work: Work, dtypes: tuple[DType, ...]) -> str:
    return chooser.pick((*classes_for(work, dtypes), "mixed"))


def tensor(chooser: Chooser, dtype: DType, extents: Shape, values: str, work: Work) -> Array:
    return fill(values, dtype, extents, work, Domain(), 0, chooser.below(2**32)).copy()


def with_odd_elements(chooser: Chooser, array: Array, dtype: DType) -> Array:
    """Copies the array, with up to three elements replaced by an edge, a special value or any bits."""
    result = array.copy()
    for _ in range(chooser.below(4) if array.size else 0):
        kind = chooser.below(3) if dtype.is_float or dtype.is_integer else 0
        if kind == 2:
            pool = from_bits(np.array([chooser.below(2**dtype.bits)], np.uint64), dtype)
        else:
            pool = specials(dtype) if kind and dtype.is_float else edges(dtype)
        result.reshape(-1)[chooser.below(array.size)] = pool[chooser.below(len(pool))]
    return result
