"""Asks a rewriter's worker for a model, which the interpreter then runs."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from google.protobuf.message import DecodeError

from dtypecheck_reference.dtypes import Array
from dtypecheck_reference.mapping import references

from ...support.nested import flattened
from ..outcomes import Outcome, Status
from ..requests import BackendInfo, Request
from ..saved import TemporaryModel
from ..workers.driver import WorkerDriver
from .running import outcome_of

_MOST_RECENT = 2  # A model is asked about as it is, and with its inputs as constants.


class _Result(NamedTuple):
    model: bytes
    file: TemporaryModel | None = None  # The model refers to the weights in this.


class RewriterDriver:
    def __init__(self, worker: WorkerDriver) -> None:
        self._worker = worker
        # A short graph is judged by its bounds and by its spread, and a large one is rewritten only once.
        self._recent: dict[Hashable, _Result] = {}

    @property
    def info(self) -> BackendInfo:
        return self._worker.info

    @property
    def processes_started(self) -> int:
        return self._worker.processes_started

    def close(self) -> None:
        """Deletes the files of the results that it keeps."""
        self._recent = {}

    def answer(self, request: Request) -> Outcome:
        assert self.info.rewriter is not None
        key = request.referring, tuple(request.skipped), self.processes_started
        result = self._recent.get(key) if self._worker.is_alive else None
        if result is None:
            reply = self._worker.rewrite(request.model, request.skipped)
            if reply.status is not Status.RAN:
                return replace(reply, phase="rewrite")
            result = _result_of(flattened(reply.outputs), may_refer=bool(request.referring))
            del reply
            if request.referring:
                self._recent = dict([*self._recent.items(), (key, result)][-_MOST_RECENT:])
        outcome = outcome_of(
            request.referring or request.model, result.model, request.runs, self.info.rewriter
        )
        return replace(outcome, rewritten=outcome.rewritten and outcome.rewritten._replace(file=result.file))


def _result_of(parts: Sequence[Array], may_refer: bool) -> _Result:
    """Checking and running a model copies it many times, so a large one's weights go to a file first."""
    with suppress(OSError, DecodeError):
        if may_refer and sum(part.nbytes for part in parts) > references.MOST_INSIDE:
            file = TemporaryModel(part.data for part in parts)
            return _Result(file.referring, file)
    return _Result(b"".join(part.tobytes() for part in parts))
