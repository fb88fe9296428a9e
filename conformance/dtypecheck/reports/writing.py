"""Writes the reports that are asked for."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TextIO

from ..baselines import load_baseline
from ..baselines.assessment import Assessment
from ..runs import Run
from ..support.errors import UsageError
from ..support.files import FilePath, check_distinct, writing_text
from .columns import Column, columns_of
from .job_summary import write_markdown
from .junit import write_junit
from .page import write_page
from .scoreboard import scoreboard_files
from .support_matrix import write_matrix_csv, write_matrix_markdown


def report(
    runs: Sequence[Run],
    page: FilePath | None = None,
    *,
    markdown: FilePath | None = None,
    junit: FilePath | None = None,
    matrix_markdown: FilePath | None = None,
    matrix_csv: FilePath | None = None,
    scoreboard: FilePath | None = None,
    baseline: FilePath | None = None,
    strict: bool = False,
) -> None:
    """Writes each that has a path: the runs' HTML page, Markdown summary, JUnit XML and support matrix.

    `scoreboard` is a folder, for a page that ranks the backends.
    """
    asked: list[tuple[FilePath | None, Callable[[Sequence[Column], TextIO], None]]]
    asked = [(markdown, write_markdown), (junit, write_junit), (page, write_page)]
    asked += [(matrix_markdown, write_matrix_markdown), (matrix_csv, write_matrix_csv)]
    writers = [(Path(path), write) for path, write in asked if path is not None]
    if not runs or (not writers and scoreboard is None):
        raise UsageError("A report needs at least one run and one file to write.")
    known = None if baseline is None else load_baseline(baseline)
    columns = columns_of([Assessment(run, known, strict) for run in runs])
    files: list[tuple[Path, Callable[[TextIO], None]]]
    files = [(path, partial(write, columns)) for path, write in writers]
    if scoreboard is not None:
        files += scoreboard_files(columns, Path(scoreboard)).items()
    check_distinct([path for path, _ in files], [*(run.path for run in runs), known.path if known else None])
    for path, _ in files:
        _refuse_run_file(path)
    for path, write in files:
        with _without_garbage_collection(), writing_text(path) as file:
            write(file)


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Pauses the garbage collector, which would spend a third of the time on objects that stay in use."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _refuse_run_file(path: Path) -> None:
    """Refuses to overwrite a database, as `report --junit *.db` would do to the first run."""
    try:
        if path.is_file():
            with path.open("rb") as file:
                if file.read(6) == b"SQLite":
                    raise UsageError(f"{path} is a run file or another database, and would be overwritten.")
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from error
