"""Grouping thousands of failing cases into the few faults behind them."""

from __future__ import annotations

import enum
import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..judging.results import Result
from ..judging.verdicts import Verdict

# What differs between two reports of one fault: quoted names, shapes, types and numbers.
_PARTICULARS = re.compile(
    r"""'[^']*'|"[^"]*"|\[[^\]]*\]|\([^()]*\)|\b(bool|string|float|double|nan|inf)\b|-?[\w.]*\d[\w.,+-]*"""
)


class Grouping(enum.StrEnum):
    CAUSE = "cause"  # across operators where a cause is known, otherwise by operator
    OP = "op"
    DTYPE = "dtype"  # by operator and dtypes
    CASE = "case"


@dataclass(eq=False)
class Finding:
    """Cases that seem to show one fault of one backend."""

    example: Result
    count: int = 0
    ops: dict[str, None] = field(default_factory=dict)  # ordered sets
    dtypes: dict[str, None] = field(default_factory=dict)


def fault_of(result: Result) -> str:
    """The kind of fault: its cause, or its detail without the particulars of the case."""
    if result.verdict is Verdict.UNSTABLE and result.witness and result.witness.output:
        return ""  # which case it hits, and so what is wrong there, is chance
    return result.cause or without_particulars(re.sub("^off by .*? ULP; ", "", explanation(result)))


def without_particulars(message: str) -> str:
    return _PARTICULARS.sub("", message[:400])[:200]


def explanation(result: Result) -> str:
    """The detail, without its opening where that only repeats the witness."""
    witness = result.witness
    if witness is None or not witness.output:
        return result.detail
    _, repeats, rest = result.detail.partition(f" is {witness.actual}, not {witness.allowed}")
    return rest.removeprefix(": ") if repeats and result.verdict is not Verdict.UNSTABLE else result.detail


def group_findings(results: Iterable[Result], by: Grouping = Grouping.CAUSE) -> list[Finding]:
    """Our own faults first, then what fails, each by number of cases."""
    findings: dict[object, Finding] = {}
    for result in results:
        case, key = result.case, _key(result, by)
        finding = findings.get(key) or findings.setdefault(key, Finding(result))
        finding.count += 1
        finding.ops[case.subject] = None
        finding.dtypes |= dict.fromkeys(case.dtypes)
        if _complexity(result) < _complexity(finding.example):
            finding.example = result
    return sorted(findings.values(), key=_rank)


def finding_id(result: Result) -> str | None:
    """The same for the results that seem to have one cause. None for a pass."""
    if result.verdict is Verdict.PASS:
        return None
    return hashlib.blake2b(ascii(_key(result, Grouping.CAUSE)).encode(), digest_size=5).hexdigest()


def _key(result: Result, by: Grouping) -> object:
    case = result.case
    is_general = result.cause or result.verdict is Verdict.UNSTABLE
    subject = {
        Grouping.CAUSE: () if is_general else case.subject,
        Grouping.OP: case.subject,
        Grouping.DTYPE: (case.subject, case.dtypes),
        Grouping.CASE: case.id,
    }[by]
    return result.backend, result.verdict.value, fault_of(result), bool(result.only_with_optimizer), subject


def _complexity(result: Result) -> tuple[int, int, int]:
    return len(result.before), len(result.case.ops), len(result.case.dtypes)


def _rank(finding: Finding) -> tuple[bool, bool, int]:
    verdict = finding.example.verdict
    return verdict is not Verdict.SUITE_ERROR, not verdict.fails(), -finding.count
