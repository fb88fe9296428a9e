"""What the terminal says of a run, up to its last line."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Sequence

from typer import style

from ..baselines.assessment import Assessment
from ..judging.verdicts import Verdict
from ..runs.findings import Finding, Grouping, group_findings
from ..support.text import counted, listed, printable
from .results import WIDTH, finding_lines, next_command, tally_text

FINDINGS_ON_A_SCREEN = 4


def summary_lines(
    assessment: Assessment,
    *,
    verdicts: Collection[Verdict] = (),
    by: Grouping = Grouping.CAUSE,
    everything: bool = False,
    log: bool = False,
    is_kept: bool = True,
) -> Iterator[str]:
    """Shows the findings with `verdicts` or, without any, those that fail the run and those not reviewed."""
    run = assessment.run

    def section(findings: Sequence[Finding], note: str = "") -> Iterator[str]:
        shown = findings if everything else _first_of_each_backend(findings)
        for finding in shown:
            command = next_command(finding.example, run.about.seed, run.path if is_kept else None)
            more = {"baseline": note, "next": command}
            yield from finding_lines(
                finding, more, width=None if everything else WIDTH, log=log or len(run) == 1
            )
            yield ""
        if rest := [] if everything else [finding for finding in findings if finding not in shown]:
            ops = listed(dict.fromkeys(op for finding in rest for op in finding.ops), 10)
            yield printable(f"{counted(len(rest), 'more finding')} (--all shows them) in {ops}")
            yield ""

    findings = group_findings(run.results(verdicts=verdicts) if verdicts else assessment.failures(), by)
    yield from section(findings)
    if not verdicts and (everything or not findings):
        note = "not yet reviewed: the case or the platform is new to the baseline; --update-baseline adds it"
        yield from section(group_findings(assessment.unreviewed(), by), note)
    yield from _stale_lines(assessment, None if everything else 3)
    yield from map(printable, assessment.notes())
    yield from _tally_lines(assessment)


def _first_of_each_backend(findings: Sequence[Finding]) -> list[Finding]:
    by_backend: dict[str, list[Finding]] = {}
    for finding in findings:
        by_backend.setdefault(finding.example.backend, []).append(finding)
    in_turn = filter(None, itertools.chain(*itertools.zip_longest(*by_backend.values())))
    return list(itertools.islice(in_turn, FINDINGS_ON_A_SCREEN))


def _stale_lines(assessment: Assessment, most: int | None) -> Iterator[str]:
    for (backend, entry), ids in itertools.islice(assessment.stale.items(), most):
        heading = f"{backend}: baseline entry {entry.number} no longer holds for {counted(len(ids), 'case')}"
        yield f"{style('stale', fg='red')}  {style(printable(heading), bold=True)}"
        yield f"  reason   {printable(entry.reason, 150)}"
        yield f"  cases    {printable(listed(ids, 2 if most else len(ids)))}"
        yield ""


def _tally_lines(assessment: Assessment) -> Iterator[str]:
    for backend in assessment.run.backends:
        tally = assessment.tallies[backend.label]
        about = printable(backend.origin)
        about += f", {tally.share} of elements constrained" if tally.share else ""
        yield f"{style(printable(backend.label), bold=True)} ({about})"
        yield f"  {tally_text(tally) or 'no cases'}"
