"""Starts a backend's workers. One that keeps needing new ones gets them by forking, or ahead of time."""

from __future__ import annotations

import sys
import threading
import time
import weakref
from collections import deque
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from ...worker.frames import Header
from ..launch import Launch, launch_for
from ..outcomes import Status
from ..spec import BackendSpec
from .forking import ForkServer
from .process import WorkerLost, WorkerProcess

STARTS_BEFORE_FORKING = 1
RECENT_STARTS = 4
SLOW_START = 0.5  # In seconds. A quicker worker is not worth the memory of a spare.
# There is one spare for each of these shares of the time that the recent starts reach.
# The second one is for a worker that dies at once, so that two can be starting side by side.
BUSY_SHARES = (0.25, 0.5)


class StartingWorker:
    """Holds a worker that is starting, and has been asked nothing."""

    def __init__(self, worker: WorkerProcess) -> None:
        self.worker, self.seconds = worker, 0.0
        self.reply: Header = {}  # The worker's answer to the start frame.

    def greet(self) -> None:
        began = time.monotonic()
        self.reply = self.worker.greet()
        self.seconds = time.monotonic() - began


class SpareWorker(StartingWorker):
    """Greets its worker in a thread."""

    def __init__(self, worker: WorkerProcess) -> None:
        super().__init__(worker)
        self._thread = threading.Thread(target=self._greet_quietly, daemon=True)
        self._thread.start()

    def turns_out_usable(self) -> bool:
        while self._thread.is_alive():
            self._thread.join(0.5)  # The time limit lets Ctrl-C through on Windows.
        return self.reply.get("status") == "ok" and not self.worker.has_ended()

    def _greet_quietly(self) -> None:
        # A worker that is closed meanwhile gives a ValueError, and one that got Ctrl-C an interrupt.
        with suppress(WorkerLost, OSError, ValueError, KeyboardInterrupt):
            self.greet()


class WorkerStarter:
    """Gives out fresh workers. The clock decides when a worker starts, and never what it is asked."""

    def __init__(self, spec: BackendSpec, memory_limit: int) -> None:
        self._spec, self._memory_limit = spec, memory_limit
        self._recent: deque[tuple[float, float]] = deque(maxlen=RECENT_STARTS)  # When, and for how long.
        self._spares: deque[SpareWorker] = deque()
        self._allows_spares = True
        self._starts = 0
        self._forks: ForkServer | None = None
        weakref.finalize(self, _close_all, self._spares)

    @cached_property
    def _launch(self) -> Launch:
        launch = replace(launch_for(self._spec), writes_files=self._spec.runtime.writes_files)
        return replace(launch, shares_memory=False, is_debugged=True) if self._spec.is_debugged else launch

    def take(self, timeout: float) -> StartingWorker:
        """Returns a fresh worker, which the caller has to close."""
        asked_at = time.monotonic()
        start = self._from_spares() or self._start_now(timeout)
        self._recent.append((asked_at, start.seconds))
        with suppress(WorkerLost):
            while len(self._spares) < self._spares_wanted():
                self._spares.append(SpareWorker(self._spawn(timeout)))
        return start

    def close(self) -> None:
        _close_all(self._spares)
        self._recent.clear()
        if self._forks:
            self._forks.close()
        self._forks, self._starts = None, 0

    def _from_spares(self) -> StartingWorker | None:
        """A spare's death is no verdict. It may be that the runtime cannot run so many times at once."""
        if not self._spares:
            return None
        if self._spares[0].turns_out_usable():
            return self._spares.popleft()
        self._allows_spares = False
        _close_all(self._spares)
        return None

    def _start_now(self, timeout: float) -> StartingWorker:
        start = StartingWorker(self._spawn(timeout))
        try:
            start.greet()
        except BaseException:
            start.worker.close()
            raise
        return start

    def _spawn(self, timeout: float) -> WorkerProcess:
        if self._starts == STARTS_BEFORE_FORKING and sys.platform == "linux" and self._launch.shares_memory:
            with suppress(OSError):
                self._forks = ForkServer(self._launch)
        self._starts += 1
        try:
            return WorkerProcess(self._launch, timeout, self._memory_limit, self._forks)
        except OSError as error:
            raise WorkerLost(Status.CRASHED, f"{self._launch.command[0]}: {error.strerror}") from None

    def _spares_wanted(self) -> int:
        durations = [seconds for _, seconds in self._recent]
        if not self._allows_spares or len(durations) < RECENT_STARTS or min(durations) < SLOW_START:
            return 0
        elapsed = time.monotonic() - self._recent[0][0]
        return sum(sum(durations) >= share * elapsed for share in BUSY_SHARES)


def _close_all(spares: deque[SpareWorker]) -> None:
    while spares:
        spares.pop().worker.close()
