"""Shows each fault when the fuzzer finds it, and gives the counts at the end, as text or JSON."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from typer import style

from dtypecheck_generators.catalog.ids import variant_of

from ..findings.grouping import Finding
from ..findings.identity import diagnosis_of
from ..judging.conclusions import Conclusion
from ..runs.json_form import as_json
from ..support.files import write_json
from ..support.text import command_line, counted, printable
from ..terminal.results import WIDTH, finding_lines, heading, tally_text
from .campaign import Campaign, Fault


def fault_lines(fault: Fault, same_examples: Sequence[str], log: bool) -> Iterator[str]:
    """Describes a fault. `same_examples` are the options that make `fuzz` draw the same examples again."""
    more = {"found in": fault.result.id, "next": _next_command(fault, same_examples)}
    yield from finding_lines(_finding(fault), more, noun="", width=2 * WIDTH, log=log)
    yield ""


def closing_lines(campaign: Campaign) -> Iterator[str]:
    for fault in sorted(campaign.faults.values(), key=lambda fault: -fault.count):
        yield heading(_finding(fault), "time")
    for label, tally in campaign.tallies.items():
        share = f", {tally.share} of elements constrained" if tally.share else ""
        yield f"{style(printable(label), bold=True)}: {tally_text(tally) or 'no examples'}{share}"
    if campaign.replayed:
        replayed = counted(campaign.replayed, "kept failure")
        yield f"Replayed {replayed}; {campaign.no_longer_failing:,} did not fail here."


def write_results(campaign: Campaign, conclusion: Conclusion, path: Path) -> None:
    head = {
        "seed": campaign.seed,
        "examples": campaign.examples,
        "replayed": campaign.replayed,
        "complete": conclusion.complete,
        "exit_status": conclusion.exit_status,
        "backends": {label: vars(tally) for label, tally in campaign.tallies.items()},
    }
    write_json(path, head, "results", map(_as_json, campaign.faults.values()))


def _as_json(fault: Fault) -> dict[str, object]:
    ops = tuple(dict.fromkeys(diagnosis_of(fault.result).ops))
    own = {"ops": ops, "dtypes": list(fault.dtypes), "count": fault.count}
    return {**as_json(fault.result), **own, "folder": fault.folder and str(fault.folder)}


def _finding(fault: Fault) -> Finding:
    finding = Finding([fault.result] * max(fault.count, 1))
    if not fault.result.backend:
        finding.title = "drawing an example"
    finding.dtypes |= fault.dtypes
    return finding


def _next_command(fault: Fault, same_examples: Sequence[str]) -> str:
    result = fault.result
    backend = ["-b", result.backend] if result.backend else []
    if fault.folder:
        return command_line("dtypecheck", "repro", str(fault.folder), *backend, "-o", "repro")
    names = map(variant_of, (*result.before, result.id))
    if not (numbers := [int(name) for name in names if name.isdigit()]):
        return ""
    stretch = ["--start", str(numbers[0]), "--count", str(numbers[-1] - numbers[0] + 1)]
    return command_line("dtypecheck", "fuzz", *backend, *same_examples, *stretch)
