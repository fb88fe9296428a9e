"""Identities that optimisers use, each beside graphs for which it does not hold."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from dtypecheck_reference.dtypes import BOOL, FLOAT32, FLOAT64, INT32, INT64

from .declaring import ARITHMETIC, ORDERED, REAL, Pattern, family, rewrites
from .sketches import Branching, Sketch, Step, Wire, applying, chains, in_turn


def _reduce(kind: str, *axes: int, keepdims: int = 0) -> Step:
    return applying(f"Reduce{kind}", axes=list(axes), keepdims=keepdims)


def _unsqueeze(*axes: int) -> Step:
    return applying("Unsqueeze", axes=list(axes))


@family
def reduction_chain() -> dict[str, Pattern]:
    canonical: dict[str, Branching] = {
        "sum-unsqueezed": in_turn(_reduce("Sum", 1), _unsqueeze(1)),
        "max-squeezed": in_turn(_reduce("Max", 1, keepdims=1), applying("Squeeze", axes=[1])),
        "sums": in_turn(_reduce("Sum", 0), _reduce("Sum", 1)),
        "means": in_turn(_reduce("Mean", 2, keepdims=1), _reduce("Mean", 1, keepdims=1)),
        "sum-of-squares": lambda g, x: _reduce("Sum", 2)(g, x * x),
        "sum-of-unsqueezed": in_turn(_unsqueeze(1), _reduce("Sum", 2)),
        "sum-of-joined": lambda g, x: _reduce("Sum", 0)(g, g.Concat(x, g.input(1, 3, 3), axis=0)),
    }
    near_misses: dict[str, Branching] = {
        "sum-unsqueezed-elsewhere": in_turn(_reduce("Sum", 1), _unsqueeze(0)),
        "sum-unsqueezed-from-end": in_turn(_reduce("Sum", -1, 0), _unsqueeze(0, -1)),
        "sum-kept-unsqueezed": in_turn(_reduce("Sum", 1, keepdims=1), _unsqueeze(1)),
        "sum-of-all-unsqueezed": in_turn(applying("ReduceSum", keepdims=0), _unsqueeze(0)),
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
        near_misses[f"{kind}-of-one-element"] = in_turn(_unsqueeze(1), _reduce(kind, 1, keepdims=1))
    return rewrites(REAL, chains((3, 3, 3), canonical), chains((3, 3, 3), near_misses))


@family
def regrouped() -> dict[str, Pattern]:
    def divisor(g: Sketch, *shape: int) -> Wire:
        return g.input(*shape, low=1, steady=True)

    def expanded(shape: list[int], other: tuple[int, ...], g: Sketch, x: Wire) -> Wire:
        return g.Expand(x, shape=shape) - g.input(*other)

    canonical: dict[str, Branching] = {
        "shift-then-scale": lambda g, x: (x + g.weight(3)) * g.weight(2, 1),
        "scales": lambda g, x: x * g.weight(3) * g.weight(2, 1),
        "common-factor": lambda g, x: x * g.weight(3) + x * g.weight(3),
        "times-reciprocal": lambda g, x: x * (1 / divisor(g, 2, 3)),
        "minus-negated": lambda g, x: x - g.Neg(g.input(3)),
        "cast-like": lambda g, x: x * g.CastLike(g.number([2.75, -1.5, 3], FLOAT64), x),
        "square": lambda g, x: g.Pow(x, 2),
        "expanded-operand": partial(expanded, [2, 2, 3], (2, 1, 3)),
        "zeros-of-shape": lambda g, x: x + g.ConstantOfShape(g.Shape(x), value=np.zeros(1, g.dtype.numpy)),
    }
    near_misses: dict[str, Branching] = {
        "number-minus-twice": lambda g, x: 3 - (5 - x),
        "number-over-twice": lambda g, x: x + 3 / (20 / divisor(g, 3)),
        "ones-widen-reciprocal": lambda g, x: g.number([[[1]], [[1]]]) / divisor(g, 3) * x,
        "reciprocal-squared": lambda g, x: x + (y := 1 / divisor(g, 3)) * y,
        "one-of-several-over": lambda g, x: g.number([1, 2, 3]) / divisor(g, 3) * x,
        "partly-zero": lambda g, x: g.Neg(x + g.number([0, 0, 2])),
        "partly-one": lambda g, x: g.Neg(x * g.number([1, 1, 2])),
        "plus-nothing": lambda g, x: g.Neg(g.Unsqueeze(x, axes=[-1]) + g.weight(0)),
        "one-over-is-not-neutral": lambda g, x: x + g.Neg(1 / divisor(g, 3)),
        "cast-like-twice": lambda g, x: g.CastLike(g.CastLike(divisor(g, 3), g.weight(0, dtype=INT32)), x),
        "power-zero": lambda g, x: g.Neg(g.Pow(x, 0)),
        "power-of-power": lambda g, x: g.Pow(g.Pow(x, 2), 0.5),
        "power-widens": lambda g, x: g.Pow(x, g.number([[[2]], [[2]]])),
        "expansion-needed": partial(expanded, [2, 2, 3], (1, 3)),
        "expansion-raises-rank": partial(expanded, [1, 1, 2, 3], (2, 3)),
        "both-expanded": lambda g, x: g.Expand(x, shape=[2, 1, 1]) * g.Expand(g.input(3), shape=[2, 1, 1]),
        "expanded-slope": lambda g, x: g.PRelu(g.Expand(g.input(3), shape=[2, 3]), x),
        "expanded-remainder": lambda g, x: g.Mod(
            g.Expand(x, shape=[2, 3]), divisor(g, 2, 3), fmod=int(g.dtype.is_float)
        ),
    }
    return rewrites(ARITHMETIC, chains((2, 3), canonical), chains((2, 3), near_misses), values=["ordinary"])


@family
def selected() -> dict[str, Pattern]:
    def flags(g: Sketch, *shape: int) -> Wire:
        return g.input(*shape, dtype=BOOL)

    def shared_not(g: Sketch, x: Wire) -> list[Wire]:
        unset = g.Not(flags(g, 3, 4))
        return [g.Where(unset, x, g.weight(4)), g.Where(unset, g.weight(4), x), g.And(unset, flags(g, 4))]

    canonical: dict[str, Branching] = {
        "nested": lambda g, x: g.Where(c := flags(g, 4), g.Where(c, x, g.input(4)), g.input(3, 1)),
        "not-twice": lambda g, x: g.Where(g.Not(g.Not(flags(g, 4))), x, g.weight()),
        "mask-as-number": lambda g, x: g.Where(g.Equal(flags(g, 3, 4).to(INT64), 0), g.weight(), x),
        "dropout": lambda g, x: g.Transpose(g.Dropout(x, g.number(0.5, FLOAT32), g.number(False, BOOL))),
    }
    near_misses: dict[str, Branching] = {
        "not-shared": shared_not,
        "not-as-value": lambda g, x: g.Where(flags(g, 3, 4), g.Not(flags(g, 4)), g.Less(x, 1)),
        "not-as-all": lambda g, x: g.Where(c := g.Not(g.Less(x, 1)), c, flags(g, 4)),
        "same-branches-widen": lambda g, x: g.Where(flags(g, 2, 1, 1), x, x),
        "always-false-widens": lambda g, x: g.Where(g.number([False] * 4, BOOL), x, g.input(1)),
        "and-true-widens": lambda g, x: g.And(g.Less(x, 1), g.number([[[True]], [[True]]], BOOL)),
        "or-true": lambda g, x: g.Or(g.Less(x, 1), g.number(True, BOOL)),
        "dropout-mask": lambda g, x: [g.Transpose(y) for y in g.several(2, "Dropout", x)],
        "dropout-of-none": lambda g, x: g.several(
            2, "Dropout", x, g.number(0, FLOAT32), g.number(True, BOOL)
        ),
        "identity-twice": lambda g, x: [g.Identity(y := g.Transpose(x)), g.Identity(y)],
        "identity-of-input": lambda g, x: [y := g.Identity(x), g.Identity(y), g.Identity(g.weight(2))],
    }
    return rewrites(ORDERED, chains((3, 4), canonical), chains((3, 4), near_misses))


@family
def look_alike() -> dict[str, Pattern]:
    """Two nodes or constants that a search for common subexpressions must tell apart."""

    def both(first: Step, second: Step) -> Branching:
        return lambda g, x: [g.Transpose(step(g, x)) for step in (first, second)]

    def filled(value: Any, dtype: type[np.generic]) -> Step:
        return lambda g, x: g.ConstantOfShape(g.Shape(x), value=np.array([value], dtype))

    def written(**attribute: Any) -> Step:
        return lambda g, x: x * g.Constant(**attribute).to(g.dtype)

    def halves(g: Sketch, x: Wire) -> list[Wire]:
        first, second = (g.several(2, "Split", x, split=[2, 2], axis=1) for _ in range(2))
        return [g.Neg(first[0]), g.Neg(second[1])]

    def pooled(g: Sketch, x: Wire) -> list[Wire]:
        rows = g.Unsqueeze(x, axes=[0])
        both = g.several(2, "MaxPool", rows, kernel_shape=[2])
        return [g.Neg(wire) for wire in (g.MaxPool(rows, kernel_shape=[2]), *both)]

    def split(count: int, g: Sketch, x: Wire) -> Wire:
        return g.several(count, "Split", x, axis=1, **({"num_outputs": count} if g.opset >= 18 else {}))[0]

    near_misses: dict[str, Branching] = {
        "operands-swapped": lambda g, x: [g.Neg(x - (y := g.input(3, 4))), g.Neg(y - x)],
        "operands-repeated": lambda g, x: [g.Neg(g.Sum(x, y := g.input(3, 4), y)), g.Neg(g.Sum(x, x, y))],
        "joined-in-other-order": lambda g, x: [
            g.Neg(g.Concat(x, y := g.input(3, 4), axis=0)),
            g.Neg(g.Concat(y, x, axis=0)),
        ],
        "other-input-left-out": lambda g, x: [
            g.Neg(g.Clip(x, one := g.number(1))),
            g.Neg(g.Clip(x, None, one)),
        ],
        "other-output": halves,
        "more-outputs": pooled,
        "more-parts": both(partial(split, 2), partial(split, 4)),
        "attribute-left-out": both(applying("LeakyRelu"), applying("LeakyRelu", alpha=0.5)),
        "attributes-exchanged": both(applying("HardSigmoid", alpha=0.25), applying("HardSigmoid", beta=0.25)),
        "tensor-attribute": both(filled(1, np.float32), filled(2, np.float32)),
        "tensor-attribute-type": both(filled(0, np.float32), filled(0, np.int32)),
        "tensor-attribute-high-word": both(filled(1, np.int64), filled(2**32 + 1, np.int64)),
        "signed-zeros": both(
            lambda g, x: g.Concat(x, g.number([[0.0] * 4]), axis=0),
            lambda g, x: g.Concat(x, g.number([[-0.0] * 4]), axis=0),
        ),
        "constants-of-other-shape": both(lambda g, x: x + g.number([2]), lambda g, x: x + g.number([[[2]]])),
        "constants-close": both(lambda g, x: x * 0 + 2.0**-14, lambda g, x: x * 0 + 2.0**-14 * 1.125),
        "constants-as-numbers": both(written(value_float=2.5), written(value_floats=[2.5, 1, 2, 3])),
        "constants-as-integers": both(written(value_int=2), written(value_ints=[2, 1, 2, 3])),
    }
    canonical: dict[str, Branching] = {"equal": both(applying("Mul", 3), applying("Mul", 3))}
    return rewrites(REAL, chains((3, 4), canonical), chains((3, 4), near_misses))
