"""One run from start to end: checks the request, starts the judges and keeps what they find."""

from __future__ import annotations

import dataclasses
import itertools
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from dtypecheck_generators import Selection
from dtypecheck_generators.catalog import EDITION
from dtypecheck_generators.lookup import count_groups, group_costs

from ..backends import Backend, BackendSpec
from ..backends.scope import Scope
from ..judging.health import trivial_model_failure
from ..judging.results import Result, Tally
from ..judging.verdicts import Verdict
from ..runs import RunBackend, RunMetadata, open_run
from ..runs.writer import RunWriter, locked_for_writing
from ..support.errors import UsageError
from ..support.machine import package_versions, platform_name
from .cache import open_cache
from .case_source import Task
from .examiner import BackendFailsEverything, RunRequest
from .pool import JudgedBatch, LocalJudge, SpawnedJudges
from .selecting import require_cases
from .switches import Switches

_MOST_DEFAULT_JOBS = 8


class FinishedRun(NamedTuple):
    path: Path  # a run that stopped early does not take the place of a finished one
    was_finished: bool = False  # there was nothing to resume


def make_run(
    output: Path,
    backends: Sequence[str],
    selection: Selection,
    seed: int,
    jobs: int | None,
    timeout: float,
    switches: Switches,
    progress: Callable[[int, float], None],
    on_result: Callable[[Result, RunMetadata], None] = lambda result, about: None,
    scope: Scope | None = None,
) -> FinishedRun:
    if not backends:
        raise UsageError("A run needs at least one backend.")
    specs = {label: BackendSpec.parse(label) for label in backends}
    require_cases(selection)
    with locked_for_writing(output) as destination:
        earlier, done = None, frozenset[str]()
        tallies = {label: Tally() for label in specs}
        if switches.resume and (destination.is_begun or destination.holds_finished_run):
            with open_run(destination.working if destination.is_begun else destination.path) as run:
                earlier, done, tallies = run.about, frozenset(run.ids()), run.tallies()
        cache = open_cache() if switches.cache else None
        assignment = RunRequest(specs, selection, seed, timeout, done, cache, switches, scope or Scope())
        jobs = _job_count(selection, jobs)
        with (
            suppress(BackendFailsEverything),
            LocalJudge(assignment) if jobs == 1 else SpawnedJudges(assignment, jobs) as judges,
        ):
            costs = group_costs(selection)  # The judges start meanwhile.
            tasks = _tasks(list(costs), jobs)
            about = _about(assignment, judges.backends)
            if earlier and (difference := earlier.difference(about)):
                raise UsageError(f"Cannot resume {output}: it was begun with {difference}.")
            if earlier and not destination.is_begun:
                return FinishedRun(output, was_finished=True)
            with closing(RunWriter(destination, earlier or about, resume=earlier is not None)) as writer:
                cases, ended, shares = len(done), 0, _shares(tasks, costs)
                spent, total = 0, sum(costs.values()) or 1
                for batch in _noting_a_stop(judges.batches(tasks), writer):
                    writer.add(batch.rows)
                    for result in (result for rows in batch.rows for result in rows.results):
                        tallies[result.backend].add(result)
                        on_result(result, about)
                    cases, ended = cases + len(batch.rows), ended + batch.ends_task
                    # Cases that are not asked cost nothing, and count once their task has ended.
                    spent += sum(rows.cost for rows in batch.rows)
                    progress(cases, max(shares[ended], spent / total))
                writer.note(unusable=_unusable(assignment, tallies))
                writer.finish()
            return FinishedRun(output)
        return FinishedRun(destination.working)


def _noting_a_stop(batches: Iterator[JudgedBatch], writer: RunWriter) -> Iterator[JudgedBatch]:
    try:
        yield from batches
    except BackendFailsEverything as reason:
        writer.note(stopped=str(reason))
        raise


def _unusable(assignment: RunRequest, tallies: dict[str, Tally]) -> dict[str, str]:
    """Gives the backends that got nothing right and run no trivial model either, each with its own words."""
    found = {}
    for label, tally in tallies.items():
        # Our own faults say nothing about a backend, and would strike the trivial models too.
        verdicts = tally.verdicts.keys() - {Verdict.SUITE_ERROR}
        if verdicts and verdicts.isdisjoint((Verdict.PASS, Verdict.IMPRECISE)):
            try:
                with Backend(assignment.backends[label], timeout=assignment.timeout) as backend:
                    found[label] = trivial_model_failure(backend)
            except UsageError as error:  # it no longer starts, which must not cost the run
                found[label] = str(error)
    return {label: words for label, words in found.items() if words}


def _job_count(selection: Selection, asked: int | None) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    count = count_groups(selection, min(cores, _MOST_DEFAULT_JOBS))
    return (asked or count) if count else 1


def _tasks(names: Sequence[str], jobs: int) -> list[Task]:
    stride = -(-jobs // (len(names) or 1))  # so that a few large groups still keep every judge busy
    return [Task(name, first, stride) for name in names for first in range(stride)]


def _shares(tasks: Sequence[Task], costs: Mapping[str, int]) -> list[float]:
    """Returns the share of the work that is done once so many tasks have ended."""
    sums = list(itertools.accumulate((costs[task.group] / task.stride for task in tasks), initial=0.0))
    return [done / (sums[-1] or 1) for done in sums]


def _about(assignment: RunRequest, backends: tuple[RunBackend, ...]) -> RunMetadata:
    selection: dict[str, Any] = json.loads(json.dumps(dataclasses.asdict(assignment.selection)))
    started = datetime.now(UTC).isoformat(timespec="seconds")
    facts = platform_name(), package_versions(), backends, selection, assignment.seed, started
    return RunMetadata(*facts, edition=EDITION, blame=assignment.switches.blame)
