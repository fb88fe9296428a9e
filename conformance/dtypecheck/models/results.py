"""What `check` found, for programs and for the terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from typer import style

from ..judging.verdicts import Verdict, Witness
from ..support.text import counted, listed, printable
from ..terminal.summary import coloured
from .checking import STORED, Part

_SHOWN_PER_BACKEND = 2


@dataclass(frozen=True)
class CheckResult:
    """One node, window or whole graph on one backend."""

    id: str
    backend: str
    ops: tuple[str, ...]
    dtypes: tuple[str, ...]
    verdict: Verdict
    detail: str
    scope: str  # "node", "window" or "graph"
    nodes: tuple[str, ...]
    witness: Witness | None
    only_with_optimizer: bool | None
    constrained: int
    elements: int
    drift: float | None  # of the graph: the largest difference from the interpreter


@dataclass(frozen=True)
class CheckReport:
    results: tuple[CheckResult, ...]  # in graph order
    warnings: tuple[str, ...]  # about stored outputs that the spec does not allow

    @staticmethod
    def of(parts: Iterable[Part]) -> CheckReport:
        results, warnings = [], []
        for part in parts:
            case, found = part.case, part.judgement
            if part.backend != STORED:
                where = (
                    f"{part.scope} {listed(map(repr, part.nodes), 12)}: "
                    if part.nodes and found.detail
                    else ""
                )
                results.append(
                    CheckResult(
                        case.id,
                        part.backend,
                        case.ops,
                        case.dtypes,
                        found.verdict,
                        where + found.detail,
                        part.scope,
                        part.nodes,
                        found.witness,
                        found.only_with_optimizer,
                        part.constrained,
                        part.elements,
                        part.drift,
                    )
                )
            elif found.verdict.fails():
                warnings.append(
                    f"The stored outputs of {case.id} are not what the spec allows: {found.detail}"
                )
        return CheckReport(tuple(results), tuple(warnings))

    def exit_status(self, strict: bool = False) -> int:
        verdicts = {result.verdict for result in self.results}
        return 3 if Verdict.SUITE_ERROR in verdicts else int(any(one.fails(strict) for one in verdicts))


def report_lines(
    report: CheckReport, strict: bool, everything: bool, next_commands: dict[str, str]
) -> Iterator[str]:
    """`next_commands` has what to type for each backend, in their order."""
    width = None if everything else 200
    for backend, command in next_commands.items():
        results = [result for result in report.results if result.backend == backend]
        failures = [result for result in results if result.verdict.fails(strict)]
        groups: dict[object, list[CheckResult]] = {}
        for result in failures:
            groups.setdefault((result.verdict, result.ops, result.scope), []).append(result)
        for group in list(groups.values())[: None if everything else _SHOWN_PER_BACKEND]:
            yield from _group_lines(group, width)
        if len(groups) > _SHOWN_PER_BACKEND and not everything:
            yield f"{counted(len(groups) - _SHOWN_PER_BACKEND, 'more finding')} (--all shows them)"
        if any(result.verdict.fails() for result in failures):
            yield f"  {'next':<8} {command}"
        yield from [""] * bool(failures)
        yield from _tally_lines(backend, results, width)
    yield from (printable(warning, width) for warning in report.warnings)
    failed = sum(result.verdict.fails(strict) for result in report.results)
    conclusion = f"{'FAILED' if failed else 'OK'}: {counted(failed, 'failure')}"
    yield style(conclusion, fg="red" if failed else "green", bold=True)


def _group_lines(group: Sequence[CheckResult], width: int | None) -> Iterator[str]:
    first = group[0]
    subject = "the whole graph" if first.scope == "graph" else "+".join(first.ops)
    heading = f"{first.backend}: {subject} ({listed(first.dtypes, 5)}), {counted(len(group), first.scope)}"
    yield f"{coloured(first.verdict, first.verdict)}  {style(printable(heading), bold=True)}"
    facts = {"first": f"{first.id} {listed(map(repr, first.nodes), 12)}", "detail": first.detail}
    if first.only_with_optimizer:
        facts["only"] = "with the optimiser on"
    if first.witness:
        facts["input"] = first.witness.inputs
        if first.witness.output:
            facts |= {"allowed": first.witness.allowed, "actual": first.witness.actual}
    yield from (f"  {name:<8} {printable(text, width)}" for name, text in facts.items() if text)


def _tally_lines(backend: str, results: Sequence[CheckResult], width: int | None) -> Iterator[str]:
    pieces = [result for result in results if result.scope != "graph"]
    constrained, elements = sum(one.constrained for one in pieces), sum(one.elements for one in pieces)
    share = f" ({constrained * 1000 // elements / 10}% of elements constrained)" if elements else ""
    yield style(printable(backend), bold=True) + share
    for scope in ("node", "window"):
        counts = Counter(result.verdict for result in results if result.scope == scope)
        if counts:
            yield f"  {scope + 's':<8} " + ", ".join(
                coloured(f"{counts[v]:,} {v}", v) for v in Verdict if counts[v]
            )
    if lacking := {
        op: None
        for one in pieces
        if one.verdict is Verdict.UNSUPPORTED and one.scope == "node"
        for op in one.ops
    }:
        yield f"  {'lacks':<8} {listed(lacking, 12)}"
    for result in results:
        if result.scope == "graph":
            note = "" if result.drift is None else f", at most {result.drift:.2g} from the interpreter"
            _, traced, start = result.detail.rpartition("; the drift starts")
            note += (
                traced + start
                if traced
                else f": {result.detail}" * (not result.verdict.fails() and bool(result.detail))
            )
            verdict = coloured(result.verdict, result.verdict)
            yield f"  {printable(result.id):<8} {verdict}{printable(note, width)}"
