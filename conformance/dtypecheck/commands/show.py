from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..support.errors import UsageError
from .presentation import Presentation
from .selection_options import SelectionOptions


def command(
    *,
    path: Annotated[Path, Argument(metavar="RUN", help="A run file.")],
    backend: Annotated[
        list[str] | None,
        Option("-b", "--backend", metavar="BACKEND", help="Only this backend of the run. Repeatable."),
    ] = None,
    asked: SelectionOptions,
    presentation: Presentation,
) -> None:
    """Summarise a run file or a part of it, with the exit status of that run. An id may be a finding's."""
    from ..runs import open_run
    from ..runs.filtering import FilteredRun, labels_named
    from ..runs.lookup import finding_in, is_finding_id

    presentation.check(path, asked.ids_from)
    with open_run(path) as run:
        if wanted := next(filter(is_finding_id, asked.ids or ()), None):
            if len(asked.ids or ()) > 1:
                raise UsageError(f"{wanted} is a finding, which is shown alone; give no other id beside it.")
            results = finding_in(run, wanted).results
            asked = replace(asked, ids=[result.id for result in results])
            verdicts = sorted({result.verdict.value for result in results})
            presentation = replace(presentation, verdicts=verdicts, everything=True, verbose=True)
            backend = [results[0].backend]
        labels = labels_named(run, backend or ())
        selection, ids = asked.within(run)
        if ids is None and not backend:
            return presentation.present(run)
        if ids == []:
            raise UsageError(f"No case of {path} is in the selection.")
        with FilteredRun(run, labels, selection, ids) as part:
            presentation.present(part, remark="" if ids is None else f" of {len(run):,}")
