"""Summarises a run on the terminal, up to its last line."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from typer import style

from ..baselines.assessment import Assessment
from ..findings.grouping import Finding, Grouping, group_findings
from ..findings.harm import Harm
from ..judging.verdicts import Verdict
from ..runs.scores import Credit
from ..support.text import counted, listed, printable
from .results import WIDTH, brief_line, case_lines, finding_lines, next_command, tally_text

_WHOLE_ON_A_SCREEN = 3
_BRIEF_ON_A_SCREEN = 5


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
    titles = {backend.label: backend.title for backend in run.backends}

    def section(findings: Sequence[Finding], note: str = "") -> Iterator[str]:
        ranked = _backends_in_turn(findings)
        whole = ranked if everything else ranked[:_WHOLE_ON_A_SCREEN]
        for finding in whole:
            command = next_command(finding.example, run.about.seed, run.path if is_kept else None)
            name = f"{finding.id}, {finding.harm.words}" if by is Grouping.CAUSE else finding.harm.words
            more = {"finding": name, "baseline": note, "next": command}
            yield from finding_lines(
                finding,
                more,
                width=None if everything else WIDTH,
                log=log or len(run) == 1,
                backend=titles[finding.example.backend],
            )
            if everything and len(findings) == 1 and finding.count > 1:
                yield from case_lines(finding)
            yield ""
        yield from _brief_lines(ranked[len(whole) :], len(run.backends) > 1)

    findings = group_findings(run.results(verdicts=verdicts) if verdicts else assessment.failures(), by)
    yield from section(findings)
    if not verdicts and (everything or not findings):
        note = "not yet reviewed: the case or the platform is new to the baseline; --update-baseline adds it"
        yield from section(group_findings(assessment.unreviewed(), by), note)
    yield from _stale_lines(assessment, None if everything else 3)
    yield from map(printable, assessment.notes())
    yield from _tally_lines(assessment)


def _backends_in_turn(findings: Sequence[Finding]) -> list[Finding]:
    """Alternates the backends within each harm, so that one's findings do not hide another's."""
    seen = Counter[tuple[Harm, str]]()

    def place(finding: Finding) -> tuple[Harm, int]:
        seen[kind := (finding.harm, finding.example.backend)] += 1
        return finding.harm, seen[kind]

    return sorted(findings, key=place)


def _brief_lines(findings: Sequence[Finding], has_backend: bool) -> Iterator[str]:
    yield from (brief_line(finding, has_backend) for finding in findings[:_BRIEF_ON_A_SCREEN])
    if rest := findings[_BRIEF_ON_A_SCREEN:]:
        harms = ", ".join(f"{n:,} {harm.words}" for harm, n in Counter(one.harm for one in rest).items())
        yield f"{counted(len(rest), 'more finding')} (--all shows them): {harms}"
    if findings:
        yield ""


def _stale_lines(assessment: Assessment, most: int | None) -> Iterator[str]:
    for (backend, entry), ids in itertools.islice(assessment.stale.items(), most):
        results = filter(None, (assessment.run.result(case_id, backend) for case_id in ids))
        now = " or ".join(dict.fromkeys(result.verdict for result in results))
        fate = f"the verdict is now {now}" if now else "no such case fails"
        cases = counted(len(ids), "case")
        heading = f"{backend}: baseline entry {entry.number} no longer holds for {cases}; {fate}"
        yield f"{style('stale', fg='red')}  {style(printable(heading), bold=True)}"
        yield f"  reason   {printable(entry.reason, 150)}"
        yield f"  cases    {printable(listed(ids, 2 if most else len(ids)))}"
        yield "  next     add --update-baseline to this command, which removes them from the file"
        yield ""


def _tally_lines(assessment: Assessment) -> Iterator[str]:
    selection = assessment.run.about.selection
    is_of_named_cases = selection.get("ids") or selection.get("shown")
    for backend in assessment.run.backends:
        tally = assessment.tallies[backend.label]
        about = printable(backend.origin)
        about += f", {tally.share} of elements constrained" if tally.share else ""
        yield f"{style(printable(backend.title), bold=True)} ({about})"
        yield f"  {tally_text(tally) or 'no cases'}"
        if not is_of_named_cases and (score := assessment.scores[backend.label]).shares[Credit.NOT_ASKED] < 1:
            yield f"  {score}"
        if backend.scope:
            yield f"  {printable(backend.scope_note)}"
