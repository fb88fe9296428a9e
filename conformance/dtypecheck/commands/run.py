from __future__ import annotations

import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, echo

from ..runner.switches import DEFAULT_SWITCHES, Switches
from ..support.defaults import DEFAULT_BACKENDS, DEFAULT_TIMEOUT
from ..support.errors import UsageError
from ..support.files import check_distinct
from ..support.text import printable
from ..terminal.progress import progress_bar
from . import options
from .presentation import Presentation
from .rerunning import rerun_of, with_findings_as_cases
from .selection_options import SelectionOptions

if TYPE_CHECKING:
    from dtypecheck_generators import Selection

    from ..backends.scope import Scope
    from ..runs import Result, RunMetadata

_A_DAY = 86_400


def command(
    *,
    backend: options.Backends = None,
    asked: SelectionOptions,
    failed_in: Annotated[
        Path | None,
        Option("--failed-in", metavar="RUN", help="Only what failed there; by default on its backends."),
    ] = None,
    seed: options.SeedOrNone = None,
    jobs: options.Jobs = None,
    timeout: options.Timeout = DEFAULT_TIMEOUT,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="RUN", help="Keep the run in this file.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Finish the run in RUN, if there is one.")] = False,
    no_cache: Annotated[
        bool, Option("--no-cache", help="Neither read nor write the cache of cases.")
    ] = False,
    no_blame: Annotated[
        bool, Option("--no-blame", help="Do not narrow failures down: the same verdicts, sooner.")
    ] = False,
    interpret_all: Annotated[
        bool,
        Option("--interpret-all", help="Run the interpreter on every case, so that `diff` tests it too."),
    ] = False,
    supports: options.Supports = None,
    debug: Annotated[
        bool, Option("--debug", help="Let the backend's prints and its breakpoint() reach the terminal.")
    ] = False,
    presentation: Presentation,
) -> None:
    """Judge backends on generated cases, or on those of a finding."""
    from ..backends.scope import Scope

    if resume and output is None:
        raise UsageError("--resume needs the run file: give it with -o.")
    check_distinct([output], [asked.ids_from, failed_in])
    presentation.check(asked.ids_from, failed_in)
    backend, asked, seed = with_findings_as_cases(backend, asked, seed, failed_in)
    if failed_in:
        backend, selection, seed = rerun_of(failed_in, backend, asked, seed, presentation)
    else:
        selection = asked.selection()
    switches = Switches(resume, not no_cache, not no_blame, interpret_all)
    if debug:  # Only one worker can have the keyboard, and each experiment would stop at a breakpoint again.
        switches, jobs, timeout = switches._replace(debug=True, cache=False, blame=False), 1, _A_DAY
    judge(
        backend, selection, seed or 0, jobs, presentation, output, timeout, switches, Scope.of(supports or ())
    )


def judge(
    backend: list[str] | None,
    selection: Selection,
    seed: int,
    jobs: int | None,
    presentation: Presentation,
    output: Path | None,
    timeout: float = DEFAULT_TIMEOUT,
    switches: Switches = DEFAULT_SWITCHES,
    scope: Scope | None = None,
) -> None:
    from ..baselines.entries import check_updatable
    from ..runner.session import make_run
    from ..runs import open_run
    from ..runs.lookup import failing_findings, remember

    presentation.check(output)
    if presentation.update_baseline:
        check_updatable(backend or ())
    on_result = _finding_announcer(presentation)
    with ExitStack() as stack:
        path = output or Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix="dtypecheck-")), "run.db"
        )
        try:
            with nullcontext(lambda cases, share: None) if switches.debug else progress_bar() as progress:
                labels = backend or DEFAULT_BACKENDS
                made = make_run(
                    path, labels, selection, seed, jobs, timeout, switches, progress, on_result, scope
                )
        except KeyboardInterrupt:
            hint = (
                "the same command with --resume finishes the run" if output else "-o would have kept the run"
            )
            print(f"dtypecheck: interrupted; {hint}.", file=sys.stderr)
            raise
        run, remark = stack.enter_context(open_run(made.path)), ""
        if made.was_finished:
            echo(printable(f"Nothing was run: {path} holds a finished run, begun at {run.about.started}.\n"))
            remark = " of an earlier run (nothing was run now)"
        if findings := failing_findings(run):
            remember(findings, run)
        presentation.present(run, is_kept=output is not None, remark=remark)


def _finding_announcer(presentation: Presentation) -> Callable[[Result, RunMetadata], None]:
    from ..baselines import load_baseline
    from ..terminal.live_findings import LiveFindings

    if presentation.update_baseline:  # The baseline will know every finding.
        return lambda result, about: None
    baseline = load_baseline(presentation.baseline) if presentation.baseline else None
    return LiveFindings(baseline, presentation.strict).note
