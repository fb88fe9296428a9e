"""Writes a folder to publish: a page that ranks the columns by score, and each one's report and badge."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TextIO

from ..runs.scores import Credit
from .columns import Column
from .page import write_page
from .rendering import asset, render

_LONGEST_FILE_NAME = 60
_WINDOWS_DEVICES = "con|prn|aux|nul|com[0-9]|lpt[0-9]"
_COLOURS = ((0.9, "#2b7d4f"), (0.6, "#5c7f1d"), (0.3, "#9a6a00"), (0, "#b3202c"))  # by the least score


@dataclass(frozen=True)
class Placing:
    rank: int  # Equal scores share one.
    column: Column
    file_name: str

    @property
    def report(self) -> str:
        return f"reports/{self.file_name}.html"

    @property
    def badge(self) -> str:
        return f"badges/{self.file_name}.svg"


def scoreboard_files(columns: Sequence[Column], folder: Path) -> dict[Path, Callable[[TextIO], None]]:
    """Returns each file of the scoreboard, with the function that writes it."""
    placings = _placings(columns)
    files: dict[Path, Callable[[TextIO], None]] = {}
    for placing in placings:
        files[folder / placing.report] = partial(write_page, [placing.column])
        files[folder / placing.badge] = partial(_write_badge, placing.column)
    files[folder / "scores.json"] = partial(_write_json, placings)
    files[folder / "index.html"] = partial(_write_index, placings)
    return files


def _placings(columns: Sequence[Column]) -> list[Placing]:
    keys, placings = [column.score.rank_key for column in columns], list[Placing]()
    for column in columns:
        rank = 1 + sum(key < column.score.rank_key for key in keys)
        placings.append(Placing(rank, column, _file_name(column, [one.file_name for one in placings])))
    return sorted(placings, key=lambda placing: placing.rank)


def _file_name(column: Column, taken: Sequence[str]) -> str:
    """The name leaves out `@latest`, so that a badge's address reads as the runtime's name."""
    words = re.findall("[a-z0-9]+", column.name.lower().replace("@latest", ""))
    stem = "-".join(words)[-_LONGEST_FILE_NAME:].lstrip("-")
    if re.fullmatch(f"|{_WINDOWS_DEVICES}", stem):
        stem = f"backend-{stem}".rstrip("-")
    names = (stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 2)))
    return next(name for name in names if name not in taken)


def _write_index(placings: Sequence[Placing], file: TextIO) -> None:
    abouts = [placing.column.run.about for placing in placings]
    suites = {(about.packages.get("dtypecheck"), about.edition) for about in abouts}
    page = render(
        "scoreboard.html.j2",
        placings=placings,
        Credit=Credit,
        has_several_suites=len(suites) > 1,
        style=asset("shared.css") + asset("scoreboard.css"),
    )
    file.writelines(page)


def _write_json(placings: Sequence[Placing], file: TextIO) -> None:
    rows = [
        {
            "rank": one.rank,
            "name": one.column.name,
            "version": one.column.backend.version,
            "platform": one.column.backend.platform,
            "started": one.column.run.about.started,
            "edition": one.column.run.about.edition,
            "score": one.column.score.as_json(),
            "report": one.report,
            "badge": one.badge,
        }
        for one in placings
    ]
    json.dump(rows, file, indent=1)


def _write_badge(column: Column, file: TextIO) -> None:
    score = column.score
    credits = [Credit.RIGHT, Credit.WRONG, *([Credit.NOT_ASKED] if score.shares[Credit.NOT_ASKED] else [])]
    said = [*(f"{score.percent(credit)} {credit}" for credit in credits), column.backend.caveat]
    colour = next(colour for least, colour in _COLOURS if score.shares[Credit.RIGHT] >= least)
    value = ", ".join(filter(None, said))
    file.writelines(render("badge.svg.j2", label="dtypecheck", value=value, colour=colour))
