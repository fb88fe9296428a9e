"""Prints the last line of a command, and exits with its status."""

from __future__ import annotations

from typing import NoReturn

import typer

from ..judging.conclusions import Conclusion
from ..support.text import printable


def last_line(conclusion: Conclusion) -> str:
    colour = "red" if conclusion.exit_status else "yellow" if conclusion.is_untested else "green"
    return typer.style(printable(f"{conclusion.word}: {conclusion.summary}", 600), fg=colour, bold=True)


def conclude(conclusion: Conclusion) -> NoReturn:
    for complaint in conclusion.complaints:
        typer.echo(printable(f"dtypecheck: {complaint}", 600), err=True)
    typer.echo(last_line(conclusion))
    raise typer.Exit(conclusion.exit_status)
