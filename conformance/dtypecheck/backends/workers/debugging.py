"""Lets a debugger in a worker read the terminal."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import threading


@functools.cache
def debugger_input() -> int | str:
    """Returns what a worker opens as its standard input: a descriptor that it inherits, or a device."""
    if sys.platform == "win32":
        return "CONIN$"
    # A worker has a process group of its own, and would be stopped if it read the terminal itself.
    theirs, ours = os.pipe()

    def relay() -> None:
        with contextlib.suppress(OSError), os.fdopen(ours, "wb", buffering=0) as pipe:
            while typed := os.read(0, 4096):
                pipe.write(typed)

    threading.Thread(target=relay, daemon=True).start()
    return theirs
