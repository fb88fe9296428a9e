"""Draws arithmetic on symbolic extents, whose result sizes another tensor.

Importers and shape inference do such arithmetic on symbols, with separate code for each operator and rank.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from dtypecheck_reference.dtypes import FLOAT32, INT32, INT64

from ..values.classes import Work
from ..values.draws import stable_hash
from .declaring import Pattern, family
from .formulas import Formula, Term
from .steps import END

_A, _B = 6, 4  # the two extents
_ONE_USE_IN, _ONE_FIXED_IN = 12, 5


def _real(n: Term) -> Term:
    return n.to(FLOAT32)


# Each has its value. Some pass through negative numbers, where truncating and flooring differ.
EXPRESSIONS: dict[str, tuple[int, Callable[[Formula, Term, Term], Term]]] = {
    "sum": (10, lambda g, a, b: a + b),
    "difference": (2, lambda g, a, b: a - b),
    "product": (24, lambda g, a, b: a * b),
    "square": (16, lambda g, a, b: b * b),
    "quotient": (1, lambda g, a, b: a / b),
    "remainder": (2, lambda g, a, b: g.Mod(a, b)),
    "least": (4, lambda g, a, b: g.Min(a, b)),
    "greatest": (6, lambda g, a, b: g.Max(b, a)),
    "least-of-three": (3, lambda g, a, b: g.Min(a, b, 3)),
    "capped": (6, lambda g, a, b: g.Min(a, 100)),
    "at-least": (5, lambda g, a, b: g.Max(b, 5)),
    "not-negative": (1, lambda g, a, b: g.Max(b - a, 0) + 1),
    "clipped": (5, lambda g, a, b: g.Clip(a, 1, 5)),
    "affine": (11, lambda g, a, b: 2 * a - 1),
    "from-number": (3, lambda g, a, b: 9 - a),
    "into-number": (3, lambda g, a, b: 13 / b),
    "cancelled": (6, lambda g, a, b: a * b / b),
    "rounded-down": (4, lambda g, a, b: a / b * b),
    "rounded-up": (8, lambda g, a, b: (a + b - 1) / b * b),
    "halves-added": (6, lambda g, a, b: (a + 1) / 2 + (a + 1) / 2),
    "negative-quotient": (3, lambda g, a, b: (b - a) / b + 3),
    "negative-remainder": (2, lambda g, a, b: g.Mod(g.Neg(a), b)),
    "negative-fmod": (3, lambda g, a, b: g.Mod(g.Neg(a), b, fmod=1) + 5),
    "negative-divisor": (3, lambda g, a, b: g.Mod(a, g.Neg(b)) + 5),
    "distance": (2, lambda g, a, b: g.Abs(b - a)),
    "negated": (2, lambda g, a, b: g.Neg(b - a)),
    "sign": (3, lambda g, a, b: g.Sign(b - a) + b),
    "power": (16, lambda g, a, b: g.Pow(b, 2)),
    "if-equal": (4, lambda g, a, b: g.Where(g.Equal(a, b), a, b)),
    "if-equal-after-all": (6, lambda g, a, b: g.Where(g.Equal(a, b + 2), a, b)),
    "if-this-number": (4, lambda g, a, b: g.Where(g.Equal(a, _A), b, a)),
    "if-minus-one": (6, lambda g, a, b: g.Where(g.Equal(b - a + 1, -1), a, b)),
    "if-less": (4, lambda g, a, b: g.Where(g.Less(a, b), a, b)),
    "if-within": (6, lambda g, a, b: g.Where(g.And(g.GreaterOrEqual(a, b), g.LessOrEqual(b, _B)), a, b)),
    "truth-added": (5, lambda g, a, b: g.Greater(a, b).to(a.dtype) + b),
    "untruth-added": (4, lambda g, a, b: g.Not(g.Greater(a, 0)).to(a.dtype) + b),
    "real-floor": (1, lambda g, a, b: g.Floor(_real(a) / _real(b)).to(a.dtype)),
    "real-ceiling": (2, lambda g, a, b: g.Ceil(_real(a) / _real(b)).to(a.dtype)),
    "real-scaled": (7, lambda g, a, b: (_real(a) * 1.25).to(a.dtype)),
    "real-negative": (3, lambda g, a, b: (_real(a) * -0.25).to(a.dtype) + b),
    "real-root": (2, lambda g, a, b: g.Sqrt(_real(a)).to(a.dtype)),
}

Expression = Callable[[Term, Term], Term]


def _scalar(g: Formula, x: Term, axis: int) -> Term:
    return g.Gather(g.Shape(x), g.setting(axis))


def _listed(g: Formula, x: Term, axis: int) -> Term:
    return g.Slice(g.Shape(x), starts=[axis], ends=[axis + 1])


def _of_scalars(g: Formula, expression: Expression) -> Term:
    shape = g.Shape(g.input(_A, _B))
    return expression(g.Gather(shape, g.setting(0)), g.Gather(shape, g.setting(1)))


def _of_int32(g: Formula, expression: Expression) -> Term:
    """This is how tf2onnx writes it."""
    shapes = (g.Shape(g.input(n, 2)).to(INT32) for n in (_A, _B))
    return expression(*(g.Squeeze(g.Slice(s, starts=[0], ends=[1]), axes=[0]) for s in shapes)).to(INT64)


def _of_shapes(g: Formula, expression: Expression) -> Term:
    return g.Gather(expression(g.Shape(g.input(3, _A)), g.Shape(g.input(2, _B))), g.setting([1]))


# Each reads the two extents and applies an expression. It is listed with the rank of its result.
FORMS: dict[str, tuple[int, Callable[[Formula, Expression], Term]]] = {
    "scalars": (0, _of_scalars),
    "two-inputs": (0, lambda g, of: of(_scalar(g, g.input(2, _A), -1), g.Size(g.input(2, _B // 2)))),
    "lists": (1, lambda g, of: of(_listed(g, x := g.input(_A, _B), 0), _listed(g, x, 1))),
    "int32": (0, _of_int32),
    "shapes": (1, _of_shapes),
}


class _Count:
    """Holds a computed number, and gives it in the rank that a use needs."""

    def __init__(self, term: Term, rank: int, value: int) -> None:
        self._term, self._rank, self.value = term, rank, value

    def scalar(self) -> Term:
        return self._term.formula.Squeeze(self._term, axes=[0]) if self._rank else self._term

    def listed(self, before: Sequence[int] = (), after: Sequence[int] = ()) -> Term:
        g = self._term.formula
        own = self._term if self._rank else g.Unsqueeze(self._term, axes=[0])
        first, last = ([g.setting(list(numbers))] if numbers else [] for numbers in (before, after))
        return g.Concat(*first, own, *last, axis=0) if first or last else own


_USES: dict[str, Callable[[Formula, _Count], Term | Sequence[Term]]] = {
    "Reshape": lambda g, n: g.Reshape(g.input(2, n.value, 3), n.listed(after=[-1])),
    "flat": lambda g, n: g.Reshape(g.input(1, n.value), n.listed()),
    "Expand": lambda g, n: g.Expand(g.input(2, 1), n.listed([1])),
    "Slice": lambda g, n: g.Slice(g.input(9, 2), g.setting([0]), n.listed()),
    "Slice-from-end": lambda g, n: g.Slice(g.input(9, 2), g.Neg(n.listed()), g.setting([END])),
    "Slice-step": lambda g, n: g.Slice(g.input(9), *(g.setting([k]) for k in (1, END, 0)), n.listed()),
    "Range": lambda g, n: g.Range(g.setting(0), n.scalar(), g.setting(1)),
    "Range-falling": lambda g, n: g.Range(n.scalar(), g.setting(-2), g.setting(-3)),
    "Range-step": lambda g, n: g.Range(g.setting(1), g.setting(26), n.scalar()),
    "ConstantOfShape": lambda g, n: g.ConstantOfShape(n.listed([2]), value=np.ones(1, np.float32)),
    "Pad": lambda g, n: g.Pad(g.input(2, 3), n.listed([0, 1, 0])),
    "Tile": lambda g, n: g.Tile(g.input(2, 3), n.listed([1])),
    "Split": lambda g, n: g.several(2, "Split", g.input(n.value + 3), n.listed([3])),
    "Gather": lambda g, n: g.Gather(g.input(n.value + 2, 2), n.scalar()),
    "Trilu": lambda g, n: g.Trilu(g.input(2, n.value + 2), n.scalar()),
    "OneHot": lambda g, n: g.OneHot(g.setting([0, -1]), n.scalar(), g.input(2)),
    "factor": lambda g, n: g.input(2, 3) * n.scalar().to(g.dtype),
    "output": lambda g, n: n.scalar(),
}
# Variations start from these.
_CANONICAL = ("product,scalars,Reshape", "rounded-up,lists,Reshape", "least,two-inputs,Slice")


def draw(expression: str, form: str, use: str, g: Formula) -> Term | Sequence[Term]:
    (value, compute), (rank, read) = EXPRESSIONS[expression], FORMS[form]
    return _USES[use](g, _Count(read(g, partial(compute, g)), rank, value))


@family
def extent_arithmetic() -> dict[str, Pattern]:
    """Each expression of scalars and of lists sizes a Reshape. The other combinations are drawn by lot."""
    found = {}
    for expression, form, use in itertools.product(EXPRESSIONS, FORMS, _USES):
        lot, fixed = divmod(stable_hash(name := f"{expression},{form},{use}"), _ONE_FIXED_IN)
        is_certain = name in _CANONICAL or (use == "Reshape" and form in ("scalars", "lists"))
        if is_certain or lot % _ONE_USE_IN == 0:
            found[name] = Pattern(
                partial(draw, expression, form, use),
                [FLOAT32],
                Work.ORDERS,
                ("ordinary",),
                ("symbolic",) if fixed else ("symbolic", "constant"),
                is_varied=name in _CANONICAL,
                is_lean=True,
                is_sampled=name not in _CANONICAL,
            )
    return found
