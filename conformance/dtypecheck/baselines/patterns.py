"""Many case ids in few lines: `Pow-{13|15}/T={int32|int64}/edges` stands for exactly four."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable, Iterator

_CHOICE = re.compile(r"\{([^{}]*)\}")
_SEPARATOR = re.compile(r"([/,=+]|-(?=\d+(?:/|$)))")


def size_of(pattern: str) -> int:
    return math.prod(choice.count("|") + 1 for choice in _CHOICE.findall(pattern))


def is_well_formed(pattern: str) -> bool:
    return bool(pattern) and not re.search("[{|}]", _CHOICE.sub("", pattern))


def expand(pattern: str) -> Iterator[str]:
    return map("".join, itertools.product(*(part.split("|") for part in _CHOICE.split(pattern))))


def wildcard_matches(pattern: str, text: str) -> bool:
    """`*` stands for any text. Takes linear time, whatever the pattern."""
    first, *middle, last = pattern.split("*")
    if not text.startswith(first):
        return False
    position = len(first)
    for part in middle:
        if (position := text.find(part, position)) < 0:
            return False
        position += len(part)
    return text[position:].endswith(last)


def condense(ids: Iterable[str]) -> list[str]:
    """Patterns that expand to exactly these ids. Those that differ in one word only are joined."""
    by_separators: dict[tuple[str, ...], list[tuple[frozenset[str], ...]]] = {}
    for case_id in set(ids):
        parts = _SEPARATOR.split(case_id)
        by_separators.setdefault(tuple(parts[1::2]), []).append(
            tuple(frozenset([word]) for word in parts[::2])
        )
    patterns = []
    for separators, rows in by_separators.items():
        # The first word stays apart, so that each line starts with its operator.
        for position in range(len(separators), 0, -1):
            joined: dict[tuple[frozenset[str], ...], set[str]] = {}
            for row in rows:
                joined.setdefault(row[:position] + row[position + 1 :], set()).update(row[position])
            rows = [(*rest[:position], frozenset(words), *rest[position:]) for rest, words in joined.items()]
        for row in rows:
            patterns.append("".join(map(str.__add__, map(_choice, row), (*separators, ""))))
    return sorted(patterns)


def _choice(words: frozenset[str]) -> str:
    text = "|".join(sorted(words, key=lambda word: re.sub(r"\d+", lambda m: m[0].zfill(9), word) + word))
    return text if len(words) == 1 else f"{{{text}}}"
