"""Joins canonical patterns directly, so that one rewrite meets what another leaves behind.

A chain is drawn from its name alone. Whether it is listed depends on a lot of its own, so new patterns only
add chains.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from dtypecheck_reference.allowed import Allowance
from dtypecheck_reference.dtypes import FLOAT16, FLOAT32, DType
from dtypecheck_reference.errors import TypeConflict
from dtypecheck_reference.graphs.checking import check_model

from ..answers import answer_of
from ..cases import Question
from ..editing import REJECTIONS
from ..notes import Notes
from ..recipes.operands import Data, Operand
from ..values.classes import Work
from ..values.draws import stable_hash
from .declaring import GROUPS, Pattern, family
from .formulas import Formula, Role, Staging, Term

OLDEST_OPSET = 13

_TRIAL_OPSET = 23  # It has every operator that a pattern needs.
_LONGEST_NAME = 80  # so that an exported case fits in a path on Windows
_MOST_ELEMENTS = 4096
_LEAST_CONSTRAINED = 0.9
_LINKS_OF_A_GROUP = 16  # about; a group that crosses many operators or types would crowd out the rest
_ONE_PAIR_IN, _ONE_THIRD_LINK_IN = 115, 450
_ONE_HALF_PRECISION_IN, _ONE_DYNAMIC_IN = 5, 3


class Link(NamedTuple):
    name: str
    pattern: Pattern


class Chain(NamedTuple):
    """Each link reads the first result of the one before, in place of its own first input."""

    links: tuple[Link, ...]
    shaped_by: int  # the position of the link whose own input gives the chain's input its shape

    @property
    def name(self) -> str:
        return "+".join(link.name for link in self.links) + f",{self.shaped_by}"

    @property
    def opset(self) -> int:
        return max(link.pattern.opset or OLDEST_OPSET for link in self.links)

    def draw(self, g: Formula) -> list[Term]:
        """Raises TypeConflict if a link does not take the type that it is given."""
        trial = _LinkFormula(Formula(g.opset, g.dtype), self.links[self.shaped_by].pattern, g.dtype)
        trial.results()
        results: list[Term] = []
        for link in self.links:
            given = results.pop(0) if results else None
            part = _LinkFormula(g, link.pattern, given.dtype if given else g.dtype, given, trial.own_shape)
            results[:0] = part.results()
        return results


class _LinkFormula(Formula):
    """Adds one link's terms to the whole. Its first input is the `given` term, or else takes the `shape`."""

    def __init__(
        self,
        whole: Formula,
        pattern: Pattern,
        incoming: DType,
        given: Term | None = None,
        shape: tuple[int, ...] | None = None,
    ) -> None:
        super().__init__(whole.opset, incoming if incoming in pattern.dtypes else pattern.dtypes[0])
        self.terms = whole.terms
        self.own_shape: tuple[int, ...] | None = None
        self._pattern, self._incoming, self._given, self._shape = pattern, incoming, given, shape

    def results(self) -> list[Term]:
        results = list(self.outputs(self._pattern.draw(self)))
        if self.own_shape is None or results[0].is_sequence:
            raise TypeConflict("The pattern does not lead from one tensor to another.")
        return results

    def operand(self, operand: Operand, dtype: DType | None = None, role: Role = Role.INPUT) -> Term:
        if role is not Role.INPUT or not isinstance(operand, Data):
            return super().operand(operand, dtype, role)
        if self.own_shape is None:
            self.own_shape = operand.shape
            if self._shape is not None and (dtype or self.dtype) is not self._incoming:
                raise TypeConflict(f"The pattern does not start from {self._incoming}.")
            if self._given:
                if operand.nonzero or math.isfinite(operand.low) or math.isfinite(operand.high):
                    raise TypeConflict("The pattern takes only some values.")
                return self._given
        if not self._given and self._shape is not None and operand.shape == self.own_shape:
            operand = replace(operand, shape=self._shape)
        return super().operand(operand, dtype, role)


