"""Feeds a backend every input, a chunk at a time."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dtypecheck_generators.values.limits import as_dtype
from dtypecheck_reference.allowed import Allowance
from dtypecheck_reference.dtypes import Array, dtype_of

from ..backends import Backend
from ..backends.backend import RepeatedRequest
from ..backends.outcomes import Outcome, Status
from ..backends.workers.driver import Session
from ..judging.asking.trial import failure_judgement
from ..judging.conclusions import Conclusion
from ..judging.health import trivial_model_failure
from ..judging.outputs.elements import Grade
from ..judging.outputs.grading import PASSED, Operands, judge
from ..judging.results import Result, StoredCase
from ..judging.verdicts import Judgement, Verdict
from ..support.text import counted
from .bins import Bins
from .screen import Differences, Screen
from .space import InputSet

CHUNK = 1 << 22
VERDICTS = {
    Grade.PASS: Verdict.PASS,
    Grade.IMPRECISE: Verdict.IMPRECISE,
    Grade.UNSPECIFIED: Verdict.UNSPECIFIED,
    Grade.WRONG: Verdict.WRONG_VALUE,
}


@dataclass(frozen=True)
class Sweep:
    space: InputSet
    backend: str
    bins: Bins
    examples: dict[Grade, Judgement]  # the first input of each grade
    stop: Judgement | None  # why it ended early

    @property
    def verdict(self) -> Verdict:
        found = [VERDICTS[grade] for grade in Grade if self.bins.count(grade)]
        found += [self.stop.verdict] if self.stop else []
        return max(found, key=lambda verdict: verdict.severity, default=Verdict.PASS)

    def results(self, label: str) -> list[Result]:
        """Makes a result for the first input of each grade, and one for what ended the sweep."""
        space = self.space
        case = StoredCase(
            f"sweep/{space.signature}/{space.dtype}", (space.signature.op,), (space.dtype.name,), "sweep"
        )
        found = [*self.examples.values(), *filter(None, [self.stop])] or [PASSED]
        return [Result(case, label, one.verdict, one.detail, one.witness, log=one.log) for one in found]

    def conclusion(self, backend: Backend, strict: bool) -> Conclusion:
        tried, is_ours = int(self.bins.tried.sum()), self.verdict is Verdict.SUITE_ERROR
        is_idle = not tried and self.verdict is Verdict.UNSUPPORTED
        idle = {str(backend.spec): trivial_model_failure(backend)} if is_idle else {}
        return Conclusion(
            [counted(tried, "input"), self.verdict], self.verdict.fails(strict), int(is_ours), idle=idle
        )


class _Stopped(Exception):
    def __init__(self, judgement: Judgement) -> None:
        self.judgement = judgement


def shard_of(space: InputSet, shard: tuple[int, int] | None) -> range:
    part, parts = shard or (1, 1)
    return range(space.size * (part - 1) // parts, space.size * part // parts)


def run_sweep(
    space: InputSet,
    backend: Backend,
    numbers: range,
    *,
    use_jit: bool = True,
    progress: Callable[[int, float], None] = lambda inputs, share: None,
) -> Sweep:
    """One chunk is graded in a second thread while the backend computes the next."""
    screen, stop = Screen(space, use_jit=use_jit), None
    grader = _Grader(space, screen)
    # Two buffers take turns, so that a chunk stays valid while the backend has the next.
    firsts = numbers[::CHUNK][:2]
    buffers = [np.arange(first, min(first + CHUNK, numbers.stop), dtype=np.uint32) for first in firsts]

    def grade_and_advance(start: int, chunk: Array, answer: _ChunkOutput) -> None:
        grader.add(start, start + chunk.size, answer)
        chunk += np.uint32(2 * CHUNK)

    with backend.load(space.model.SerializeToString()) as session, ThreadPoolExecutor(1) as thread:
        runner = _ChunkRunner(space, session, screen)
        grading = thread.submit(lambda: None)
        for start, buffer in zip(numbers[::CHUNK], itertools.cycle(buffers)):
            chunk = buffer[: numbers.stop - start]
            try:
                answer = runner.ask(chunk)
            except _Stopped as stopped:
                stop = stopped.judgement
                break
            finally:
                grading.result()
            grading = thread.submit(grade_and_advance, start, chunk, answer)
            progress(start - numbers.start, (start - numbers.start) / (numbers.stop - numbers.start))
        grading.result()
    return Sweep(space, f"{backend.spec} {backend.info.version}".strip(), grader.bins, grader.examples, stop)


class _ChunkOutput(NamedTuple):
    feeds: dict[str, Array]
    actual: Array
    # If the backend failed on the whole chunk: why, and where in it the inputs are that it then took.
    excuse: str = ""
    kept: Array | None = None


class _ChunkRunner:
    def __init__(self, space: InputSet, session: Session | RepeatedRequest, screen: Screen) -> None:
        self._space, self._session, self._screen = space, session, screen
        self._dtype = screen.allowance(space.feeds(np.zeros(1, np.uint32))).dtype

    def ask(self, numbers: Array) -> _ChunkOutput:
        """A backend may raise where the spec is silent, as on a division by zero, but only there."""
        feeds = self._space.feeds(numbers)
        outcome = self._session.run(feeds)
        if outcome.phase == "run" and outcome.status is Status.RAISED:
            kept = self._screen.specified(feeds)
            if kept.size < numbers.size:
                excuse = f"{outcome.status.value} on inputs that the spec leaves open: {outcome.message}"
                feeds = self._space.feeds(numbers[kept])
                if not kept.size:
                    self._require_ordinary_inputs_to_run(outcome)
                    return _ChunkOutput(feeds, np.zeros(0, self._dtype.numpy), excuse, kept)
                return _ChunkOutput(feeds, self._result(feeds, self._session.run(feeds)), excuse, kept)
        return _ChunkOutput(feeds, self._result(feeds, outcome))

    def _require_ordinary_inputs_to_run(self, failure: Outcome) -> None:
        ones = {
            name: as_dtype([1], dtype_of(x)) for name, x in self._space.feeds(np.zeros(1, np.uint32)).items()
        }
        if self._session.run(ones).status is not Status.RAN:
            raise _Stopped(failure_judgement(failure))

    def _result(self, feeds: dict[str, Array], outcome: Outcome) -> Array:
        if outcome.status is not Status.RAN:
            raise _Stopped(failure_judgement(outcome))
        actual = outcome.outputs[0] if len(outcome.outputs) == 1 else None
        wanted = np.broadcast_to(np.zeros((), self._dtype.numpy), feeds["x"].shape)
        if isinstance(actual, np.ndarray) and (actual.shape, actual.dtype) == (wanted.shape, wanted.dtype):
            return actual
        raise _Stopped(judge([Allowance(wanted)], outcome.outputs, ["the result"]))


class _Grader:
    def __init__(self, space: InputSet, screen: Screen) -> None:
        self.bins = Bins(space)
        self.examples: dict[Grade, Judgement] = {}
        self._screen = screen

    def add(self, start: int, stop: int, answer: _ChunkOutput) -> None:
        found = self._screen.differences(answer.feeds, answer.actual)
        for grade in set(Grade) - {Grade.PASS, *self.examples} if found.grades.any() else ():
            if (first := found.positions[found.grades == grade][:1]).size:
                one = {name: values[first] for name, values in answer.feeds.items()}
                allowed, actual = self._screen.allowance(one), answer.actual[first]
                self.examples[grade] = judge([allowed], [actual], ["result"], Operands(one, pointwise=True))
        if answer.kept is not None:
            self.examples.setdefault(Grade.UNSPECIFIED, Judgement(Verdict.UNSPECIFIED, answer.excuse))
            found = _with_the_rest_unspecified(found, answer.kept, stop - start)
        self.bins.add(start, stop, found)


def _with_the_rest_unspecified(found: Differences, kept: Array, size: int) -> Differences:
    errors, grades = np.zeros(size, np.float64), np.full(size, Grade.UNSPECIFIED, np.uint8)
    grades[kept] = Grade.PASS
    errors[kept[found.positions]], grades[kept[found.positions]] = found.errors, found.grades
    return Differences(np.arange(size, dtype=np.int64), errors, grades, size)
