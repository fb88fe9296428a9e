"""Short graphs, with only their final outputs exposed."""

from __future__ import annotations

from collections.abc import Iterator

from ..cases import Plan
from ..selection import Selection


def groups(selection: Selection) -> list[str]:
    return []


def selected(group: str, selection: Selection) -> Iterator[Plan]:
    return iter(())


def plans(group: str, types: str) -> Iterator[Plan]:
    return iter(())
