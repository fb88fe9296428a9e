"""Puts requests to a worker, which is replaced when it dies or hangs."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from dtypecheck_reference.tensors import Value

from ...support.errors import UsageError
from ...worker.frames import PHASES, Header, Payload, frame_parts
from ...worker.wire import has_maps
from ..outcomes import Outcome, Phase, Status
from ..requests import BackendInfo, PlacedNode, Request
from ..spec import BackendSpec
from .external import answer_from_files
from .process import WorkerLost, WorkerProcess
from .queries import described
from .replies import outcome_from, without_surrogates
from .start_reply import info_from
from .starting import WorkerStarter

_NO_MAPS = Outcome(Status.UNCARRIED, "load", message="The worker carries no maps.")
_ONE_SHOT = 0  # This is the session number of a model that is run once.
_RELEASE_ONE_SHOT = frame_parts({"op": "release", "session": _ONE_SHOT})


class WorkerDriver:
    def __init__(
        self, spec: BackendSpec, timeout: float, starter: WorkerStarter, owns_starter: bool = True
    ) -> None:
        self.starter, self._spec, self.timeout = starter, spec, timeout
        self._owns_starter = owns_starter
        self.processes_started = 0
        self.carries_maps = False
        self._info: BackendInfo | None = None
        self._process: WorkerProcess | None = None
        self._close_process: Callable[[], object] = lambda: None
        self._session_numbers = itertools.count(_ONE_SHOT + 1)

    @property
    def info(self) -> BackendInfo:
        if self._info is None:
            self.live_process()
        assert self._info is not None
        return self._info

    @property
    def is_alive(self) -> bool:
        """This is false if the next request goes to a fresh worker."""
        return self._process is not None and not self._process.has_ended()

    def answer(self, request: Request) -> Outcome:
        if request.external and self.info.loads_files:
            return answer_from_files(request, self.answer)
        if len(request.runs) == 1 and request.threads == 1:
            return self._in_one_round_trip(request)
        outputs: tuple[Value, ...] = ()
        with self.session(request) as session:
            for number, feeds in enumerate(request.runs):
                outcome = session.run(feeds)
                if outcome.status is not Status.RAN:
                    return replace(outcome, run=number)
                outputs += outcome.outputs
            released = session.release()
        return replace(outcome, outputs=outputs) if released.status is Status.RAN else released

    def session(self, request: Request) -> Session:
        return Session(self, next(self._session_numbers), request)

    def rewrite(self, model: bytes, skipped: Sequence[str]) -> Outcome:
        """Has the worker rewrite the model. The outcome's one output holds the bytes of the new model."""
        try:
            process = self.live_process()
        except WorkerLost as lost:
            return lost.outcome("rewrite")
        frame = frame_parts({"op": "rewrite", "skip": list(skipped)}, _holding(model))
        return _exchange(process, frame, ("run",))

    def placement(self, request: Request) -> tuple[PlacedNode, ...] | None:
        """Loads the model to learn which provider runs each node, if the runtime says that."""
        header = {**_how_to_load(_ONE_SHOT, request), "op": "place"}
        try:
            process = self.live_process()
            process.expect_weights(request.weights)
            process.send(frame_parts(header, _holding(request.model)))
            nodes = process.receive()[0].get("nodes")
        except WorkerLost:
            return None
        return None if nodes is None else tuple(PlacedNode(*map(without_surrogates, one)) for one in nodes)

    def live_process(self) -> WorkerProcess:
        """Returns a working process, and starts one if need be.

        A backend that has never started is bad usage; one that fails to start again has crashed.
        """
        if (process := self._process) is not None:
            if not (process.has_leaked or process.has_ended()):
                return process
            if process.has_ended() and not process.is_closed:
                raise process.loss()  # Dying between two requests is a failure too.
        self.restart()
        try:
            return self._start()
        except BaseException as error:
            self.close()
            if isinstance(error, WorkerLost) and self._info is None:
                raise UsageError(
                    f"The backend {self._spec} cannot start: {_one_line(error.clause)}."
                ) from None
            raise

    def restart(self) -> None:
        self._process = None
        self._close_process()

    def close(self) -> None:
        self.restart()
        if self._owns_starter:  # Only the process that forked a worker can wait for its end.
            self.starter.close()

    def _start(self) -> WorkerProcess:
        self.processes_started += 1
        start = self.starter.take(self.timeout)
        self._process, self._close_process = start.worker, weakref.finalize(self, start.worker.close)
        self._info, self.carries_maps = info_from(start.reply, self._spec), start.reply.get("maps") is True
        return start.worker

    def _in_one_round_trip(self, request: Request) -> Outcome:
        try:
            process = self.live_process()
        except WorkerLost as lost:
            return lost.outcome("load")
        if not self.carries_maps and has_maps(request.model):
            return _NO_MAPS
        process.expect_weights(request.weights)
        if process.shared is None:
            frames = _load_frame(_ONE_SHOT, request) + _run_frame(process, _ONE_SHOT, request.runs[0])
            return _exchange(process, frames + _RELEASE_ONE_SHOT, PHASES)
        payload = _holding(request.model)
        header = {"op": "execute", "model_size": len(request.model), **_how_to_load(_ONE_SHOT, request)}
        header["feeds"] = described(request.runs[0], payload)
        outcome = _exchange(process, process.frame_with(header, payload), ("run",))
        return replace(outcome, phase=process.phase) if process.is_closed else outcome


