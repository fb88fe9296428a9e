"""Makes fresh workers by copying a process that has imported the runtime, which saves most of a start."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import subprocess
import threading
import weakref
from typing import IO

from ..launch import Launch, python_source
from ..process_groups import ProcessGroup

_IMPORT_TIMEOUT = 300.0


class ForkedProcess:
    """Has the members of `subprocess.Popen` that a worker's host uses."""

    def __init__(self, stdin: IO[bytes], stdout: IO[bytes], stderr: IO[bytes], reports: IO[bytes]) -> None:
        self.stdin, self.stdout, self.stderr = stdin, stdout, stderr
        self.pid, self.memory_descriptor = map(int, reports.readline().split())
        self.returncode: int | None = None
        self._waiter = threading.Thread(target=self._await_end, args=(reports,), daemon=True)
        self._waiter.start()

    def poll(self) -> int | None:
        return self.returncode

    def wait(self, timeout: float | None = None) -> int:
        self._waiter.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired("worker", timeout or 0)
        return self.returncode

    def kill(self) -> None:
        if self.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)

    def _await_end(self, reports: IO[bytes]) -> None:
        with reports:
            self.returncode = int(reports.readline() or -signal.SIGKILL)


class ForkServer:
    """The process loads no model, so each copy is as fresh as a worker that was started anew."""

    def __init__(self, launch: Launch) -> None:
        self._channel, theirs = socket.socketpair()
        group = ProcessGroup()
        with theirs:
            quiet = subprocess.DEVNULL
            process = group.start(
                launch.command, env=launch.environment, stdin=theirs, stdout=quiet, stderr=quiet
            )
        self.close = weakref.finalize(self, _close, self._channel, group, process)
        self._channel.settimeout(_IMPORT_TIMEOUT)
        self._channel.sendall(python_source(launch.start))
        if not self._channel.recv(1):
            raise OSError("The runtime's process cannot be copied.")

    def fork(self, group: ProcessGroup, memory: int) -> ForkedProcess:
        """`memory` is the descriptor of the shared memory. Raises OSError if the server has ended."""
        with contextlib.ExitStack() as ours, contextlib.ExitStack() as theirs:
            streams, sent = list[IO[bytes]](), [memory]
            for mode in ("wb", "rb", "rb", "rb"):
                read, write = os.pipe()
                kept, given = (write, read) if mode == "wb" else (read, write)
                streams.append(ours.enter_context(os.fdopen(kept, mode)))
                theirs.callback(os.close, given)
                sent.append(given)
            socket.send_fds(self._channel, [b"%d" % group.number], sent)
            theirs.close()
            try:
                process = ForkedProcess(*streams)
            except ValueError:
                raise OSError("The process that copies workers has ended.") from None
            ours.pop_all()
            return process


def _close(channel: socket.socket, group: ProcessGroup, process: subprocess.Popen[bytes]) -> None:
    channel.close()
    group.close()
    process.wait()
