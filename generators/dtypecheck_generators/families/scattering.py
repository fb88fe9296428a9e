from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from dtypecheck_reference.dtypes import BOOL, FLOAT32, STRING, Array, DType, Kind, part_of

from ..recipes.choices import FLAG, choices, chosen
from ..recipes.constrained import FAR, IndexTuples, SmallIntegers, WideValues
from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.layouts import AXES, EXTENTS, RANKS, Shape, axis_fits, replaced, shape_of
from ..recipes.operands import Computed, Data, Given, Indices, Operand, Slot
from ..recipes.pointwise import LONG
from ..values.classes import Work, classes_for
from ..values.limits import as_dtype, complex_from
from .shaping import BLOCK

# For each reduction: its first version, its work, and the classes of values that tell most about it.
_REDUCTIONS = {
    "add": (16, Work.COMPUTES, ("ordinary", "special", "large")),
    "mul": (16, Work.COMPUTES, ("ordinary", "special", "large")),
    "max": (18, Work.ORDERS, ("edges", "special", "offset", "low-word")),
    "min": (18, Work.ORDERS, ("edges", "special", "offset", "low-word")),
    "mean": (29, Work.COMPUTES, ("ordinary", "special", "large")),
}


@dataclass(frozen=True)
class _ReducedData(Data):
    """This data is filled for the reduction's kind of work, though the operator otherwise only moves it."""

    work: Work = Work.COMPUTES

    def make(self, slot: Slot) -> Array:
        if slot.dtype.kind is not Kind.COMPLEX:
            return super().make(slot._replace(work=self.work))
        # Whole parts keep complex arithmetic exact. The old values nearly fill the significand.
        part, draw = part_of(slot.dtype), slot.draw(self.shape)
        reach = 3 if slot.place else 2 ** (part.precision - 11)
        sizes = draw.integers(1, reach, 2 * math.prod(self.shape))
        real, imaginary = np.where(draw.one_in(2, sizes.size), -sizes, sizes).reshape(2, *self.shape)
        return complex_from(as_dtype(real, part), as_dtype(imaginary, part), slot.dtype)


def _reductions(op: Op, data: tuple[int, ...], indices: Operand, updates: tuple[int, ...]) -> Forms:
    for reduction, (since, work, classes) in _REDUCTIONS.items():
        # A reduction meets all its classes in the version that brought it.
        for values in _classes(op.dtype, reduction, work, classes if op.version == since else classes[:1]):
            inputs = _ReducedData(data, work), indices, _ReducedData(updates, work)
            yield Form(f"{reduction}-{values}", *inputs, reduction=reduction, values=[values], since=since)


def _classes(dtype: DType, reduction: str, work: Work, classes: tuple[str, ...]) -> Iterator[str]:
    if dtype.is_float or dtype.is_integer:
        yield from (values for values in classes if values in classes_for(work, (dtype,)))
    elif dtype is not STRING and reduction != "mean" and (dtype is BOOL or work is Work.COMPUTES):
        yield "ordinary"


def _varies_shapes(op: Op) -> bool:
    """Versions 16 and 18 add nothing but reductions."""
    return op.version not in (16, 18) or op.dtype is FLOAT32


def _lines(shape: tuple[int, ...], axis: int, extent: int, negative: bool = False) -> Computed:
    """Makes indices along `axis`, of which no line repeats one until it has used them all."""

    def make(slot: Slot) -> Array:
        draw, others = slot.draw(shape, axis), shape[:axis] + shape[axis + 1 :]
        pool = np.arange(extent, dtype=np.int64)
        lines = np.array([draw.deal(pool, shape[axis]) for _ in range(math.prod(others))], np.int64)
        lines[..., ::2] -= extent * negative
        return as_dtype(np.moveaxis(lines.reshape(*others, shape[axis]), -1, axis), slot.dtype)

    return Computed(make)


@recipe("Scatter ScatterElements", Work.MOVES)
def scatter_elements(op: Op) -> Forms:
    yield Form("main", Data((13, 15)), _lines((7, 15), 0, 13), Data((7, 15)))
    if _varies_shapes(op):
        yield Form("fewer-indices", BLOCK, _lines((2, 3, 5), 1, 5), Data((2, 3, 5)), axis=1)
        yield Form("negative", Data((3, 7)), _lines((3, 5), 1, 7, True), Data((3, 5)), axis=-1, since=11)
        yield Form("no-updates", Data((3, 2)), Indices((0, 2), 3), Data((0, 2)))
    if op.dtype is FLOAT32:
        yield Form("far", Data((FAR,)), _lines((67,), 0, FAR), Data((67,)), values=["ordinary"])
        yield Form("none", Data((5,)), _lines((3,), 0, 5), Data((3,)), reduction="none")
    # The last column is left alone, and the others get one or two updates for each element.
    yield from _reductions(op, (5, 14), _lines((8, 13), 0, 5, negative=True), (8, 13))


