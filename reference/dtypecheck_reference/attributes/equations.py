"""Reads the equation of an Einsum."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ..errors import InvalidInput, InvalidModel
from ..limits import checked_shape
from ..shapes import broadcast_shape

Labels = tuple[str, ...]  # one for each axis: a letter, or for the axes of an ellipsis, ".0", ".1" and so on

_TERM = re.compile(r"([A-Za-z]*)(\.\.\.)?([A-Za-z]*)")


class Equation(NamedTuple):
    inputs: tuple[Labels, ...]
    output: Labels
    extents: dict[str, int]  # after broadcasting

    @property
    def summed(self) -> Labels:
        return tuple(label for label in self.extents if label not in self.output)


def read_equation(text: str, shapes: Sequence[tuple[int, ...]]) -> Equation:
    left, arrow, right = text.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(shapes):
        raise InvalidModel(f"The equation {text!r} has {len(terms)} terms for {len(shapes)} inputs.")
    hidden = [len(shape) - len(term) + 3 for term, shape in zip(terms, shapes, strict=True) if "..." in term]
    ellipsis = tuple(f".{axis}" for axis in range(max(hidden, default=0)))
    inputs = tuple(_labels(term, ellipsis) for term in terms)
    extents: dict[str, int] = {}
    for term, labels, shape in zip(terms, inputs, shapes, strict=True):
        own = dict(zip(labels, shape, strict=False))
        if tuple(own.get(label) for label in labels) != shape:
            raise InvalidInput(f"The term {term!r} of {text!r} does not fit the shape {list(shape)}.")
        extents |= {label: broadcast_shape([n], [extents.get(label, 1)])[0] for label, n in own.items()}
    once = sorted(label for label, count in Counter(left).items() if count == 1 and label in extents)
    output = _labels(right, ellipsis) if arrow else (*ellipsis, *once)
    if len(extents.keys() & output) != len(output):
        raise InvalidModel(f"The output of {text!r} repeats a letter, or has one that no input has.")
    checked_shape([extents[label] for label in output])
    return Equation(inputs, output, extents)


def _labels(term: str, ellipsis: Labels) -> Labels:
    match = _TERM.fullmatch(term)
    if match is None:
        raise InvalidModel(f"The term {term!r} is not letters with at most one ellipsis.")
    return (*match[1], *(ellipsis if match[2] else ()), *match[3])
