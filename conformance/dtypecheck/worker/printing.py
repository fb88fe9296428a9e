"""Catches what native code prints, for runtimes that say only there why they failed."""

from __future__ import annotations

import contextlib
import ctypes
import io
import os
import sys
import tempfile
from typing import Iterator


@contextlib.contextmanager
def captured_output() -> Iterator[io.StringIO]:
    """Yields a buffer that holds both streams' text once the block has ended."""
    said, streams = io.StringIO(), {1: os.dup(1), 2: os.dup(2)}
    with tempfile.TemporaryFile() as log:
        _flush()
        for number in streams:
            os.dup2(log.fileno(), number)
        try:
            yield said
        finally:
            _flush()
            for number, copy in streams.items():
                os.dup2(copy, number)
                os.close(copy)
            log.seek(0)
            said.write(log.read().replace(b"\0", b"").decode(errors="replace"))  # Windows may write UTF-16.


def _flush() -> None:
    sys.stdout.flush()
    ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).fflush(None)
