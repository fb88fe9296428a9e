from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..support.errors import UsageError
from .asking import Asked
from .outcome import Presentation


def command(
    *,
    path: Annotated[Path, Argument(metavar="RUN", help="A run file.")],
    backend: Annotated[
        list[str] | None,
        Option("-b", "--backend", metavar="BACKEND", help="Only this backend of the run. Repeatable."),
    ] = None,
    asked: Asked,
    presentation: Presentation,
) -> None:
    """Summarise a run file, or the selected part of it, with the exit status of that run."""
    from ..runs import open_run
    from ..runs.parts import Part, labels_named

    presentation.check(path, asked.ids_from)
    with open_run(path) as run:
        labels = labels_named(run, backend or ())
        selection, ids = asked.within(run)
        if ids is None and not backend:
            return presentation.present(run)
        if ids == []:
            raise UsageError(f"No case of {path} is in the selection.")
        with Part(run, labels, selection, ids) as part:
            presentation.present(part, remark="" if ids is None else f" of {len(run):,}")
