"""Writes a run file so that it opens whenever the writer stops, and never replaces a finished run early."""

from __future__ import annotations

import dataclasses
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from ..support.errors import UsageError
from ..support.files import check_writable, replacing
from . import database
from .columns import case_columns, result_columns
from .packing import TensorRow
from .reader import open_run
from .records import CaseRows, RunMetadata

_SECONDS_BETWEEN_COMMITS = 1.0


class RunFilePaths:
    """Says where a run is written: at `path`, or beside it while `path` holds a finished run."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.holds_finished_run = _is_finished(self.path)
        self.working = self.path
        if self.holds_finished_run:
            self.working = self.path.with_name(f"{self.path.name}.partial")
        self.is_begun = _has_content(self.working)
        if self.is_begun:
            _is_finished(self.working)  # This refuses what is no run file.


@contextmanager
def locked_for_writing(path: Path) -> Iterator[RunFilePaths]:
    """Admits one writer at a time. The system releases the lock of a process that is killed."""
    from filelock import FileLock, Timeout

    if path.is_dir():
        raise UsageError(f"{path} is a folder; give the name of a run file to write.")
    path = path.resolve() if path.is_symlink() else path
    check_writable(path)
    marker = path.with_name(f".{path.name}.lock")
    lock = FileLock(marker, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise UsageError(
            f"Another dtypecheck is writing {path}; wait for it, or give another file."
        ) from None
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from error
    try:
        yield RunFilePaths(path)
    finally:
        with suppress(OSError):  # Windows removes it on release.
            marker.unlink()
        lock.release()


def _has_content(path: Path) -> bool:
    return path.exists() and (not path.is_file() or path.stat().st_size > 0)


def _is_finished(path: Path) -> bool:
    if not _has_content(path):
        return False
    try:
        with open_run(path) as run:
            return run.about.complete
    except UsageError as error:
        raise UsageError(f"Refusing to overwrite {path}: {error}") from error


class RunWriter:
    """Commits whole cases about once a second. The run is incomplete until `finish`."""

    def __init__(self, paths: RunFilePaths, about: RunMetadata, *, resume: bool = False) -> None:
        self._paths, self._about = paths, about
        self._waiting: list[CaseRows] = []
        self._last_commit = time.monotonic()
        with self._writing():
            if not resume:
                _create(paths.working, about)
            self._connection = database.connect(paths.working, writable=True)
            # A resumed file of format 2 has the same tables, but gets rows that only format 3 may have.
            if database.format_of(self._connection) == 2:
                self._connection.execute(f"PRAGMA user_version = {database.FORMAT}")

    def add(self, cases: Iterable[CaseRows]) -> None:
        self._waiting += cases
        if len(self._waiting) >= 2000 or time.monotonic() - self._last_commit > _SECONDS_BETWEEN_COMMITS:
            self.commit()

    def add_tensors(self, tensors: Iterable[TensorRow]) -> None:
        with self._writing(), self._connection:
            self._insert_tensors(tensors)

    def commit(self) -> None:
        waiting, self._waiting = self._waiting, []
        with self._writing(), self._connection as connection:
            for case, results, tensors, _ in waiting:
                row = connection.execute(
                    "INSERT INTO cases VALUES (NULL,?,?,?,?,?,?,?,?,?)", case_columns(case)
                )
                connection.executemany(
                    "INSERT INTO results VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?)",
                    [(row.lastrowid, *result_columns(one, backend)) for backend, one in enumerate(results)],
                )
                self._insert_tensors(tensors)
        self._last_commit = time.monotonic()

    def note(self, **facts: Any) -> None:
        """Changes these fields of `RunMetadata`."""
        self.commit()
        self._about = dataclasses.replace(self._about, **facts)
        with self._writing(), self._connection:
            self._connection.execute("UPDATE about SET json = ?", (self._about.to_json(),))

    def finish(self) -> None:
        self.note(complete=True, stopped="")
        with self._writing():
            self._connection.close()
            if self._paths.working != self._paths.path:
                self._paths.working.replace(self._paths.path)

    def close(self) -> None:
        """Keeps what has been judged, if there is room for it."""
        with closing(self._connection), suppress(UsageError):
            if self._waiting:
                self.commit()

    def _insert_tensors(self, tensors: Iterable[TensorRow]) -> None:
        self._connection.executemany("INSERT OR IGNORE INTO tensors VALUES (?,?,?,?)", tensors)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, OSError) as error:
            why = error.strerror if isinstance(error, OSError) else error
            path = self._paths.working
            kept = "; what it holds is kept, and --resume continues it" if path.exists() else ""
            raise UsageError(f"Cannot write the run file {path} ({why}){kept}.") from error


def _create(path: Path, about: RunMetadata) -> None:
    """Makes the file in one step, so that there is never a run file without its tables."""
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f"PRAGMA application_id = {database.APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {database.FORMAT}")
        for table in database.TABLES:
            connection.execute(table)
        with connection:
            connection.execute("INSERT INTO about VALUES (?)", (about.to_json(),))
        content = connection.serialize()
    database.journal_of(path).unlink(missing_ok=True)
    with replacing(path) as file:
        file.write_bytes(content)
