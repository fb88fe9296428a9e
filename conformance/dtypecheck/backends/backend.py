"""A runtime under test, behind a worker that is replaced when it dies or hangs."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from dtypecheck_reference.tensors import Value

from ..support.errors import UsageError
from ..support.limits import checked
from ..support.nested import flattened
from ..worker.frames import PHASES, Payload, frame_parts
from ..worker.wire import has_maps
from .catalog import COMMON_OPTIONS
from .folders.program import Program
from .folders.returned import Returned
from .launch import how_to_install
from .outcomes import Outcome, Phase, RewriterInfo, Status
from .process import WorkerLost, WorkerProcess
from .queries import described
from .replies import outcome_from, printable
from .rewriting.running import outcome_of
from .saved import SavedModel
from .spares import Starter
from .spec import BackendSpec

_DEFAULT_MEMORY_MB = 4096
_NO_MAPS = Outcome(Status.UNCARRIED, "load", message="The worker carries no maps.")
_ONE_SHOT = 0  # the session number of `execute`
_RELEASE_ONE_SHOT = frame_parts({"op": "release", "session": _ONE_SHOT})


@dataclass(frozen=True)
class BackendInfo:
    """Describes the worker's side, which may be another machine."""

    name: str
    version: str
    platform: str
    packages: dict[str, str]
    picks_kernels_at_load: bool  # as a worker may say; no verdict depends on it
    has_optimizer: bool  # one is on, and can be turned off
    cpu: tuple[str, ...] = ()  # its features
    float32: str = "float32"  # the narrowest type in which it may compute float32
    script: Mapping[str, Any] = field(default_factory=dict)  # how a repro script is to call its adapter


