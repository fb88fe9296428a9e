"""Formats what `dtypecheck list` prints."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from dtypecheck_generators import Selection, select
from dtypecheck_generators.catalog.ids import SUITES, VENDOR
from dtypecheck_reference.domains import LEFT_OUT, full_name

from ..support.text import counted, listed


def operator_lines(selection: Selection) -> Iterator[str]:
    """Yields a table of the cases by operator. A case of several operators is in the row of each."""
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    dtypes: defaultdict[str, set[str]] = defaultdict(set)
    totals: Counter[str] = Counter()
    for entry in select(selection):
        totals[entry.suite] += 1
        for op in {op for op in entry.ops if selection.has_any_op([op])}:
            counts[op][entry.suite] += 1
            dtypes[op].update(entry.dtypes if entry.suite != "invalid" else ())
    suites = [suite for suite in SUITES if totals[suite]]
    width = max([28, *map(len, counts)])
    yield f"{'operator':<{width}}{'dtypes':>7}" + "".join(f"{suite:>12}" for suite in suites)
    for op in sorted(counts):
        yield f"{op:<{width}}{len(dtypes[op]):>7}" + "".join(f"{counts[op][suite]:>12,}" for suite in suites)
    yield f"{counted(totals.total(), 'case')} of {counted(len(counts), 'operator')}; --cases lists their ids."


def coverage_lines(selection: Selection) -> Iterator[str]:
    from dtypecheck_generators.cells import coverage  # A plain list does without building models.

    found = coverage(selection)
    gaps: dict[tuple[str, str, str], list[str]] = {}
    for cell, reason in [*found.unreachable.items(), *((cell, "") for cell in found.missing)]:
        state = f"unreachable: {reason}" if reason else "not covered"
        gaps.setdefault((cell.op, cell.variable, state), []).append(cell.dtype)
    for (op, variable, state), names in gaps.items():
        yield f"{op} {variable} = {listed(names, 6)}: {state}"
    for (domain, op), reason in (
        LEFT_OUT.items() if not selection.ops and selection.suites != (VENDOR,) else ()
    ):
        yield f"{full_name(domain, op)} is left out: {reason}"
    yield (
        f"{len(found.covered):,} of {counted(found.total, 'cell')} (operator, type variable, dtype)"
        f" have a case; {len(found.unreachable):,} can have no valid model,"
        f" {len(found.missing):,} are not covered."
    )
