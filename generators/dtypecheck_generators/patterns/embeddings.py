"""Draws embedding look-ups and position ids, as language models are exported."""

from __future__ import annotations

from dtypecheck_reference.dtypes import DTYPES, INT32, INT64

from ..recipes.operands import Indices
from ..values.classes import Work
from .declaring import EXPORTED, FLOATS, pattern
from .formulas import Formula, Term
from .steps import affine_layer_norm, extent


@pattern(DTYPES, Work.MOVES, stagings=EXPORTED)
def embedding(g: Formula) -> Term:
    return g.Gather(g.weight(10, 100), g.operand(Indices((1, 30, 1, 1), 10), INT64))


@pattern(DTYPES, Work.MOVES, stagings=EXPORTED)
def embedding_of_cast_ids(g: Formula) -> Term:
    return g.Gather(g.weight(300, 3), g.operand(Indices((2, 7), 300), INT64).to(INT32))


@pattern(FLOATS, stagings=EXPORTED)
def bert_embeddings(g: Formula) -> Term:
    ids, segments = g.operand(Indices((2, 6), 20), INT64), g.operand(Indices((2, 6), 2), INT64)
    positions = g.Slice(g.setting([list(range(9))]), starts=[0], ends=extent(g, ids, 1), axes=[1])
    words = g.Gather(g.weight(20, 8), ids) + g.Gather(g.weight(2, 8), segments)
    return affine_layer_norm(g, words + g.Gather(g.weight(9, 8), positions), 8)


@pattern([INT32, INT64], stagings=EXPORTED)
def position_ids(g: Formula) -> Term:
    ids = g.input(2, 7)
    steps = g.Range(g.number(0), g.Gather(g.Shape(ids), g.setting(1)).to(g.dtype), g.number(1))
    return g.Expand(g.Unsqueeze(steps, axes=[0]), g.Shape(ids))


@pattern([INT32, INT64], stagings=EXPORTED)
def position_ids_past_padding(g: Formula) -> Term:
    mask = g.Not(g.Equal(g.operand(Indices((2, 9), 3)), 1)).to(INT32)
    return (g.CumSum(mask, g.setting(1)) * mask).to(g.dtype) + 1
