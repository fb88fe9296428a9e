"""Finds the backends, cases and seed with which an earlier run's failures or findings are tried again."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING

from ..judging.conclusions import Conclusion
from ..support.errors import UsageError
from ..terminal.ending import conclude
from .presentation import Presentation
from .selection_options import SelectionOptions
from .trust import is_built_in, trusted_backend

if TYPE_CHECKING:
    from dtypecheck_generators import Selection

    from ..runs import Run
    from ..runs.lookup import FindingExample


def with_findings_as_cases(
    backends: list[str] | None, asked: SelectionOptions, seed: int | None, path: Path | None
) -> tuple[list[str] | None, SelectionOptions, int | None]:
    """Replaces each finding's id by its cases, from that run or else from the last one."""
    from ..runs import open_run
    from ..runs.lookup import example_of, finding_in, is_finding_id

    if not (names := list(filter(is_finding_id, asked.ids or ()))):
        return backends, asked, seed
    if path:
        with open_run(path) as run:
            examples = [example_of(finding_in(run, name), run) for name in names]
    else:
        examples = [last_example(name, next(iter(backends or ()), None), "--failed-in") for name in names]
        backends = backends or list(dict.fromkeys(one.backend for one in examples))
    ids = [one for one in asked.ids or () if one not in names] + [x for one in examples for x in one.cases]
    return backends, dataclasses.replace(asked, ids=ids), examples[0].seed if seed is None else seed


def last_example(finding: str, backend: str | None, option: str) -> FindingExample:
    """`option` is the one with which the command would take a run file instead."""
    from ..runs.lookup import remembered

    example, folder = remembered(finding, option)
    if backend is None and folder != Path.cwd() and not is_built_in(example.backend):
        raise UsageError(
            f"The finding {finding} is from a run in {folder}, on its backend {example.backend};"
            " go to that folder, or give the backend with -b."
        )
    return example


def rerun_of(
    path: Path,
    backends: list[str] | None,
    asked: SelectionOptions,
    seed: int | None,
    presentation: Presentation,
) -> tuple[list[str], Selection, int]:
    """What was given wins over what the run has. Ends the command if there is nothing to try."""
    from ..runs import open_run

    with open_run(path) as run:
        selection, ids = asked.within(run)
        wanted = set(run.ids() if ids is None else ids)
        failed = [pair for pair in _failed(run, backends or [], presentation) if pair[0] in wanted]
        if not failed and not run.about.complete:
            raise UsageError(f"{path} broke off before any selected case failed; --resume finishes a run.")
    if not failed:
        conclude(Conclusion([f"no selected case failed in {path}, so nothing was run or written"]))
    labels = {label for _, label in failed}
    return (
        backends or [trusted_backend(one.label, path) for one in run.backends if one.label in labels],
        dataclasses.replace(selection, ids=tuple(sorted(case_id for case_id, _ in failed))),
        run.about.seed if seed is None else seed,
    )


def _failed(run: Run, backends: list[str], presentation: Presentation) -> list[tuple[str, str]]:
    """Lists the failures' ids and backends.

    Only backends like one of `backends` count, if the run has such.
    """
    from .. import api
    from ..baselines.entries import backend_key

    baseline = presentation.baseline if presentation.baseline and presentation.baseline.exists() else None
    assessment = api.assess(run, baseline, strict=presentation.strict)
    failed = [(result.id, result.backend) for result in assessment.failures()]
    failed += [(case_id, label) for (label, _), ids in assessment.stale.items() for case_id in ids]
    keys = set(map(backend_key, backends))
    alike = {one.label for one in run.backends if backend_key(one.label) in keys}
    return [(case_id, label) for case_id, label in failed if label in alike or not alike]
