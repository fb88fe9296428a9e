"""A progress bar, on terminals only."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(noun: str = "cases") -> Iterator[Callable[[int, float], None]]:
    """Gives a function to call with the number of cases done and the share of the work that they are."""
    if not sys.stderr.isatty():
        yield lambda cases, share: None
        return
    from rich import progress
    from rich.console import Console

    columns = (progress.BarColumn(), progress.TaskProgressColumn(), "{task.fields[cases]:,} " + noun)
    console = Console(stderr=True)
    with progress.Progress(*columns, progress.TimeElapsedColumn(), console=console, transient=True) as bar:
        task = bar.add_task("", total=1.0, cases=0)
        yield lambda cases, share: bar.update(task, completed=share, cases=cases)