@recipe("ScatterND", Work.MOVES)
def scatter_nd(op: Op) -> Forms:
    yield Form("main", Data((5, 5, 7)), IndexTuples((3, 5), (5, 5)), Data((3, 5, 7)))
    if _varies_shapes(op):
        yield Form("elements", Data((5, 7)), IndexTuples((11,), (5, 7), negative=True), Data((11,)))
        yield Form("one-element", Data((2, 3)), IndexTuples((), (2, 3)), WideValues(()))
        yield Form("no-updates", Data((3, 2)), IndexTuples((0,), (3,)), Data((0, 2)))
    if op.dtype is FLOAT32:
        yield Form("far", Data((FAR,)), IndexTuples((15,), (FAR,)), Data((15,)), values=["ordinary"])
        yield Form("long", Data((3, LONG)), IndexTuples((2,), (3,)), Data((2, LONG)))
        yield Form("empty-slices", Data((3, 0)), IndexTuples((2,), (3,)), Data((2, 0)))
        yield Form("whole-tensor", Data((2, 3)), IndexTuples((1,), ()), Data((1, 2, 3)), since=29)
        yield Form("none", Data((5,)), IndexTuples((3,), (5,)), Data((3,)), reduction="none")
    rows = Given([[0], [3], [-5], [1], [3], [-2], [4]], fed=True)
    yield from _reductions(op, (5, 19), rows, (7, 19))


@recipe("TensorScatter", Work.MOVES)
def tensor_scatter(op: Op) -> Forms:
    yield Form("main", Data((3, 1, 9, 7)), Data((3, 1, 5, 7)), Given([0, 4, 1], fed=True))
    yield Form("from-the-start", Data((2, 5, 3)), Data((2, 3, 3)))
    yield Form("circular", Data((3, 5, 3)), Data((3, 3, 3)), Given([4, 0, 2**32 + 7]), mode="circular")
    yield Form("last-axis", Data((2, 3, 7)), Data((2, 3, 1)), Given([6, 3]), axis=-1, mode="linear")
    if op.dtype is FLOAT32:
        yield Form("axis-1", Data((1, 5, 3, 1)), Data((1, 5, 3, 1)), Given([2]), axis=1, mode="circular")
    yield Form("no-update", Data((2, 3, 1)), Data((2, 0, 1)), Given([0, 1]))


def _reduces(op: Op, reduction: str | None) -> bool:
    if reduction not in _REDUCTIONS:
        return True
    return op.version >= _REDUCTIONS[reduction][0] and (op.dtype.is_float or op.dtype.is_integer)


def _scattered(shape: Shape, indices: Operand, updates: Shape, **attributes: Any) -> Form:
    if attributes["reduction"] in _REDUCTIONS:
        return chosen(SmallIntegers(shape, 4), indices, SmallIntegers(updates, 3), **attributes)
    return chosen(Data(shape), indices, Data(updates), **attributes)


_SCATTERING: dict[str, Any] = {
    "rank": RANKS,
    "extents": EXTENTS,
    "negative": FLAG,
    "reduction": (None, "none", *_REDUCTIONS),
    "count": ("some", "one", "all", "repeats"),
}
_SCATTERING_RULES = (_reduces, lambda count, reduction: count != "repeats" or reduction in _REDUCTIONS)


def _count(count: str, places: int) -> int:
    return {"some": (places + 1) // 2, "one": 1, "all": places, "repeats": 2 * places + 1}[count]


@choices(
    "Scatter ScatterElements",
    *_SCATTERING_RULES,
    axis_fits,
    lambda op, negative, axis: op.version >= 11 or not (negative or (axis or 0) < 0),
    **_SCATTERING,
    axis=AXES,
    fewer=FLAG,
)
def any_scatter_elements(
    op: Op, rank: int, extents: str, negative: bool, count: str, fewer: bool, **attributes: Any
) -> Form:
    shape, axis = shape_of(rank, extents), (attributes["axis"] or 0) % rank
    updates = replaced([max(extent - fewer, 1) for extent in shape], axis, _count(count, shape[axis]))
    return _scattered(shape, _lines(updates, axis, shape[axis], negative), updates, **attributes)


@choices(
    "ScatterND",
    *_SCATTERING_RULES,
    lambda rank, length: length <= rank,
    **_SCATTERING,
    length=(1, 2, 3),
    nested=FLAG,
)
def any_scatter_nd(
    op: Op,
    rank: int,
    extents: str,
    negative: bool,
    count: str,
    length: int,
    nested: bool,
    reduction: str | None,
) -> Form:
    shape = shape_of(rank, extents)
    number = _count(count, math.prod(shape[:length]))
    tuples = (1, number) if nested else (number,)
    return _scattered(
        shape,
        IndexTuples(tuples, shape[:length], negative=negative),
        tuples + shape[length:],
        reduction=reduction,
    )


@choices(
    "TensorScatter",
    lambda rank, axis: axis_fits(rank, axis or -2) and (axis or -2) % rank,
    lambda mode, starts: (starts == "wrapping") <= (mode == "circular"),
    lambda mode, starts, length: mode != "circular" or starts != "fitting" or length == 5,
    rank=(4, 2, 3),
    axis=(None, 1, 2, -1, -2, -3),
    mode=(None, "linear", "circular"),
    starts=(None, "fitting", "wrapping"),
    length=(2, 1, 5),
    batch=(3, 1),
)
def any_tensor_scatter(
    op: Op, rank: int, starts: str | None, length: int, batch: int, **attributes: Any
) -> Form:
    axis = attributes["axis"] or -2
    cache = replaced((batch, *shape_of(rank - 1)), axis, 5)
    firsts = [9, 4, 2] if starts == "wrapping" else [5 - length, 0, (5 - length) // 2]
    write_indices = Given(firsts[:batch], fed=True) if starts else None
    return chosen(Data(cache), Data(replaced(cache, axis, length)), write_indices=write_indices, **attributes)
