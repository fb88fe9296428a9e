"""Writes a repro for each finding of a run, in a folder named by its id, and an index of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from dtypecheck_generators.lookup import exists

from ..findings.grouping import Finding
from ..judging.verdicts import Verdict
from ..support.files import check_writable, replacing
from .script import TEMPLATES
from .writing import repro

INDEX = "findings.md"


def write_collection(
    findings: Sequence[Finding], seed: int, folder: Path, timeout: float, seconds: float
) -> Iterator[tuple[Finding, str]]:
    """Yields each finding when it is done, with why it was not reproduced, or else "".

    The index is up to date at any time.
    """
    check_writable(folder / INDEX)
    done = []
    for finding in findings:
        done.append((finding, _trouble_writing(finding, seed, folder / finding.id, timeout, seconds)))
        with replacing(folder / INDEX) as fresh:
            text = TEMPLATES.get_template("findings.md.j2").render(done=done)
            fresh.write_text(text, encoding="utf-8", newline="\n")
        yield done[-1]


def _trouble_writing(finding: Finding, seed: int, folder: Path, timeout: float, seconds: float) -> str:
    result = finding.example
    if result.verdict is Verdict.SUITE_ERROR:
        return "it is a fault of dtypecheck"
    if not exists(result.id):
        return "this dtypecheck has no such case"
    made = repro(
        result.id, result.backend, folder, seed=seed, timeout=timeout, seconds=seconds, after=result.before
    )
    return "" if made.judgement.verdict.fails() else f"its example is now {made.judgement.verdict}"
