"""Draws nodes and constants that look alike, which optimisers merge into one."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from .declaring import REAL, Pattern, family, rewrites
from .formulas import Branching, Formula, Step, Term
from .steps import applying, chains


@family
def look_alike() -> dict[str, Pattern]:
    """A search for common subexpressions must tell the two nodes or constants of each near miss apart."""

    def both(first: Step, second: Step) -> Branching:
        return lambda g, x: [g.Transpose(step(g, x)) for step in (first, second)]

    def filled(value: Any, dtype: type[np.generic]) -> Step:
        return lambda g, x: g.ConstantOfShape(g.Shape(x), value=np.array([value], dtype))

    def written(**attribute: Any) -> Step:
        return lambda g, x: x * g.Constant(**attribute).to(g.dtype)

    def halves(g: Formula, x: Term) -> list[Term]:
        first, second = (g.several(2, "Split", x, split=[2, 2], axis=1) for _ in range(2))
        return [g.Neg(first[0]), g.Neg(second[1])]

    def pooled(g: Formula, x: Term) -> list[Term]:
        rows = g.Unsqueeze(x, axes=[0])
        both = g.several(2, "MaxPool", rows, kernel_shape=[2])
        return [g.Neg(term) for term in (g.MaxPool(rows, kernel_shape=[2]), *both)]

    def split(count: int, g: Formula, x: Term) -> Term:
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
