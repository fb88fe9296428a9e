"""Judging cases on every backend of a run. One examiner lives in each judging process."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import Any, Self

from dtypecheck_generators import Entry, Selection

from ..backends import Backend, BackendSpec
from ..backends.scope import Scope
from ..judging.examining import own_fault
from ..judging.health import HealthMonitor
from ..judging.results import Result
from ..judging.verdicts import Verdict
from ..runs.packing import TensorRow
from ..runs.records import CaseRows, RunBackend
from ..support.machine import plain_platform
from .cache import Cache
from .cached_judge import CachedJudge
from .case_source import CaseSource, Task
from .prepared import PreparedCase, UnbuiltCase
from .sent_cases import SentCases
from .switches import DEFAULT_SWITCHES, Switches

# Python runs much faster when one process does one kind of work for a while.
_MOST_CASES, _MOST_BYTES = 48, 2**19


class BackendFailsEverything(Exception):
    """A backend fails everything in one way, so the run ends here."""


@dataclass(frozen=True)
class RunRequest:
    backends: dict[str, BackendSpec]  # by label
    selection: Selection
    seed: int
    timeout: float
    done: frozenset[str] = frozenset()  # ids that an earlier, broken-off run has judged
    cache: Cache | None = None
    switches: Switches = DEFAULT_SWITCHES
    scope: Scope = Scope()  # noqa: RUF009 (if it is set, it replaces each backend's own)


class Examiner:
    def __init__(self, assignment: RunRequest) -> None:
        self._assignment = assignment
        with ExitStack() as stack:
            specs = [_with_kernel_store(spec, assignment.cache) for spec in assignment.backends.values()]
            specs = [replace(spec, is_debugged=assignment.switches.debug) for spec in specs]
            self._backends = [
                stack.enter_context(Backend(spec, timeout=assignment.timeout)) for spec in specs
            ]
            # A case that is named by its id is always asked.
            self._scopes = [
                Scope() if assignment.selection.ids else assignment.scope or one.info.scope
                for one in self._backends
            ]
            self.backends = tuple(map(described, self._backends, self._scopes))
            self._judges = [
                stack.enter_context(closing(CachedJudge(backend, assignment.switches)))
                for backend in self._backends
            ]
            self._monitors = list(map(HealthMonitor, self._backends))
            # For a rewriter or a program, every case has to be built anyway.
            self._cache = assignment.cache if all(one.worker for one in self._backends) else None
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    def examine(self, task: Task) -> Iterator[CaseRows]:
        given = self._assignment
        for judge in self._judges:
            judge.diagnoser.forget()
        supply = CaseSource(task, given.seed, self._cache)
        cases = filter(
            self._is_in_a_scope, supply.cases(given.selection, given.done, self._may_be_in_a_scope)
        )
        upcoming = _next_few(cases)
        while few := upcoming:
            sound = [case for case in few if isinstance(case, PreparedCase)]
            sent_cases = [
                SentCases(backend, [case for case in sound if not case.outside(scope)])
                for backend, scope in zip(self._backends, self._scopes, strict=True)
            ]
            upcoming = _next_few(cases)  # while the workers run
            for case in few:
                yield (rows := self._rows(case, sent_cases, supply))
                for monitor, result in zip(self._monitors, rows.results, strict=True):
                    if reason := monitor.reason_to_stop(result):
                        raise BackendFailsEverything(reason)
        supply.write()

    def _may_be_in_a_scope(self, entry: Entry) -> bool:
        return not all(scope.first_unlisted(entry.ops, entry.dtypes) for scope in self._scopes)

    def _is_in_a_scope(self, case: PreparedCase | UnbuiltCase) -> bool:
        return isinstance(case, UnbuiltCase) or not all(map(case.outside, self._scopes))

    def _rows(
        self, case: PreparedCase | UnbuiltCase, sent_cases: list[SentCases], supply: CaseSource
    ) -> CaseRows:
        if isinstance(case, UnbuiltCase):
            return CaseRows(
                case.kept, [own_fault(case.kept, one.label, case.error) for one in self.backends], []
            )
        results, tensors = [], dict[str, TensorRow]()
        for judge, sent, scope, backend in zip(
            self._judges, sent_cases, self._scopes, self.backends, strict=True
        ):
            if what := case.outside(scope):  # Another backend of the run has it in its scope.
                results.append(
                    Result(case.without_answer(), backend.label, Verdict.UNSUPPORTED, f"out of scope: {what}")
                )
                continue
            results.append(judge.result_for(case, sent.take(), supply.memory, tensors))
            if results[-1].verdict is Verdict.UNSTABLE:
                sent.distrust()
        supply.keep(case)
        kept = max((result.case for result in results), key=lambda one: one.packed_expected is not None)
        return CaseRows(kept, results, list(tensors.values()), case.row.cost)


def _with_kernel_store(spec: BackendSpec, cache: Cache | None) -> BackendSpec:
    """Lets our JIT keep its machine code. Another Python may be another machine's, and lack the folder."""
    if cache is None or spec.name != "jit" or "python" in dict(spec.options):
        return spec
    return replace(spec, options=(*spec.options, ("cache", str(cache.folder / f"{cache.name()}.kernels"))))


def _next_few(cases: Iterator[PreparedCase | UnbuiltCase]) -> list[PreparedCase | UnbuiltCase]:
    few, size = [], 0
    for case in cases:
        few.append(case)
        size += len(case.order.query) if isinstance(case, PreparedCase) else 0
        if len(few) == _MOST_CASES or size > _MOST_BYTES:
            break
    return few


def described(backend: Backend, scope: Scope | None = None) -> RunBackend:
    info = backend.info
    where = plain_platform(info.platform), dict(info.packages), info.cpu
    return RunBackend(
        str(backend.spec),
        info.name,
        info.version,
        *where,
        info.float32,
        info.setup,
        info.display_name,
        str(scope or ""),
    )
