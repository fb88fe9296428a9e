"""Writes a check's report for the terminal, all but its last line."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence

from typer import style

from ...backends.outcomes import Status
from ...findings.grouping import Finding, Grouping, group_findings
from ...judging.results import Result, Tally
from ...judging.verdicts import Verdict
from ...support.text import counted, listed, printable
from ...terminal.results import WIDTH, coloured, finding_lines, tally_text
from ..spread.drift import distance_text, error_text
from .notes import Agreement
from .parts import PartScope
from .ranges import RangeLoss, RangeNote
from .results import CheckReport, CheckResult

_SHOWN_PER_BACKEND = 2
_COMPARED = {
    Agreement.SAME: "gives the same",
    Agreement.OTHER_SHAPE: "gives another type or shape",
    Status.DECLINED.value: "lacks it",
    Status.RAISED.value: "raises",
}
_Pair = tuple[CheckResult, Result]


def report_lines(
    report: CheckReport, next_commands: Mapping[str, str], *, strict: bool, everything: bool, log: bool
) -> Iterator[str]:
    """Yields the report's lines.

    `next_commands` has the command to suggest for each backend, in their order.
    """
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
        if findings:
            yield ""
        yield from _tally_lines(backend, pairs, report, width)
    yield from _unjudged_lines(report, everything)
    yield from _range_lines(report, everything)
    for sizes in dict.fromkeys(", ".join(f"{name}={n}" for name, n in one.items()) for one in report.sizes):
        yield f"{'sizes':<10} {printable(sizes, width and 400)}"
    yield from (printable(line.indented) for setup in report.setups for line in setup.lines(everything))
    yield from (printable(warning, width and 200) for warning in report.warnings)


def announcer(strict: bool, show: Callable[[str], None]) -> Callable[[CheckResult], None]:
    """Returns a function that shows the first failure of each kind as it comes."""
    seen: set[object] = set()

    def announce(result: CheckResult) -> None:
        kind = result.backend, result.verdict, result.scope, result.ops[-1:]
        if result.verdict.fails(strict) and kind not in seen:
            seen.add(kind)
            show(
                printable(
                    f"dtypecheck: {result.verdict} on {result.backend} at {result.id}: {result.detail}",
                    2 * WIDTH,
                )
            )

    return announce


def _unjudged_lines(report: CheckReport, everything: bool) -> Iterator[str]:
    if not report.not_judged:
        return
    yield style(f"{counted(report.nodes_not_judged, 'node')} not judged", bold=True)
    for op in dict.fromkeys(one.op for one in report.not_judged):
        own = [one for one in report.not_judged if one.op == op]
        nodes = listed(map(repr, dict.fromkeys(one.node for one in own)), len(own) if everything else 1)
        why = f"{own[0].reason}: {own[0].invalid.rstrip('.')}" if own[0].invalid else own[0].reason
        yield f"  {printable(f'{op} at {nodes}: {why}')}"
        words = [f"outputs from {listed(dict.fromkeys(one.source for one in own), 4)}"]
        for backend in dict.fromkeys(label for one in own for label in one.others):
            others = [one.others[backend] for one in own if backend in one.others]
            outcomes = dict.fromkeys(other.outcome for other in others)
            gap = max(other.relative_error or 0.0 for other in others)
            phrases = (
                _COMPARED.get(outcome, outcome)
                for outcome in outcomes
                if outcome is not Agreement.SAME or len(outcomes) == 1
            )
            words.append(
                f"{backend} {' or '.join(phrases)}"
                + (f", with a relative error of {error_text(gap)}" if gap else "")
            )
        yield f"    {printable('; '.join(words))}"


def _range_lines(report: CheckReport, everything: bool) -> Iterator[str]:
    """Yields the first note of each kind that changes an output, since later ones tend to follow from it."""
    firsts: dict[tuple[str, RangeLoss], RangeNote] = {}
    for note in sorted(report.ranges, key=lambda one: (one.changes_output is False, not one.changes_output)):
        firsts.setdefault((note.tensor, note.kind), note)
    notes = list(firsts.values())
    for kind in dict.fromkeys((one.dtype, one.kind, one.as_if) for one in notes):
        own = [one for one in notes if (one.dtype, one.kind, one.as_if) == kind]
        more = "" if everything else _more_text(len(own) - 1)
        for one in own if everything else own[:1]:
            yield f"{'range':<10} {printable(str(one))}{more}"


def _more_text(count: int) -> str:
    return f" (and {count:,} more; --all shows them)" if count else ""


def _findings(pairs: Sequence[_Pair], strict: bool) -> list[tuple[CheckResult, Finding]]:
    """Returns the findings in graph order, since the first failure is the likeliest cause of the rest."""
    places = {view.id: (position, view) for position, (view, _) in enumerate(pairs)}
    found = []
    for scope in PartScope:
        failures = (result for view, result in pairs if view.scope == scope and result.verdict.fails(strict))
        for finding in group_findings(failures, Grouping.OP):
            finding.title = "the whole graph" if scope is PartScope.GRAPH else finding.title
            found.append((*places[finding.example.id], finding))
    return [(view, finding) for _, view, finding in sorted(found, key=lambda one: one[0])]


def _tally_lines(
    backend: str, pairs: Sequence[_Pair], report: CheckReport, width: int | None
) -> Iterator[str]:
    tally, alike = Tally.of(result for _, result in pairs), report.alike.get(backend, 0)
    tally.elements += sum(one.elements for one in report.not_judged)
    share = tally.share if tally.constrained else ""
    yield style(printable(backend), bold=True) + (f" ({share} of elements constrained)" if share else "")
    for scope in (PartScope.NODE, PartScope.WINDOW):
        if counts := tally_text(Tally.of(result for view, result in pairs if view.scope == scope)):
            rest = f"; {alike:,} more are like these" if alike and scope is PartScope.NODE else ""
            yield f"  {scope + 's':<8} {counts}{rest}"
    if (judged := report.arithmetic_judged[backend]) is not None:
        # It is rounded down, so that 100% means all.
        yield f"  {'judged':<8} {int(judged * 1000) / 10}% of the arithmetic"
    declined = (
        view for view, _ in pairs if view.verdict is Verdict.UNSUPPORTED and view.scope is PartScope.NODE
    )
    if lacking := dict.fromkeys(op for view in declined for op in view.ops):
        yield f"  {'lacks':<8} {listed(lacking, 12)}"
    errors = [one for one in report.cut_out_errors if one.backend == backend]
    more = _more_text(len(errors) - 1) if width else ""
    for one in errors[: 1 if width else None]:
        words = f"{one.id} fails only when it is cut out of the model: {one.detail}"
        yield f"  {'note':<8} {printable(words, width and 200)}{more}"
    for view in (view for view, _ in pairs if view.scope is PartScope.GRAPH):
        verdict = coloured(view.verdict, view.verdict)
        yield f"  {printable(view.id):<8} {verdict}{printable(_graph_words(view), width and 600)}"


def _graph_words(view: CheckResult) -> str:
    """Describes a result of the whole graph. A failure's detail is left out, since its finding has it."""
    words = ""
    if view.relative_error is not None and (view.constrained or view.verdict.fails()):
        words = f", {distance_text(view.relative_error, view.spread)}"
    return words if view.verdict.fails() or not view.detail else f"{words}: {view.detail}"
