"""Reads a file of case ids, one a line."""

from __future__ import annotations

import re
import sys
from pathlib import Path

from .errors import UsageError
from .files import decoded, read_text

_STANDARD_INPUT = Path("-")
_MOST_BYTES = 2**27  # every id that there is, in UTF-16


def name_of(path: Path) -> str:
    return "standard input" if path == _STANDARD_INPUT else str(path)


def read_ids(path: Path) -> dict[str, int]:
    """Returns each id with the number of its first line."""
    text = _piped() if path == _STANDARD_INPUT else read_text(path, "list of ids", _MOST_BYTES)
    found: dict[str, int] = {}
    for number, line in enumerate(re.split(r"\r*\n|\r", text), 1):
        # Joined files have a BOM in the middle, a spreadsheet quotes an id with a comma, and a path has \.
        for word in line.replace("\ufeff", "").partition("#")[0].split():
            found.setdefault(word.strip("\"'").replace("\\", "/"), number)
    if not found:  # which must not select everything
        raise UsageError(f"There is no case id in {name_of(path)}.")
    return found


def _piped() -> str:
    try:
        data = sys.stdin.buffer.read(_MOST_BYTES + 1) if sys.stdin else b""
    except OSError as error:
        raise UsageError(f"Cannot read standard input: {error.strerror}.") from error
    return decoded(data, "on standard input", "list of ids", _MOST_BYTES)
