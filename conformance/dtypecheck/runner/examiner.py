"""Judging cases on every backend of a run. One examiner lives in each judging process."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from dtypecheck_generators import Case, Selection
from dtypecheck_generators.cases import Plan
from dtypecheck_generators.suites.matrix import selected_plans
from dtypecheck_reference.allowed import Allowance
from dtypecheck_reference.dtypes import Array

from ..backends import Backend, BackendSpec
from ..judging.examining import examine, own_fault, stored
from ..judging.results import StoredCase
from ..judging.vitals import Watch
from ..runs.packing import TensorRow, pack
from ..runs.records import Rows, RunBackend
from ..support.machine import plain_platform
from ..support.nested import flattened, mapped


class Hopeless(Exception):
    """A backend fails everything in one way, so the run ends here."""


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
            self.backends = tuple(map(described, self._backends))
            self._watches = list(map(Watch, self._backends))
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    def examine(self, task: Task) -> Iterator[Rows]:
        plans = itertools.islice(
            selected_plans(self._assignment.selection, task.group), task.first, None, task.stride
        )
        for plan in plans:
            if plan.entry.id not in self._assignment.done:
                yield (rows := self._rows(plan))
                for watch, result in zip(self._watches, rows.results, strict=True):
                    if reason := watch.reason_to_stop(result):
                        raise Hopeless(reason)

    def _rows(self, plan: Plan) -> Rows:
        tensors: dict[str, TensorRow] = {}
        try:
            case = Case.of(plan.entry, plan.build(self._assignment.seed), plan.edition)
            kept = _with_its_answer(case, tensors)
        except Exception as error:
            kept = StoredCase(*plan.entry, exact=True, edition=plan.edition)
            return Rows(kept, [own_fault(kept, backend.label, error) for backend in self.backends], [])
        examined = (examine(case, backend) for backend in self._backends)
        results = [result._replace(packed_outputs=pack(trial.outputs, tensors)) for result, trial in examined]
        return Rows(kept, results, list(tensors.values()))


def described(backend: Backend) -> RunBackend:
    info = backend.info
    where = plain_platform(info.platform), dict(info.packages), info.cpu
    return RunBackend(str(backend.spec), info.name, info.version, *where, info.float32)


def _with_its_answer(case: Case, tensors: dict[str, TensorRow]) -> StoredCase:
    expected = case.all_expected
    allowances = flattened(expected)
    is_open = any(one.open_codes is not None for one in allowances)
    return stored(case)._replace(
        exact=all(one.bands is None and one.number is None and one.check is None for one in allowances),
        packed_expected=pack(
            None if case.expected is None else mapped(lambda one: one.value, expected), tensors
        ),
        packed_reasons=pack(mapped(_reasons, expected) if is_open else None, tensors),
    )


def _reasons(allowance: Allowance) -> Array:
    codes = allowance.open_codes
    return np.zeros(allowance.shape, np.uint8) if codes is None else codes
