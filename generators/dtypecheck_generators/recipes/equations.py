"""Makes Einsum equations from the roles that a letter can have."""

from __future__ import annotations

from typing import Any

from .choices import FLAG, Isolated
from .layouts import Shape

_ORDERS = ("plain", "reversed", "rotated")
EQUATION: dict[str, Any] = {
    "operands": (2, 1, 3),
    "batch": FLAG,  # a letter that is in every term and in the output
    "contracted": (1, 0, 2),  # how many are in the first two terms, and not in the output
    "left": (1, 0, 2),  # how many the first term alone gives to the output
    "right": (1, 0),
    "summed": (None, "first", "last"),  # the term with a letter that is nowhere else
    "diagonal": (None, "first", "last"),  # the term that repeats a letter
    "ellipsis": (None, "front", "middle", "back"),
    "broadcast": FLAG,
    "first": _ORDERS,
    "second": _ORDERS,
    "output": (*_ORDERS, "implicit"),
    "extents": ("distinct", "square", "some-1", "other-1", Isolated("empty")),
    "capitals": FLAG,
}
EQUATION_RULES = (
    lambda broadcast, ellipsis, operands: not broadcast or (ellipsis and operands > 1),
    lambda operands, right, second: operands > 1 or (right, second) == (1, "plain"),
)
_EXTENTS = {
    "distinct": {"j": 3, "i": 4, "k": 5, "t": 3},
    "square": {},
    "some-1": {"j": 1, "h": 1, "k": 1, "i": 3},
    "other-1": {"b": 1, "i": 1, "l": 1, "s": 1, "j": 3, "k": 3},
    "empty": {"j": 0, "h": 0},
}


def equation(
    *,
    operands: int,
    batch: bool,
    contracted: int,
    left: int,
    right: int,
    summed: str | None,
    diagonal: str | None,
    ellipsis: str | None,
    broadcast: bool,
    first: str,
    second: str,
    output: str,
    extents: str,
    capitals: bool,
) -> tuple[str, list[Shape]]:
    """Returns an equation and its operands' shapes.

    A third operand contracts with the second, as in a chain of products.
    """
    shared, inner, rows, columns = "b" if batch else "", "jl"[:contracted], "ih"[:left], "k"[:right]
    terms = [shared + rows + inner, shared + inner + columns, shared + columns + "t"][:operands]
    result = shared + rows + ("", columns, "t")[operands - 1]
    if summed:
        terms[0 if summed == "first" else -1] += "s"
    if diagonal:
        at = 0 if diagonal == "first" else -1
        terms[at] += terms[at][:1]
    terms = [_ordered(term, order) for term, order in zip(terms, (first, second, "plain"), strict=False)]
    terms = [_with_ellipsis(term, ellipsis) for term in terms]
    hidden = [(2, 1), (1, 3), (1, 1)] if broadcast else [(2,)] * 3
    shapes = [_shape(term, _EXTENTS[extents], own) for term, own in zip(terms, hidden, strict=False)]
    text = ",".join(terms)
    if output != "implicit":
        text += "->" + _with_ellipsis(_ordered(result, output), ellipsis)
    if capitals:  # they sort first in an implicit output, and are not the same as their small letters
        text = text.replace("k", "I").replace("l", "J").replace("t", "T")
    return text.replace(".", "..."), shapes


def _ordered(term: str, order: str) -> str:
    return {"reversed": term[::-1], "rotated": term[1:] + term[:1]}.get(order, term)


def _with_ellipsis(term: str, place: str | None) -> str:
    at = {"front": 0, "middle": 1}.get(place or "", len(term))
    return f"{term[:at]}.{term[at:]}" if place else term


def _shape(term: str, extents: dict[str, int], hidden: Shape) -> Shape:
    return tuple(n for letter in term for n in (hidden if letter == "." else (extents.get(letter, 2),)))
