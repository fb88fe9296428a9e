"""Draws sequences that are built and taken apart, which optimisers turn into Split and Concat."""

from __future__ import annotations

from functools import partial
from typing import Any

from .declaring import MOVED, Pattern, family, rewrites
from .formulas import Drawing, Formula, Term
from .steps import extent


@family
def through_sequence() -> dict[str, Pattern]:
    """Exporters write lists as sequences, and optimisers turn those back into Split and Concat."""

    def item(g: Formula, split: Any, position: int, **attributes: Any) -> Term:
        sizes = [] if split is None else [g.setting(split)]
        return g.SequenceAt(g.SplitToSequence(g.input(2, 5), *sizes, **attributes), g.setting(position))

    def listed(g: Formula) -> Term:
        return g.SequenceConstruct(g.input(2, 3), g.weight(2, 3), g.input(2, 3))

    def chunks(g: Formula) -> Term:
        x = g.input(2, 5)
        size = g.Squeeze(extent(g, x, 0), axes=[0])
        return g.SequenceAt(g.SplitToSequence(x, size, axis=1), g.setting(-1))

    canonical: dict[str, Drawing] = {
        "split": partial(item, split=[2, 3], position=1, axis=1),
        "chunk": partial(item, split=2, position=2, axis=1),
        "unbind": partial(item, split=None, position=1, axis=1, keepdims=0),
        "concat": lambda g: g.ConcatFromSequence(listed(g), axis=1),
        "stack": lambda g: g.ConcatFromSequence(listed(g), axis=1, new_axis=1),
        "item": lambda g: g.SequenceAt(listed(g), g.setting(-1)),
    }
    near_misses: dict[str, Drawing] = {
        "split-keeps-axis": partial(item, split=[1, 1], position=0, keepdims=0),
        "chunk-keeps-axis": partial(item, split=1, position=-2, axis=-1, keepdims=0),
        "chunk-uneven": partial(item, split=4, position=0, axis=1),
        "chunk-past-extent": partial(item, split=7, position=0, axis=1),
        "chunk-computed": chunks,
        "stack-last": lambda g: g.ConcatFromSequence(listed(g), axis=-1, new_axis=1),
        "inserted": lambda g: g.ConcatFromSequence(
            g.SequenceInsert(listed(g), g.input(1, 3), g.setting(-1)), axis=0
        ),
        "erased": lambda g: g.SequenceAt(g.SequenceErase(listed(g), g.setting(0)), g.setting(0)),
        "length": lambda g: g.SequenceLength(g.SplitToSequence(g.input(2, 5), g.setting(2), axis=1)),
    }
    return rewrites(MOVED, canonical, near_misses)
