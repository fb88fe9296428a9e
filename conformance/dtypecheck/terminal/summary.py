"""What the terminal says of a run: what is wrong, where, and which command to type next."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Sequence

from typer import style

from ..baselines import Standing
from ..baselines.assessment import Assessment
from ..judging.verdicts import Verdict
from ..runs import Result, Run
from ..runs.findings import Finding, Grouping, explanation, group_findings
from ..support.text import command_line, counted, listed, printable

FINDINGS_ON_A_SCREEN = 4


def summary_lines(
    assessment: Assessment,
    *,
    verdicts: Collection[Verdict] = (),
    by: Grouping = Grouping.CAUSE,
    everything: bool = False,
) -> Iterator[str]:
    """Shows the findings with `verdicts` or, without any, those that fail the run."""
    run = assessment.run
    findings = group_findings(run.results(verdicts=verdicts) if verdicts else assessment.failures(), by)
    shown = findings if everything else _first_of_each_backend(findings)
    for finding in shown:
        yield from _finding_lines(finding, run.about.seed, None if everything else 150)
        yield ""
    if rest := [] if everything else [finding for finding in findings if finding not in shown]:
        ops = listed(dict.fromkeys(op for finding in rest for op in finding.ops), 10)
        yield printable(f"{counted(len(rest), 'more finding')} (--all shows them) in {ops}")
        yield ""
    yield from _stale_lines(assessment, None if everything else 3)
    yield from _unlisted_lines(assessment)
    yield from _tally_lines(run)
    yield _conclusion(assessment)


def _first_of_each_backend(findings: Sequence[Finding]) -> list[Finding]:
    by_backend: dict[str, list[Finding]] = {}
    for finding in findings:
        by_backend.setdefault(finding.example.backend, []).append(finding)
    in_turn = filter(None, itertools.chain(*itertools.zip_longest(*by_backend.values())))
    return list(itertools.islice(in_turn, FINDINGS_ON_A_SCREEN))


def _finding_lines(finding: Finding, seed: int, width: int | None) -> Iterator[str]:
    result = finding.example
    subject = f"{listed(finding.ops, 6 if width else 999)} ({listed(finding.dtypes, 5 if width else 99)})"
    heading = f"{result.backend}: {subject}, {counted(finding.count, 'case')}"
    yield f"{coloured(result.verdict, result.verdict)}  {style(printable(heading), bold=True)}"
    facts = {"cause": result.cause, "detail": explanation(result)}
    if result.only_with_optimizer:
        facts["only"] = "with the optimiser on"
    if witness := result.witness:
        place = f"{witness.output}{list(witness.index) if witness.index else ''}"
        facts["input"] = witness.inputs
        if witness.output:
            facts |= {"allowed": witness.allowed, "actual": f"{witness.actual} at {place}"}
    for name, text in facts.items():
        if text:
            yield f"  {name:<8} {printable(text, width and 2 * width if name == 'detail' else width)}"
    yield f"  {'next':<8} {next_command(result, seed)}"


def next_command(result: Result, seed: int = 0) -> str:
    """The command that reproduces a result."""
    words = [result.id, "-b", result.backend, *(["--seed", str(seed)] if seed else [])]
    if result.verdict is Verdict.SUITE_ERROR:
        return command_line("dtypecheck", "run", *words)
    return command_line("dtypecheck", "repro", *words, "-o", "repro")


def _stale_lines(assessment: Assessment, most: int | None) -> Iterator[str]:
    for (backend, entry), ids in itertools.islice(assessment.stale.items(), most):
        heading = f"{backend}: baseline entry {entry.number} no longer holds for {counted(len(ids), 'case')}"
        yield f"{style('stale', fg='red')}  {style(printable(heading), bold=True)}"
        yield f"  reason   {printable(entry.reason, 150)}"
        yield f"  cases    {printable(listed(ids, 2 if most else len(ids)))}"
        yield ""


def _unlisted_lines(assessment: Assessment) -> Iterator[str]:
    """Failures that are all new more often mean a backend under another name than a broken one."""
    entries = (*assessment.baseline.known, *assessment.baseline.supported) if assessment.baseline else ()
    for backend in assessment.run.backends if entries and assessment.standings[Standing.NEW] else ():
        if not any(entry.applies_to(backend) for entry in entries):
            names = listed(dict.fromkeys(entry.backend or "any backend" for entry in entries), 4)
            yield printable(
                f"No entry of the baseline applies to this {backend.label}; they are for {names}."
            )


def _tally_lines(run: Run) -> Iterator[str]:
    for backend, tally in zip(run.backends, run.tallies().values(), strict=True):
        counts = [coloured(f"{tally.verdicts[one]:,} {one}", one) for one in Verdict if tally.verdicts[one]]
        about = printable(f"{backend.version} on {backend.platform}".strip())
        if tally.elements:
            # Rounded down, so that 100% means all.
            about += f", {tally.constrained * 1000 // tally.elements / 10}% of elements constrained"
        yield f"{style(printable(backend.label), bold=True)} ({about})"
        yield f"  {', '.join(counts) or 'no cases'}"


def _conclusion(assessment: Assessment) -> str:
    standings, run = assessment.standings, assessment.run
    parts = [counted(len(run), "case")]
    if assessment.baseline is None:
        parts.append(counted(standings[Standing.NEW], "failure"))
    else:
        parts += [counted(standings[Standing.NEW], "new failure"), f"{standings[Standing.KNOWN]:,} known"]
        parts += [f"{standings[Standing.STALE]:,} stale", f"{standings[Standing.LOST]:,} no longer supported"]
    if assessment.suite_errors:
        parts.append(f"{counted(assessment.suite_errors, 'fault')} of dtypecheck itself")
    word = "INCOMPLETE" if not run.about.complete else "FAILED" if assessment.exit_status else "OK"
    return style(f"{word}: {', '.join(parts)}", fg="green" if word == "OK" else "red", bold=True)


def coloured(text: str, verdict: Verdict) -> str:
    return style(text, fg="red" if verdict.fails() else "yellow" if verdict.fails(strict=True) else "green")
