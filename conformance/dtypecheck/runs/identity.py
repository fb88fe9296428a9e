"""Which failures are one bug. That follows from each result alone, so no selection changes it."""

from __future__ import annotations

import hashlib
import re
from functools import cache

from dtypecheck_reference.interpreter.operators import OPERATORS

from ..judging.faults import WRONG_RESULTS, Blame, Trigger, without_particulars
from ..judging.results import Result
from ..judging.verdicts import Verdict

# The other causes, such as "saturated", describe the wrong values, which unrelated bugs can share.
_MECHANISMS = re.compile("went through|saturated to|lost the sign|flushed")
_PLAIN_TYPES = ("bool", "integers", "floats")


def finding_id(result: Result) -> str | None:
    """The same for the results that have one cause. None for a pass."""
    if result.verdict is Verdict.PASS:
        return None
    return hashlib.blake2b(ascii((result.backend, identity(result))).encode(), digest_size=5).hexdigest()


def blame_of(result: Result) -> Blame:
    """If the backend was not asked, the whole case takes the blame."""
    if result.blame.ops:
        return result.blame
    message = "" if result.verdict in WRONG_RESULTS else without_particulars(explanation(result))
    return Blame(result.case.ops, result.case.dtypes, result.verdict, message, result.cause)


def identity(result: Result) -> tuple[object, ...]:
    """The strongest evidence decides. Operators of one family share a finding only if they share that."""
    if result.verdict is Verdict.UNSTABLE:  # which case it hits is chance
        return result.verdict.value, fault_of(result)
    blame = blame_of(result)
    assert blame.verdict is not None
    symptom = blame.verdict.value
    if blame.is_everywhere:
        return symptom, blame.cause, blame.message, blame.names(Trigger.TYPE)
    if blame.verdict is Verdict.ACCEPTED_INVALID:
        return symptom, _families(blame) if not blame.needs else blame.names(Trigger.TYPE)
    # Casts are what varies most between the spellings of a fused pattern.
    ops = tuple(sorted(set(blame.ops) - {"Cast"} or blame.ops))
    is_fused = len(blame.ops) > 1
    kin = ops if is_fused else _families(blame)
    settings = blame.names(Trigger.IGNORED) or blame.names(Trigger.ATTRIBUTE, Trigger.INPUT)
    if blame.verdict not in WRONG_RESULTS:
        is_shared = blame.verdict is Verdict.ERROR or blame.needs
        return symptom, kin if is_shared else ops, is_fused, blame.message
    if _MECHANISMS.match(blame.cause):
        return symptom, kin, is_fused, blame.cause
    if settings:
        rare_types = tuple(name for name in blame.names(Trigger.TYPE) if name not in _PLAIN_TYPES)
        return "wrong", ops if settings == ("axis",) else kin, is_fused, settings, rare_types
    others = (
        Trigger.TYPE,
        Trigger.EXTREMES,
        Trigger.CORNERS,
        Trigger.EMPTY,
        Trigger.CONSTANTS,
        Trigger.LATER_RUN,
    )
    return symptom, ops, is_fused, blame.names(*others)


def fault_of(result: Result) -> str:
    """The kind of fault: its cause, or its detail without the particulars of the case."""
    if result.verdict is Verdict.UNSTABLE and result.witness and result.witness.output:
        return ""
    return result.cause or without_particulars(re.sub("^off by .*? ULP; ", "", explanation(result)))


def explanation(result: Result) -> str:
    """The detail, without its opening where that only repeats the witness."""
    witness = result.witness
    if witness is None or not witness.output:
        return result.detail
    _, repeats, rest = result.detail.partition(f" is {witness.actual}, not {witness.allowed}")
    return rest.removeprefix(": ") if repeats and result.verdict is not Verdict.UNSTABLE else result.detail


def _families(blame: Blame) -> tuple[str, ...]:
    return tuple(sorted({_family_by_operator().get(op, op) for op in blame.ops}))


@cache
def _family_by_operator() -> dict[str, str]:
    return {op: operator.function.__module__.rpartition(".")[2] for op, _, operator in OPERATORS}
