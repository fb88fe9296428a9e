"""Which failures are one bug. That follows from each result alone, so no selection changes it."""

from __future__ import annotations

import hashlib
import re

from dtypecheck_reference.interpreter.traits import family_of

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
    if blame.is_everywhere:
        return str(blame.verdict), blame.cause, blame.message, blame.names(Trigger.TYPE)
    if blame.names(Trigger.FUNCTION):
        return "function", str(blame.verdict), blame.message or tuple(sorted(set(blame.ops)))
    if len(blame.ops) > 1:
        return _of_several_nodes(blame)
    if blame.verdict in WRONG_RESULTS:
        return _of_a_wrong_node(blame)
    is_shared = blame.verdict in (Verdict.ERROR, Verdict.ACCEPTED_INVALID) or blame.needs
    return str(blame.verdict), _family(blame) if is_shared else blame.ops, blame.message


def _of_several_nodes(blame: Blame) -> tuple[object, ...]:
    """Their types and settings follow the pattern's spelling more than the fault."""
    ops = tuple(sorted(set(blame.ops) - {"Cast"} or blame.ops))
    ignored = blame.names(Trigger.IGNORED)
    return "several", ops, ignored or (str(blame.verdict), blame.message)


def _of_a_wrong_node(blame: Blame) -> tuple[object, ...]:
    if _MECHANISMS.match(blame.cause):
        return _family(blame), blame.cause
    types = blame.names(Trigger.TYPE)
    settings = blame.names(Trigger.IGNORED) or blame.names(Trigger.ATTRIBUTE)
    if not settings and not types:
        settings = blame.names(Trigger.EXTENTS) or blame.names(Trigger.INPUT)
    if settings:
        # Which others a case needs beside the setting at fault varies, so one stands for all.
        kin = blame.ops if settings[-1] in ("axis", "axes") else _family(blame)
        return kin, settings[-1], tuple(name for name in types if name not in _PLAIN_TYPES)
    others = Trigger.EXTREMES, Trigger.CORNERS, Trigger.EMPTY, Trigger.CONSTANTS, Trigger.LATER_RUN
    return blame.ops, str(blame.verdict), types, blame.names(*others)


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


def _family(blame: Blame) -> tuple[str, ...]:
    return tuple(sorted({family_of(op) for op in blame.ops}))
