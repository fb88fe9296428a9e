"""Says what a result is to a test runner.

JUnit XML and pytest share this, so they agree with the exit status.
"""

from __future__ import annotations

import enum
from typing import NamedTuple

from ..baselines import BaselineEntry, Expectations, Standing
from ..judging.verdicts import Verdict
from ..runs import Result
from ..support.text import printable
from ..terminal.results import fact_lines, next_command


class RulingState(enum.Enum):
    PASSED = enum.auto()
    SKIPPED = enum.auto()
    KNOWN = enum.auto()
    FAILED = enum.auto()
    OUR_FAULT = enum.auto()


class Ruling(NamedTuple):
    state: RulingState
    message: str  # one printable line

    @property
    def fails(self) -> bool:
        return self.state in (RulingState.FAILED, RulingState.OUR_FAULT)


def ruling_on(result: Result, expectations: Expectations, strict: bool) -> Ruling:
    state, message = _ruling(result, expectations, strict)
    return Ruling(state, printable(message, 500))


def _ruling(result: Result, expectations: Expectations, strict: bool) -> tuple[RulingState, str]:
    verdict = result.verdict
    said = f"{verdict}: {result.detail}" if result.detail else str(verdict)
    standing = expectations.standing(result.id, verdict, strict, result.case.edition)
    if verdict is Verdict.SUITE_ERROR:
        return RulingState.OUR_FAULT, f"a fault of dtypecheck, not of the backend: {result.detail}"
    if standing is Standing.LOST:
        return RulingState.FAILED, f"no longer supported: {result.detail}"
    if standing is Standing.NEW:
        return RulingState.FAILED, said
    if contradicted := expectations.contradicted(result.id, verdict, result.case.edition):
        return RulingState.FAILED, f"is now {verdict}; {stale_message(contradicted[0])}"
    if standing is Standing.UNREVIEWED:
        return RulingState.KNOWN, f"not yet reviewed, as the case is newer than the baseline: {said}"
    if entry := expectations.entry_for(result.id, verdict):
        return RulingState.KNOWN, f"known {verdict}: {entry.reason}"
    return RulingState.SKIPPED if verdict is Verdict.UNSUPPORTED else RulingState.PASSED, said


def stale_message(entry: BaselineEntry) -> str:
    return f"baseline entry {entry.number} ({' or '.join(entry.kinds)}) is stale: {entry.reason}"


def account_of(result: Result, seed: int, width: int | None = None, log: bool = True) -> str:
    """Returns lines with the input, the allowed and actual values, and the command that reproduces them."""
    return "\n".join(fact_lines(result, {"next": next_command(result, seed)}, width, log))
