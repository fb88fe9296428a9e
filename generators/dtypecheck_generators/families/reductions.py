from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from dtypecheck_reference.dtypes import FLOAT32, INT64

from ..recipes.choices import SWITCH, Isolated, choices, chosen
from ..recipes.constrained import SmallIntegers
from ..recipes.factors import Factors
from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.layouts import (
    AXES,
    EXTENTS,
    RANKS,
    SPELLINGS,
    SUBSETS,
    axis_fits,
    shape_of,
    spelled,
    subset_of,
)
from ..recipes.operands import Data
from ..recipes.pointwise import LONG
from ..values.classes import Work, classes_for

Shape = tuple[int, ...]


def _reductions(
    op: Op, data: Callable[[Shape, Shape], Data] = lambda shape, axes: Data(shape), values: Sequence[str] = ()
) -> Forms:
    """`data` makes the operand from its shape and the reduced axes. `values` are for the later forms."""

    def form(name: str, shape: Shape, axes: list[int] | None = None, **keywords: Any) -> Form:
        every = range(0 if keywords.get("noop_with_empty_axes") else len(shape))
        keywords.setdefault("values", values)
        return Form(name, data(shape, tuple(axes or every)), axes=axes, **keywords)

    # The first class is also the one with which tensors arrive in each way.
    main_values = tuple(dict.fromkeys((*values, *classes_for(Work.COMPUTES, (op.dtype,))))) if values else ()
    yield form("main", (37, 4), [1], values=main_values)
    yield form("outer-axis", (4, 19), [0], keepdims=0)
    yield form("negative-axis", (5, 37), [-1], since=11)
    yield form("all", (2, 2, 2))
    yield form("noop", (3, 5), [], noop_with_empty_axes=1)
    yield form("empty-axis", (2, 0, 3), [1])
    yield form("long", (2, LONG), [1], values=["ordinary"])
    # The rest only vary how axes are read, which the versions that take them as an input try on every dtype.
    if len(op.signature.inputs) == 2 or op.dtype in (FLOAT32, INT64):
        yield form("middle-axis", (3, 2, 5), [1], keepdims=1)
        yield form("split-axes", (2, 7, 2), [2, 0], keepdims=0)
        yield form("noop-axes-omitted", (3, 5), noop_with_empty_axes=1)
        yield form("scalar", ())
    if op.dtype in (FLOAT32, INT64):
        yield form("all-dropped", (2, 4), keepdims=0)
        yield form("no-axes", (2, 4), [], noop_with_empty_axes=0)
        yield form("one", (7, 1), [1])
        yield form("empty-all", (0,))
        yield form("empty-kept", (0, 3), [1], keepdims=0)


@recipe("ReduceSum ReduceMean ReduceL1", Work.COMPUTES)
def sums(op: Op) -> Forms:
    yield from _reductions(op)
    if op.dtype.is_float:
        yield Form("long-offset", Data((2, LONG)), axes=[1], values=["offset"])


@recipe("ReduceSumSquare ReduceL2", Work.COMPUTES)
def squares(op: Op) -> Forms:
    yield from _reductions(op, values=["halves"] if op.dtype.is_integer else ())


@recipe("ReduceLogSum", Work.COMPUTES)
def log_sum(op: Op) -> Forms:
    yield from _reductions(op, lambda shape, axes: Data(shape, low=0, nonzero=True))
    if op.dtype.is_signed:
        yield Form("either-sign", Data((37, 4)), axes=[1], values=["ordinary"])


@recipe("ReduceLogSumExp", Work.COMPUTES)
def log_sum_exp(op: Op) -> Forms:
    yield from _reductions(op, values=["ordinary"])
    if op.dtype.is_float:
        yield Form("infinite", Data((37, 2)), axes=[1], values=["lowest"])


@recipe("ReduceProd", Work.COMPUTES)
def product(op: Op) -> Forms:
    yield from _reductions(op, lambda shape, axes: Factors(shape, axes))
    yield Form("pairs", Data((37, 2)), axes=[1], values=["halves" if op.dtype.is_integer else "large"])


@recipe("ReduceMax ReduceMin", Work.ORDERS)
def extreme(op: Op) -> Forms:
    yield from _reductions(op)
    yield from _vector_loops(op, lambda axis: {"axes": [axis]})


@recipe("ArgMax ArgMin", Work.ORDERS)
def arg_extreme(op: Op) -> Forms:
    yield Form("main", Data((37, 4)), axis=1)
    yield Form("default-axis", Data((4, 19)))
    yield Form("middle-axis", Data((3, 5, 7)), axis=1, keepdims=0)
    yield Form("negative-axis", Data((5, 37)), axis=-1, since=11)
    yield Form(
        "last-index", Data((19, 9)), axis=1, select_last_index=1, values=["ordinary", "lowest", "highest"]
    )
    yield Form("last-index-outer", Data((9, 19)), select_last_index=1, values=["ordinary"])
    yield Form("vector", Data((37,)), keepdims=0)
    yield Form("one", Data((7, 1)), axis=1)
    yield Form("empty-kept", Data((0, 3)), axis=1, since=12)
    yield Form("long", Data((5, LONG)), axis=1, values=["full"])
    yield from _vector_loops(op, lambda axis: {"axis": axis})


def _vector_loops(op: Op, along: Callable[[int], dict[str, Any]]) -> Forms:
    """These rows are long enough for vector code, which compares in its own way."""
    values = ["low-word", "offset"] if op.dtype.is_integer else ["negative", "special"]
    yield Form("rows", Data((19, 19)), values=values, **along(1))


@choices(
    "ReduceSum ReduceMean ReduceL1 ReduceL2 ReduceSumSquare "
    "ReduceLogSum ReduceLogSumExp ReduceProd ReduceMax ReduceMin",
    lambda op, axes: axes != "empty" or len(op.signature.inputs) == 2,
    lambda axes, subset: axes in SPELLINGS or subset == "last",
    lambda op, extents: extents != "empty" or op.name != "ReduceMean",
    lambda op, extents: extents != "empty" or op.dtype.is_float or "Log" not in op.name,
    first_rules=[
        lambda noop_with_empty_axes, axes: not noop_with_empty_axes or axes not in SPELLINGS,
        lambda subset: subset in ("last", "first", "ends"),
    ],
    rank=RANKS,
    subset=SUBSETS,
    axes=("ascending", "negative", "mixed", None, "empty"),
    extents=("distinct", "first-1", "last-1", Isolated("empty")),
    keepdims=(None, 0),
    noop_with_empty_axes=SWITCH,
)
def any_reduction(op: Op, rank: int, subset: str, axes: str | None, extents: str, **attributes: Any) -> Form:
    shape = shape_of(rank, extents)
    listed = None if axes is None else [] if axes == "empty" else spelled(subset_of(rank, subset), rank, axes)
    if op.name == "ReduceProd":
        x: Data = Factors(shape, tuple(listed or range(rank)))
    else:
        x = Data(shape, low=0, nonzero=True) if op.name == "ReduceLogSum" else Data(shape)
    return chosen(x, axes=listed, **attributes)


@choices(
    "ArgMax ArgMin",
    axis_fits,
    rank=RANKS,
    axis=AXES,
    extents=EXTENTS,
    keepdims=(None, 0),
    select_last_index=SWITCH,
)
def any_arg_extreme(op: Op, rank: int, extents: str, **attributes: Any) -> Form:
    return chosen(SmallIntegers(shape_of(rank, extents), 1), **attributes)
