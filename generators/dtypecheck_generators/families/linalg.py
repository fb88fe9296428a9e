from __future__ import annotations

from typing import Any

from ..recipes.choices import FLAG, SWITCH, Isolated, changed, choices, chosen
from ..recipes.constrained import SmallIntegers
from ..recipes.equations import EQUATION, EQUATION_RULES, equation
from ..recipes.factors import Leading
from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.layers import strong
from ..recipes.layouts import BROADCASTS, Shape, narrowed
from ..recipes.operands import Data, Given, Indices
from ..values.classes import Work

_LARGE = ("large",)


@recipe("MatMul", Work.COMPUTES)
def matmul(op: Op) -> Forms:
    shapes = {
        "main": ((11, 3), (3, 7)),
        "tiles": ((9, 19), (19, 35)),
        "dot": ((37,), (37,)),
        "vector-left": ((5,), (2, 5, 3)),
        "vector-right": ((2, 3, 5), (5,)),
        "batch": ((2, 3, 4), (2, 4, 5)),
        "batch-broadcast": ((2, 1, 3, 4), (3, 4, 2)),
        "shared-right": ((2, 3, 4), (4, 5)),
        "outer": ((5, 1), (1, 7)),
        "empty-inner": ((2, 0), (0, 3)),
        "empty-rows": ((0, 3), (3, 2)),
        "empty-columns": ((2, 3), (3, 0)),
        "empty-batch": ((1, 2, 3), (0, 3, 2)),
    }
    yield from (Form(name, *map(Data, pair)) for name, pair in shapes.items())
    yield Form("large-right", Data((7, 3), steady=True), Leading((3, 11)), values=_LARGE)
    yield Form("long", Data((2, 515)), Data((515, 3)), values=["ordinary"])


@recipe("Gemm", Work.COMPUTES, legacy=True)
def gemm(op: Op) -> Forms:
    a, b, c = Data((5, 3)), Data((3, 7)), Data((5, 7))
    broadcast = 1 if op.version < 7 else None
    alpha, beta = (0.75, -1.25) if op.dtype.is_float else (2, 3)
    yield Form("main", Data((11, 3)), b, Data((11, 7)))
    yield Form("tiles", Data((9, 19)), Data((19, 35)), Data((9, 35)))
    yield Form("large-right", Data((5, 3), steady=True), Leading((3, 7)), Leading((5, 7)), values=_LARGE)
    yield Form("no-bias", a, b)
    yield Form("transpose-a", Data((3, 5)), b, c, transA=1)
    yield Form("transpose-b", a, Data((7, 3)), c, transB=1)
    yield Form("transpose-both", Data((3, 5)), Data((7, 3)), c, transA=1, transB=1)
    yield Form("scaled", a, b, c, alpha=alpha, beta=beta)
    yield Form("beta-zero", a, b, c, beta=0, values=["mixed", "special"])
    for name, shape in {"row-bias": (7,), "column-bias": (5, 1), "scalar-bias": ()}.items():
        if broadcast is None or name != "column-bias":
            yield Form(name, a, b, Data(shape), broadcast=broadcast)
    yield Form("empty-inner", Data((5, 0)), Data((0, 7)), c, beta=beta)
    yield Form("empty-rows", Data((0, 3)), b, Data((0, 7)))
    yield Form("batch", Data((2, 3, 5)), b, Data((7,)), transA=1, since=29)
    yield Form("vector", Data((3,)), b, Data((7,)), transA=1, since=29)
    if op.dtype.is_integer:
        yield Form("fractional-alpha", a, b, c, alpha=0.5, values=["ordinary"])


@recipe("GroupedMatMul", Work.COMPUTES)
def grouped_matmul(op: Op) -> Forms:
    def form(
        name: str, rows: int, picks: int, inner: int, columns: int, *bias: Data, **keywords: Any
    ) -> Form:
        weights = (4, columns, inner) if keywords.get("transB") else (4, inner, columns)
        return Form(name, Data((rows, inner)), Data(weights), Indices((rows, picks), 4), *bias, **keywords)

    yield form("main", 7, 2, 3, 5, Data((4, 5)))
    yield form("no-bias", 7, 2, 3, 5)
    yield form("transposed", 7, 2, 3, 5, Data((4, 5)), transB=1)
    yield form("tiles", 9, 3, 19, 35)
    yield form("one", 1, 1, 1, 1)
    yield form("empty-rows", 0, 2, 3, 5)
    yield form("empty-selections", 3, 0, 3, 5)
    yield form("empty-inner", 3, 2, 0, 5, Data((4, 5)))


