"""Prints text that is made of bold headings with indented lines below them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import typer

from ..support.text import printable


class Line(NamedTuple):
    text: str
    level: int = 0  # A heading has level 0.
    is_command: bool = False

    @property
    def indented(self) -> str:
        return "  " * self.level + self.text


def styled_lines(lines: Iterable[Line], width: int | None) -> Iterator[str]:
    """Cuts each line at `width`, except for a command, which has to be whole to be of use."""
    for line in lines:
        yield typer.style(printable(line.indented, None if line.is_command else width), bold=line.level == 0)


def print_lines(lines: Iterable[Line], width: int | None) -> None:
    for text in styled_lines(lines, width):
        typer.echo(text)
