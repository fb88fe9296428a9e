"""Draws reductions with the neighbours that optimisers merge into them."""

from __future__ import annotations

from dtypecheck_reference.dtypes import INT64

from .declaring import EXPORTED, FLOATS, REAL, Pattern, family, pattern, rewrites
from .formulas import Branching, Formula, Step, Term
from .steps import applying, chains, in_turn, unsqueezing


def _reduce(kind: str, *axes: int, keepdims: int = 0) -> Step:
    return applying(f"Reduce{kind}", axes=list(axes), keepdims=keepdims)


@family
def reduction_chain() -> dict[str, Pattern]:
    canonical: dict[str, Branching] = {
        "sum-unsqueezed": in_turn(_reduce("Sum", 1), unsqueezing(1)),
        "max-squeezed": in_turn(_reduce("Max", 1, keepdims=1), applying("Squeeze", axes=[1])),
        "sums": in_turn(_reduce("Sum", 0), _reduce("Sum", 1)),
        "means": in_turn(_reduce("Mean", 2, keepdims=1), _reduce("Mean", 1, keepdims=1)),
        "sum-of-squares": lambda g, x: _reduce("Sum", 2)(g, x * x),
        "sum-of-unsqueezed": in_turn(unsqueezing(1), _reduce("Sum", 2)),
        "sum-of-joined": lambda g, x: _reduce("Sum", 0)(g, g.Concat(x, g.input(1, 3, 3), axis=0)),
    }
    near_misses: dict[str, Branching] = {
        "sum-unsqueezed-elsewhere": in_turn(_reduce("Sum", 1), unsqueezing(0)),
        "sum-unsqueezed-from-end": in_turn(_reduce("Sum", -1, 0), unsqueezing(0, -1)),
        "sum-kept-unsqueezed": in_turn(_reduce("Sum", 1, keepdims=1), unsqueezing(1)),
        "sum-of-all-unsqueezed": in_turn(applying("ReduceSum", keepdims=0), unsqueezing(0)),
        "sums-of-one-axis": in_turn(_reduce("Sum", 1), _reduce("Sum", 1)),
        "sums-one-kept": in_turn(_reduce("Sum", -1, keepdims=1), _reduce("Sum", 0)),
        "max-of-min": in_turn(_reduce("Min", 0), _reduce("Max", 0)),
        "squares-twice": in_turn(_reduce("SumSquare", 0), _reduce("SumSquare", 0)),
        "max-of-negated": in_turn(applying("Mul", -2), _reduce("Max", 1)),
        "sum-of-shifted": in_turn(applying("Add", 2), _reduce("Sum", 1)),
        "sum-of-expanded": in_turn(applying("Expand", shape=[2, 1, 1, 1]), _reduce("Sum", 0)),
        "mean-of-padded": in_turn(applying("Pad", pads=[0, 1, 0, 0, 0, 0]), _reduce("Mean", 1)),
    }
    for kind in ("L1", "L2", "SumSquare", "LogSumExp", "Prod"):
        near_misses[f"{kind}-of-one-element"] = in_turn(unsqueezing(1), _reduce(kind, 1, keepdims=1))
    return rewrites(REAL, chains((3, 3, 3), canonical), chains((3, 3, 3), near_misses))


@pattern(FLOATS, stagings=EXPORTED)
def mean_pooling(g: Formula) -> Term:
    mask = g.Unsqueeze(g.number([[1, 1, 0], [1, 1, 1]], INT64), axes=[-1]).to(g.dtype)
    return g.ReduceSum(g.input(2, 3, 5) * mask, axes=[1]) / g.Clip(g.ReduceSum(mask, axes=[1]), 1e-3)
