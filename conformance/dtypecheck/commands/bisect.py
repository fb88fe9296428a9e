from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from ..backends import BackendSpec
from ..judging.conclusions import Conclusion
from ..support.defaults import DEFAULT_TIMEOUT
from ..support.errors import UsageError
from ..support.text import command_line, counted, printable
from . import options

if TYPE_CHECKING:
    from dtypecheck_generators import Case

    from ..backends.installing.bisection import Results


def command(
    case_id: Annotated[str, Argument(metavar="CASE_ID", help="The case to follow through the releases.")],
    backend: options.Backend = "onnxruntime",
    oldest: Annotated[
        str | None, Option("--from", metavar="VERSION", help="Default: the oldest for this Python.")
    ] = None,
    newest: Annotated[str | None, Option("--to", metavar="VERSION", help="Default: the newest.")] = None,
    every: Annotated[bool, Option("--every", help="Try every release, not only those needed.")] = False,
    seed: options.Seed = 0,
    timeout: options.Timeout = DEFAULT_TIMEOUT,
    strict: options.Strict = False,
) -> None:
    """Find the releases in which a case broke or was fixed.

    Exits with 1 if the case fails in the newest release that runs it.
    """
    from dtypecheck_generators import build_case

    from ..backends.installing.bisection import bisect
    from ..backends.installing.environments import releases_between

    spec = BackendSpec.parse(backend)
    if spec.version:
        raise UsageError(f"bisect chooses the releases: give -b {spec.name}, and --from or --to for a range.")
    for version in filter(None, ("latest", oldest, newest)):
        spec.at(version)  # refuses a backend without releases, and what is no version
    case = build_case(case_id, seed)
    releases = releases_between(spec.runtime, oldest, newest)
    typer.echo(f"{counted(len(releases), 'release')} of {spec.name}, {releases[0]} to {releases[-1]}")
    results = bisect(
        len(releases), lambda at: _fails(case, spec.at(releases[at]), timeout, strict), every=every
    )
    ran = sorted(at for at, result in results.items() if result is not None)
    if not ran:
        raise UsageError(f"No release of {spec.name} in this range runs {case_id}.")
    typer.echo("\n".join(["", *_conclusion(releases, results, ran)]))
    if failing := [at for at in ran if results[at]]:
        again = ["run", case_id, "-b", str(spec.at(releases[failing[-1]]))]
        if seed:
            again += ["--seed", str(seed)]
        if strict:
            again.append("--strict")
        typer.echo(f"Next: {command_line('dtypecheck', *again)}")
    raise typer.Exit(Conclusion(fails=bool(results[ran[-1]])).exit_status)


def _fails(case: Case, spec: BackendSpec, timeout: float, strict: bool) -> bool | None:
    from ..backends import Backend
    from ..judging.examining import examine
    from ..judging.verdicts import Verdict

    try:
        with Backend(spec, timeout=timeout) as backend:
            result = examine(case, backend, confirm=False).result
    except UsageError as error:
        typer.echo(f"  {spec.version:<14}{'skipped':<14}{printable(str(error), 200)}")
        return None
    detail = f"only {result.condition}: {result.detail}" if result.condition else result.detail
    typer.echo(f"  {spec.version:<14}{result.verdict:<14}{printable(detail, 200)}".rstrip())
    if result.verdict is Verdict.SUITE_ERROR or (result.verdict is Verdict.UNSUPPORTED and not strict):
        return None
    return result.verdict.fails(strict)


def _conclusion(releases: list[str], results: Results, ran: list[int]) -> list[str]:
    from ..backends.installing.bisection import changes

    lines = []
    for before, after in changes(results):
        change, state = ("Broke", "right") if results[after] else ("Fixed", "wrong")
        doubt = " or just before, where it could not be run" if after - before > 1 else ""
        lines.append(f"{change} in {releases[after]}{doubt}; {state} in {releases[before]}.")
    if not lines:
        state = "fails" if results[ran[0]] else "does not fail"
        lines.append(f"No change: it {state} in the {counted(len(ran), 'release')} that ran it.")
    if untried := len(releases) - len(results):
        lines.append(f"{counted(untried, 'release')} not tried; --every tries them all.")
    return lines
