from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from dtypecheck_reference.dtypes import Array, Kind

from ..recipes.choices import FLAG, Isolated, choices, chosen
from ..recipes.constrained import SmallIntegers
from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.layouts import AXES, EXTENTS, RANKS, axis_fits, replaced, shape_of
from ..recipes.operands import Data, Given, Slot
from ..recipes.pointwise import LONG
from ..values.classes import Work


@dataclass(frozen=True)
class Repeating(Data):
    """Its slices along `axis` are drawn from half as many, so that some are equal."""

    axis: int = 0

    def make(self, slot: Slot) -> Array:
        extent = self.shape[self.axis]
        chosen = slot.draw(self.shape).integers(0, extent // 2, extent)
        return np.take(super().make(slot), chosen, self.axis)


@recipe("TopK", Work.ORDERS)
def top_k(op: Op) -> Forms:
    def form(name: str, x: Data, k: int, **keywords: Any) -> Form:
        count: dict[str, Any] = {"k": k} if op.version < 10 else {"K": [k]}
        return Form(name, x, outputs=2, **count, **keywords)

    yield form("main", Data((19, 7)), 3)
    yield form("smallest", Data((19, 7)), 3, largest=0, values=["mixed", "offset", "highest"])
    yield form("repeats", Repeating((7, 9), 1), 5)
    yield form("unsorted", Data((7, 9)), 4, sorted=0)
    yield form("outer-axis", Data((7, 5)), 3, axis=0)
    yield form("negative-axis", Data((2, 7, 3)), 2, axis=-2, since=11)
    yield form("best", Data((9, 19)), 1)
    yield form("everything", Data((3, 19)), 19)
    yield form("one", Data((1,)), 1)
    yield form("empty-kept", Data((0, 5)), 2)
    yield form("long-few", Data((2, LONG)), 5, values=["full"])
    yield form("long-many", Data((2, LONG)), 515)


@recipe("Unique", Work.ORDERS)
def unique(op: Op) -> Forms:
    # Complex numbers have no order, so most of their forms keep that of the input.
    usual = 0 if op.dtype.kind is Kind.COMPLEX else None
    yield Form("main", Repeating((67,)), outputs=4, sorted=usual)
    yield Form("other-order", Repeating((37,)), outputs=4, sorted=0 if usual is None else 1)
    yield Form("flattened", Repeating((5, 7)), sorted=usual)
    yield Form("rows", Repeating((9, 3)), outputs=4, axis=0, sorted=usual)
    yield Form("columns", Repeating((2, 9, 2), 1), outputs=4, axis=1, sorted=0)
    yield Form(
        "negative-axis", Repeating((2, 2, 9), 2), outputs=4, axis=-1, sorted=usual, values=["ordinary"]
    )
    yield Form("counts-only", Repeating((19,)), outputs=(True, False, False, True), sorted=usual)
    yield Form("one", Data((1,)), outputs=4)
    yield Form("empty", Data((0,)), outputs=4)
    if op.dtype.is_float:
        ends = [math.inf, -0.0, 1, -math.inf, -0.0, math.inf, -1]
        yield Form("infinities", Given(ends, fed=True), outputs=4, values=["ordinary"])


@choices(
    "TopK",
    axis_fits,
    rank=RANKS,
    axis=AXES,
    extents=EXTENTS,
    k=("some", "one", "all"),
    largest=(None, 0),
    sorted=(None, Isolated(0)),
    ties=FLAG,
)
def any_top_k(op: Op, rank: int, extents: str, k: str, ties: bool, **attributes: Any) -> Form:
    shape, axis = shape_of(rank, extents), attributes["axis"]
    extent = shape[-1 if axis is None else axis]
    count = {"some": (extent + 1) // 2, "one": 1, "all": extent}[k]
    return chosen((SmallIntegers if ties else Data)(shape), K=[count], outputs=2, **attributes)


@choices(
    "Unique",
    axis_fits,
    rank=RANKS,
    axis=AXES,
    extents=EXTENTS[:-1],
    sorted=(None, 0),
    indices=FLAG,
    inverse=FLAG,
    counts=FLAG,
)
def any_unique(
    op: Op, rank: int, extents: str, indices: bool, inverse: bool, counts: bool, **attributes: Any
) -> Form:
    axis, outputs = attributes["axis"] or 0, [True, indices, inverse, counts]
    while not outputs[-1]:
        outputs.pop()
    return chosen(Repeating(replaced(shape_of(rank, extents), axis, 9), axis), outputs=outputs, **attributes)
