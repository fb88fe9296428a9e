"""Feeding a backend every input, a chunk at a time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dtypecheck_reference.dtypes import Array

from ..backends import Backend, Session
from ..elements import Grade
from ..judge import Operands, judge
from ..outcomes import Outcome, Status
from ..verdicts import Judgement, Verdict
from .screen import Differences, Screen
from .space import Space
from .tally import Tally

CHUNK = 1 << 20
VERDICTS = {
    Grade.PASS: Verdict.PASS,
    Grade.IMPRECISE: Verdict.IMPRECISE,
    Grade.UNSPECIFIED: Verdict.UNSPECIFIED,
    Grade.WRONG: Verdict.WRONG_VALUE,
}
_FAULTS = {
    Status.DECLINED: Verdict.UNSUPPORTED,
    Status.UNCARRIED: Verdict.UNSUPPORTED,
    Status.RAISED: Verdict.ERROR,
    Status.CRASHED: Verdict.CRASH,
    Status.TIMED_OUT: Verdict.TIMEOUT,
    Status.ADAPTER_FAULT: Verdict.SUITE_ERROR,
}


@dataclass(frozen=True)
class Sweep:
    space: Space
    backend: str
    tally: Tally
    examples: dict[Grade, Judgement]  # the first input of each grade
    stop: Judgement | None  # why it ended early

    @property
    def verdict(self) -> Verdict:
        found = [VERDICTS[grade] for grade in Grade if self.tally.count(grade)]
        found += [self.stop.verdict] if self.stop else []
        return max(found, key=lambda verdict: verdict.severity, default=Verdict.PASS)


class _Stopped(Exception):
    def __init__(self, verdict: Verdict, detail: str) -> None:
        self.judgement = Judgement(verdict, detail)


def shard_of(space: Space, shard: tuple[int, int] | None) -> range:
    part, parts = shard or (1, 1)
    return range(space.size * (part - 1) // parts, space.size * part // parts)


def run_sweep(
    space: Space,
    backend: Backend,
    numbers: range,
    *,
    use_jit: bool = True,
    progress: Callable[[int, float], None] = lambda inputs, share: None,
) -> Sweep:
    screen, tally, stop = Screen(space, use_jit=use_jit), Tally(space), None
    with backend.load(space.model.SerializeToString()) as session:
        chunks = _Chunks(space, session, screen)
        chunk = np.arange(numbers.start, min(numbers.start + CHUNK, numbers.stop), dtype=np.uint32)
        for start in numbers[::CHUNK]:
            end = min(start + CHUNK, numbers.stop)
            try:
                tally.add(start, end, chunks.graded(chunk[: end - start]))
            except _Stopped as stopped:
                stop = stopped.judgement
                break
            chunk += np.uint32(CHUNK)
            progress(end - numbers.start, (end - numbers.start) / (numbers.stop - numbers.start))
    return Sweep(space, f"{backend.spec} {backend.info.version}".strip(), tally, chunks.examples, stop)


class _Chunks:
    def __init__(self, space: Space, session: Session, screen: Screen) -> None:
        self.examples: dict[Grade, Judgement] = {}
        self._space, self._session, self._screen = space, session, screen
        self._dtype = screen.allowance(space.feeds(np.zeros(1, np.uint32))).dtype

    def graded(self, numbers: Array) -> Differences:
        feeds = self._space.feeds(numbers)
        outcome = self._session.run(feeds)
        if outcome.status is not Status.RAN:
            return self._without_open_inputs(numbers, outcome)
        return self._compared(feeds, outcome)

    def _compared(self, feeds: dict[str, Array], outcome: Outcome) -> Differences:
        actual = outcome.outputs[0] if len(outcome.outputs) == 1 else None
        shape = next(iter(feeds.values())).shape
        if not (
            isinstance(actual, np.ndarray) and (actual.shape, actual.dtype) == (shape, self._dtype.numpy)
        ):
            judgement = judge([self._screen.allowance(feeds)], outcome.outputs, ["the result"])
            raise _Stopped(judgement.verdict, judgement.detail)
        found = self._screen.differences(feeds, actual, self._screen.conventional(feeds))
        for grade in set(Grade) - {Grade.PASS, *self.examples} if found.grades.any() else ():
            if (first := found.positions[found.grades == grade][:1]).size:
                one = {name: values[first] for name, values in feeds.items()}
                allowed = self._screen.allowance(one)
                self.examples[grade] = judge([allowed], [actual[first]], ["result"], Operands(one, True))
        return found

    def _without_open_inputs(self, numbers: Array, failure: Outcome) -> Differences:
        """A backend may raise or die where the spec is silent, as on a division by zero, but only there."""
        excusable = failure.phase == "run" and failure.status in (Status.RAISED, Status.CRASHED)
        reasons = self._screen.allowance(self._space.feeds(numbers)).reason if excusable else None
        if reasons is None or not reasons.any():
            raise _stopped_by(failure)
        errors = np.zeros(numbers.size, np.float64)
        grades = np.where(reasons != 0, Grade.UNSPECIFIED, Grade.PASS).astype(np.uint8)
        if (defined := np.flatnonzero(reasons == 0)).size:
            feeds = self._space.feeds(numbers[defined])
            if (outcome := self._session.run(feeds)).status is not Status.RAN:
                raise _stopped_by(outcome)
            found = self._compared(feeds, outcome)
            errors[defined[found.positions]], grades[defined[found.positions]] = found.errors, found.grades
        detail = f"{failure.status.value} on inputs that the spec leaves open: {failure.message}"
        self.examples.setdefault(Grade.UNSPECIFIED, Judgement(Verdict.UNSPECIFIED, detail))
        return Differences(np.arange(numbers.size, dtype=np.int64), errors, grades, numbers.size)


def _stopped_by(outcome: Outcome) -> _Stopped:
    return _Stopped(_FAULTS[outcome.status], f"{outcome.status.value} at {outcome.phase}: {outcome.message}")
