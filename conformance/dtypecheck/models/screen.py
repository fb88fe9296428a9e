"""What the terminal says of a check, up to its last line."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from typer import style

from ..judging.results import Result, Tally
from ..judging.verdicts import Verdict
from ..runs.findings import Finding, Grouping, group_findings
from ..support.text import counted, listed, printable
from ..terminal.results import WIDTH, coloured, finding_lines, tally_text
from .results import CheckReport, CheckResult

_SHOWN_PER_BACKEND = 2
_Pair = tuple[CheckResult, Result]


def report_lines(
    report: CheckReport, next_commands: Mapping[str, str], *, strict: bool, everything: bool, log: bool
) -> Iterator[str]:
    """`next_commands` has what to type for each backend, in their order."""
    width = None if everything else WIDTH
    for backend, command in next_commands.items():
        pairs = [
            pair for pair in zip(report.results, report.judged, strict=True) if pair[1].backend == backend
        ]
        findings = _findings(pairs, strict)
        for place, finding in findings[: None if everything else _SHOWN_PER_BACKEND]:
            more = {"first": f"{place.id} {listed(map(repr, place.nodes), 12)}".strip()}
            yield from finding_lines(finding, more, noun=place.scope, width=width, log=log)
        if len(findings) > _SHOWN_PER_BACKEND and not everything:
            yield f"{counted(len(findings) - _SHOWN_PER_BACKEND, 'more finding')} (--all shows them)"
        if any(result.verdict.fails() for _, result in pairs):
            yield f"  {'next':<8} {command}"
        yield from [""] * bool(findings)
        yield from _tally_lines(backend, pairs, width)
    yield from (printable(warning, width and 200) for warning in report.warnings)


def _findings(pairs: Sequence[_Pair], strict: bool) -> list[tuple[CheckResult, Finding]]:
    """In graph order, since the first failure is the likeliest cause of the rest."""
    places = {view.id: (position, view) for position, (view, _) in enumerate(pairs)}
    found = []
    for scope in ("node", "window", "graph"):
        failures = (result for view, result in pairs if view.scope == scope and result.verdict.fails(strict))
        for finding in group_findings(failures, Grouping.OP):
            finding.ops = {"the whole graph": None} if scope == "graph" else finding.ops
            found.append((*places[finding.example.id], finding))
    return [(view, finding) for _, view, finding in sorted(found, key=lambda one: one[0])]


def _tally_lines(backend: str, pairs: Sequence[_Pair], width: int | None) -> Iterator[str]:
    share = Tally.of(result for view, result in pairs if view.scope != "graph").share
    yield style(printable(backend), bold=True) + f" ({share} of elements constrained)" * bool(share)
    for scope in ("node", "window"):
        if counts := tally_text(Tally.of(result for view, result in pairs if view.scope == scope)):
            yield f"  {scope + 's':<8} {counts}"
    declined = (view for view, _ in pairs if view.verdict is Verdict.UNSUPPORTED and view.scope == "node")
    if lacking := dict.fromkeys(op for view in declined for op in view.ops):
        yield f"  {'lacks':<8} {listed(lacking, 12)}"
    for view in (view for view, _ in pairs if view.scope == "graph"):
        note = "" if view.drift is None else f", at most {view.drift:.2g} from the interpreter"
        _, traced, start = view.detail.rpartition("; the drift starts")
        if traced:
            note += traced + start
        elif view.detail and not view.verdict.fails():
            note += f": {view.detail}"
        verdict = coloured(view.verdict, view.verdict)
        yield f"  {printable(view.id):<8} {verdict}{printable(note, width and 200)}"
