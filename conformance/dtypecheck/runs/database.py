"""Defines the tables of a run file, and safely opens one that somebody else may have written."""

from __future__ import annotations

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import zstandard

from ..support.errors import UsageError

FORMAT = 3
APPLICATION_ID = int.from_bytes(b"dtck", "big")
MAX_FIELD_BYTES = 2**26

_FORMAT_1 = (
    "CREATE TABLE about (json TEXT NOT NULL)",
    "CREATE TABLE cases (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, ops TEXT NOT NULL,"
    " dtypes TEXT NOT NULL, suite TEXT NOT NULL, digest TEXT NOT NULL, exact INTEGER NOT NULL,"
    " expected TEXT, reasons TEXT)",
    "CREATE TABLE results (number INTEGER, backend INTEGER, verdict TEXT NOT NULL, detail TEXT NOT NULL,"
    " witness TEXT, only_with_optimizer INTEGER, cause TEXT NOT NULL, constrained INTEGER NOT NULL,"
    " elements INTEGER NOT NULL, outputs TEXT, PRIMARY KEY (number, backend)) WITHOUT ROWID",
    "CREATE TABLE tensors (digest TEXT PRIMARY KEY, dtype TEXT NOT NULL, shape TEXT NOT NULL,"
    " data BLOB NOT NULL)",
)
TABLES = (
    _FORMAT_1[0],
    _FORMAT_1[1].replace("reasons TEXT", "reasons TEXT, edition INTEGER NOT NULL"),
    _FORMAT_1[2].replace(
        "outputs TEXT",
        "outputs TEXT, log TEXT NOT NULL, before TEXT NOT NULL, rewriting INTEGER NOT NULL, blame TEXT",
    ),
    _FORMAT_1[3],
)
_TABLES_OF = {1: _FORMAT_1, 2: TABLES, FORMAT: TABLES}
# These are read in place of the columns that an older file lacks. The file itself is never changed.
COLUMN_DEFAULTS: dict[int, dict[str, str]] = {
    1: {"edition": "1", "log": "''", "before": "''", "rewriting": "0", "blame": "NULL"},
    2: {},
    FORMAT: {},
}

_SQLITE = b"SQLite format 3\0"
_DAMAGE = (
    sqlite3.Error,
    zlib.error,
    zstandard.ZstdError,
    ValueError,
    TypeError,
    LookupError,
    ArithmeticError,
    RecursionError,
)


def uri_of(path: Path, mode: str = "ro") -> str:
    # A UNC path's host must not be read as the URI's.
    return "file://" + path.resolve().as_uri().removeprefix("file:").replace("///", "/", 1) + f"?mode={mode}"


def is_database(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(len(_SQLITE)) == _SQLITE
    except (OSError, ValueError):
        return False


def connect(path: Path, *, writable: bool = False) -> sqlite3.Connection:
    """Opens an existing run file, or says what the file is instead."""
    _check_header(path)
    # The journal of a killed writer has to be played back, which needs the right to write.
    mode = "rw" if writable or journal_of(path).exists() else "ro"
    with reading(path):
        connection = sqlite3.connect(uri_of(path, mode), uri=True, timeout=60)
        try:
            connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 2 * MAX_FIELD_BYTES)
            connection.execute("PRAGMA trusted_schema = OFF")
            connection.execute("PRAGMA cell_size_check = ON")
            # Anything but our own tables could be a view or a trigger that never ends.
            schema = connection.execute("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL").fetchall()
            version = format_of(connection)
            if sorted(sql for (sql,) in schema) != sorted(_TABLES_OF.get(version, ["none"])):
                raise ValueError(f"its tables are not those of format {version}")
        except BaseException:
            connection.close()
            raise
    return connection


def format_of(connection: sqlite3.Connection) -> int:
    return connection.execute("PRAGMA user_version").fetchone()[0]


def journal_of(path: Path) -> Path:
    return path.with_name(f"{path.name}-journal")


@contextmanager
def reading(*paths: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        names = " or ".join(map(str, dict.fromkeys(paths)))
        raise UsageError(f"The run file {names} is damaged: {str(error).rstrip('.')[:200]}.") from error


def _check_header(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise UsageError(f"{path} is {'a folder' if path.is_dir() else 'a device or pipe'}, not a run file.")
    try:
        with path.open("rb") as file:
            header = file.read(100)
    except OSError as error:
        raise UsageError(f"Cannot read the run file {path}: {error.strerror}.") from error
    if not header:
        raise UsageError(f"{path} is empty, not a run file.")
    if header.startswith(b"version https://git-lfs"):
        raise UsageError(f"{path} is a Git LFS pointer, not a run file; fetch it with 'git lfs pull'.")
    if header.startswith((b"PK\3\4", b"\x1f\x8b")):
        raise UsageError(f"{path} is an archive, not a run file; unpack it first.")
    if not header.startswith(_SQLITE) or int.from_bytes(header[68:72], "big") != APPLICATION_ID:
        raise UsageError(f"{path} is not a run file; 'dtypecheck run -o FILE' writes one.")
    if (version := int.from_bytes(header[60:64], "big")) > FORMAT:
        raise UsageError(
            f"{path} is a run file of format {version}, newer than this dtypecheck reads; upgrade it."
        )
