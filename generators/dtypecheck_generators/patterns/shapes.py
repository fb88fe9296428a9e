"""Draws chains of reshapes, and shapes that a graph computes: optimisers follow these without the data."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from dtypecheck_reference.dtypes import BOOL, DTYPES, FLOAT16, FLOAT32, INT32, INT64

from ..values.classes import Work
from .declaring import EXPORTED, MOVED, ORDERED, Pattern, family, pattern, rewrites
from .formulas import Drawing, Formula, Step, Term
from .steps import applying, chain, extent, reshaping, unsqueezing


@pattern(DTYPES, Work.MOVES, stagings=EXPORTED)
def flatten_chain(g: Formula) -> Term:
    """Exporters write `x.view(x.size(0), -1)` like this."""
    x = g.input(3, 5, 2, 2)
    return g.Reshape(x, g.Concat(extent(g, x, 0), g.number([-1], INT64), axis=0))


@pattern([FLOAT32, INT32, INT64], Work.MOVES, stagings=EXPORTED)
def flatten_chain_links(g: Formula) -> list[Term]:
    """Draws `flatten_chain` with every intermediate value as an output, so that their dtypes show."""
    x = g.input(3, 5, 2, 2)
    shape = g.Shape(x)
    batch = g.Gather(shape, g.setting(0), axis=0)
    listed = g.Unsqueeze(batch, axes=[0])
    target = g.Concat(listed, g.number([-1], INT64), axis=0)
    return [shape, batch, listed, target, g.Reshape(x, target)]


@pattern(DTYPES, Work.MOVES, stagings=EXPORTED)
def expand_as(g: Formula) -> Term:
    """Exporters write `x.expand(y.size(0), -1)` like this, since ONNX wants a 1 for the -1."""
    target = g.Concat(extent(g, g.input(4, 2), 0), g.setting([-1]), axis=0)
    ones = g.ConstantOfShape(g.Shape(target), value=np.ones(1, np.int64))
    return g.Expand(g.weight(1, 5), g.Where(g.Equal(target, ones * g.setting(-1)), ones, target))


def _squeezing(*axes: int) -> Step:
    return applying("Squeeze", axes=list(axes)) if axes else applying("Squeeze")


def _expanding(*shape: int) -> Step:
    return applying("Expand", shape=list(shape))


@family
def reshape_chain() -> dict[str, Pattern]:
    """A 0 copies an extent of the tensor just before, unless `allowzero` makes it an extent itself."""
    block, thin, empty = (2, 3, 4), (1, 3, 1, 2), (3, 0, 2)
    canonical = {
        "two": chain(block, reshaping(6, 4), reshaping(4, 2, 3)),
        "three": chain(block, reshaping(-1), reshaping(4, -1), reshaping(2, -1, 2)),
        "copied-extent": chain(block, reshaping(4, 6), reshaping(0, 2, -1)),
        "literal": chain(block, reshaping(6, -1, allowzero=1), reshaping(-1, 8, allowzero=1)),
        "flatten": chain(block, applying("Flatten", axis=2), reshaping(0, 2, 2)),
        "then-flatten": chain(block, reshaping(4, 3, 2), applying("Flatten")),
        "squeeze-reshape": chain(thin, _squeezing(), reshaping(-1)),
        "unsqueeze-reshape": chain(block, unsqueezing(0), reshaping(0, 0, -1)),
        "reshape-squeeze": chain(block, reshaping(6, 1, 4), _squeezing(1), unsqueezing(0)),
        "unsqueezes": chain((2, 3), unsqueezing(1), unsqueezing(0)),
        "squeezes": chain(thin, _squeezing(0), _squeezing(1)),
        "squeeze-unsqueeze": chain(thin, _squeezing(2), unsqueezing(2)),
        "expands": chain((3, 1), _expanding(3, 4), _expanding(2, 1, 1)),
        "repeat-heads": chain(block, unsqueezing(1), _expanding(2, 2, 3, 4), reshaping(4, 3, 4)),
    }
    near_misses = {
        "back-again": chain(block, reshaping(4, 6), reshaping(2, 3, 4)),
        "copies-past-rank": chain((24,), reshaping(2, 3, 4), reshaping(0, 0, 2, 2)),
        "copies-twice": chain(block, reshaping(0, 2, 6), reshaping(-1, 0, 0)),
        "to-scalar": chain((1, 1), reshaping(1), reshaping(), reshaping(1, 1, 1)),
        "empty-literal-last": chain(empty, reshaping(-1, 6), reshaping(4, 0, 0, allowzero=1)),
        "empty-literal-first": chain(empty, reshaping(0, 5, allowzero=1), reshaping(0, 7)),
        "empty-literal-both": chain(empty, reshaping(0, 5, allowzero=1), reshaping(2, 0, allowzero=1)),
        "empty-inferred": chain(empty, reshaping(2, 0, 3), reshaping(-1, 2, 3)),
        "empty-flatten": chain(empty, applying("Flatten", axis=2)),
        "empty-unsqueezed": chain(empty, unsqueezing(0), reshaping(0, 0, 0, 5), _squeezing(0)),
        "flatten-at-ends": chain(block, applying("Flatten", axis=3), applying("Flatten", axis=0)),
        "unsqueezes-from-end": chain((2, 3), unsqueezing(-1), unsqueezing(-3)),
        "unsqueezes-same-axis": chain((2, 3), unsqueezing(1), unsqueezing(1), unsqueezing(4)),
        "unsqueezes-unsorted": chain((2, 3), unsqueezing(3, 0), unsqueezing(4, -6)),
        "squeezes-from-end": chain(thin, _squeezing(-2), _squeezing(-3)),
        "squeezes-all-last": chain(thin, _squeezing(2), _squeezing()),
        "squeeze-unsqueeze-elsewhere": chain(thin, _squeezing(0), unsqueezing(-1)),
        "unsqueeze-squeeze-all": chain(thin, unsqueezing(1), _squeezing()),
        "expand-raises-rank": chain((2, 3), _expanding(1, 2, 3), applying("Transpose")),
        "expand-by-ones": chain((2, 3), _expanding(1, 1, 1), applying("Transpose")),
        "expand-to-empty": chain((1, 3), _expanding(0, 3), applying("Transpose")),
        "expand-of-scalar": chain((), _expanding(1), applying("Transpose")),
        "tiles": chain((2, 3), applying("Tile", repeats=[1, 1]), applying("Tile", repeats=[2, 1])),
    }
    return rewrites(MOVED, canonical, near_misses)


# Each of these reads the last extent of a tensor of rank 3, as a list of one.
_READINGS: dict[str, Step] = {
    "gathered": lambda g, x: extent(g, x, 2),
    "gathered-from-end": lambda g, x: g.Gather(g.Shape(x), g.setting([-1])),
    "sliced": lambda g, x: g.Slice(g.Shape(x), starts=[-1], ends=[2**63 - 1]),
    "sliced-backwards": lambda g, x: g.Slice(g.Shape(x), starts=[-1], ends=[-2], axes=[0], steps=[-1]),
    "ranged": lambda g, x: g.Shape(x, start=-1),
    "ranged-gathered": lambda g, x: g.Gather(g.Shape(x, start=1, end=9), g.setting([1])),
    "divided": lambda g, x: g.Unsqueeze(g.Size(x), axes=[0]) / g.ReduceProd(g.Shape(x, end=-1)),
    "cast": lambda g, x: g.Reshape(g.Gather(g.Shape(x).to(INT32), g.setting(-1)), shape=[1]).to(INT64),
}


def _scalar(g: Formula, n: Term) -> Term:
    return g.Squeeze(n, axes=[0])


# Each of these uses such an extent `n` of a tensor `x` of shape (2, 3, 4).
_USES: dict[str, Callable[[Formula, Term, Term], Term | Sequence[Term]]] = {
    "Reshape": lambda g, x, n: g.Reshape(x, g.Concat(n, g.setting([-1]), axis=0)),
    "Expand": lambda g, x, n: g.Expand(x, g.Concat(n, g.setting([1, 1, 1]), axis=0)),
    "Slice": lambda g, x, n: g.Slice(x, g.setting([1]), n - 1, g.setting([2])),
    "TopK": lambda g, x, n: g.several(2, "TopK", x, n),
    "Range": lambda g, x, n: g.Range(g.setting(1), _scalar(g, n), g.setting(1)),
    "ConstantOfShape": lambda g, x, n: g.ConstantOfShape(n, value=np.ones(1, np.int64)),
    "Tile": lambda g, x, n: g.Tile(x, g.Concat(g.setting([1]), n, g.setting([1]), axis=0)),
    "Pad": lambda g, x, n: g.Pad(x, g.Concat(g.setting([0, 0, 0, 0, 1]), n, axis=0)),
    "Split": lambda g, x, n: g.several(2, "Split", x, g.Concat(n - 1, g.setting([1]), axis=0), axis=2),
    "Gather": lambda g, x, n: g.Gather(x, _scalar(g, n) - 1, axis=2),
}


@family
def extent_read() -> dict[str, Pattern]:
    """Crosses the ways to read an extent with its uses. Shape inference must keep its rank and its value."""

    def draw(reading: str, use: str, g: Formula) -> Term | Sequence[Term]:
        x = g.input(2, 3, 4, steady=True)
        return _USES[use](g, x, _READINGS[reading](g, x))

    canonical: dict[str, Drawing] = {}
    others: dict[str, Drawing] = {}
    for row, reading in enumerate(_READINGS):
        for column, use in enumerate(_USES):
            table = canonical if column % len(_READINGS) == row else others
            table[f"{reading},{use}"] = partial(draw, reading, use)
    return rewrites(ORDERED._replace(dtypes=[FLOAT32, FLOAT16]), canonical, others)


@family
def computed_shape() -> dict[str, Pattern]:
    def viewed(
        g: Formula, axes: Sequence[int], rest: list[int], of_another: bool = False, **how: Any
    ) -> Term:
        x = g.input(2, 3, 4)
        source = g.input(3, 2, 4) if of_another else x
        parts = [*(extent(g, source, axis) for axis in axes), *(g.setting([n]) for n in rest)]
        return g.Reshape(x, g.Concat(*parts, axis=0), **how)

    def of_shape(step: Step, g: Formula) -> Term:
        return step(g, g.Shape(g.input(2, 3, 5)))

    def merged(g: Formula) -> Term:
        x = g.input(2, 3, 4)
        return g.Reshape(x, g.Concat(extent(g, x, 0) * extent(g, x, 1), extent(g, x, 2), axis=0))

    def filled(g: Formula, value: float, dtype: type[np.generic]) -> Term:
        return g.ConstantOfShape(g.Shape(g.input(2, 3)), value=np.array([value], dtype))

    canonical: dict[str, Drawing] = {
        "heads": partial(viewed, axes=[0, 1], rest=[2, 2]),
        "merged": merged,
        "reshape-as": lambda g: g.Reshape(g.input(6, 2), g.Shape(g.input(3, 4))),
        "restored": lambda g: g.Reshape(g.Transpose(g.Flatten(x := g.input(2, 3, 4))), g.Shape(x)),
        "expand-as": lambda g: g.Expand(g.input(3, 1), g.Shape(g.input(2, 1, 4))),
        "filled-cast": lambda g: filled(g, 2.75, np.float32).to(INT32),
        "gathered": partial(of_shape, lambda g, s: g.Gather(s, g.setting([2, 0]))),
        "sliced": partial(of_shape, applying("Slice", starts=[1], ends=[3], axes=[0], steps=[1])),
        "ranged": lambda g: g.Shape(g.Transpose(g.input(2, 3, 5), perm=[1, 2, 0]), start=1, end=-1),
        "size": lambda g: g.Size(g.Concat(g.input(2, 3), g.input(1, 3), axis=0)),
    }
    near_misses: dict[str, Drawing] = {
        "extents-swapped": partial(viewed, axes=[1, 0], rest=[-1]),
        "extents-of-another": partial(viewed, axes=[0, 1], rest=[4], of_another=True),
        "extent-and-inferred": partial(viewed, axes=[2], rest=[-1, 2]),
        "extents-literal": partial(viewed, axes=[0, 1], rest=[2, 2], allowzero=1),
        "reshape-as-empty": lambda g: g.Reshape(g.input(3, 0), g.Shape(g.input(0, 5)), allowzero=1),
        "filled-cast-twice": lambda g: filled(g, -2.75, np.float32).to(INT32).to(FLOAT32),
        "filled-large": lambda g: filled(g, 2**40 + 1, np.int64) + g.input(3, dtype=INT64, steady=True),
        "gathered-matrix": partial(of_shape, lambda g, s: g.Gather(s, g.setting([[2], [-3]]))),
        "gathered-nothing": partial(of_shape, lambda g, s: g.Gather(s, g.setting([]))),
        "reversed": partial(of_shape, applying("Slice", starts=[-1], ends=[-(2**63)], axes=[0], steps=[-1])),
        "every-other": partial(of_shape, applying("Slice", starts=[0], ends=[9], axes=[0], steps=[2])),
        "negated": partial(of_shape, lambda g, s: g.Abs(s + g.setting([-4]))),
        "negative-divided": partial(of_shape, lambda g, s: (s - 8) / 2),
        "remainder": partial(of_shape, lambda g, s: g.Mod(s - 8, 4)),
        "halved-as-float": partial(of_shape, lambda g, s: g.Ceil(s.to(FLOAT32) / 2).to(INT64)),
        "outer-product": partial(of_shape, lambda g, s: g.Unsqueeze(s, axes=[1]) * s),
        "compared": partial(of_shape, lambda g, s: g.Where(g.Equal(s, 3), g.setting(-1), s)),
        "rank": partial(of_shape, lambda g, s: g.Concat(g.Shape(s), g.Shape(g.Size(s)), axis=0)),
        "range-crossed": lambda g: g.Shape(g.input(2, 3, 5), start=2, end=1),
        "range-past-ends": lambda g: g.Shape(g.input(2, 3, 5), start=-9, end=9),
        "range-to-zero": lambda g: g.Shape(g.input(2, 3, 5), end=0),
        "of-broadcast": lambda g: g.Shape(g.Max(g.input(3, 1), g.input(2, 1, 4))),
        "of-selected": lambda g: g.Shape(g.NonZero(g.input(3, 4, dtype=BOOL))),
        "of-strided": lambda g: g.Shape(g.Slice(g.input(7, 2), starts=[9], ends=[-9], axes=[0], steps=[-3])),
    }
    return rewrites(MOVED, canonical, near_misses)
