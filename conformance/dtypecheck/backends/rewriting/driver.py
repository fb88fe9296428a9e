"""Asks a rewriter's worker for a model, which the interpreter then runs."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from google.protobuf.message import DecodeError

from dtypecheck_reference.dtypes import Array
from dtypecheck_reference.mapping import references

from ...support.nested import flattened
from ..outcomes import Outcome, Status
from ..requests import BackendInfo, Request
from ..saved import TemporaryModel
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
        parts, tool = flattened(reply.outputs), self.info.rewriter
        if request.referring and (file := _saved(parts)):
            del reply, parts
            outcome = outcome_of(request.referring, file.referring, request.runs, tool)
            return replace(outcome, rewritten=outcome.rewritten and outcome.rewritten._replace(file=file))
        return outcome_of(request.model, b"".join(part.tobytes() for part in parts), request.runs, tool)


def _saved(parts: Sequence[Array]) -> TemporaryModel | None:
    """Checking and running a model copies it many times, so a large one's weights go to a file first."""
    with suppress(OSError, DecodeError):
        if sum(part.nbytes for part in parts) > references.MOST_INSIDE:
            return TemporaryModel(part.data for part in parts)
    return None
