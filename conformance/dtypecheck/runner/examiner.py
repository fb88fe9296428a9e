"""Judging cases on every backend of a run. One examiner lives in each judging process."""

from __future__ import annotations

import itertools
import json
import traceback
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from dtypecheck_generators import Case, Entry, Selection, build_case, select
from dtypecheck_reference.allowed import Allowance
from dtypecheck_reference.dtypes import Array

from ..backends import Backend, BackendSpec
from ..judging.causes import explain
from ..judging.trial import try_case
from ..judging.verdicts import Judgement, Verdict
from ..runs.packing import TensorRow, pack
from ..runs.records import Rows, RunBackend
from ..support.errors import UsageError
from ..support.machine import plain_platform
from ..support.nested import flattened, mapped

_LONGEST_TEXT = 2000


@dataclass(frozen=True)
class Assignment:
    backends: dict[str, BackendSpec]  # by label
    selection: Selection
    seed: int
    timeout: float
    done: frozenset[str] = frozenset()  # ids that an earlier, broken-off run has judged


class Task(NamedTuple):
    """Every `stride`th case of a group, from `first` on."""

    group: str
    first: int = 0
    stride: int = 1


class Examiner:
    def __init__(self, assignment: Assignment) -> None:
        self._assignment = assignment
        with ExitStack() as stack:
            specs = assignment.backends.values()
            self._backends = [
                stack.enter_context(Backend(spec, timeout=assignment.timeout)) for spec in specs
            ]
            self.backends = tuple(map(_described, assignment.backends, self._backends))
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    def examine(self, task: Task) -> Iterator[Rows]:
        entries = itertools.islice(
            select(self._assignment.selection, task.group), task.first, None, task.stride
        )
        return (self._rows(entry) for entry in entries if entry.id not in self._assignment.done)

    def _rows(self, entry: Entry) -> Rows:
        names = (entry.id, " ".join(entry.ops), " ".join(entry.dtypes), entry.suite)
        tensors: dict[str, TensorRow] = {}
        try:
            case = build_case(entry.id, self._assignment.seed)
            answer = (case.digest, *_packed_answer(case, tensors))
        except Exception as error:
            return Rows((*names, "", True, None, None), [_suite_error(error)] * len(self._backends), [])
        results = [_result(case, backend, tensors) for backend in self._backends]
        return Rows((*names, *answer), results, list(tensors.values()))


def _described(label: str, backend: Backend) -> RunBackend:
    info = backend.info
    return RunBackend(label, info.name, info.version, plain_platform(info.platform), dict(info.packages))


def _packed_answer(case: Case, tensors: dict[str, TensorRow]) -> tuple[bool, str | None, str | None]:
    if case.expected is None:
        return True, None, None
    allowances = flattened(case.expected)
    exact = all(one.bands is None and one.number is None and one.check is None for one in allowances)
    reasons = None
    if any(one.open_codes is not None for one in allowances):
        reasons = pack(mapped(_reasons, case.expected), tensors)
    return exact, pack(mapped(lambda one: one.value, case.expected), tensors), reasons


def _reasons(allowance: Allowance) -> Array:
    codes = allowance.open_codes
    return np.zeros(allowance.shape, np.uint8) if codes is None else codes


def _result(case: Case, backend: Backend, tensors: dict[str, TensorRow]) -> tuple[Any, ...]:
    try:
        trial = try_case(case, backend)
        wrong = trial.judgement.verdict is Verdict.WRONG_VALUE and trial.outputs is not None
        cause = explain(case, trial.outputs or ()) if wrong else ""
        outputs = pack(trial.outputs, tensors)
        return (*_columns(trial.judgement), cause, int(trial.constrained), int(trial.elements), outputs)
    except UsageError:  # the backend no longer starts, so no later case could be judged either
        raise
    except Exception as error:
        return _suite_error(error)


def _suite_error(error: Exception) -> tuple[Any, ...]:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{Path(frame.filename).name}:{frame.lineno}"
    judgement = Judgement(Verdict.SUITE_ERROR, f"{type(error).__name__} at {place}: {error}")
    return (*_columns(judgement), "", 0, 0, None)


def _columns(judgement: Judgement) -> tuple[Any, ...]:
    witness = None
    if found := judgement.witness:
        texts = [text[:_LONGEST_TEXT] for text in (found.inputs, found.allowed, found.actual)]
        witness = json.dumps([found.output, list(map(int, found.index)), *texts])
    # SQLite takes no lone surrogates, which stand for bytes that were not UTF-8.
    detail = judgement.detail[:_LONGEST_TEXT].encode("utf-8", "backslashreplace").decode("utf-8")
    return judgement.verdict.value, detail, witness, judgement.only_with_optimizer