class Backend:
    """A runtime's misbehaviour is an `Outcome`, never an exception. For one thread at a time."""

    def __init__(self, spec: BackendSpec | str, *, timeout: float = 30) -> None:
        self.spec = BackendSpec.parse(spec) if isinstance(spec, str) else spec
        self.timeout = checked("timeout", timeout)
        self.workers_started = self.requests = 0
        self.skipped: Sequence[str] = ()  # the passes that a rewriter is to leave out
        self.case_id = ""  # of the case that is being asked, by which returned outputs are found
        self.saved: SavedModel | None = None  # whenever it is given this model, it loads it from its file
        self._folders: Program | Returned | None = None  # in place of a worker
        self._starter = Starter(self.spec, self._memory_limit)
        self._info: BackendInfo | None = None
        self._rewriter: RewriterInfo | None = None
        self._worker: WorkerProcess | None = None
        self._finalizer: Any = None
        self._carries_maps = False
        self._session_numbers = itertools.count(_ONE_SHOT + 1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @property
    def info(self) -> BackendInfo:
        if self._info is None and self.spec.name in ("program", "outputs"):
            self._use_folders()
        elif self._info is None:
            self._live_worker()
        assert self._info is not None
        return self._info

    @property
    def rewriter(self) -> RewriterInfo | None:
        """None for a backend that runs models."""
        return self._rewriter if self.info else None

    @property
    def runs_in_a_worker(self) -> bool:
        return not (self.rewriter or self._folders)

    def execute(self, model: bytes, feeds: Mapping[str, Value], *, optimize: bool = True) -> Outcome:
        """Loads, runs and releases in one round trip."""
        if self.rewriter:
            return self._rewrite(model, [feeds], self.rewriter)
        if self._folders:
            return self.execute_runs(model, [feeds])
        try:
            worker = self._live_worker()
        except WorkerLost as lost:
            return lost.outcome("load")
        if not self._carries_maps and has_maps(model):
            return _NO_MAPS
        if worker.shared is None:
            requests = self._load_frame(_ONE_SHOT, model, optimize) + _run_frame(worker, _ONE_SHOT, feeds)
            return _exchange(worker, requests + _RELEASE_ONE_SHOT, PHASES)
        payload = Payload()
        payload.add(model)
        request = {"op": "execute", "session": _ONE_SHOT, "optimize": optimize, "model_size": len(model)}
        request |= {"feeds": described(feeds, payload), **self._file_of(model)}
        outcome = _exchange(worker, worker.frame_with(request, payload), ("run",))
        return replace(outcome, phase=PHASES[worker.shared.phase[0] % 3]) if worker.is_closed else outcome

    def execute_runs(
        self, model: bytes, runs: Sequence[Mapping[str, Value]], *, optimize: bool = True, threads: int = 1
    ) -> Outcome:
        """In one session. The outputs of each run follow those of the one before."""
        if self.rewriter:
            return self._rewrite(model, runs, self.rewriter)
        if self._folders:
            self.workers_started += 1  # each model has a process of its own
            if isinstance(self._folders, Program):
                return self._folders.answer(model, runs, self._saved_as(model))
            return self._folders.answer(self.case_id, model, runs)
        if len(runs) == 1 and threads == 1:
            return self.execute(model, runs[0], optimize=optimize)
        outputs: tuple[Value, ...] = ()
        with self.load(model, optimize=optimize, threads=threads) as session:
            for number, feeds in enumerate(runs):
                outcome = session.run(feeds)
                if outcome.status is not Status.RAN:
                    return replace(outcome, run=number)
                outputs += outcome.outputs
            released = session.release()
        return replace(outcome, outputs=outputs) if released.status is Status.RAN else released

    def load(self, model: bytes, *, optimize: bool = True, threads: int = 1) -> Session:
        if self.rewriter:
            raise UsageError(f"{self.spec} rewrites models, and this needs a backend that runs them.")
        return Session(self, next(self._session_numbers), model, optimize, threads)

    def sibling(self) -> Backend:
        """The same runtime in a worker of its own. The two draw on the same spare workers."""
        other = Backend(self.spec, timeout=self.timeout)
        other._starter = self._starter
        return other

    def restart(self) -> None:
        """The next request goes to a fresh worker."""
        if self._worker is not None:
            self._worker = None
            self._finalizer()

    def close(self) -> None:
        self.restart()
        self._starter.close()

    def _saved_as(self, model: bytes) -> SavedModel | None:
        return self.saved if self.saved and self.saved.holds(model) else None

    def _file_of(self, model: bytes) -> dict[str, object]:
        return {"file": saved.description()} if (saved := self._saved_as(model)) else {}

    def _load_frame(self, session: int, model: bytes, optimize: bool, threads: int = 1) -> list[Any]:
        payload = Payload()
        payload.add(model)
        request = {"op": "load", "session": session, "optimize": optimize, "threads": threads}
        return frame_parts(request | self._file_of(model), payload)

    def _rewrite(self, model: bytes, runs: Sequence[Mapping[str, Value]], tool: RewriterInfo) -> Outcome:
        try:
            worker = self._live_worker()
        except WorkerLost as lost:
            return lost.outcome("rewrite")
        payload = Payload()
        payload.add(model)
        reply = _exchange(worker, frame_parts({"op": "rewrite", "skip": [*self.skipped]}, payload), ("run",))
        if reply.status is not Status.RAN:
            return replace(reply, phase="rewrite")
        return outcome_of(model, b"".join(part.tobytes() for part in flattened(reply.outputs)), runs, tool)

    def _use_folders(self) -> None:
        name, options = self.spec.name, dict(self.spec.options)
        is_live = name == "program"
        self._folders = Program(options, self.timeout, self._memory_limit) if is_live else Returned(options)
        version, float32 = options.get("version", "unknown"), options.get("float32", "float32")
        self._info = BackendInfo(name, version, self._folders.platform, {}, False, False, (), float32)

    @property
    def _memory_limit(self) -> int:
        return int(dict(self.spec.options).get("memory", _DEFAULT_MEMORY_MB)) * 2**20

    def _live_worker(self) -> WorkerProcess:
        """A backend that has never started is bad usage; one that fails to start again has crashed."""
        self.requests += 1
        if self._worker is not None and not (self._worker.is_bloated or self._worker.has_ended()):
            return self._worker
        if self._worker is not None and self._worker.has_ended() and not self._worker.is_closed:
            raise self._worker.loss()  # it died between two requests, which is a failure too
        self.restart()
        try:
            return self._start()
        except BaseException as error:
            self.close()
            if isinstance(error, WorkerLost) and self._info is None:
                raise UsageError(f"The backend {self.spec} cannot start: {_as_clause(str(error))}.") from None
            raise

    def _start(self) -> WorkerProcess:
        self.workers_started += 1
        start = self._starter.take(self.timeout)
        worker, reply = start.worker, start.reply
        self._worker, self._finalizer = worker, weakref.finalize(self, worker.close)
        self._rewriter = RewriterInfo.of(reply.get("rewriter"))
        if reply.get("missing") and self.spec.runtime.packages and self.spec.version is None:
            raise WorkerLost(
                Status.CRASHED, f"{reply['missing']} is not installed; {how_to_install(self.spec)}"
            )
        if reply.get("status") != "ok":
            raise WorkerLost(Status.CRASHED, str(reply.get("message")))
        self._carries_maps = reply.get("maps") is True
        packages, cpu = reply.get("packages"), reply.get("cpu")
        float32 = dict(self.spec.options).get("float32") or str(reply.get("float32", "float32"))
        if float32 not in (types := COMMON_OPTIONS["float32"].split("|")):
            raise WorkerLost(
                Status.CRASHED,
                f"it says that it computes float32 in {float32!r}, not one of {', '.join(types)}",
            )
        self._info = BackendInfo(
            self.spec.name,
            str(reply.get("version", "unknown")),
            str(reply.get("platform", "unknown")),
            {name: str(version) for name, version in packages.items()} if isinstance(packages, dict) else {},
            bool(reply.get("picks_kernels_at_load")),
            bool(reply.get("has_optimizer")),
            tuple(map(str, cpu)) if isinstance(cpu, list) else (),
            float32,
            reply.get("script", {}) if self.spec.runtime.adapter else {},
        )
        return worker


class Session:
    """A model that stays loaded. It is loaded at the first run, and again after its worker was replaced."""

    def __init__(self, backend: Backend, number: int, model: bytes, optimize: bool, threads: int) -> None:
        self._backend, self._number, self._model = backend, number, model
        self._load = backend._load_frame(number, model, optimize, threads)
        self._loaded_in: WorkerProcess | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def run(self, feeds: Mapping[str, Value]) -> Outcome:
        if self._backend._folders:  # a program keeps nothing loaded
            return self._backend.execute(self._model, feeds)
        try:
            worker = self._backend._live_worker()
        except WorkerLost as lost:
            return lost.outcome("load")
        if worker is not self._loaded_in:
            if not self._backend._carries_maps and has_maps(self._model):
                return _NO_MAPS
            loaded = _exchange(worker, self._load, ("load",))
            if loaded.status is not Status.RAN:
                return loaded
            self._loaded_in = worker
        return _exchange(worker, _run_frame(worker, self._number, feeds), ("run",))

    def release(self) -> Outcome:
        worker, self._loaded_in = self._loaded_in, None
        if worker is None or worker.has_ended():
            return Outcome(Status.RAN)
        return _exchange(worker, frame_parts({"op": "release", "session": self._number}), ("release",))

    def close(self) -> None:
        self.release()


def _run_frame(worker: WorkerProcess, session: int, feeds: Mapping[str, Value]) -> list[Any]:
    payload = Payload()
    return worker.frame_with({"op": "run", "session": session, "feeds": described(feeds, payload)}, payload)


def _exchange(worker: WorkerProcess, requests: list[Any], phases: tuple[Phase, ...]) -> Outcome:
    """The first phase that fails decides, unless the worker then dies."""
    outcome = Outcome(Status.RAN)
    phase = phases[0]
    try:
        worker.send(requests)
        for phase in phases:
            reply, payload = worker.receive()
            if outcome.status is Status.RAN and (phase == "run" or reply.get("status") != "ok"):
                outcome = outcome_from(worker, reply, payload, phase)
    except WorkerLost as lost:
        return lost.outcome(phase)
    except BaseException:
        worker.close()  # replies are still on their way, and must not be taken for the next case's
        raise
    return outcome


def _as_clause(message: str) -> str:
    return " ".join(printable(message).split())[:400].rstrip(".").replace("The worker", "its worker", 1)
