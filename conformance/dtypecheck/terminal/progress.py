"""Shows progress as a bar on a terminal, and elsewhere as a line now and then."""

from __future__ import annotations

import itertools
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

FIRST_PAUSES, LATER_PAUSE = (10.0, 10.0, 10.0), 30.0  # in seconds


def say(line: str) -> None:
    """Prints above the bar. It takes one write, so that the lines of two threads do not mix."""
    print(f"dtypecheck: {line}\n", end="", file=sys.stderr, flush=True)


@contextmanager
def progress_bar(noun: str = "cases") -> Iterator[Callable[[int, float], None]]:
    """Gives a function to call with the number of cases done and the share of the work that they are."""
    if not sys.stderr.isatty():
        with _progress_lines(noun) as note:
            yield note
        return
    from rich import progress
    from rich.console import Console

    columns = (progress.BarColumn(), progress.TaskProgressColumn(), "{task.fields[cases]:,} " + noun)
    console = Console(stderr=True)
    with progress.Progress(*columns, progress.TimeElapsedColumn(), console=console, transient=True) as bar:
        task = bar.add_task("", total=1.0, cases=0)
        yield lambda cases, share: bar.update(task, completed=share, cases=cases)


@contextmanager
def _progress_lines(noun: str) -> Iterator[Callable[[int, float], None]]:
    """Prints the lines from a thread, so that a log also shows when nothing moves."""
    done, began, ended = (0, 0.0), time.monotonic(), threading.Event()

    def note(cases: int, share: float) -> None:
        nonlocal done
        done = cases, share

    def tell() -> None:
        for pause in itertools.chain(FIRST_PAUSES, itertools.repeat(LATER_PAUSE)):
            if ended.wait(pause):
                return
            seconds = time.monotonic() - began
            say(f"{done[0]:,} {noun}, {done[1]:.0%}, {seconds:.0f} s")

    thread = threading.Thread(target=tell, daemon=True)
    thread.start()
    try:
        yield note
    finally:
        ended.set()
        thread.join()
