"""`Backend` stands for a runtime or a rewriter under test, however it is reached."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Self

from dtypecheck_reference.errors import TooLarge
from dtypecheck_reference.graphs.packaging import ExternalData
from dtypecheck_reference.tensors import Value

from ..support.errors import UsageError
from ..support.limits import checked
from .folders.program import Program
from .folders.returned import ReturnedOutputs
from .outcomes import Outcome, RewriterInfo
from .requests import BackendInfo, Driver, PlacedNode, Request, Runs
from .rewriting.driver import RewriterDriver
from .saved import SavedModel
from .spec import BackendSpec
from .weights import WeightDelivery
from .workers.driver import Session, WorkerDriver
from .workers.starting import WorkerStarter

_DEFAULT_MEMORY_MB = 4096


class Backend:
    """Runs models on one runtime or rewriter.

    A runtime's misbehaviour is an `Outcome`, never an exception. One thread may use it at a time.
    """

    def __init__(self, spec: BackendSpec | str, *, timeout: float = 30) -> None:
        self.spec = BackendSpec.parse(spec) if isinstance(spec, str) else spec
        self.saved: SavedModel | None = None  # Whenever it is given this model, it loads it from its file.
        self.requests = 0
        self._memory_limit = int(dict(self.spec.options).get("memory", _DEFAULT_MEMORY_MB)) * 2**20
        self._worker = WorkerDriver(
            self.spec, checked("timeout", timeout), WorkerStarter(self.spec, self._memory_limit)
        )
        self._skipped: Sequence[str] = ()
        self._weights = WeightDelivery()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @cached_property
    def _driver(self) -> Driver:
        if self.spec.name == "program":
            return Program(dict(self.spec.options), self.timeout, self._memory_limit)
        if not self.takes_new_models:
            return ReturnedOutputs(dict(self.spec.options))
        return RewriterDriver(self._worker) if self._worker.info.rewriter else self._worker

    @property
    def timeout(self) -> float:
        """Gives the seconds that one answer may take. A new value holds from the next worker on."""
        return self._worker.timeout

    @timeout.setter
    def timeout(self, seconds: float) -> None:
        self._worker.timeout = seconds

    @property
    def info(self) -> BackendInfo:
        return self._driver.info

    @property
    def rewriter(self) -> RewriterInfo | None:
        """A backend that runs models has none."""
        return self.info.rewriter

    @property
    def takes_new_models(self) -> bool:
        """This is false for outputs that were made elsewhere, which answer only what was exported."""
        return self.spec.name != "outputs"

    @property
    def names_a_provider(self) -> bool:
        return "provider" in (self.spec.runtime.options or {}) and "provider" in dict(self.spec.options)

    @property
    def worker(self) -> WorkerDriver | None:
        """Gives the worker, if the backend has one that runs models."""
        return self._worker if self._driver is self._worker else None

    @property
    def processes_started(self) -> int:
        return self._driver.processes_started

    def execute(self, model: bytes, feeds: Mapping[str, Value], *, optimize: bool = True) -> Outcome:
        return self.execute_runs(model, [feeds], optimize=optimize)

    def execute_runs(
        self,
        model: bytes,
        runs: Runs,
        *,
        optimize: bool = True,
        threads: int = 1,
        case_id: str = "",
        external: ExternalData | None = None,
    ) -> Outcome:
        """Does the runs in one session. The outputs of each follow those of the one before."""
        self.requests += 1
        saved = self.saved if self.saved and self.saved.holds(model) else None
        request = Request(model, runs, optimize, threads, self._skipped, saved, case_id, external=external)
        return self._weights.answer(request, self._driver)

    def placement(self, model: bytes) -> tuple[PlacedNode, ...] | None:
        """Says which provider runs each node, if a backend that `names_a_provider` loads the model."""
        saved = self.saved if self.saved and self.saved.holds(model) else None
        with suppress(TooLarge):
            for form in self._weights.forms(Request(model, (), saved=saved), self._worker):
                if (nodes := self._worker.placement(form)) is not None:
                    return nodes
        return None

    def load(self, model: bytes) -> Session | RepeatedRequest:
        """Keeps a model loaded for many runs, where the backend can."""
        if self.rewriter:
            raise UsageError(f"{self.spec} rewrites models, and this needs a backend that runs them.")
        request = Request(model, ())
        return self.worker.session(request) if self.worker else RepeatedRequest(self._driver, request)

    @contextmanager
    def skipping(self, passes: Sequence[str]) -> Iterator[None]:
        """Has the optimiser leave out some of `info.passes` meanwhile."""
        self._skipped = passes
        try:
            yield
        finally:
            self._skipped = ()

    def sibling(self) -> Backend:
        """Gives the same runtime in a worker of its own. It draws on this one's spares, so close it first."""
        other = Backend(self.spec, timeout=self.timeout)
        other._worker = WorkerDriver(self.spec, self.timeout, self._worker.starter, owns_starter=False)
        return other

    def restart(self) -> None:
        """Sends the next request to a fresh worker."""
        self._worker.restart()

    def close(self) -> None:
        self._worker.close()
        self._weights.close()
        if isinstance(driver := vars(self).get("_driver"), RewriterDriver):
            driver.close()


class RepeatedRequest:
    """Stands for a session of a program, which keeps nothing loaded."""

    def __init__(self, driver: Driver, request: Request) -> None:
        self._driver, self._request = driver, request

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        return None

    def run(self, feeds: Mapping[str, Value]) -> Outcome:
        return self._driver.answer(self._request._replace(runs=[feeds]))
