"""Keeps a failing standard stream from stopping a command, so that its files and its status survive."""

from __future__ import annotations

import errno
import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

from .errors import UsageError

_READER_LEFT = (errno.EPIPE, errno.EINVAL)  # as `head` does; the second is how Windows says it


class _FailSafeFile(io.FileIO):
    """Notes its first failure, and drops what comes after."""

    failure: OSError | None = None

    def write(self, data: Any, /) -> int:
        if self.failure is None:
            try:
                return super().write(data)
            except OSError as error:
                self.failure = error
        return len(data)


@contextmanager
def fail_safe_streams() -> Iterator[None]:
    # Otherwise the next file to be opened takes the number of a closed stream, and gets what is printed.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    with ExitStack() as stack:
        if sys.stdout is sys.__stdout__:
            stack.enter_context(redirect_stdout(stack.enter_context(_fail_safe(sys.stdout, 1))))
        if sys.stderr is sys.__stderr__:
            stack.enter_context(redirect_stderr(stack.enter_context(_fail_safe(sys.stderr, 2))))
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")  # a cp1252 console, or a lone surrogate
        yield


def output_failure() -> OSError | None:
    return getattr(getattr(getattr(sys.stdout, "buffer", None), "raw", None), "failure", None)


def check_output() -> None:
    """Raises if something that was printed is lost. A reader that left has what it wanted."""
    sys.stdout.flush()
    if (error := output_failure()) and error.errno not in _READER_LEFT:
        raise UsageError(f"Cannot write to standard output: {error.strerror}.")


@contextmanager
def _fail_safe(stream: TextIO | None, descriptor: int) -> Iterator[TextIO]:
    if stream and stream.isatty():  # a console of Windows is not written as a file is
        yield stream
        return
    buffer = io.BufferedWriter(_FailSafeFile(descriptor, "w", closefd=False))
    wrapper = io.TextIOWrapper(buffer, stream.encoding if stream else "utf-8", line_buffering=descriptor == 2)
    try:
        yield wrapper
    finally:
        wrapper.flush()