@recipe("Einsum", Work.COMPUTES)
def einsum(op: Op) -> Forms:
    equations: dict[str, tuple[str, list[tuple[int, ...]]]] = {
        "main": ("ij,jk->ik", [(11, 3), (3, 7)]),
        "implicit": ("kj,ja", [(5, 3), (3, 7)]),
        "upper-case": ("aB,BA", [(5, 3), (3, 7)]),
        "batch": ("bij, bkj -> bik", [(2, 5, 3), (2, 7, 3)]),
        "transpose": ("ijk->kij", [(3, 5, 7)]),
        "sum": ("ij->i", [(19, 3)]),
        "diagonal": ("...ii->...i", [(3, 5, 5)]),
        "trace": ("ii", [(5, 5)]),
        "dot": ("i,i", [(7,), (7,)]),
        "outer": ("i,j->ij", [(5,), (7,)]),
        "elementwise": ("ij,ij->ij", [(5, 7), (5, 7)]),
        "broadcast": ("...ij,...jk", [(2, 1, 3, 2), (1, 3, 2, 5)]),
        "three": ("ij,jk,kl->il", [(5, 2), (2, 2), (2, 7)]),
        "scalar": (",i->i", [(), (7,)]),
        "empty-inner": ("ij,jk->ik", [(2, 0), (0, 3)]),
        "empty-rows": ("ij,jk->ik", [(0, 3), (3, 2)]),
    }
    for name, (text, shapes) in equations.items():
        yield Form(name, *map(Data, shapes), equation=text)
    small = Data((7, 3), steady=True)
    yield Form("large-right", small, Leading((3, 11)), equation="ij,jk->ik", values=_LARGE)
    yield Form("large-third", small, small, Leading((7, 3)), equation="ij,ij,ij->ij", values=_LARGE)


@recipe("Det", Work.COMPUTES)
def det(op: Op) -> Forms:
    yield Form("main", Data((37, 2, 2)))
    yield Form("three", Data((19, 3, 3)), values=["ordinary", "tiny"])
    yield Form("matrix", Data((4, 4)))
    yield Form("batches", Data((2, 3, 5, 5)))
    yield Form("one", Data((7, 1, 1)))
    yield Form("needs-pivot", Given([[0, 2, 1], [0, 0, 3], [1.5, 1, 1]], fed=True), values=["ordinary"])
    yield Form("singular", Given([[1, 2, 3], [2, 4, 6], [0, 1, 1]], fed=True), values=["ordinary"])
    yield Form("empty-batch", Data((0, 3, 3)))


_BATCHES: dict[str, Shape | None] = {
    "matrix": (),
    "vector": None,
    "one": (1,),
    "batch": (3,),
    "outer": (2, 1),
    "both": (2, 3),
}
_PRODUCT: dict[str, Any] = {"m": (3, 1, 4), "k": (4, 1), "n": (5, 1, 4)}


@choices("MatMul", left=tuple(_BATCHES), right=tuple(_BATCHES), **changed(_PRODUCT, k=(4, 1, Isolated(0))))
def any_matmul(op: Op, left: str, right: str, m: int, k: int, n: int) -> Form:
    a, b = _BATCHES[left], _BATCHES[right]
    return chosen(Data((k,) if a is None else (*a, m, k)), Data((k,) if b is None else (*b, k, n)))


@choices(
    "Gemm",
    lambda beta, bias: beta is None or bias,
    lambda op, rank: rank == 2 or op.version >= 29,
    lambda op, alpha, beta: op.dtype.is_signed or -1 not in (alpha, beta),
    is_rich=True,
    transA=SWITCH,
    transB=SWITCH,
    alpha=(None, 3, -1, Isolated(0)),
    beta=(None, 3, -1, 0),
    bias=(None, *BROADCASTS[:-1]),
    rank=(2, 1, 3),
    **changed(_PRODUCT, k=(4, 1, Isolated(0))),
)
def any_gemm(op: Op, bias: str | None, rank: int, m: int, k: int, n: int, **attributes: Any) -> Form:
    rows = (2, m)[3 - rank :]
    a = (*rows[:-1], k, *rows[-1:]) if attributes["transA"] else (*rows, k)
    c = strong(narrowed((*rows, n), bias)) if bias else None
    return chosen(Data(a), Data((n, k) if attributes["transB"] else (k, n)), C=c, **attributes)


@choices("GroupedMatMul", transB=SWITCH, bias=FLAG, groups=(4, 1), picks=(2, 1), **_PRODUCT)
def any_grouped_matmul(
    op: Op, bias: bool, groups: int, picks: int, m: int, k: int, n: int, **attributes: Any
) -> Form:
    weights = Data((groups, n, k) if attributes["transB"] else (groups, k, n))
    return chosen(
        Data((m, k)),
        weights,
        Indices((m, picks), groups),
        bias=strong((groups, n)) if bias else None,
        **attributes,
    )


@choices("Einsum", *EQUATION_RULES, is_rich=True, **EQUATION)
def any_einsum(op: Op, **picks: Any) -> Form:
    text, shapes = equation(**picks)
    return chosen(*(SmallIntegers(shape) for shape in shapes), equation=text)