@cache
def links_of(group: str) -> dict[str, Link]:
    """Returns the group's canonical patterns, by the names that they have in a chain's."""
    patterns = {} if GROUPS[group] is chained else GROUPS[group]()
    links = (Link(f"{group}.{name}".rstrip(".").replace("+", "."), one) for name, one in patterns.items())
    return {
        link.name: link
        for link in links
        if link.pattern.is_varied
        and link.pattern.dtypes
        and (link.pattern.opset or OLDEST_OPSET) >= OLDEST_OPSET
    }


def sound_question(chain: Chain, g: Formula, staging: Staging, seed: int = 0) -> Question | None:
    """Draws the chain on `g`. Returns None unless its shapes fit, and its results would show a fault."""
    try:
        question = g.question(chain.draw(g), "ordinary", Work.COMPUTES, staging, seed, Notes())
        check_model(question.model)
    except REJECTIONS:
        return None
    expected = question.expected or ()
    if not all(isinstance(one, Allowance) and _is_informative(one) for one in expected):
        return None
    answer = answer_of(expected)
    return None if answer.is_open or answer.constrained < _LEAST_CONSTRAINED * answer.elements else question


def _is_informative(result: Allowance) -> bool:
    values = result.value.astype(np.float64)
    is_plain = result.shape_known and 1 < values.size <= _MOST_ELEMENTS and np.isfinite(values).all()
    return bool(is_plain and values.min() < values.max())


def _pattern_of(chain: Chain) -> Pattern:
    lot, half = divmod(stable_hash(f"staging {chain.name}"), _ONE_HALF_PRECISION_IN)
    return Pattern(
        chain.draw,
        [FLOAT32 if half else FLOAT16],
        values=("ordinary",),
        stagings=("constant" if lot % _ONE_DYNAMIC_IN else "dynamic",),
        opset=chain.opset,
        is_varied=False,
        is_sampled=True,
    )


def _fitted(links: Sequence[Link]) -> Chain | None:
    """Prefers the shape of a later link, since an earlier one that takes any shape hands it on."""
    for chain in (Chain(tuple(links), place) for place in reversed(range(len(links)))):
        g = Formula(max(_TRIAL_OPSET, chain.opset), _pattern_of(chain).dtypes[0])
        if len(chain.name) <= _LONGEST_NAME and sound_question(chain, g, Staging()):
            return chain
    return None


def _drawn_by_lot(start: Sequence[Link], links: Sequence[Link], odds: int) -> Iterator[Chain]:
    prefix = " ".join(link.name for link in start)
    drawn = (link for link in links if stable_hash(f"{prefix} {link.name}") % odds == 0)
    return filter(None, (_fitted([*start, link]) for link in drawn))


@cache
def _listed_links() -> list[Link]:
    groups = [links_of(group) for group in sorted(GROUPS)]
    return [
        link
        for group in groups
        for link in group.values()
        if stable_hash(link.name) * len(group) < _LINKS_OF_A_GROUP * 2**64
    ]


@cache
def _listed_from(position: int) -> list[str]:
    links = _listed_links()
    pairs = list(_drawn_by_lot([links[position]], links, _ONE_PAIR_IN))
    triples = (one for pair in pairs for one in _drawn_by_lot(pair.links, links, _ONE_THIRD_LINK_IN))
    return [chain.name for chain in (*pairs, *triples)]


class _Chains(Mapping[str, Pattern]):
    """Gives any chain by its name. Listing them takes the interpreter, and only curation does that."""

    def __getitem__(self, name: str) -> Pattern:
        joined, _, shaped_by = name.rpartition(",")
        links = tuple(links_of(one.partition(".")[0])[one] for one in joined.split("+"))
        if len(links) < 2 or shaped_by not in map(str, range(len(links))):
            raise KeyError(name)
        return _pattern_of(Chain(links, int(shaped_by)))

    def __iter__(self) -> Iterator[str]:
        return (name for position in range(len(_listed_links())) for name in _listed_from(position))

    def __len__(self) -> int:
        return sum(1 for _ in self)


@family
def chained() -> Mapping[str, Pattern]:
    return _Chains()
