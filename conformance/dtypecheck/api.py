"""These functions do what the commands do. `dtypecheck` exports them; see docs/python.md."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from .baselines import Baseline, load_baseline
from .runs import Run, open_run
from .support.defaults import DEFAULT_BACKENDS, DEFAULT_TIMEOUT
from .support.files import FilePath
from .support.limits import checked

if TYPE_CHECKING:
    from dtypecheck_generators import Selection

    from .baselines.assessment import Assessment
    from .diffs import Diff


def run(
    output: FilePath,
    backends: Sequence[str] = DEFAULT_BACKENDS,
    selection: Selection | None = None,
    *,
    seed: int = 0,
    jobs: int | None = 1,
    timeout: float = DEFAULT_TIMEOUT,
    resume: bool = False,
    cache: bool = True,
    blame: bool = True,
    interpret_all: bool = False,
    progress: Callable[[int, float], None] = lambda cases, share: None,
) -> Run:
    """Judges the selected cases on each backend, and returns the run file `output`, open.

    More than one job (None: one per core) spawns processes, so a script needs its `__main__` guard.
    Without `blame` no failure is narrowed down, so the verdicts come sooner and the findings are rougher.
    `progress` is told the number of cases judged and the share of the work that is done.
    """
    from dtypecheck_generators import Selection

    from .runner.session import make_run
    from .runner.switches import Switches

    labels = [backends] if isinstance(backends, str) else backends
    seed, jobs = checked("seed", seed), None if jobs is None else checked("jobs", jobs)
    timeout = checked("timeout", timeout)
    switches = Switches(resume, cache, blame, interpret_all)
    made = make_run(Path(output), labels, selection or Selection(), seed, jobs, timeout, switches, progress)
    return open_run(made.path)


def assess(run: Run, baseline: FilePath | None = None, *, strict: bool = False) -> Assessment:
    """Tells whether the run fails, and through which results."""
    from .baselines.assessment import Assessment

    return Assessment(run, None if baseline is None else load_baseline(baseline), strict)


def update_baseline(run: Run, baseline: FilePath, *, strict: bool = False) -> None:
    """Makes or edits the file so that the run passes with it."""
    from .baselines import updating

    path = Path(baseline)
    known = load_baseline(path) if path.exists() else Baseline(path, seed=run.about.seed)
    updating.update_baseline(run, known, strict)


def diff(
    runs: Sequence[Run],
    *,
    accept: FilePath | None = None,
    all_pairs: bool = False,
    baseline: FilePath | None = None,
    regressions: bool = False,
) -> Diff:
    """Finds every divergence between the runs, or between the backends of a single one."""
    from .diffs import compare_runs, load_accepted

    accepted = None if accept is None else load_accepted(accept)
    known = None if baseline is None else load_baseline(baseline)
    return compare_runs(runs, accepted, all_pairs, known, regressions)


def merge(shards: Sequence[FilePath], output: FilePath) -> Run:
    """Joins all the shards of a run, and returns the run file `output`, open."""
    from .runs.merging import merge_runs

    with contextlib.ExitStack() as stack:
        merge_runs([stack.enter_context(open_run(path)) for path in shards], Path(output))
    return open_run(output)


def export(
    folder: FilePath, selection: Selection | None = None, *, seed: int = 0, answers: bool = True
) -> int:
    """Writes each selected case as an ONNX test folder under `folder`, and returns their number.

    Without `answers` it is for a run elsewhere, which the backend `outputs,folder=FOLDER` then judges.
    """
    from dtypecheck_generators import Selection

    from .runner.exporting import export_cases
    from .runner.exporting_questions import export_questions

    return (export_cases if answers else export_questions)(Path(folder), selection or Selection(), seed)
