from __future__ import annotations

from typing import Any

from dtypecheck_reference.dtypes import FLOAT32, INT64

from ..recipes.choices import SWITCH, choices, chosen
from ..recipes.factors import Factors
from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.layouts import AXES, EXTENTS_OR_EMPTY, RANKS, axis_fits, shape_of
from ..recipes.operands import Data, Given
from ..recipes.pointwise import LONG
from ..values.classes import Work


@recipe("CumSum CumProd", Work.COMPUTES)
def running(op: Op) -> Forms:
    def form(name: str, shape: tuple[int, ...], axis: int, **keywords: Any) -> Form:
        return Form(
            name, Data(shape) if op.name == "CumSum" else Factors(shape, (axis,)), Given(axis), **keywords
        )

    yield form("main", (27, 5), 1)
    yield form("negative-axis", (2, 5, 3), -2)
    if op.input_type(1).dtype is not INT64 and op.dtype is not FLOAT32:
        return
    yield form("outer-axis", (5, 19), 0)
    yield form("exclusive", (19, 5), 1, exclusive=1, values=["mixed", "edges"])
    yield form("reverse", (19, 5), 1, reverse=1)
    yield form("exclusive-reverse", (5, 19), 0, exclusive=1, reverse=1)
    yield form("one", (3, 1), 1, exclusive=1)
    yield form("empty-axis", (3, 0), 1)
    yield form("empty-kept", (0, 3), 1, reverse=1)
    yield form("long", (LONG,), 0, values=["ordinary"])


@recipe("LogCumSumExp", Work.COMPUTES)
def log_cum_sum_exp(op: Op) -> Forms:
    yield Form("main", Data((27, 5)), axis=1)
    yield Form("default-axis", Data((5, 19)))
    yield Form("negative-axis", Data((2, 5, 3)), axis=-2)
    yield Form("lowest", Data((9, 5)), axis=1, values=["lowest"])
    yield Form("highest", Data((9, 5)), axis=1, values=["highest"])
    yield Form("one", Data((1,)))
    yield Form("empty-axis", Data((0, 3)))
    yield Form("empty-kept", Data((3, 0)))
    yield Form("long", Data((LONG,)), values=["ordinary", "zeros"])


@choices(
    "CumSum CumProd",
    axis_fits,
    rank=RANKS,
    axis=AXES[1:],
    extents=EXTENTS_OR_EMPTY,
    exclusive=SWITCH,
    reverse=SWITCH,
)
def any_running(op: Op, rank: int, axis: int, extents: str, **attributes: Any) -> Form:
    shape = shape_of(rank, extents)
    return chosen(Data(shape) if op.name == "CumSum" else Factors(shape, (axis,)), Given(axis), **attributes)


@choices("LogCumSumExp", axis_fits, rank=RANKS, axis=AXES, extents=EXTENTS_OR_EMPTY)
def any_log_cum_sum_exp(op: Op, rank: int, axis: int | None, extents: str) -> Form:
    return chosen(Data(shape_of(rank, extents)), axis=axis)
