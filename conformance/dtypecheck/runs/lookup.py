"""Looks up a finding by its id, in a run file or among the examples of the last run."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..findings.grouping import Finding, group_findings
from ..findings.identity import finding_id
from ..judging.results import Result
from ..judging.verdicts import Verdict
from ..support.errors import UsageError
from ..support.files import replacing
from ..support.machine import cache_folder
from .reader import Run

_FAILING = [verdict for verdict in Verdict if verdict.fails()]
_NOT_FAILING = [verdict for verdict in Verdict if verdict.fails(strict=True) and not verdict.fails()]


class FindingExample(NamedTuple):
    """Holds all that it takes to ask for a failure again."""

    case_id: str
    backend: str
    seed: int
    before: tuple[str, ...] = ()
    cases: tuple[str, ...] = ()  # These are all the cases of its finding.

    @staticmethod
    def of(result: Result, run: Run) -> FindingExample:
        return FindingExample(result.id, result.backend, run.about.seed, result.before)


def example_of(finding: Finding, run: Run) -> FindingExample:
    return FindingExample.of(finding.example, run)._replace(cases=tuple(one.id for one in finding.results))


def is_finding_id(text: str) -> bool:
    return bool(re.fullmatch("[0-9a-f]{10}", text))


def failing_findings(run: Run) -> list[Finding]:
    return group_findings(run.results(verdicts=_FAILING))


def finding_in(run: Run, wanted: str) -> Finding:
    for verdicts in _FAILING, _NOT_FAILING:
        if results := [result for result in run.results(verdicts=verdicts) if finding_id(result) == wanted]:
            return Finding(results)
    raise UsageError(f"{run.path} has no finding {wanted}; 'dtypecheck show RUN --all' lists them.")


def remember(findings: Iterable[Finding], run: Run) -> None:
    """Saves each finding's example, so that its id can be used though the run was not kept."""
    examples = {finding.id: example_of(finding, run) for finding in findings}
    with suppress(UsageError), replacing(_last_findings()) as fresh:
        fresh.write_text(json.dumps({"folder": str(Path.cwd()), "examples": examples}), encoding="utf-8")


def remembered(wanted: str, option: str) -> tuple[FindingExample, Path]:
    """Returns a saved example, and its run's working folder, on which its backend may depend."""
    try:
        last = json.loads(_last_findings().read_bytes())
        case_id, backend, seed, before, cases = last["examples"][wanted]
        return FindingExample(case_id, backend, seed, tuple(before), tuple(cases)), Path(last["folder"])
    except (OSError, ValueError, LookupError, TypeError):
        raise UsageError(
            f"The last run had no finding {wanted}; give its run file with {option} RUN."
        ) from None


def _last_findings() -> Path:
    return Path(os.environ.get("DTYPECHECK_LAST_FINDINGS") or cache_folder() / "last-findings.json")
