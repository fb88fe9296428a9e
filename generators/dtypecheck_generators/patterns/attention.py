"""Spells out attention, its masks and rotary embeddings, as transformers are exported."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from dtypecheck_reference.dtypes import BOOL, FLOAT16, FLOAT32, INT64

from ..recipes.operands import Given, Indices
from .declaring import EXPORTED, FLOATS, REAL, Pattern, family, pattern, rewrites
from .formulas import Drawing, Formula, Step, Term
from .steps import END, slicing, standardised


@pattern(FLOATS, stagings=EXPORTED)
def additive_mask(g: Formula) -> Term:
    keep = g.Unsqueeze(g.number([[1, 1, 1, 0, 0], [1, 1, 1, 1, 1]], INT64), axes=[1, 2]).to(g.dtype)
    return g.Softmax(g.input(2, 2, 5, 5) + (1 - keep) * -10000, axis=-1)


@pattern(FLOATS, stagings=EXPORTED)
def causal_mask(g: Formula) -> Term:
    visible = g.number(np.tril(np.ones((5, 5), np.bool_)), BOOL)
    return g.Softmax(g.Where(visible, g.input(2, 5, 5), g.number(g.dtype.min)), axis=-1)


@pattern(FLOATS, stagings=EXPORTED)
def attention(g: Formula) -> Term:
    def heads(order: list[int]) -> Term:
        projected = x @ g.weight(8, 8, low=-0.5, high=0.5) + g.weight(8, low=-0.5, high=0.5)
        return g.Transpose(g.Reshape(projected, shape=[0, 0, 2, 4]), perm=order)

    x = g.input(2, 3, 8, low=-1, high=1)
    mixed = g.Softmax(heads([0, 2, 1, 3]) @ heads([0, 2, 3, 1]) / 2, axis=3) @ heads([0, 2, 1, 3])
    return g.Reshape(g.Transpose(mixed, perm=[0, 2, 1, 3]), shape=[0, 0, 8])


def _small(g: Formula, *shape: int) -> Term:
    """Makes an input whose scores stay close together, so that every key affects the result."""
    return g.input(*shape, low=-1, high=1)


def _scaled_product(g: Formula, mask: Step = lambda g, s: s, axis: int = -1, keys: int = 2) -> Term:
    query, key = _small(g, 2, 2, 3, 4), g.Transpose(_small(g, 2, keys, 3, 4), perm=[0, 1, 3, 2])
    return g.Softmax(mask(g, query @ key * 0.5), axis=axis) @ g.input(2, keys, 3, 4)


def _bert(
    g: Formula,
    source: Callable[[Formula], Term] = lambda g: g.input(2, 3, 8),
    kept: Sequence[Sequence[int]] = ((1, 1, 0), (1, 1, 1)),
    penalty: float = -10000,
    divisor: float = 2,
) -> Term:
    def linear(x: Term) -> Term:
        return x @ g.weight(8, 8, low=-0.5, high=0.5) + g.weight(8, low=-0.5, high=0.5)

    def heads(order: list[int]) -> Term:
        return g.Transpose(g.Reshape(linear(x), shape=[0, 0, 2, 4]), perm=order)

    x = standardised(g, source(g)) * g.weight(8, low=-1, high=1) + g.weight(8, low=-1, high=1)
    flags = g.operand(Given(kept), INT64)
    mask = (1 - g.Unsqueeze(g.Unsqueeze(flags, axes=[1]), axes=[2]).to(g.dtype)) * penalty
    weights = g.Softmax(heads([0, 2, 1, 3]) @ heads([0, 2, 3, 1]) / divisor + mask, axis=3)
    mixed = g.Transpose(weights @ heads([0, 2, 1, 3]), perm=[0, 2, 1, 3])
    return linear(g.Reshape(mixed, shape=[0, 0, 8])) + x


def _grouped(g: Formula, axis: int = 2, **attributes: Any) -> list[Term]:
    def repeated(x: Term) -> Term:
        return g.Reshape(g.Expand(g.Unsqueeze(x, axes=[axis]), shape=[1, 2, 2, 3, 4]), shape=[1, 4, 3, 4])

    query = _small(g, 1, 4, 2, 4)
    key, value = (g.Concat(_small(g, 1, 2, 1, 4), _small(g, 1, 2, 2, 4), axis=-2) for _ in range(2))
    return [g.Attention(query, repeated(key), repeated(value), **attributes), key, value]


def _rotary(g: Formula, middle: int = 2, negated: int = 1, batch: int = 2) -> Term:
    x, angles = g.input(2, 2, 3, 4), g.input(batch, 3, 2)
    both = g.Concat(angles, angles, axis=-1)
    cosine, sine = (g.Unsqueeze(g.node(op, both), axes=[1]) for op in ("Cos", "Sin"))
    halves = [slicing(0, middle, 3)(g, x), slicing(middle, END, 3)(g, x)]
    halves[negated] = g.Neg(halves[negated])
    return x * cosine + g.Concat(halves[1], halves[0], axis=-1) * sine


def _partly_rotary(g: Formula, rest: int = 4, **attributes: Any) -> Term:
    x = g.input(1, 2, 3, 6)
    turned = g.RotaryEmbedding(slicing(0, 4, 3)(g, x), _small(g, 1, 3, 2), _small(g, 1, 3, 2), **attributes)
    return g.Concat(turned, slicing(rest, END, 3)(g, x), axis=-1)


@family
def transformer() -> dict[str, Pattern]:
    def hidden(g: Formula, scores: Term) -> Term:
        return g.Where(g.number([[False, True, False]] * 3, BOOL), g.number(-2), scores)

    def gated(g: Formula) -> Term:
        gate, value = g.several(2, "Split", _small(g, 2, 4) @ g.weight(4, 6), split=[3, 3], axis=-1)
        return gate * g.Sigmoid(gate) * value

    def projections(g: Formula) -> list[Term]:
        x = g.input(2, 3, 4)
        return [x @ g.weight(4, 2) for _ in range(3)]

    canonical: dict[str, Drawing] = {
        "scaled-product": partial(_scaled_product, mask=lambda g, s: s + _small(g, 2, 1, 3, 3)),
        "grouped": _grouped,
        "rotary": _rotary,
        "partly-rotary": _partly_rotary,
        "gated": gated,
        "projections": projections,
    }
    near_misses: dict[str, Drawing] = {
        "scores-by-column": partial(_scaled_product, axis=2),
        "one-key-head": partial(_scaled_product, keys=1),
        "mask-of-queries": partial(_scaled_product, mask=lambda g, s: s + _small(g, 3, 1)),
        "mask-replaces": partial(_scaled_product, mask=hidden),
        "scores-capped": partial(_scaled_product, mask=lambda g, s: g.Tanh(s / 0.5) * 0.5),
        "grouped-in-turn": partial(_grouped, axis=1),
        "grouped-causal": partial(_grouped, is_causal=1),
        "grouped-scaled": partial(_grouped, scale=2.0, softcap=1.0),
        "rotary-uneven": partial(_rotary, middle=1),
        "rotary-backwards": partial(_rotary, negated=0),
        "rotary-shared-angles": partial(_rotary, batch=1),
        "partly-rotary-interleaved": partial(_partly_rotary, interleaved=1),
        "partly-rotary-with-gap": partial(_partly_rotary, rest=5),
    }
    return rewrites(REAL, canonical, near_misses)


@family
def bert_layer() -> dict[str, Pattern]:
    """These use the opset of the first exports, for which the fusions of a whole layer were written."""

    def embedded(g: Formula, first: int = 0, negative: bool = False) -> Term:
        ids = g.operand(Indices((2, 3), 9, negative=negative), INT64)
        length = g.Gather(g.Shape(ids), g.setting(1), axis=0)
        steps = g.Range(g.setting(first), (length + first if first else length).to(INT64), g.setting(1))
        positions = g.Expand(g.Unsqueeze(steps, axes=[0]), g.Shape(ids))
        words = g.Gather(g.weight(9, 8), ids) + g.Gather(g.weight(5, 8), positions)
        return words + g.Gather(g.weight(2, 8), g.operand(Indices((2, 3), 2), INT64))

    draws: dict[str, Drawing] = {
        "padded": _bert,
        "mask-with-holes": partial(_bert, kept=[[0, 1, 1], [1, 0, 1]]),
        "mask-of-other-numbers": partial(_bert, kept=[[1, 2, 0], [1, 1, 1]]),
        "mild-mask": partial(_bert, penalty=-1),
        "unscaled": partial(_bert, divisor=0.75),
        "embedded": partial(_bert, source=embedded),
        "embedded-from-the-end": partial(_bert, source=partial(embedded, negative=True)),
        "embedded-later": partial(_bert, source=partial(embedded, first=2)),
    }
    return rewrites(REAL._replace(dtypes=[FLOAT32, FLOAT16]), {}, draws, opset=11)
