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
    earlier_depths: tuple[tuple[int, str], ...] = ()  # each with the last edition that had them

    @property
    def id(self) -> str:
        return self.entry.id

    def depth(self, opset: Opset = None) -> Depth | None:
        """Returns the least depth that asks for it under that `--opset`, if any does."""
        mark = _mark(self.depths, opset)
        return None if mark == _UNASKED else Depth(int(mark))

    def as_asked(self, opset: Opset, depth: Depth) -> Row:
        """Returns the row with the edition that brought it into such a run.

        A case that has moved to a lesser depth is as new to that depth's baselines as one that was added.
        """
        unasked = [last + 1 for last, depths in self.earlier_depths if not is_asked(depths, opset, depth)]
        return self._replace(edition=max(self.edition, *unasked)) if unasked else self

    def line(self) -> str:
        case_id, ops, dtypes, _ = self.entry
        rank = "" if self.stem_rank is None else self.stem_rank
        answer = (
            " ".join([self.answer.digest, *(str(int(n)) for n in self.answer[1:])]) if self.answer else ""
        )
        depths = " ".join([self.depths, *(f"{last}:{marks}" for last, marks in self.earlier_depths)])
        listed = case_id, depths, " ".join(ops), " ".join(dtypes), self.edition, self.cost
        built = rank, self.variation, self.notes, self.correction, self.digest, answer
        return "\t".join(map(str, (*listed, *built)))


def read_row(line: str, suite: str) -> Row:
    _, marks, _, _, edition, cost, rank, variation, notes, correction, digest, answer = line.split("\t")
    depths, earlier = _read_depths(marks)
    stem_rank = int(rank) if rank else None
    numbers = int(edition), digest, int(cost), stem_rank
    built = variation, notes, _read_answer(answer)
    return Row(read_entry(line, suite), depths, *numbers, *built, correction, earlier)


def read_entry(line: str, suite: str) -> Entry:
    case_id, _, ops, dtypes, _ = line.split("\t", 4)
    return Entry(case_id, _names(ops), _names(dtypes), suite)


def read_cost(line: str) -> int:
    return max(int(line.split("\t", 6)[5]), 1)


@cache
def is_asked(depths: str, opset: Opset, depth: Depth) -> bool:
    """Takes a row's depths, or their whole column."""
    mark = _mark(_read_depths(depths)[0], opset)
    return mark != _UNASKED and int(mark) <= depth


def written_depths(depths: Mapping[Opset, Depth]) -> str:
    """Gives a digit or a dash for the default, `all` and each opset. The last holds from there on."""
    marks = "".join(str(depths[opset].value) if opset in depths else _UNASKED for opset in OPSETS)
    return marks.rstrip(marks[-1]) + marks[-1]


def _mark(depths: str, opset: Opset) -> str:
    place = 0 if opset is None else 1 if opset == "all" else opset + 1
    return depths[min(place, len(depths) - 1)]


@cache
def _read_depths(column: str) -> tuple[str, tuple[tuple[int, str], ...]]:
    depths, *earlier = column.split(" ")
    return depths, tuple((int(last), marks) for last, _, marks in (one.partition(":") for one in earlier))


def _read_answer(text: str) -> Answer | None:
    if not text:
        return None
    digest, is_exact, is_open, constrained, elements = text.split(" ")
    return Answer(digest, is_exact == "1", is_open == "1", int(constrained), int(elements))


@cache
def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())
