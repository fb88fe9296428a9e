"""Gives the sizes of operators that work along an axis: sums, products, orderings and softmax."""

from __future__ import annotations

import numpy as np

from dtypecheck_reference.dtypes import (
    FLOAT16,
    Array,
)

from ..recipes.forms import Form, Forms, Op
from ..recipes.operands import Computed, Given, Operand, Slot
from ..values.limits import as_dtype
from .declaring import COLUMNS, Shape, along, is_float, padded, scalable
from .operands import Extremes, Levels, MarkedRows, Multipliers, Scores, SmallFactors, SpreadIndices, Terms


def _reducing(op: Op, shape: Shape, axes: Shape) -> Operand:
    if op.name in ("ReduceMax", "ReduceMin"):
        return Extremes(shape, axes, 1 if op.name == "ReduceMax" else -1)
    if op.name in ("ReduceProd", "CumProd"):
        return Multipliers(shape, axes)
    if "Exp" in op.name or "Softmax" in op.name:
        return Scores(shape, axes)
    # A long row's mean has to stay clear of 0: of the subnormals, or of truncation.
    unit = 1 if op.name != "ReduceMean" else 16 if op.dtype.is_float else 2**20
    return Terms(shape, axes, unit, positive=op.name == "ReduceLogSum")


@scalable("ReduceLogSum ReduceLogSumExp", shapes=COLUMNS, is_tight=True, types=is_float)
@scalable("ReduceMean ReduceL1 ReduceL2 ReduceSumSquare ReduceProd", shapes=COLUMNS, is_tight=True)
@scalable("ReduceSum", far="length", shapes=COLUMNS, is_tight=True)
@scalable("ReduceMax ReduceMin", far="length", shapes=COLUMNS)
def reduce(op: Op, outer: int = 4, length: int = 5, inner: int = 1, rank: int = 2) -> Forms:
    shape, axis = along(outer, length, inner, rank)
    axes = tuple(range(axis, 0, -3))
    yield Form("main", _reducing(op, shape, axes), axes=list(axes))
    if op.dtype is not FLOAT16 or op.name not in ("ReduceMean", "ReduceLogSumExp"):  # the count may overflow
        yield Form("whole", _reducing(op, shape, tuple(range(len(shape)))), keepdims=0)


@scalable("CumSum CumProd", shapes=COLUMNS, is_tight=True)
def running(op: Op, outer: int = 3, length: int = 5, inner: int = 1, rank: int = 2) -> Forms:
    shape, axis = along(outer, length, inner, rank)
    x = _reducing(op, shape, (axis,))
    yield Form("main", x, Given(axis))
    yield Form("exclusive-reverse", x, Given(axis), exclusive=1, reverse=1)


@scalable("Softmax LogSoftmax LogCumSumExp", shapes=COLUMNS, is_tight=True)
def softmax(op: Op, outer: int = 3, length: int = 5, inner: int = 1, rank: int = 2) -> Forms:
    shape, axis = along(outer, length, inner, rank)
    axes = (axis,) if op.version >= 13 else tuple(range(axis, len(shape)))
    yield Form("main", Scores(shape, axes), axis=axis)


@scalable("ArgMax ArgMin Hardmax", far="length", shapes=COLUMNS)
def arg_extreme(op: Op, outer: int = 4, length: int = 5, inner: int = 1, rank: int = 2) -> Forms:
    (shape, axis), sign = along(outer, length, inner, rank), -1 if op.name == "ArgMin" else 1
    yield Form("main", Extremes(shape, (axis,), sign, tied=outer > 2), axis=axis)
    yield Form("last-index", Extremes(shape, (axis,), sign, tied=True), axis=axis, select_last_index=1)


@scalable("TopK", since=10, far="length", shapes=COLUMNS, tried={"k": (4099, 64, 259)})
def top_k(op: Op, outer: int = 3, length: int = 5, inner: int = 1, k: int = 3, rank: int = 2) -> Forms:
    shape, axis = along(outer, max(length, k + k // 4), inner, rank)
    yield Form("main", Extremes(shape, (axis,)), K=[k], axis=axis, outputs=2)
    yield Form("smallest", Extremes(shape, (axis,), -1), K=[k], axis=axis, largest=0, outputs=2)


@scalable("Unique", far="length", tried={"width": (259,)})
def unique(op: Op, length: int = 9, width: int = 1, rank: int = 1) -> Forms:
    shape = padded((length,) if width == 1 else (length, width), rank)
    x, axis = Extremes(shape, (0,)), None if width == 1 else 0
    yield Form("main", x, axis=axis, outputs=4)
    yield Form("unsorted", Levels(shape, -250, 250), axis=axis, sorted=0, outputs=4)


@scalable("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", is_tight=True)
def loss(op: Op, batch: int = 4, classes: int = 3, pixels: int = 1, rank: int = 2) -> Forms:
    shape = padded((batch, classes) if pixels == 1 else (batch, classes, pixels), rank, 2)
    samples, weights = shape[:1] + shape[2:], SmallFactors((classes,), 2, positive=True)
    x = Scores(shape, (1,)) if op.name.startswith("Softmax") else SmallFactors(shape, -1, positive=True)

    def few(slot: Slot) -> Array:
        """All but a few are ignored. Those have the first or the last class, whose scores stand out."""
        counted = MarkedRows(samples, tuple(range(len(samples)))).make(slot) != 0
        turns = np.cumsum(counted, dtype=np.int64).reshape(samples) % 2
        return as_dtype(np.where(counted, turns * (classes - 1), -100), slot.dtype)

    yield Form("main", x, SpreadIndices(samples, classes), weights, reduction="none")
    yield Form("mean", x, Computed(few), weights, ignore_index=-100)
    yield Form("sum", x, Computed(few), reduction="sum", ignore_index=-100)
