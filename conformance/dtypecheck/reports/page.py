"""Writes the HTML page.

Its script draws every view from one block of JSON, and reads another for the examples.
"""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Sequence
from typing import TextIO

from markupsafe import Markup

from ..diffs.changes import ReleaseChange
from ..judging.verdicts import Verdict
from ..support.text import listed
from .columns import Column, conclusion, notes
from .page_data import PageData
from .rendering import asset, render
from .rulings import stale_message
from .states import IN_GRAPHS, WORDINGS, NoVerdict, fails

_SCRIPTS = (
    "dom",
    "address",
    "search",
    "values",
    "examples",
    "findings",
    "changes",
    "panel",
    "matrix",
    "main",
)


def write_page(columns: Sequence[Column], file: TextIO) -> None:
    data = PageData(columns)
    script = "\n".join(asset(f"{name}.js") for name in _SCRIPTS)
    page = render(
        "page.html.j2",
        sides=columns,
        conclusion=conclusion(columns),
        notes=[*notes(columns), *filter(None, [data.differences.note])],
        changes=list(ReleaseChange) if data.upgrades else [],
        baseline=columns[0].assessment.baseline,
        dtypes=data.dtypes,
        verdicts=list(Verdict),
        failing=list(filter(fails, Verdict)),
        seen=[verdict for verdict in Verdict if any(column.tally.verdicts[verdict] for column in columns)],
        gaps=list(NoVerdict),
        wordings=WORDINGS,
        in_graphs=IN_GRAPHS,
        fails=fails,
        stale_message=stale_message,
        listed=listed,
        style=asset("shared.css") + asset("page.css"),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        overview=_embedded_json(data.overview),
        examples=_embedded_json(data.examples()),
    )
    file.writelines(page)


def _embedded_json(value: object) -> Markup:
    """Writes JSON in ASCII with no `<`, so that nothing in it can end its element."""
    return Markup(json.dumps(value, separators=(",", ":")).replace("<", "\\u003c"))
