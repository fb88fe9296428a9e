from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from dtypecheck_reference.dtypes import BOOL, FLOAT32, INT32, INT64, STRING, Array, DType, Kind, part_of

from ..recipes.choices import FLAG, Isolated, choices, chosen
from ..recipes.constrained import FAR, IndexTuples, WideValues
from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.layouts import AXES, EXTENTS, RANKS, Shape, axis_fits, replaced, shape_of
from ..recipes.operands import Computed, Data, Given, Indices, Slot
from ..recipes.pointwise import LONG
from ..values.classes import Work
from ..values.limits import as_dtype, complex_from


@dataclass(frozen=True)
class _WithZeros(Data):
    """This data has zeros between its values. A complex number may have one in either part."""

    def make(self, slot: Slot) -> Array:
        values = super().make(slot)
        if slot.dtype.kind is not Kind.COMPLEX:
            return self._thinned(values, slot.dtype, slot, 0)
        parts = (values.real, values.imag)
        real, imaginary = (self._thinned(p, part_of(slot.dtype), slot, n) for n, p in enumerate(parts))
        return complex_from(real, imaginary, slot.dtype)

    def _thinned(self, values: Array, dtype: DType, slot: Slot, part: int) -> Array:
        gaps = slot.draw(self.shape, part).one_in(4, values.size).reshape(self.shape)
        return np.where(gaps, _blank((), dtype), values)


def _blank(shape: tuple[int, ...], dtype: DType) -> Array:
    return np.full(shape, "" if dtype is STRING else 0, dtype.numpy)


def _mask(length: int) -> Computed:
    return Computed(lambda slot: ~slot.draw(length).one_in(3, length))


@recipe("Gather", Work.MOVES)
def gather(op: Op) -> Forms:
    yield Form("main", Data((7, 15)), Indices((3, 5), 7))
    embedding = Data((10, 100), fed=False), Indices((1, 30, 1, 1), 10)
    yield Form("embedding", *embedding)
    yield Form("exported-embedding", *embedding, delivery="as-exported")
    yield Form("inner-axis", Data((3, 5, 3)), Indices((3,), 5), axis=1)
    yield Form("negative", Data((3, 7)), Indices((9,), 7, negative=True), axis=-1, since=11)
    yield Form("scalar-index", Data((5,)), Indices((), 5))
    yield Form("no-indices", Data((3, 2)), Indices((0,), 3))
    yield Form("empty-rows", Data((3, 0)), Indices((2,), 3))
    yield Form("long", Data((1031,)), Indices((67,), 1031))
    if op.dtype is FLOAT32:
        yield Form("far", Data((FAR,)), Indices((15,), FAR), values=["ordinary"])


@recipe("GatherElements", Work.MOVES)
def gather_elements(op: Op) -> Forms:
    yield Form("main", Data((7, 15)), Indices((11, 15), 7))
    yield Form("inner-axis", Data((3, 5, 3)), Indices((3, 7, 3), 5), axis=1)
    yield Form("negative", Data((3, 7)), Indices((3, 9), 7, negative=True), axis=-1)
    yield Form("fewer-indices", Data((4, 3, 5)), Indices((3, 2, 3), 3), axis=1)
    yield Form("no-indices", Data((3, 2)), Indices((0, 2), 3))
    yield Form("long", Data((LONG,)), Indices((67,), LONG))
    if op.dtype is FLOAT32:
        yield Form("far", Data((FAR,)), Indices((15,), FAR), values=["ordinary"])


@recipe("GatherND", Work.MOVES)
def gather_nd(op: Op) -> Forms:
    yield Form("main", Data((3, 5, 7)), IndexTuples((15,), (3, 5)))
    yield Form("elements", Data((5, 7)), IndexTuples((3, 7), (5, 7), negative=True))
    yield Form("to-scalar", WideValues((2, 3)), IndexTuples((), (2, 3)))
    yield Form("batches", Data((3, 5, 3)), IndexTuples((3, 2), (5,)), batch_dims=1)
    yield Form("two-batch-axes", Data((2, 3, 5)), IndexTuples((2, 3), (5,), negative=True), batch_dims=2)
    yield Form("no-indices", Data((3, 2)), IndexTuples((0,), (3,)))
    if op.dtype is FLOAT32:
        yield Form("far", Data((FAR,)), IndexTuples((15,), (FAR,)), values=["ordinary"])
        yield Form("empty-slices", Data((3, 0)), IndexTuples((2,), (3,)))


