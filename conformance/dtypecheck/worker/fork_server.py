"""Makes a copy of this process for each worker that the host asks for. It is used on Linux only."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import socket

_DESCRIPTORS = 5  # They are the shared memory, the three standard streams, and a pipe for reports.


def fork_workers() -> None:
    """Returns only in a copy, whose standard streams are then those that the host sent."""
    if len(os.listdir("/proc/self/task")) > 1:  # noqa: PTH208 (pathlib is slow to import)
        os._exit(0)  # A copy would lack the runtime's other threads.
    channel = socket.socket(fileno=os.dup(0))
    woken, waker = socket.socketpair()
    waker.setblocking(False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(waker.fileno())
    reports: dict[int, int] = {}  # Each copy's process id leads to its pipe for reports.
    channel.sendall(b"!")
    while True:
        if woken in select.select([woken, channel], [], [])[0]:
            woken.recv(4096)
            _report_ends(reports)
            continue
        group, descriptors, _, _ = socket.recv_fds(channel, 32, _DESCRIPTORS)
        if not group:
            os._exit(0)
        memory, *streams, report = descriptors
        pid = os.fork()
        if pid == 0:
            break
        os.setpgid(pid, int(group))
        reports[pid] = report
        os.write(report, b"%d %d\n" % (pid, memory))
        for descriptor in (memory, *streams):
            os.close(descriptor)
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for connection in (channel, woken, waker):
        connection.close()
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
    for descriptor in (*streams, report, *reports.values()):
        os.close(descriptor)


def _report_ends(reports: dict[int, int]) -> None:
    for pid in list(reports):
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            with contextlib.suppress(OSError):
                os.write(reports[pid], b"%d\n" % os.waitstatus_to_exitcode(status))
            os.close(reports.pop(pid))
