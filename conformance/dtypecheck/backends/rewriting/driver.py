"""Asks a rewriter's worker for a model, which the interpreter then runs."""

from __future__ import annotations

from dataclasses import replace

from ...support.nested import flattened
from ..outcomes import Outcome, Status
from ..requests import BackendInfo, Request
from ..workers.driver import WorkerDriver
from .running import outcome_of


class RewriterDriver:
    def __init__(self, worker: WorkerDriver) -> None:
        self._worker = worker

    @property
    def info(self) -> BackendInfo:
        return self._worker.info

    @property
    def processes_started(self) -> int:
        return self._worker.processes_started

    def answer(self, request: Request) -> Outcome:
        assert self.info.rewriter is not None
        reply = self._worker.rewrite(request.model, request.skipped)
        if reply.status is not Status.RAN:
            return replace(reply, phase="rewrite")
        result = b"".join(part.tobytes() for part in flattened(reply.outputs))
        return outcome_of(request.model, result, request.runs, self.info.rewriter)
