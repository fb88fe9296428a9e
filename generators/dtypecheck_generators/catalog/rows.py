"""Describes one case in the catalog, and the line of text that holds it."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from ..answers import Answer
from ..cases import Depth, Entry
from .selection import OPSETS, Opset

DIGEST_LENGTH = 16
_UNASKED = "-"


class Row(NamedTuple):
    """The defaults describe an id that the rules allow but the catalog lacks."""

    entry: Entry
    depths: str = _UNASKED  # as `written_depths` gives them
    edition: int = 1
    digest: str = ""  # the start of the case's digest at seed 0
    cost: int = 1  # about how long it takes to build and interpret, in tenths of a millisecond
    stem_rank: int | None = None  # if variations start from it: 0 for the commonest types, and so on
    variation: str = ""  # the one that makes it from another case
    notes: str = ""  # the text of its `Notes` at seed 0
    answer: Answer | None = None  # at seed 0; an invalid case has none
    correction: str = ""  # why it has left the edition that it was released in

    @property
    def id(self) -> str:
        return self.entry.id

    def depth(self, opset: Opset = None) -> Depth | None:
        """Returns the least depth that asks for it under that `--opset`, if any does."""
        mark = _mark(self.depths, opset)
        return None if mark == _UNASKED else Depth(int(mark))

    def line(self) -> str:
        case_id, ops, dtypes, _ = self.entry
        rank = "" if self.stem_rank is None else self.stem_rank
        answer = (
            " ".join([self.answer.digest, *(str(int(n)) for n in self.answer[1:])]) if self.answer else ""
        )
        listed = case_id, self.depths, " ".join(ops), " ".join(dtypes), self.edition, self.cost
        built = rank, self.variation, self.notes, self.correction, self.digest, answer
        return "\t".join(map(str, (*listed, *built)))


def read_row(line: str, suite: str) -> Row:
    _, depths, _, _, edition, cost, rank, variation, notes, correction, digest, answer = line.split("\t")
    stem_rank = int(rank) if rank else None
    numbers = int(edition), digest, int(cost), stem_rank
    return Row(read_entry(line, suite), depths, *numbers, variation, notes, _read_answer(answer), correction)


def read_entry(line: str, suite: str) -> Entry:
    case_id, _, ops, dtypes, _ = line.split("\t", 4)
    return Entry(case_id, _names(ops), _names(dtypes), suite)


def read_cost(line: str) -> int:
    return max(int(line.split("\t", 6)[5]), 1)


@cache
def is_asked(depths: str, opset: Opset, depth: Depth) -> bool:
    mark = _mark(depths, opset)
    return mark != _UNASKED and int(mark) <= depth


def written_depths(depths: Mapping[Opset, Depth]) -> str:
    """Gives a digit or a dash for the default, `all` and each opset. The last holds from there on."""
    marks = "".join(str(depths[opset].value) if opset in depths else _UNASKED for opset in OPSETS)
    return marks.rstrip(marks[-1]) + marks[-1]


def _mark(depths: str, opset: Opset) -> str:
    place = 0 if opset is None else 1 if opset == "all" else opset + 1
    return depths[min(place, len(depths) - 1)]


def _read_answer(text: str) -> Answer | None:
    if not text:
        return None
    digest, is_exact, is_open, constrained, elements = text.split(" ")
    return Answer(digest, is_exact == "1", is_open == "1", int(constrained), int(elements))


@cache
def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())
