"""Element-wise operators take their domains and attributes from their recipe's `long` form."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..recipes.forms import RECIPES, Form, Forms, Op
from ..recipes.operands import Computed, Data, Given, Operand
from ..recipes.pointwise import LONG
from .declaring import Scalable, Shape, padded, scalable
from .operands import Extremes, Levels, PeriodicData, Scores, SmallFactors, Terms

_CAST_TYPES = {"float16", "bfloat16", "float64", "int64", "int32", "int8", "uint8", "int4", "float8_e4m3fn"}


def _reshaped(op: Op, name: str, *shapes: Shape, **keywords: Any) -> Forms:
    """Yields the recipe's `long` form with these shapes. The last is also that of any further operands."""
    long = next((form for form in RECIPES.find(op.signature).forms(op) if form.name == "long"), None)
    if long is None:
        return
    inputs = [
        PeriodicData(shapes[min(place, len(shapes) - 1)], low=one.low, high=one.high, nonzero=one.nonzero)
        if isinstance(one, Data) and one.shape == (LONG,)
        else one
        for place, one in enumerate(long.inputs)
    ]
    yield Form(name, *inputs, **long.keywords, **keywords)


def _alike(op: Op, length: int = 5, rank: int = 1) -> Forms:
    shape = padded((length,), rank - 1, 0)
    return _reshaped(op, "main", (*shape, 3) if rank > 1 else shape)


ELEMENTWISE = Scalable(_alike, far="length", tried={"length": (4099, 1024), "rank": (9,)})


def _is_common_cast(op: Op) -> bool:
    names = {op.dtype.name, op.output_type().dtype.name}
    return "float32" in names and bool(names & _CAST_TYPES)


scalable("Cast CastLike", far="length", tried={"rank": ()}, types=_is_common_cast)(_alike)


def _thinned(shape: Shape, start: int) -> Shape:
    """Every other axis is broadcast, so that no two can be merged."""
    return tuple(1 if axis % 2 == start else extent for axis, extent in enumerate(shape))


@scalable(
    "Add Sub Mul Div Mod Pow PRelu BitShift BitwiseAnd BitwiseOr BitwiseXor Where "
    "Equal Greater GreaterOrEqual Less LessOrEqual And Or Xor",
    far="columns",
    shapes={"all": {"rows": 67, "columns": 131}},
)
def broadcasting(op: Op, rows: int = 1, columns: int = 5, rank: int = 2) -> Forms:
    shape = padded((rows + (rank > 2), columns), rank)
    if "broadcast" in op.signature.attribute_types:  # before opset 7, only whole axes can be left out
        is_same = (rows, rank) == (1, 2)
        yield from (
            _reshaped(op, "main", shape) if is_same else _reshaped(op, "main", shape, shape[-1:], broadcast=1)
        )
        yield from _reshaped(op, "column", shape, shape[:-1], broadcast=1, axis=0)
        return
    if rank > 2 and op.name != "PRelu":
        yield from _reshaped(op, "main", _thinned(shape, 0), _thinned(shape, 1))
    else:
        yield from _reshaped(op, "main", shape, shape if rows == 1 else shape[-1:])
    yield from _reshaped(op, "column", shape, (*shape[:-1], 1))


@scalable("Sum Mean Max Min", since=8, far="length")
def variadic(op: Op, length: int = 37, count: int = 3, rank: int = 1) -> Forms:
    shape = padded((length,), rank, 0)
    kind = {"Max": Extremes, "Min": Extremes}.get(op.name, Terms)
    stack = kind((count, *shape), (0,), -1 if op.name == "Min" else 1)
    parts = [_part(stack, place) for place in range(count)]
    yield Form("main", *parts)
    yield Form("broadcast", *parts[:-1], SmallFactors(_thinned(shape, 0)))


def _part(stack: Operand, place: int) -> Computed:
    return Computed(lambda slot: np.asarray(stack.make(slot._replace(place=0)))[place].copy())


@scalable("Dropout", since=12, far="length", tried={"rank": (9,)})
def dropout(op: Op, length: int = 5, rank: int = 1) -> Forms:
    yield Form("main", PeriodicData(padded((length,), rank)), Given(0.25), outputs=2)


@scalable(
    "RandomNormal RandomUniform RandomNormalLike RandomUniformLike Bernoulli", tried={"length": (8195,)}
)
def random(op: Op, length: int = 67, rank: int = 1) -> Forms:
    """Random results do not compress, so these stay of a modest size."""
    shape, code = padded((length,), rank), op.output_type().dtype.code
    if op.signature.inputs:
        yield Form("main", Levels(shape, 0, 4, 0.25), dtype=code, seed=7)
    else:
        yield Form("main", shape=list(shape), dtype=code, seed=7)


@scalable("Multinomial", tried={"rows": (2051,), "samples": (4099,)}, shapes={"all": {}})
def multinomial(op: Op, rows: int = 2, classes: int = 5, samples: int = 67) -> Forms:
    yield Form(
        "main", Scores((rows, classes)), sample_size=samples, dtype=op.output_type().dtype.code, seed=7
    )
