"""Reads TOML as people write it, in any letter case, and says clearly what is wrong with it."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from .errors import UsageError
from .files import read_text
from .text import suggestion


def read_toml(path: Path, what: str) -> dict[str, Any]:
    text = read_text(path, what).replace("\r\n", "\n").replace("\r", "\n")
    try:
        return tomllib.loads(text)
    except RecursionError as error:
        raise UsageError(f"The {what} {path} is nested too deeply.") from error
    except ValueError as error:
        # The line is quoted in ASCII, which shows up a curly quote or a no-break space.
        place = re.search(r"at line (\d+), column", str(error))
        line = ": " + ascii(text.split("\n")[int(place[1]) - 1][:100]) if place else ""
        raise UsageError(f"The {what} {path} is not valid TOML: {error}{line}.") from error


def plain_key(key: str) -> str:
    return key.strip().lower().replace("_", "-")


def checked_table(table: object, known: Collection[str], where: str) -> dict[str, Any]:
    """Returns the table with its keys in lower case.

    A mistyped key is an error, since it would do nothing.
    """
    if not isinstance(table, dict):
        raise UsageError(f"{where} must be a table.")
    found: dict[str, Any] = {}
    for key, value in table.items():
        if plain_key(key) not in known:
            raise UsageError(f"{where} has the unknown key {key!r}{suggestion(plain_key(key), known)}")
        if plain_key(key) in found:
            raise UsageError(f"{where} has the key {plain_key(key)!r} twice, in different spellings.")
        found[plain_key(key)] = value
    return found


def texts_at(table: dict[str, Any], key: str, where: str) -> tuple[str, ...]:
    """Returns a list of strings; one string stands for a list of one."""
    value = table.get(key, [])
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise UsageError(f"{where} must give {key!r} as text in quotes.")
    return tuple(item.strip() for item in items)
