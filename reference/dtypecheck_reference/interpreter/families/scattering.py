"""Implements the operators that write into a copy of a tensor."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...allowed import Allowance, Integer, Real, Reason, carry, monotone
from ...allowed.radii import own_error
from ...dtypes import BOOL, Array, Kind, part_of
from ...errors import InvalidInput, InvalidModel
from ...graphs.loading import Node
from ...shapes import axis_of
from ...traits import Trait
from ..combinators.complex_parts import by_parts
from ..combinators.readings import any_writer
from ..evaluation import Scope
from ..operators import Data, Family, number
from ..ordering.extrema import selected
from .indexing import element_places, tuple_places

family = Family("scattering")

_ACCURACY = "exact; with a reduction, a sum or product in any order"
_UNSPECIFIED = (
    "which of several writes to one element wins; NaN in `max` and `min`; "
    "a complex product that is not finite, or leaves the type's range on the way"
)
_FIRST_VERSIONS = {"none": 1, "add": 16, "mul": 16, "max": 18, "min": 18, "mean": 29}
_COMPLEX_ROUNDINGS = 3  # in one product, of its modulus
_UFUNCS: dict[str, np.ufunc] = {"max": np.maximum, "min": np.minimum}


@family.operator("Scatter", unspecified="which of several writes to one element wins", traits=Trait.SCATTERS)
@family.operator("ScatterElements", _ACCURACY, unspecified=_UNSPECIFIED, traits=Trait.SCATTERS)
def scatter_elements(
    data: Allowance,
    indices: Array,
    updates: Allowance,
    *,
    axis: int,
    reduction: str = "none",
    node: Node,
    scope: Scope,
) -> Allowance:
    places = element_places(data.shape, indices, axis)
    return _scattered(data, places, updates, _checked(reduction, node), scope.bounded)


@family.operator(
    "ScatterND", _ACCURACY, unspecified=_UNSPECIFIED, traits=Trait.SCATTERS | Trait.TUPLE_INDICES
)
def scatter_nd(
    data: Allowance, indices: Array, updates: Allowance, *, reduction: str = "none", node: Node, scope: Scope
) -> Allowance:
    slices, used = tuple_places(data.shape, indices)
    size = math.prod(data.shape[used:])
    places = slices[..., None] * np.int64(size) + np.arange(size, dtype=np.int64)
    places = places.reshape(slices.shape + data.shape[used:])
    return _scattered(data, places, updates, _checked(reduction, node), scope.bounded)


@family.operator("TensorScatter")
def tensor_scatter(
    cache: Data, update: Data, write_indices: Array | None = None, *, axis: int, mode: str
) -> Array:
    axis = axis_of(axis, cache.ndim)
    if axis == 0 or mode not in ("linear", "circular"):
        raise InvalidModel(f"A cache cannot be written on axis {axis} in mode {mode!r}.")
    result = cache.copy()
    slots, news = np.moveaxis(result, axis, 1), np.moveaxis(update, axis, 1)
    room, length = slots.shape[1], news.shape[1]
    if length > room or slots[:, :length].shape != news.shape:
        raise InvalidInput(f"An update of shape {list(update.shape)} does not fit {list(cache.shape)}.")
    starts = [0] * len(cache) if write_indices is None else write_indices.reshape(len(cache)).tolist()
    for batch, start in enumerate(starts):
        if mode == "linear" and not 0 <= start <= room - length:
            raise InvalidInput(f"{length} steps from {start} on do not fit a cache of {room}.")
        slots[batch, [(start + step) % room for step in range(length)]] = news[batch]
    return result


@dataclass(frozen=True)
class _Groups:
    """Says which terms go to each written element. The terms are the old values, and then the updates."""

    of_update: Array
    sizes: Array

    def reduced(self, ufunc: np.ufunc, terms: Array) -> Array:
        result = terms[: len(self.sizes)].copy()
        ufunc.at(result, self.of_update, terms[len(self.sizes) :])
        return result

    def extreme(self, ufunc: np.ufunc, terms: Array) -> Array:
        """Takes each group's extreme, with -0 below +0."""
        result = self.reduced(ufunc, terms)
        if terms.dtype.kind != "f":
            return result
        return np.where(result == 0, np.copysign(0.0, self.reduced(ufunc, np.copysign(1.0, terms))), result)

    def reasons(self, codes: Array) -> Array:
        return self.reduced(np.maximum, codes)


