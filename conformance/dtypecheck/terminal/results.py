"""Puts a result into words for every command: what is wrong, where, and what to type next."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path

from typer import style

from ..findings.grouping import Finding
from ..judging.results import Result, Tally
from ..judging.verdicts import Verdict
from ..support.text import command_line, counted, listed, printable

WIDTH = 150
_MOST_NAMED_BEFORE = 12


def finding_lines(
    finding: Finding,
    more: Mapping[str, str],
    *,
    noun: str = "case",
    width: int | None = WIDTH,
    log: bool = False,
    backend: str = "",
) -> Iterator[str]:
    """Describes a finding. `more` has the facts that only the command knows, such as `next`."""
    yield heading(finding, noun, width is None, backend)
    own = {"cause": finding.cause, "only": ", ".join(finding.conditions)}
    if reduced := finding.diagnosis.example:
        own["model"] = reduced.nodes
    yield from (f"  {line}" for line in fact_lines(finding.reduced, more, width, log, own))


def heading(finding: Finding, noun: str = "case", whole: bool = False, backend: str = "") -> str:
    result = finding.reduced
    dtypes = f" ({listed(finding.dtypes, 99 if whole else 5)})" if finding.dtypes else ""
    count = f", {counted(finding.count, noun)}" if noun else ""
    subject = ": ".join(filter(None, [backend or result.backend, finding.title]))
    return (
        f"{coloured(result.verdict, result.verdict)}  {style(printable(subject + dtypes + count), bold=True)}"
    )


def brief_line(finding: Finding, has_backend: bool = True) -> str:
    result = finding.reduced
    about = f"{finding.title} ({listed(finding.dtypes, 3)}), {counted(finding.count, 'case')}"
    about = f"{result.backend}: {about}" if has_backend else about
    is_told_by_message = not (result.witness and result.witness.output)
    hint = finding.cause or (result.detail if is_told_by_message else "") or ", ".join(finding.only)
    text = printable("; ".join(filter(None, [about, hint])), WIDTH - 26)
    return f"{finding.id}  {coloured(f'{result.verdict:<11}', result.verdict)}  {text}"


def case_lines(finding: Finding) -> Iterator[str]:
    for number, case_id in enumerate(sorted(result.id for result in finding.results)):
        yield f"  {'' if number else 'cases':<8} - {printable(case_id)}"


def fact_lines(
    result: Result,
    more: Mapping[str, str],
    width: int | None,
    log: bool,
    own: Mapping[str, str] | None = None,
) -> Iterator[str]:
    """Yields a line for each fact, of which `own` replaces some. None starts with other people's text."""
    facts = {"cause": result.cause, "detail": result.explanation, "only": result.condition, **(own or {})}
    if result.before:
        facts["after"] = f"{counted(len(result.before), 'case')}, last {listed(reversed(result.before), 3)}"
    if witness := result.witness:
        facts["input"] = witness.inputs
        if witness.output:
            place = f"{witness.output}{list(witness.index) if witness.index else ''}"
            facts |= {"allowed": witness.allowed, "actual": f"{witness.actual} at {place}"}
    for name, text in facts.items():
        if text:
            most = width and (2 * width if name in ("detail", "after", "model") else width)
            yield f"{name:<8} {printable(text, most)}"
    yield from log_lines(result.log if log else "")
    yield from (f"{name:<8} {printable(text)}" for name, text in more.items() if text)


def log_lines(log: str) -> Iterator[str]:
    for number, line in enumerate(log.splitlines()):
        yield f"{'' if number else 'log':<8} | {printable(line.expandtabs())}".rstrip()


def next_command(result: Result, seed: int = 0, run: Path | None = None) -> str:
    """Returns the command that reproduces a generated case's result. `run` is its file, if that is kept."""
    if result.verdict is Verdict.SUITE_ERROR:
        return run_command(result, seed)
    words = _naming_words(result, seed)
    if run and len(result.before) > _MOST_NAMED_BEFORE:
        words += ["--run", str(run)]
    else:
        words += [word for case_id in result.before[-_MOST_NAMED_BEFORE:] for word in ("--after", case_id)]
    return command_line("dtypecheck", "repro", *words, "-o", "repro")


def run_command(result: Result, seed: int) -> str:
    return command_line("dtypecheck", "run", *_naming_words(result, seed))


def _naming_words(result: Result, seed: int) -> list[str]:
    return [result.id, "-b", result.backend, *(["--seed", str(seed)] if seed else [])]


def tally_text(tally: Tally) -> str:
    counts = ", ".join(
        coloured(f"{tally.verdicts[one]:,} {one}", one) for one in Verdict if tally.verdicts[one]
    )
    return f"{counts}; left {tally.unchanged}" if tally.unchanged else counts


def coloured(text: str, verdict: Verdict) -> str:
    return style(text, fg="red" if verdict.fails() else "yellow" if verdict.fails(strict=True) else "green")
