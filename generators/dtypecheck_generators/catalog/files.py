"""Reads the catalog's files. Each subject, which is an operator or a group of patterns, has one.

A file is UTF-8 text in a zstd frame. It has a line `# GROUP` before the rows of each group.
"""

from __future__ import annotations

import tomllib
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path

import zstandard

from .ids import group_of, split_suite, subject_of
from .rows import Row, read_row

FOLDER = Path(__file__).with_name("data")
EDITIONS = FOLDER / "editions.toml"
_SUFFIX = ".tsv.zst"
_HEADING = "\n# "

_editions = tomllib.loads(EDITIONS.read_text(encoding="utf-8"))
EDITION: int = _editions["newest"]
RELEASED_EDITION: int = _editions["released"]


@cache
def subjects() -> dict[str, Path]:
    """Lists the patterns, and then the operators."""
    names = (
        f"{kind}/{name}"
        for kind in ("patterns", "operators")
        for name in sorted(path.name.removesuffix(_SUFFIX) for path in (FOLDER / kind).glob(f"*{_SUFFIX}"))
    )
    return {name: path_of(name) for name in names}


def path_of(subject: str) -> Path:
    return FOLDER / f"{subject}{_SUFFIX}"


@lru_cache(maxsize=4)
def texts_of(subject: str) -> dict[str, str]:
    """Returns the lines of each of its groups."""
    path = subjects().get(subject)
    if path is None:
        return {}
    # The catalog has tens of megabytes, so each copy of its text counts.
    text = str(memoryview(zstandard.decompress(path.read_bytes()))[len("# ") : -1], "utf-8")
    return {group: lines for group, _, lines in (one.partition("\n") for one in text.split(_HEADING) if one)}


def text_of(group: str) -> str:
    return texts_of(subject_of(group)).get(group, "")


def rows_of(group: str) -> list[Row]:
    suite = split_suite(group)[0]
    return [read_row(line, suite) for line in text_of(group).splitlines()]


def rows_in(subject: str) -> list[Row]:
    return [row for group in texts_of(subject) for row in rows_of(group)]


def file_content(rows: Iterable[Row]) -> bytes:
    groups: dict[str, list[str]] = {}
    for row in rows:
        groups.setdefault(group_of(row.id), []).append(f"{row.line()}\n")
    text = "".join(f"# {group}\n{''.join(lines)}" for group, lines in groups.items())
    return zstandard.compress(text.encode("utf-8"), 19)


def forget() -> None:
    """Makes the next reading see files that have been written since the last."""
    subjects.cache_clear()
    texts_of.cache_clear()
