"""What the fuzzer says: each fault when it is found, and the counts at the end."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from typer import style

from ..judging.verdicts import Verdict
from ..support.files import write_json
from ..support.text import command_line, counted, listed, printable
from ..terminal.summary import coloured
from .campaign import Campaign
from .faults import Fault


def fault_lines(fault: Fault, same_examples: Sequence[str]) -> Iterator[str]:
    """`same_examples` are the options that make `fuzz` draw what it drew."""
    judgement = fault.judgement
    yield _heading(fault)
    facts = {
        "cause": fault.cause,
        "detail": judgement.detail,
        "only": "with the optimiser on" if judgement.only_with_optimizer else "",
        "input": judgement.witness.inputs if judgement.witness else "",
        "found in": fault.id,
    }
    yield from (f"  {name:<8} {printable(text, 300)}" for name, text in facts.items() if text)
    backend, number = ["-b", fault.backend] if fault.backend else [], fault.id.rpartition("/")[2]
    if fault.folder:
        yield f"  next     {command_line('dtypecheck', 'repro', str(fault.folder), *backend, '-o', 'repro')}"
    elif number.isdigit():
        words = [*backend, *same_examples, "--start", number, "--count", "1"]
        yield f"  next     {command_line('dtypecheck', 'fuzz', *words)}"
    yield ""


def closing_lines(campaign: Campaign, complete: bool) -> Iterator[str]:
    for fault in sorted(campaign.faults, key=lambda fault: -fault.count):
        yield f"{_heading(fault)}, {counted(fault.count, 'time')}"
    for label, tally in campaign.tallies.items():
        counts = [coloured(f"{tally.verdicts[one]:,} {one}", one) for one in Verdict if tally.verdicts[one]]
        if tally.elements:
            counts.append(f"{tally.constrained * 100 // tally.elements}% of elements constrained")
        yield f"{style(printable(label), bold=True)}: {', '.join(counts) or 'no examples'}"
    if campaign.replayed:
        yield f"Replayed {counted(campaign.replayed, 'kept failure')}; {campaign.cured:,} did not fail here."
    word = "INTERRUPTED" if not complete else "FAILED" if campaign.faults else "OK"
    counts = [f"{counted(campaign.examples, 'example')} of seed {campaign.seed}"]
    counts.append(counted(len(campaign.faults), "fault"))
    yield style(f"{word}: {', '.join(counts)}", fg="green" if word == "OK" else "red", bold=True)


def write_results(campaign: Campaign, complete: bool, path: Path) -> None:
    head = {
        "seed": campaign.seed,
        "examples": campaign.examples,
        "replayed": campaign.replayed,
        "complete": complete,
        "exit_status": campaign.exit_status,
        "backends": {label: vars(tally) for label, tally in campaign.tallies.items()},
    }
    write_json(path, head, "results", (fault.as_json() for fault in campaign.faults))


def _heading(fault: Fault) -> str:
    dtypes = f" ({listed(fault.dtypes, 5)})" if fault.dtypes else ""
    subject = f"{fault.backend}: {'+'.join(fault.ops)}{dtypes}" if fault.backend else "drawing an example"
    verdict = fault.judgement.verdict
    return f"{coloured(verdict, verdict)}  {style(printable(subject), bold=True)}"
