"""Later runs of one session."""

from __future__ import annotations

from collections.abc import Iterator

from ..cases import Depth, Entry, Question, Stem
from .declaring import Neighbour, variation


def _of_each_operator(entry: Entry, stem: Stem) -> Depth | None:
    return Depth.STANDARD if stem.is_main and stem.type_rank == 0 and entry.suite == "ops" else None


@variation(_of_each_operator)
def later_runs(question: Question) -> Iterator[Neighbour]:
    yield Neighbour("again", lambda piece: piece.later.append(piece.feeds))
