"""Keeps the tail of what a worker prints, and finds the line that best says why it died."""

from __future__ import annotations

import sys
import threading
from typing import Any

from ...worker.frames import END_OF_OUTPUT, START_OF_OUTPUT

_KEPT_BYTES = 2**14  # room for a sanitizer's report
_WAIT_SECONDS = 0.5
_SECONDS_BETWEEN_READS = 0.05
_PYTHON_CRASH_HEADINGS = ("Fatal Python error: ", "Windows fatal exception: ")


class PrintedOutput:
    """Reads the stream in a thread of its own, since a worker that prints much would otherwise block."""

    def __init__(self, stream: Any, is_shown: bool = False) -> None:
        self._tail, self._is_shown = b"", is_shown
        self._is_whole, self._is_wanted = threading.Event(), threading.Event()
        threading.Thread(target=self._drain, args=(stream,), daemon=True).start()

    def clear(self) -> None:
        self._tail = b""
        self._is_whole.clear()
        self._is_wanted.clear()

    def text(self, *, wait: bool) -> str:
        """Returns what was printed. With `wait`, it waits for the end of the stream or the worker's mark."""
        self._is_wanted.set()
        self._is_whole.wait(_WAIT_SECONDS if wait else _WAIT_SECONDS / 50)
        return self._tail.replace(END_OF_OUTPUT, b"").decode(errors="replace").strip()

    def _drain(self, stream: Any) -> None:
        with stream:
            while chunk := stream.raw.read(2**16):
                if self._is_shown:
                    shown = chunk.replace(START_OF_OUTPUT, b"").replace(END_OF_OUTPUT, b"")
                    print(shown.decode(errors="replace"), end="", file=sys.stderr, flush=True)
                self._tail = (self._tail + chunk).rpartition(START_OF_OUTPUT)[2][-_KEPT_BYTES:]
                if END_OF_OUTPUT in self._tail:
                    self._is_whole.set()
                if not chunk.replace(START_OF_OUTPUT, b""):  # A quiet worker would wake us for every model.
                    self._is_wanted.wait(_SECONDS_BETWEEN_READS)
        self._is_whole.set()


def final_message(output: str) -> str:
    """Returns a sanitizer's summary, or else the runtime's last line."""
    for heading in _PYTHON_CRASH_HEADINGS:
        output = output.partition(heading)[0]
    lines = [line.strip() for line in output.splitlines() if line.strip() and not line.startswith("wine:")]
    summaries = [line for line in lines if line.startswith("SUMMARY: ") and "Sanitizer" in line]
    return (summaries or lines or [""])[-1][:200]
