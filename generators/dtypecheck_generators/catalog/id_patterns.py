"""A pattern stands for ids: `Pow-{13|15}/T={int32|int64}/edges` for exactly four, and `*` for any text."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterator

_CHOICE = re.compile(r"\{([^{}]*)\}")


def size_of(pattern: str) -> int:
    return math.prod(choice.count("|") + 1 for choice in _CHOICE.findall(pattern))


def is_well_formed(pattern: str) -> bool:
    return bool(pattern) and not re.search("[{|}]", _CHOICE.sub("", pattern))


def expand(pattern: str) -> Iterator[str]:
    return map("".join, itertools.product(*(part.split("|") for part in _CHOICE.split(pattern))))


def matches(pattern: str, case_id: str) -> bool:
    return any(
        wildcard_matches(text, case_id) if "*" in text else text == case_id for text in expand(pattern)
    )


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
