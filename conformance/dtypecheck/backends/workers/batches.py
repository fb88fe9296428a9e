"""Sends several models in one request, which a worker runs while the caller does something else."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from dtypecheck_reference.graphs.packaging import ExternalData
from dtypecheck_reference.tensors import Value

from ...worker.frames import Payload
from ..outcomes import Outcome, Status
from ..requests import Request
from .driver import WorkerDriver
from .process import WorkerLost, WorkerProcess
from .queries import Query, parts_of
from .replies import outcome_from


class BatchItem(NamedTuple):
    query: Query
    runs: int = 1  # how many the query has
    optimize: bool = True
    external: ExternalData | None = None  # Such a model needs files, so it is sent alone.


class SentBatch:
    """It is sent when it is made. The backend may be asked nothing else until the outcomes are taken."""

    def __init__(self, driver: WorkerDriver, items: Sequence[BatchItem]) -> None:
        items = list(takewhile(lambda item: not item.external, items)) or items[:1]
        self._driver, self._items = driver, items
        self._worker: WorkerProcess | None = None
        self._lost: WorkerLost | None = None
        try:
            worker = driver.live_process()
        except WorkerLost as lost:
            self._lost = lost
            return
        # Any other worker gets one model at a time.
        if worker.shared and driver.carries_maps and not items[0].external:
            payload = Payload()
            payload.add(b"".join(item.query for item in items))
            request = {"op": "batch", "optimize": [item.optimize for item in items]}
            worker.send_ahead(worker.frame_with(request, payload))
            self._worker = worker

    def outcomes(self) -> list[Outcome]:
        """Returns the outcomes of the first few items, and of one at least. They all come from one worker."""
        if self._lost:
            return [self._lost.outcome("load")]
        if self._worker is None:
            query, _, optimize, external = self._items[0]
            model, runs, threads = parts_of(query)
            return [self._driver.answer(Request(model, runs, optimize, threads, external=external))]
        found = []
        try:
            for item in self._items:
                if self._worker.is_closed or (outcome := _received(self._worker, item.runs)) is None:
                    break
                found.append(outcome)
        except BaseException:
            self._worker.close()  # replies are still on their way
            raise
        return found


def _received(worker: WorkerProcess, runs: int) -> Outcome | None:
    """Reads the replies for one item. Returns None if the worker skipped the rest of the batch."""
    outputs: tuple[Value, ...] = ()
    failure = None
    for number in range(runs):
        try:
            reply, payload = worker.receive()
        except WorkerLost as lost:
            return replace(lost.outcome(worker.phase), run=number if worker.phase == "run" else 0)
        if reply.get("status") == "stopped":
            return None
        outcome = outcome_from(worker, reply, payload, "run")
        if outcome.status is not Status.RAN:
            failure = failure or replace(outcome, run=number)
        if reply.get("status") != "ok":  # after a malformed value the worker goes on, as it saw no fault
            break
        outputs += outcome.outputs
    return failure or Outcome(Status.RAN, outputs=outputs)