@recipe("Compress", Work.MOVES)
def compress(op: Op) -> Forms:
    yield Form("main", Data((3, 9, 7)), _mask(9), axis=1)
    yield Form("flattened", Data((5, 7)), _mask(35))
    yield Form("short-condition", Data((5, 3)), Given([False, True, True]), axis=0)
    yield Form("negative-axis", Data((3, 7)), _mask(7), axis=-1, since=11)
    yield Form("none-chosen", Data((3, 2)), Given([False, False]), axis=1)
    if op.dtype is FLOAT32:
        yield Form("empty", Data((0, 3)), Given([True, False, True]), axis=1)


@recipe("NonZero", Work.MOVES)
def non_zero(op: Op) -> Forms:
    yield Form("main", _WithZeros((3, 7, 13)))
    yield Form("long", _WithZeros((LONG,)))
    yield Form("all-zero", Given(_blank((2, 3), op.dtype), fed=True))
    yield Form("scalar", WideValues(()))
    yield Form("empty", Data((2, 0, 3)))


@recipe("OneHot", Work.MOVES)
def one_hot(op: Op) -> Forms:
    index, depth, values = op.dtype, op.input_type(1).dtype, WideValues((2,))
    negative = index.is_signed and op.version >= 11
    inside = [0, 4, 2, *((-1, -5) if negative else (3, 1))]
    yield Form("main", Given(inside, fed=True), Given(5), values)
    yield Form("axis-0", Indices((2, 3), 4), Given([4]), values, axis=0)
    yield Form("negative-axis", Indices((3, 2), 3), Given(3), values, axis=-2, since=11)
    if op.output_type().dtype is BOOL:
        yield Form("inverted", Indices((3,), 3), Given(3), Given([True, False], fed=True))
    if op.output_type().dtype is not FLOAT32:
        return
    yield Form("outside", Given(_outside(index, negative), fed=True), Given(5), values)
    yield Form("empty", Indices((0, 2), 3), Given(3), values)
    classes = int(min(index.max, depth.max, 299))
    yield Form("deep", Given([classes - 1, classes // 2], fed=True), Given(classes), values)
    if index.is_float or depth.is_float:
        below_zero = [-0.5, -1.5] if negative else []
        fractions = [0.5, 1.75, _just_below_4(index), *below_zero] if index.is_float else [3, 4]
        yield Form(
            "fractions",
            Given(fractions, fed=True),
            Given(_just_below_4(depth) + 1 if depth.is_float else 4),
            values,
        )
    if index.is_float:
        yield Form("not-finite", Given([math.nan, math.inf, 1], fed=True), Given(3), values)


def _outside(dtype: DType, negative: bool) -> Array:
    """Returns indices past a depth of 5, which a narrower or a signed type would bring back into range."""
    numbers = [5, 6, *(2**bits + step for bits in (8, 16, 32, 64) for step in (-1, 0, 1))]
    if negative:
        numbers += [-n for n in numbers[1:]]
    most = min(dtype.max, 2**62) if dtype.is_float else dtype.max
    return as_dtype([n for n in numbers if abs(n) <= most], dtype)


def _just_below_4(dtype: DType) -> float:
    """Any narrower float rounds it up, and so does 1 more than it."""
    return 4 - 2.0 ** (3 - dtype.precision)


def _signed(shape: Shape, extent: int, sign: str) -> Computed:
    """Makes indices that count from the front, from the back, or each way."""

    def make(slot: Slot) -> Array:
        count = math.prod(shape)
        indices = slot.draw(shape).deal(np.arange(extent, dtype=np.int64), count)
        indices[:: 2 if sign == "mixed" else 1] -= extent * (sign != "positive")
        return as_dtype(indices.reshape(shape), slot.dtype)

    return Computed(make)


_SIGNS = ("positive", "negative", "mixed")
_INDEX_SHAPES = {
    "vector": (7,),
    "scalar": (),
    "one": (1,),
    "matrix": (2, 3),
    "rank-3": (2, 1, 3),
    "none": (2, 0),
}


@choices(
    "Gather",
    axis_fits,
    is_rich=True,
    rank=RANKS,
    axis=AXES,
    extents=EXTENTS,
    sign=_SIGNS,
    indices=(*list(_INDEX_SHAPES)[:-1], Isolated("none")),
    constant_data=FLAG,
)
def any_gather(
    op: Op, rank: int, axis: int | None, extents: str, sign: str, indices: str, constant_data: bool
) -> Form:
    shape = shape_of(rank, extents)
    return chosen(
        Data(shape, fed=not constant_data), _signed(_INDEX_SHAPES[indices], shape[axis or 0], sign), axis=axis
    )


@choices(
    "GatherElements",
    axis_fits,
    rank=RANKS,
    axis=AXES,
    extents=EXTENTS,
    sign=_SIGNS,
    count=(2, 1, 7),
    fewer=FLAG,
)
def any_gather_elements(
    op: Op, rank: int, axis: int | None, extents: str, sign: str, count: int, fewer: bool
) -> Form:
    shape = shape_of(rank, extents)
    picked = replaced([max(extent - fewer, 1) for extent in shape], axis or 0, count)
    return chosen(Data(shape), _signed(picked, shape[axis or 0], sign), axis=axis)


@choices(
    "GatherND",
    lambda rank, batch_dims, length: (batch_dims or 0) + length <= rank,
    rank=RANKS,
    batch_dims=(None, 1, 2),
    length=(1, 2, 3),
    tuples=("vector", "scalar", "one", "matrix"),
    extents=EXTENTS,
    negative=FLAG,
)
def any_gather_nd(
    op: Op, rank: int, batch_dims: int | None, length: int, tuples: str, extents: str, negative: bool
) -> Form:
    shape, batches = shape_of(rank, extents), batch_dims or 0
    indices = IndexTuples(
        shape[:batches] + _INDEX_SHAPES[tuples], shape[batches : batches + length], negative=negative
    )
    return chosen(Data(shape), indices, batch_dims=batch_dims)


@choices(
    "Compress",
    axis_fits,
    rank=RANKS,
    axis=AXES,
    extents=EXTENTS,
    kept=("some", "all", "last", "short", Isolated("none")),
)
def any_compress(op: Op, rank: int, axis: int | None, extents: str, kept: str) -> Form:
    shape = shape_of(rank, extents)
    count = math.prod(shape) if axis is None else shape[axis]
    some = [n % 3 != 1 for n in range(count)]
    conditions = {
        "some": some,
        "all": [True] * count,
        "last": [False] * (count - 1) + [True],
        "short": some[: max(count - 1, 1)],
        "none": [False] * count,
    }
    return chosen(Data(shape), Given(conditions[kept], fed=True), axis=axis)


@choices(
    "OneHot",
    lambda rank, axis: axis_fits(rank + 1, axis),
    lead="T3",
    partners=lambda op: op.dtype in (INT64, INT32, FLOAT32) and op.input_type(1).dtype in (op.dtype, INT64),
    rank=(2, 1, 3),
    axis=AXES,
    depth=(4, 1, 7),
    sign=_SIGNS,
    outside=FLAG,
    listed_depth=FLAG,
)
def any_one_hot(
    op: Op, rank: int, axis: int | None, depth: int, sign: str, outside: bool, listed_depth: bool
) -> Form:
    indices = _signed(shape_of(rank), depth + 2 * outside, sign)
    return chosen(indices, Given([depth] if listed_depth else depth), WideValues((2,)), axis=axis)
