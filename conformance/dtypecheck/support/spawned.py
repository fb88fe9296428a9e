"""Prepares a spawned process that works for a command."""

from __future__ import annotations

import gc
import multiprocessing
import os
import signal
import threading


def serve_the_parent() -> None:
    for request in (signal.SIGINT, signal.SIGTERM):
        signal.signal(request, lambda *_: None)  # the parent decides what they end
    collect_garbage_less_often()
    gc.freeze()  # What has been imported stays, so neither a collection nor the exit need search it.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def collect_garbage_less_often() -> None:
    """The default threshold of 700 has Python search the short-lived objects of every case."""
    gc.set_threshold(20_000)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
