"""Holds one worker process: its streams, its limits of time and memory, and how it ended."""

from __future__ import annotations

import contextlib
import mmap
import os
import subprocess
import sys
import tempfile
import threading
import time
from typing import IO, Any, cast

from ...worker.frames import (
    GREETING,
    PHASES,
    SHARED_BYTES,
    BadFrame,
    Header,
    Payload,
    SharedBuffers,
    frame_parts,
    map_shared,
    read_frame,
)
from ..exits import WINDOWS_CTRL_C, describe_exit
from ..launch import Launch
from ..outcomes import Outcome, Phase, Status
from ..process_groups import ProcessGroup
from .debugging import debugger_input
from .forking import ForkedProcess, ForkServer
from .output import PrintedOutput, final_message

MEMORY_PER_BYTE = 8  # A runtime may take this much more for each byte of its largest model or input.
_TICK = 0.05
_TICKS_PER_LEAK_CHECK = 40
_TICKS_PER_RARE_CHECK = 8
_START_TIMEOUT = 300.0  # emulators import slowly
_LONGEST_GREETING = 2000
_MOST_KEPT = 36 * 2**20  # bytes of a shared payload: more than a sweep's, which needs the pages again at once
_MOST_KEPT_OF_A_BATCH = 2**21  # A larger one is rare.


class WorkerLost(Exception):
    """The worker died, or had to be killed."""

    def __init__(self, status: Status, message: str, log: str = "", exit_code: int | None = None) -> None:
        super().__init__(message)
        self.status, self.log, self.exit_code = status, log, exit_code
        self.clause = message  # This is the message as it reads within a sentence about the backend.

    @classmethod
    def of_worker(cls, status: Status, event: str, log: str = "", exit_code: int | None = None) -> WorkerLost:
        """`event` says what the worker did, and completes a sentence that has it as the subject."""
        lost = cls(status, f"The worker {event}", log, exit_code)
        lost.clause = f"its worker {event}"
        return lost

    def outcome(self, phase: Phase) -> Outcome:
        return Outcome(self.status, phase, message=str(self), log=self.log, exit_code=self.exit_code)


