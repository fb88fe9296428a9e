"""Starts a process so that neither it nor its children outlive this one, however this one ends."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
from typing import Any

if sys.platform == "win32":
    import ctypes

    _EXTENDED_LIMITS = 9
    _KILL_ON_CLOSE, _NO_CRASH_DIALOG = 0x2000, 0x400

    class ProcessGroup:
        """This is a job object: Windows ends its processes when the last handle to it closes."""

        def __init__(self) -> None:
            self._kernel = ctypes.WinDLL("kernel32")
            self._kernel.CreateJobObjectW.restype = ctypes.c_void_p
            self._job = ctypes.c_void_p(self._kernel.CreateJobObjectW(None, None))
            limits = (
                ctypes.c_uint32 * 36
            )()  # JOBOBJECT_EXTENDED_LIMIT_INFORMATION; its flags are at byte 16
            limits[4] = _KILL_ON_CLOSE | _NO_CRASH_DIALOG
            self._kernel.SetInformationJobObject(self._job, _EXTENDED_LIMITS, limits, ctypes.sizeof(limits))

        def start(self, command: list[str], **options: Any) -> subprocess.Popen[bytes]:
            # It stays in our console group: Ctrl-C ends it, and that wakes our blocked read.
            process = subprocess.Popen(command, **options)
            handle = ctypes.c_void_p(int(process._handle))  # type: ignore[attr-defined]
            self._kernel.AssignProcessToJobObject(self._job, handle)
            return process

        def kill(self) -> None:
            self._kernel.TerminateJobObject(self._job, 1)

        def close(self) -> None:
            self._kernel.CloseHandle(self._job)

else:

    class ProcessGroup:
        """A shell leads this process group, and kills it when its input, a pipe from us, closes.

        Unlike PR_SET_PDEATHSIG, this reaches through launcher scripts and Wine, and works on macOS.
        """

        def __init__(self) -> None:
            self._guard = subprocess.Popen(
                ["/bin/sh", "-c", "trap '' HUP INT TERM; read line; kill -s KILL 0"],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                process_group=0,
            )
            self.number = self._guard.pid

        def start(self, command: list[str], **options: Any) -> subprocess.Popen[bytes]:
            return subprocess.Popen(command, process_group=self._guard.pid, **options)

        def kill(self) -> None:
            if self._guard.returncode is None:  # until it is reaped, its number cannot be reused
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._guard.pid, signal.SIGKILL)

        def close(self) -> None:
            self._guard.communicate()