class Session:
    """Keeps a model loaded. It is loaded at the first run, and again after its worker was replaced."""

    def __init__(self, driver: WorkerDriver, number: int, request: Request) -> None:
        self._driver, self._number, self._request = driver, number, request
        self._loaded_in: WorkerProcess | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.release()

    def run(self, feeds: Mapping[str, Value]) -> Outcome:
        try:
            process = self._driver.live_process()
        except WorkerLost as lost:
            return lost.outcome("load")
        process.expect_weights(self._request.weights)
        if process is not self._loaded_in:
            if not self._driver.carries_maps and has_maps(self._request.model):
                return _NO_MAPS
            loaded = _exchange(process, _load_frame(self._number, self._request), ("load",))
            if loaded.status is not Status.RAN:
                return loaded
            self._loaded_in = process
        return _exchange(process, _run_frame(process, self._number, feeds), ("run",))

    def release(self) -> Outcome:
        process, self._loaded_in = self._loaded_in, None
        if process is None or process.has_ended():
            return Outcome(Status.RAN)
        return _exchange(process, frame_parts({"op": "release", "session": self._number}), ("release",))


def _holding(model: bytes) -> Payload:
    payload = Payload()
    payload.add(model)
    return payload


def _how_to_load(session: int, request: Request) -> Header:
    header: Header = {"session": session, "optimize": request.optimize, "threads": request.threads}
    if request.skipped:
        header["skip"] = list(request.skipped)
    if request.saved:
        header["file"] = {**request.saved.description(), "needed": bool(request.weights)}
    return header


def _load_frame(session: int, request: Request) -> list[Any]:
    return frame_parts({"op": "load", **_how_to_load(session, request)}, _holding(request.model))


def _run_frame(process: WorkerProcess, session: int, feeds: Mapping[str, Value]) -> list[Any]:
    payload = Payload()
    return process.frame_with({"op": "run", "session": session, "feeds": described(feeds, payload)}, payload)


def _exchange(process: WorkerProcess, frames: list[Any], phases: tuple[Phase, ...]) -> Outcome:
    """Sends frames and reads a reply for each phase.

    The first that fails decides, unless the worker then dies.
    """
    outcome = Outcome(Status.RAN)
    phase = phases[0]
    try:
        process.send(frames)
        for phase in phases:
            reply, payload = process.receive()
            if outcome.status is Status.RAN and (phase == "run" or reply.get("status") != "ok"):
                outcome = outcome_from(process, reply, payload, phase)
    except WorkerLost as lost:
        return lost.outcome(phase)
    except BaseException:
        process.close()  # Replies are still on their way, and must not be taken for the next case's.
        raise
    return outcome


def _one_line(message: str) -> str:
    words = " ".join(without_surrogates(message).split())
    return words[:400].rstrip(".")