def _checked(reduction: str, node: Node) -> str:
    if _FIRST_VERSIONS.get(reduction, math.inf) > node.version:
        raise InvalidModel(f"{reduction!r} is not a reduction of {node.signature}.")
    return reduction


def _scattered(
    data: Allowance, places: Array, updates: Allowance, reduction: str, bounded: bool
) -> Allowance:
    if updates.shape != places.shape:
        raise InvalidInput(f"The updates must have shape {list(places.shape)}, not {list(updates.shape)}.")
    if reduction == "none":
        written, news = any_writer(places, updates)
    else:
        written, of_update, counts = np.unique(places.reshape(-1), return_inverse=True, return_counts=True)
        terms = carry(lambda old, new: np.append(old.reshape(-1)[written], new), data, updates)
        news = _reduced(terms, _Groups(of_update, counts + 1), reduction, bounded)

    def write(old: Array, new: Array) -> Array:
        result = old.flatten()
        result[written] = new
        return result.reshape(old.shape)

    return carry(write, data, news)


def _reduced(terms: Allowance, groups: _Groups, reduction: str, bounded: bool) -> Allowance:
    dtype = terms.dtype
    if dtype.kind is Kind.COMPLEX and reduction == "add":
        return by_parts(
            lambda part: part.linear(partial(groups.reduced, np.add), groups.sizes), terms, bounded
        )
    if dtype.kind is Kind.COMPLEX and reduction == "mul":
        return _complex_product(terms, groups)
    if dtype is BOOL and reduction != "mean":
        ufunc = np.maximum if reduction in ("add", "max") else np.minimum
        result = monotone(lambda part: groups.reduced(ufunc, part), terms, reasons=groups.reasons)
        overflows = groups.reduced(np.add, terms.value.astype(np.int64)) > 1
        return result.unspecified(overflows & (reduction == "add"), Reason.INTEGER_OVERFLOW)
    if not (dtype.is_float or dtype.is_integer):
        raise InvalidInput(f"There is no {reduction!r} of {dtype} values.")
    if reduction in ("max", "min"):
        return selected(lambda part: groups.extreme(_UFUNCS[reduction], part), terms, reasons=groups.reasons)
    operand = number(terms, bounded)
    if reduction == "mul":
        total = operand.product(lambda part: groups.reduced(np.multiply, part), groups.sizes)
    else:
        total = operand.linear(lambda part: groups.reduced(np.add, part), groups.sizes)
    if isinstance(total, Real):
        return (total / groups.sizes if reduction == "mean" else total).allowance(defines_nan=True)
    if reduction == "mean":  # it fits the type even where the sum does not
        floored = groups.reduced(np.add, operand.value) // groups.sizes.astype(object)
        total = Integer(floored, dtype, total.reason)
    return total.allowance()


def _complex_product(terms: Allowance, groups: _Groups) -> Allowance:
    """Each part errs in proportion to the modulus. Small whole parts are exact in any order."""
    wide, dtype = terms.value.astype(np.complex128), part_of(terms.dtype)
    product = partial(groups.reduced, np.multiply)
    value, sizes = product(wide), np.abs(wide.real) + np.abs(wide.imag)
    largest, least = product(np.maximum(sizes, 1)), product(np.where(sizes == 0, 1, np.minimum(sizes, 1)))
    exact = groups.reduced(np.logical_and, wide == np.round(wide)) & (largest < 2.0**dtype.precision)
    modulus = np.where(exact, 0.0, np.abs(value))
    error = groups.sizes * (
        _COMPLEX_ROUNDINGS * 2.0**-dtype.precision * modulus + ~exact * dtype.smallest_subnormal
    )
    underflows = least < dtype.smallest_normal * 2.0**dtype.precision
    radii = own_error(
        error, modulus, dtype, np.where(underflows, groups.sizes * dtype.smallest_normal * largest, 0.0)
    )
    result = by_parts(
        lambda part: Real(part.value, dtype, radii), Allowance(value.astype(terms.value.dtype)), True
    )
    result = result.unspecified(groups.reasons(terms.uncertain()), Reason.UNCERTAIN_INPUT)
    return result.unspecified(~(largest <= dtype.max), Reason.INTERMEDIATE_OVERFLOW)
