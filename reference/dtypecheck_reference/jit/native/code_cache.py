"""Keeps machine code between processes. Code that is damaged or cannot be written is compiled again."""

from __future__ import annotations

import hashlib
import sqlite3
from contextlib import suppress
from functools import cache
from pathlib import Path

_MOST_PAGES = 2**15  # of 4 KB
_SETUP = f"""
    PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; PRAGMA max_page_count = {_MOST_PAGES};
    CREATE TABLE IF NOT EXISTS code (name TEXT PRIMARY KEY, checksum BLOB, content BLOB);
"""


class CodeCache:
    """Several processes may share the file. Each uses it from one thread at a time."""

    def __init__(self, path: Path) -> None:
        self._database = sqlite3.connect(path, timeout=0.2, isolation_level=None, check_same_thread=False)
        try:
            self._database.executescript(_SETUP)
        except sqlite3.Error:
            self._database.close()
            raise

    def read(self, name: str) -> bytes | None:
        with suppress(sqlite3.Error):
            query = "SELECT checksum, content FROM code WHERE name = ?"
            for checksum, content in self._database.execute(query, (name,)).fetchall():
                if isinstance(content, bytes) and checksum == _checksum(name, content):
                    return content
        return None

    def write(self, name: str, content: bytes) -> None:
        with suppress(sqlite3.Error):
            row = name, _checksum(name, content), content
            self._database.execute("INSERT OR REPLACE INTO code VALUES (?, ?, ?)", row)


@cache
def code_cache_at(path: str) -> CodeCache | None:
    with suppress(OSError, sqlite3.OperationalError):  # it is locked, or may not be written
        file = Path(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()  # a cache drops what was used longest ago
        try:
            return CodeCache(file)
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError:  # it is damaged, so the next process starts a new one
            file.unlink()
    return None


def _checksum(name: str, content: bytes) -> bytes:
    return hashlib.blake2b(name.encode() + content, digest_size=16).digest()
