"""Lays out a comparison for the terminal."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ...support.text import counted, listed
from ...terminal.indented import Line
from ..spread.drift import error_text
from .results import CompareReport, OutputDifference, Suspect

_MOST_OUTPUTS, _MOST_SUSPECTS = 6, 5


def report_lines(report: CompareReport, everything: bool = False) -> Iterator[Line]:
    yield from (line for setup in report.setups for line in setup.lines(everything))
    origin = f", the default for {report.tolerance_from}" if report.tolerance_from else ""
    for backend in dict.fromkeys(output.backend for output in report.outputs):
        sets = counted(report.data_sets, "set")
        yield Line(f"Outputs on {backend} ({sets} of inputs; tolerance {report.tolerance:g}{origin})")
        outputs = [output for output in report.outputs if output.backend == backend]
        outputs.sort(key=lambda one: (one.agrees, not one.problem, -(one.relative_error or 0)))
        yield from (Line(output_text(one), 1) for one in outputs[: None if everything else _MOST_OUTPUTS])
        if not everything and (rest := outputs[_MOST_OUTPUTS:]):
            differing = sum(not one.agrees for one in rest)
            yield Line(f"and {len(rest):,} more, of which {differing:,} differ; --all shows them", 1)
    for backend in dict.fromkeys(suspect.backend for suspect in report.suspects):
        yield Line(f"Suspects on {backend}")
        suspects = [suspect for suspect in report.suspects if suspect.backend == backend]
        yield from suspect_lines(suspects[: None if everything else _MOST_SUSPECTS])
        if not everything and suspects[_MOST_SUSPECTS:]:
            yield Line(f"and {len(suspects) - _MOST_SUSPECTS:,} more; --all shows them", 1)
    if notes := [*report.not_run.values(), *report.notes, *_matching_notes(report, everything)]:
        yield Line("Notes")
        yield from (Line(note, 1) for note in notes)


def suspect_lines(suspects: Iterable[Suspect]) -> Iterator[Line]:
    for number, suspect in enumerate(suspects, 1):
        yield Line(f"{number}. {suspect}", 1)
        yield Line(f" {effect_text(suspect)}", 2)


def output_text(output: OutputDifference) -> str:
    facts = [output.problem] if output.problem else []
    if output.relative_error is not None and not (output.problem and output.sqnr is None):
        facts.append(f"relative error {error_text(output.relative_error)}")
    if output.sqnr is not None:
        facts.append(f"SQNR {output.sqnr:z.1f} dB")
    if output.top1 is not None:
        facts.append(f"top-1 agrees in {output.top1:.1%}")
    worst = f"; worst on {output.data_set}" if output.data_set and not output.agrees else ""
    return (
        f"{'agrees ' if output.agrees else 'DIFFERS'} {output.name!r}: {', '.join(facts) or 'equal'}{worst}"
    )


def effect_text(suspect: Suspect) -> str:
    if suspect.error_after is None:
        return f"its own error is {error_text(suspect.own_error)}; not verified"
    others = f" with {counted(len(suspect.nodes) - 1, 'node')} beside it" if suspect.nodes[1:] else ""
    errors = f"{error_text(suspect.error_before)} to {error_text(suspect.error_after)}"
    alone = (
        suspect.error_alone
        and f"; with the other suspects right, it causes {error_text(suspect.error_alone)}"
    )
    return f"put right{others}, the error goes from {errors}{alone or ''}"


def _matching_notes(report: CompareReport, everything: bool) -> Iterator[str]:
    for which, names in (("first", report.unmatched_first), ("second", report.unmatched_second)):
        if names:
            shown = listed(map(repr, names), len(names) if everything else 2)
            nodes = counted(len(names), "node")
            yield f"Not matched, and judged with the next match: {nodes} of the {which} model, {shown}."
