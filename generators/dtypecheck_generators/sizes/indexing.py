"""Gives the sizes of operators that take or give indices, whose values pass what 16 bits hold."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from dtypecheck_reference.dtypes import (
    Array,
)

from ..recipes.constrained import WideValues
from ..recipes.forms import Form, Forms, Op
from ..recipes.operands import Computed, Given, Slot
from ..values.limits import as_dtype
from .declaring import Shape, along, padded, scalable
from .operands import MarkedRows, PeriodicData, SmallFactors, SpreadIndices, Terms


def _picked(shape: Shape, axis: int, picks: int) -> Shape:
    return (*shape[:axis], picks, *shape[axis + 1 :])


@scalable(
    "Gather GatherElements",
    far="length",
    layers={"embedding": {"outer": 1, "length": 1031, "inner": 64, "picks": 128}},
)
def gather(op: Op, outer: int = 2, length: int = 5, inner: int = 1, picks: int = 7, rank: int = 2) -> Forms:
    shape, axis = along(outer, length, inner, rank)
    picks = max(picks, 7)
    places = (
        SpreadIndices((picks,), length)
        if op.name == "Gather"
        else SpreadIndices(_picked(shape, axis, picks), length, axis)
    )
    yield Form("main", PeriodicData(shape), places, axis=axis)
    yield Form("negative", PeriodicData(shape), replace(places, negative=True), axis=axis, since=11)


def _tuples(extents: Shape, count: int, batch: Shape = ()) -> Computed:
    def make(slot: Slot) -> Array:
        places = SpreadIndices((*batch, count), math.prod(extents), len(batch)).make(slot)
        return as_dtype(np.stack(np.unravel_index(places, extents), axis=-1), slot.dtype)

    return Computed(make)


@scalable("GatherND", far="length")
def gather_nd(
    op: Op, outer: int = 2, length: int = 5, inner: int = 2, picks: int = 7, rank: int = 3
) -> Forms:
    shape, picks = padded((outer, length, inner), rank), max(picks, 7)
    yield Form("main", PeriodicData(shape), _tuples(shape[:-1], picks))
    yield Form("batches", PeriodicData(shape), _tuples(shape[1:-1], picks, shape[:1]), batch_dims=1)


@scalable("Scatter ScatterElements", far="length", is_tight=True)
def scatter_elements(
    op: Op, outer: int = 2, length: int = 5, inner: int = 1, picks: int = 4, rank: int = 2
) -> Forms:
    shape, axis = along(outer, max(length, picks + 1), inner, rank)
    updates = _picked(shape, axis, picks)
    yield Form(
        "main",
        PeriodicData(shape),
        SpreadIndices(updates, shape[axis], axis),
        PeriodicData(updates),
        axis=axis,
    )
    # Many updates meet in each element, where threads would race.
    crowded = _picked(shape, axis, length)
    yield Form(
        "add",
        SmallFactors(crowded),
        SpreadIndices(updates, length, axis),
        Terms(updates, (axis,)),
        axis=axis,
        reduction="add",
    )


@scalable("ScatterND", far="length", is_tight=True)
def scatter_nd(op: Op, length: int = 3, inner: int = 2, picks: int = 5, rank: int = 2) -> Forms:
    shape, updates = padded((max(length, picks + 1), inner), rank), (picks, inner)
    yield Form("main", PeriodicData(shape), _tuples(shape[:-1], picks), PeriodicData(updates))
    crowded = (length, *shape[1:])
    yield Form(
        "add", SmallFactors(crowded), _tuples(crowded[:-1], picks), Terms(updates, (0,)), reduction="add"
    )


@scalable("TensorScatter", far="length")
def tensor_scatter(
    op: Op, batch: int = 2, length: int = 3, tokens: int = 2, inner: int = 1, rank: int = 3
) -> Forms:
    cache = padded((batch, length + tokens, inner), rank)
    starts = Given(length - np.arange(batch, dtype=np.int64) % length, fed=True)
    yield Form("main", PeriodicData(cache), PeriodicData((*cache[:-2], tokens, inner)), starts)


@scalable("Compress", far="length")
def compress(op: Op, outer: int = 2, length: int = 5, inner: int = 1, rank: int = 2) -> Forms:
    shape, axis = along(outer, length, inner, rank)
    chosen = Given((length - 1 - np.arange(length, dtype=np.int64)) % 7 != 2, fed=True)
    yield Form("main", PeriodicData(shape), chosen, axis=axis)


@scalable("NonZero", far="columns")
def non_zero(op: Op, rows: int = 3, columns: int = 7, rank: int = 2) -> Forms:
    yield Form("main", MarkedRows(padded((rows, columns), rank)))


def _has_common_values(op: Op) -> bool:
    names = [kind.dtype.name for kind in op.types.values()]
    return names[:2] == ["int64"] * 2 and names[2] in ("float32", "float16", "bfloat16", "float64", "int64")


@scalable("OneHot", far="depth", types=_has_common_values)
def one_hot(op: Op, indices: int = 3, depth: int = 5, rank: int = 1) -> Forms:
    places = SpreadIndices(padded((indices,), rank), depth)
    yield Form("main", places, Given(depth), WideValues((2,)))
    yield Form("first-axis", places, Given(depth), WideValues((2,)), axis=0)
