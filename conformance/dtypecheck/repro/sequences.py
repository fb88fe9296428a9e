"""Finds and shortens the sequence of cases after which an unstable case fails."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from dtypecheck_generators import Case, Selection, groups, select
from dtypecheck_generators.catalog.ids import cell_of

from ..backends import Backend
from ..findings.reducer import Budget
from ..findings.symptoms import are_alike, symptom_of
from ..judging.asking.history import execute_case
from ..judging.asking.trial import Trial, trial_of, unstable
from ..judging.verdicts import Verdict

_GUESSED_LENGTHS = (1, 2, 3, 4, 16)
_GROWTH = 4


class Replay(NamedTuple):
    before: Sequence[Case]
    trial: Trial  # of the case itself, after those


def replayed(before: Sequence[Case], case: Case, backend: Backend) -> Trial:
    backend.restart()
    for earlier in before:
        execute_case(earlier, backend)
    return trial_of(case, execute_case(case, backend), backend.info.float32, backend.info.accuracy)


def endings(ids: Sequence[str]) -> Iterator[Sequence[str]]:
    """Yields ever longer ends of the ids, since the cause tends to be recent, among thousands."""
    length = 1
    while length < len(ids):
        yield ids[-length:]
        length *= _GROWTH
    yield ids


def guesses(case: Case) -> Iterator[Sequence[str]]:
    """Yields sequences that a run would have put before the case, from the ids next to its own."""
    (group,) = groups(Selection(ids=(case.id,)))
    cell = Selection(suites=(case.suite,), opset="all", keyword=cell_of(case.id))
    ids = [entry.id for entry in select(cell, group)]
    place = ids.index(case.id) if case.id in ids else 0
    for length in _GUESSED_LENGTHS:
        yield list(itertools.islice(itertools.cycle(reversed(ids[place:] + ids[:place])), length))[::-1]


def find(
    candidates: Iterable[Sequence[str]],
    build: Callable[[str], Case],
    case: Case,
    alone: Trial,
    backend: Backend,
) -> Replay | None:
    """Returns the first sequence of ids after which the case fails, though it does not `alone`."""
    excused = alone.failure and alone.failure.status
    for ids in candidates:
        before = list(map(build, ids))
        trial = replayed(before, case, backend)
        if trial.judgement.verdict.fails() and not (trial.failure and trial.failure.status is excused):
            return Replay(before, trial)
    return None


def shortened(replay: Replay, case: Case, backend: Backend, budget: Budget) -> Replay:
    """Drops halves, then quarters and so on, for as long as the fault stays."""
    symptom = symptom_of(replay.trial)
    size = len(replay.before) // 2
    while size:
        start = 0
        while start < len(replay.before) and not budget.is_spent:
            rest = [*replay.before[:start], *replay.before[start + size :]]
            if rest and are_alike(symptom_of(trial := replayed(rest, case, backend)), symptom):
                replay = Replay(rest, trial)
            else:
                start += size
        size //= 2
    return replay


def as_unstable(replay: Replay, alone: Verdict) -> Trial:
    ids = tuple(earlier.id for earlier in replay.before)
    return replace(replay.trial, judgement=unstable(replay.trial.judgement, alone, ids))
