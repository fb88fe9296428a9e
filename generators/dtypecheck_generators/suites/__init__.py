"""A suite is a module with the functions of `Suite`. A case's id is `[suite/]group/types/variant`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Protocol

from ..cases import Plan
from .selection import Selection


class Suite(Protocol):
    def groups(self, selection: Selection) -> Iterable[str]:
        """The parts that may hold selected cases, without the suite's name."""

    def selected(self, group: str, selection: Selection) -> Iterator[Plan]:
        """The group's cases, with at least those that the selection asks for. The caller filters them."""

    def plans(self, group: str, types: str) -> Iterator[Plan]:
        """Every case whose id has these two parts."""
