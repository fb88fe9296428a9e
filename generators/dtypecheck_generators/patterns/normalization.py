"""Spells out normalisations as the fusions match them, and gives the fused operators neighbours."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from dtypecheck_reference.dtypes import FLOAT32, INT64

from ..recipes.operands import Indices
from .declaring import EXPORTED, FLOATS, REAL, Pattern, family, pattern, rewrites
from .formulas import Drawing, Formula, Step, Term
from .steps import EPSILON, affine_layer_norm, batch_norm, standardised


@pattern(FLOATS, values=("mixed", "offset"), stagings=EXPORTED)
def decomposed_layer_norm(g: Formula) -> Term:
    return affine_layer_norm(g, g.input(2, 3, 8), 8)


@pattern(FLOATS, values=("mixed", "large"))
def upcast_layer_norm(g: Formula) -> Term:
    x = g.input(2, 3, 8).to(FLOAT32)
    centred = x - g.ReduceMean(x, axes=[-1])
    scaled = centred / g.Sqrt(g.ReduceMean(g.Pow(centred, 2), axes=[-1]) + 1e-5)
    return scaled.to(g.dtype) * g.weight(8) + g.weight(8)


@pattern(FLOATS)
def skip_layer_norm(g: Formula) -> Term:
    return affine_layer_norm(g, g.input(2, 3, 8) + g.weight(8) + g.input(2, 3, 8), 8)


@pattern(FLOATS, stagings=EXPORTED)
def decomposed_rms_norm(g: Formula) -> Term:
    x = g.input(2, 3, 8)
    return x / g.Sqrt(g.ReduceMean(g.Pow(x, 2), axes=[-1]) + 1e-3) * g.weight(8)


def _affine(g: Formula, x: Term, *shape: int) -> Term:
    return x * g.weight(*shape) + g.weight(*shape)


def _fused(g: Formula, x: Term, shape: Sequence[int] = (4,), **attributes: Any) -> Term:
    return g.LayerNormalization(x, g.weight(*shape), g.weight(*shape), epsilon=EPSILON, **attributes)


@family
def layer_norm() -> dict[str, Pattern]:
    def spelt(
        g: Formula, shape: Sequence[int] = (3, 3, 3), weights: Sequence[int] = (3,), **how: Any
    ) -> Term:
        return _affine(g, standardised(g, g.input(*shape), **how), *weights)

    def by_reciprocal(g: Formula) -> Term:
        centred = (x := g.input(2, 3, 4)) - g.ReduceMean(x, axes=[-1], keepdims=1)
        variance = g.ReduceMean(centred * centred, axes=[-1], keepdims=1)
        return _affine(g, centred * g.Reciprocal(g.Sqrt(variance + EPSILON)), 4)

    def as_tensorflow(g: Formula) -> Term:
        mean = g.ReduceMean(x := g.input(2, 3, 4), axes=[2])
        variance = g.ReduceMean((centred := x - mean) * centred, axes=[2])
        scale = g.Reciprocal(g.Sqrt(variance + EPSILON)) * g.weight(4)
        return x * scale + (g.weight(4) - mean * scale)

    def miswired(g: Formula, centre: Step, root: Step = lambda g, v: g.Sqrt(v + EPSILON)) -> Term:
        centred = centre(g, g.input(3, 3, 3))
        return _affine(g, centred / root(g, g.ReduceMean(g.Pow(centred, 2), axes=[-1])), 3)

    def centre(g: Formula, x: Term) -> Term:
        return x - g.ReduceMean(x, axes=[-1])

    canonical: dict[str, Drawing] = {
        "torch": partial(spelt, shape=(2, 4), weights=(4,), keepdims=1),
        "centred-twice": partial(spelt, centred_twice=True),
        "two-axes": partial(spelt, axes=(-2, -1), weights=(3, 3)),
        "without-bias": lambda g: standardised(g, g.input(2, 3, 4), keepdims=1) * g.weight(4),
        "bare": lambda g: standardised(g, g.input(2, 3, 4), axes=[2]),
        "by-reciprocal": by_reciprocal,
        "tensorflow": as_tensorflow,
    }
    near_misses: dict[str, Drawing] = {
        "middle-axis": partial(spelt, axes=(1,)),
        "channels-first": partial(spelt, axes=(1,), weights=(3, 1)),
        "outer-axes": partial(spelt, axes=(0, 2), weights=(3, 3)),
        "axes-reversed": partial(spelt, axes=(2, 1), weights=(3, 3)),
        "two-axes-one-scaled": partial(spelt, axes=(1, 2)),
        "one-axis-two-scaled": partial(spelt, weights=(3, 3)),
        "spread-of-other-axis": partial(spelt, spread_axes=(1,)),
        "axes-dropped": partial(spelt, shape=(3, 3), keepdims=0),
        "fourth-power": partial(spelt, square=lambda g, x: g.Pow(x, 4)),
        "multiplied": partial(spelt, square=lambda g, x: x * x),
        "mean-minus-input": partial(miswired, centre=lambda g, x: g.ReduceMean(x, axes=[-1]) - x),
        "mean-of-another": partial(
            miswired, centre=lambda g, x: g.input(3, 3, 3) - g.ReduceMean(x, axes=[-1])
        ),
        "epsilon-outside": partial(miswired, centre=centre, root=lambda g, v: g.Sqrt(v) + EPSILON),
        "epsilon-fed": partial(miswired, centre=centre, root=lambda g, v: g.Sqrt(v + g.input(low=1))),
        "epsilon-of-each": partial(miswired, centre=centre, root=lambda g, v: g.Sqrt(v + g.weight(3, low=1))),
        "scale-fed": lambda g: standardised(g, g.input(2, 3, 4)) * g.input(2, 3, 4) + g.input(4),
    }
    return rewrites(REAL, canonical, near_misses)


@family
def rms_norm() -> dict[str, Pattern]:
    def root(g: Formula, x: Term, axes: Sequence[int] = (-1,), power: int = 2) -> Term:
        explicit = {"noop_with_empty_axes": 0} if g.opset >= 18 else {}
        return g.Sqrt(g.ReduceMean(g.Pow(x, power), axes=axes, keepdims=1, **explicit) + EPSILON)

    def divided(g: Formula, weights: Sequence[int] = (3,), **how: Any) -> Term:
        return g.weight(*weights) * ((x := g.input(3, 3, 3)) / root(g, x, **how))

    def upcast(g: Formula) -> Term:
        x = g.input(2, 3, 4).to(FLOAT32)
        return g.weight(4) * (x * g.Reciprocal(root(g, x))).to(g.dtype)

    canonical: dict[str, Drawing] = {
        "divided": divided,
        "by-reciprocal": lambda g: (x := g.input(2, 4)) * g.Reciprocal(root(g, x)) * g.weight(4),
        "one-over": lambda g: (x := g.input(2, 4)) * (1 / root(g, x)) * g.weight(4),
        "upcast": upcast,
        "residual": lambda g: [x := g.input(2, 3, 4) + g.input(2, 3, 4), x / root(g, x) * g.weight(4)],
        "l2": lambda g: (x := g.input(3, 4)) / g.Expand(g.Clip(g.ReduceL2(x, axes=[1]), 0.25), g.Shape(x)),
    }
    near_misses: dict[str, Drawing] = {
        "middle-axis": partial(divided, axes=(1,)),
        "two-axes": partial(divided, axes=(1, 2), weights=(3, 3)),
        "outer-axes": partial(divided, axes=(0, 2)),
        "fourth-power": partial(divided, power=4),
        "scaled-by-row": partial(divided, weights=(3, 1)),
        "root-of-another": lambda g: g.input(3, 3) / root(g, g.input(3, 3)) * g.weight(3),
        "inverted": lambda g: root(g, x := g.input(3, 3, low=1)) / x * g.weight(3),
    }
    return rewrites(REAL, canonical, near_misses)


@family
def norm_neighbours() -> dict[str, Pattern]:
    def skip(g: Formula, shape: Sequence[int] = (2, 3, 4), **how: Any) -> Term:
        return _fused(g, g.input(2, 3, 4) + g.input(*shape), **how)

    def embedded(g: Formula, positions: list[Any], negative: bool = False) -> Term:
        words = g.Gather(g.weight(9, 4), g.operand(Indices((2, 3), 9, negative=negative), INT64))
        total = words + g.Gather(g.weight(3, 4), g.setting(positions))
        total += g.Gather(g.weight(2, 4), g.operand(Indices((2, 3), 2), INT64))
        return _affine(g, standardised(g, total), 4)

    def group_norm(g: Formula) -> Term:
        groups = g.Reshape(x := g.input(2, 4, 2, 3), shape=[0, 2, -1])
        normal = g.InstanceNormalization(groups, g.number([1, 1]), g.number([0, 0]), epsilon=EPSILON)
        return _affine(g, g.Reshape(normal, g.Shape(x)), 4, 1, 1)

    def training(g: Formula) -> Term:
        x = g.Conv(g.input(2, 2, 3, 3), g.weight(3, 2, 1, 1))
        operands = g.weight(3), g.weight(3), g.weight(3), g.weight(3, low=0.5)
        return g.several(3, "BatchNormalization", x, *operands, training_mode=1, epsilon=EPSILON)[0]

    canonical: dict[str, Drawing] = {
        "skip": skip,
        "skip-bias": lambda g: _fused(g, g.input(2, 3, 2) @ g.weight(2, 4) + g.weight(4) + g.input(2, 3, 4)),
        "bias-after": lambda g: g.LayerNormalization(g.input(2, 3, 4), g.weight(4)) + g.weight(4),
        "embeddings": partial(embedded, positions=[[0, 1, 2], [0, 1, 2]]),
        "group-norm": group_norm,
        "batch-norm-affine": lambda g: _affine(g, batch_norm(g, g.input(2, 3, 3, 3), 3), 3, 1, 1),
        "batch-norm-twice": lambda g: batch_norm(g, batch_norm(g, g.input(2, 3, 3), 3), 3),
    }
    near_misses: dict[str, Drawing] = {
        "skip-of-one-batch": partial(skip, shape=(1, 3, 4)),
        "skip-of-one-token": partial(skip, shape=(2, 1, 4)),
        "skip-two-axes": lambda g: _fused(g, g.input(2, 3, 4) + g.input(2, 3, 4), (3, 4), axis=1),
        "skip-two-axes-one-scaled": partial(skip, axis=1),
        "skip-without-bias": lambda g: g.LayerNormalization(g.input(2, 3, 4) + g.input(2, 3, 4), g.weight(4)),
        "skip-statistics": lambda g: g.several(
            3, "LayerNormalization", g.input(2, 3, 4) + g.input(2, 3, 4), g.weight(4), g.weight(4)
        ),
        "bias-after-bias": lambda g: _fused(g, g.input(2, 3, 4)) + g.weight(4),
        "embeddings-reordered": partial(embedded, positions=[[2, 0, 1], [2, 0, 1]]),
        "embeddings-of-each-batch": partial(embedded, positions=[[0, 1, 2], [1, 1, 0]]),
        "embeddings-from-the-end": partial(embedded, positions=[[0, 1, 2], [0, 1, 2]], negative=True),
        "conv-batch-statistics": training,
    }
    return rewrites(REAL, canonical, near_misses)