class WorkerProcess:
    def __init__(
        self, launch: Launch, timeout: float, memory_limit: int, forks: ForkServer | None = None
    ) -> None:
        self.is_closed = False
        self.has_leaked = False  # it has leaked enough to be worth replacing between cases
        self._launch, self._timeout, self._memory_limit = launch, timeout, memory_limit
        self._largest_request = self._last_request = 0
        self._patience = 1.0  # The time limit is multiplied by this.
        self._waiting: list[float] | None = None  # seconds left; a new list for each wait
        self._is_ahead = False  # it may be at work, though nobody waits
        self._has_greeted = False
        self._killed_for: tuple[Status, str] | None = None
        self._on_windows = sys.platform == "win32"
        self.shared: SharedBuffers | None = None
        self._start = {**launch.start, "give_up_after": int(min(10 * timeout + 60, 2**24))}
        self._preamble = launch.preamble
        self._scratch = None
        if launch.writes_files:
            self._scratch = tempfile.TemporaryDirectory(prefix="dtypecheck-", ignore_cleanup_errors=True)
            self._start["scratch"] = self._scratch.name
        self._group = ProcessGroup()
        try:
            self._process = self._spawn(forks)
        except OSError:
            self._group.close()
            raise
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)
        self._stop, self._closing = threading.Event(), threading.RLock()
        self.output = PrintedOutput(self._process.stderr, launch.is_debugged)
        self._watchdog = threading.Thread(target=self._watch, daemon=True)
        self._watchdog.start()

    def _spawn(self, forks: ForkServer | None) -> subprocess.Popen[bytes] | ForkedProcess:
        options: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        if self._launch.is_debugged:
            keyboard = self._start["debugger_input"] = debugger_input()
            options["pass_fds"] = [keyboard] if isinstance(keyboard, int) else []
        with contextlib.ExitStack() as stack:
            if self._launch.shares_memory:
                with contextlib.suppress(OSError):  # the pipe can carry everything
                    handle = _shared_handle(stack)
                    self.shared = map_shared(handle)
                    self._start["memory"] = handle
                    options["pass_fds"] = [handle] if isinstance(handle, int) else []
            if forks and self.shared:
                with contextlib.suppress(OSError):  # It can still be started anew.
                    process = forks.fork(self._group, self._start["memory"])
                    self._start["memory"], self._preamble = process.memory_descriptor, b""
                    return process
            return self._group.start(self._launch.command, env=self._launch.environment, **options)

    def greet(self, patience: float = _START_TIMEOUT) -> Header:
        """Returns the worker's answer to the start frame."""
        self._timeout, timeout = max(patience, self._timeout), self._timeout
        self.send([self._preamble])
        name = GREETING.split()[0]
        while name not in (line := self._replies.readline(_LONGEST_GREETING)):  # a launcher may print first
            if not line:
                raise self.loss()
        if not line.rstrip().endswith(GREETING.rstrip()):
            self.close()
            raise WorkerLost.of_worker(Status.CRASHED, "speaks another version of the protocol.")
        self.send(frame_parts(self._start))
        header, _ = self.receive()
        self._timeout, self._has_greeted = timeout, True
        self._largest_request = 0  # The worker's own source is no model, and earns it no memory.
        self._on_windows = str(header.get("platform")).startswith("windows")
        return header

    @property
    def phase(self) -> Phase:
        """Tells what a worker with shared memory was doing when it was lost."""
        assert self.shared is not None
        return PHASES[self.shared.phase[0] % len(PHASES)]

    def expect_weights(self, size: int) -> None:
        """Allows the time and the memory for a model that loads this many bytes from its files."""
        self._largest_request, self._patience = max(self._largest_request, size), patience_for(size)

    def frame_with(self, header: Header, payload: Payload) -> list[Any]:
        self._largest_request, self._last_request = max(self._largest_request, payload.size), payload.size
        return frame_parts(header, payload, self.shared and self.shared.requests)

    def send(self, buffers: list[Any]) -> None:
        self._largest_request = max(self._largest_request, sum(map(len, buffers)))
        self.output.clear()
        self._waiting = [self._timeout * self._patience]
        with contextlib.suppress(OSError):  # it died: the replies that it wrote before tell in which phase
            self._requests.writelines(buffers)
            self._requests.flush()

    def send_ahead(self, buffers: list[Any]) -> None:
        """Sends for a caller that does other work before it reads the replies. The time limit starts then."""
        self.send(buffers)
        self._waiting, self._is_ahead = None, True

    def receive(self) -> tuple[Header, memoryview]:
        most_kept = _MOST_KEPT_OF_A_BATCH if self._is_ahead else _MOST_KEPT
        self._waiting, self._is_ahead = [self._timeout * self._patience], False
        try:
            header, payload = read_frame(self._replies, self.shared and self.shared.replies)
        except (EOFError, OSError):
            raise self.loss() from None
        except (BadFrame, MemoryError) as error:
            self.close()
            raise WorkerLost.of_worker(Status.CRASHED, f"broke the protocol: {error}.") from None
        self._waiting = None
        payload = memoryview(bytearray(payload)) if "shared" in header else payload
        if max(len(payload), self._last_request) > most_kept:
            self._free_shared_pages()
        return header, payload

    def _free_shared_pages(self) -> None:
        self._last_request = 0
        if sys.platform == "linux" and self.shared:
            with contextlib.suppress(OSError):
                cast(mmap.mmap, self.shared.phase.obj).madvise(mmap.MADV_REMOVE, mmap.PAGESIZE)

    def ends_with_its_input(self) -> bool:
        with contextlib.suppress(OSError):
            self._requests.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(self._timeout)
        return self.has_ended()

    def has_ended(self) -> bool:
        return self.is_closed or self._killed_for is not None or self._process.poll() is not None

    def close(self) -> None:
        with self._closing:  # The thread that greets a spare may be closing it too.
            if not self.is_closed:
                self.is_closed = True
                self._end()

    def _end(self) -> None:
        self._stop.set()
        self._kill()
        self._process.wait()
        self._watchdog.join()
        self._group.close()
        if self._scratch:
            self._scratch.cleanup()
        for stream in (self._requests, self._replies):
            with contextlib.suppress(OSError):
                stream.close()

    def _kill(self) -> None:
        self._group.kill()
        self._process.kill()

    def loss(self) -> WorkerLost:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        self.close()
        log, code = self.output.text(wait=True), self._process.wait()
        if self._killed_for:
            return WorkerLost.of_worker(*self._killed_for, log)
        if code == WINDOWS_CTRL_C:  # the whole console got it: no fault of the runtime
            raise KeyboardInterrupt
        ending, words = describe_exit(code, on_windows=self._on_windows), final_message(log)
        return WorkerLost.of_worker(Status.CRASHED, f"{ending}{': ' + words if words else '.'}", log, code)

    def _watch(self) -> None:
        ticks, seen, then = 0, None, time.monotonic()
        while not self._stop.wait(_TICK):
            ticks, waiting, now = ticks + 1, self._waiting, time.monotonic()
            elapsed, then = min(now - then, 10 * _TICK), now  # time that we spent suspended does not count
            limit = self._memory_limit + MEMORY_PER_BYTE * self._largest_request
            is_rare_tick = ticks % _TICKS_PER_RARE_CHECK == 1  # Finding its children reads every process.
            if waiting is not None and waiting is seen:
                waiting[0] -= elapsed
                if self._process.poll() is not None:
                    self._group.kill()  # a child of its may hold the stream open
                elif waiting[0] <= 0:
                    return self._kill_for(
                        Status.TIMED_OUT, f"gave no answer in {self._timeout * self._patience:g} s"
                    )
                elif (self._has_greeted or is_rare_tick) and self._memory(is_rare_tick) > limit:
                    return self._kill_for_memory(limit)
            elif self._is_ahead and is_rare_tick and self._memory() > limit:
                return self._kill_for_memory(limit)
            elif ticks % _TICKS_PER_LEAK_CHECK == 0:
                self.has_leaked = self._memory() > limit // 2
            seen = waiting

    def _kill_for_memory(self, limit: int) -> None:
        self._kill_for(Status.CRASHED, f"took more than {limit // 2**20:,} MB of memory")

    def _kill_for(self, status: Status, reason: str) -> None:
        self._killed_for = status, f"{reason}, and was stopped."
        self._kill()

    def _memory(self, with_children: bool = True) -> int:
        return memory_of(self._process.pid, with_children)


def patience_for(weights: int) -> float:
    """Returns by how much the time limit is multiplied: it holds for each gigabyte of weights."""
    return max(1.0, round(weights / 1e9, 1))


def memory_of(pid: int, with_children: bool = True) -> int:
    """Returns the resident bytes of a process and its children."""
    import psutil

    try:
        process = psutil.Process(pid)
        children = process.children(recursive=True) if with_children else []
        return sum(member.memory_info().rss for member in (process, *children))
    except psutil.Error:
        return 0


def _shared_handle(stack: contextlib.ExitStack) -> int | str:
    """Makes memory with no name in any folder, so that a killed process leaves nothing behind."""
    if sys.platform == "win32":
        return f"dtypecheck-{os.urandom(16).hex()}"
    if sys.platform == "linux" and hasattr(os, "memfd_create"):  # conda's Python lacks it
        descriptor = os.memfd_create("dtypecheck")
        stack.callback(os.close, descriptor)
    else:
        descriptor = stack.enter_context(tempfile.TemporaryFile()).fileno()  # noqa: SIM115
    os.ftruncate(descriptor, SHARED_BYTES)
    return descriptor
