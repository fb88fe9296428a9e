"""Writes many case ids as few patterns."""

from __future__ import annotations

import re
from collections.abc import Iterable

_SEPARATOR = re.compile(r"([/,=+]|-(?=\d+(?:/|$)))")


def condense(ids: Iterable[str]) -> list[str]:
    """Returns patterns that expand to exactly these ids. Those that differ in one word only are joined."""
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
