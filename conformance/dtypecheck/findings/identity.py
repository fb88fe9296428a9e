"""Which failures are one bug. That follows from each result alone, so no selection changes it."""

from __future__ import annotations

import hashlib
import json

from dtypecheck_reference.interpreter.traits import family_of

from ..backends.outcomes import ErrorSiteKind
from ..judging.diagnosis import Diagnosis, Mechanism, Symptom, Trigger
from ..judging.results import Result
from ..judging.verdicts import WRONG_RESULTS, Verdict
from .symptoms import without_particulars

# The other mechanisms only describe the wrong values, which unrelated bugs can share.
_SHARED_BY_A_FAMILY = (
    Mechanism.NARROWS,
    Mechanism.CLAMPS,
    Mechanism.READS_AS_SIGNED,
    Mechanism.LOSES_ZERO_SIGN,
    Mechanism.FLUSHES,
)
_PLAIN_TYPES = ("bool", "integers", "floats")
_SETTINGS = (Trigger.ATTRIBUTE, Trigger.EXTENTS, Trigger.INPUT)
_MOST_NODES_OF_A_RULE = 3  # A pass with a longer pattern has only that one, however it is spelt.


def finding_id(result: Result) -> str | None:
    """Is the same for the results that have one cause. A pass has none."""
    if result.verdict is Verdict.PASS:
        return None
    return hashlib.blake2b(json.dumps([result.backend, identity(result)]).encode(), digest_size=5).hexdigest()


def diagnosis_of(result: Result) -> Diagnosis:
    """A result that has none is described by its own case and words."""
    if result.diagnosis:
        return result.diagnosis
    is_about_an_element = bool(result.witness and result.witness.output)
    has_a_reason = result.verdict is Verdict.UNSPECIFIED or not (
        is_about_an_element or result.verdict in WRONG_RESULTS
    )
    symptom = Symptom(result.verdict, without_particulars(result.explanation) if has_a_reason else "")
    return Diagnosis(symptom, result.case.ops, result.case.dtypes)


def identity(result: Result) -> tuple[object, ...]:
    """The strongest evidence decides. Operators share a finding only if they share that."""
    diagnosis = diagnosis_of(result)
    symptom = diagnosis.symptom
    if symptom.verdict is Verdict.ACCEPTED_INVALID:
        return (symptom.verdict,)
    # It is chance which case an unstable worker fails.
    if symptom.verdict is Verdict.UNSTABLE or symptom.site.kind is not ErrorSiteKind.LIBRARY:
        return symptom
    if diagnosis.narrowed:
        return "narrowed", diagnosis.narrowed
    if diagnosis.arrivals:
        return "arrival", diagnosis.arrivals, symptom, diagnosis.names(Trigger.TYPE)
    if diagnosis.names(Trigger.FUNCTION):
        return "function", symptom if symptom.message else _operators(diagnosis)
    if diagnosis.passes or len(diagnosis.ops) > 1:
        return _of_an_optimiser(diagnosis)
    return (
        _of_a_wrong_node(diagnosis) if symptom.verdict in WRONG_RESULTS else (_families(diagnosis), symptom)
    )


def _of_an_optimiser(diagnosis: Diagnosis) -> tuple[object, ...]:
    """The types and most settings of several nodes follow the pattern's spelling more than the fault."""
    cause, symptom, passes = diagnosis.cause, diagnosis.symptom, diagnosis.passes[:1]
    if symptom.site.place:
        return "optimiser", symptom
    if passes and symptom.verdict is Verdict.ERROR:
        return passes, symptom
    ops = _operators(diagnosis)
    is_misread = cause is not None and cause.mechanism in (
        Mechanism.IGNORES,
        Mechanism.SWAPS,
        Mechanism.ASSUMES,
    )
    settings = diagnosis.names(Trigger.ATTRIBUTE) or tuple(
        x for x in diagnosis.names(Trigger.EXTENTS) if x == "axis"
    )
    overlooked = (cause.subject,) if cause and is_misread else settings
    is_told_by_its_pass = passes and (overlooked or len(ops) > _MOST_NODES_OF_A_RULE)
    return passes, () if is_told_by_its_pass else ops, overlooked or symptom


def _of_a_wrong_node(diagnosis: Diagnosis) -> tuple[object, ...]:
    cause, types = diagnosis.cause, diagnosis.names(Trigger.TYPE)
    if cause and cause.mechanism in _SHARED_BY_A_FAMILY:
        return _families(diagnosis), cause.mechanism, cause.subject if cause.is_narrowing else ""
    rare_types = tuple(name for name in types if name not in _PLAIN_TYPES)
    if cause and cause.mechanism is Mechanism.IGNORES:
        settings: tuple[str, ...] = (cause.subject,)
    elif set(types) - {"bool"}:  # The kernel of one type is at fault, whichever settings make that show.
        settings = diagnosis.names(Trigger.ATTRIBUTE) if rare_types else ()
    else:
        settings = next(filter(None, map(diagnosis.names, _SETTINGS)), ())
    if settings:
        # Which others a case needs beside the setting at fault varies, so one stands for all.
        kin = diagnosis.ops if settings[-1] in ("axis", "axes") else _families(diagnosis)
        return kin, settings[-1], rare_types
    others = Trigger.EXTREMES, Trigger.CORNERS, Trigger.EMPTY, Trigger.CONSTANTS, Trigger.LATER_RUN
    return diagnosis.ops, diagnosis.symptom, types, diagnosis.names(*others)


def _operators(diagnosis: Diagnosis) -> tuple[str, ...]:
    return tuple(sorted(set(diagnosis.ops) - {"Cast"} or diagnosis.ops))


def _families(diagnosis: Diagnosis) -> tuple[str, ...]:
    return tuple(sorted(set(map(family_of, diagnosis.ops))))
