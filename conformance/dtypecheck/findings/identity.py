"""Which failures are one bug. That follows from each result alone, so no selection changes it."""

from __future__ import annotations

import hashlib
import json

from dtypecheck_reference.interpreter.traits import family_of

from ..backends.outcomes import ErrorSiteKind
from ..judging.diagnosis import SETTINGS, Deviation, Diagnosis, Mechanism, Need, Symptom, Trigger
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
_MISREADINGS = (Mechanism.IGNORES, Mechanism.SWAPS, Mechanism.ASSUMES)
_PLAIN_TYPES = ("bool", "integers", "floats")
_VALUES_AND_RUNS = (Trigger.EXTREMES, Trigger.CORNERS, Trigger.EMPTY, Trigger.CONSTANTS, Trigger.LATER_RUN)
# What reads the model trips over these, whatever its operators are.
_OF_A_READER = (Trigger.STALE, Trigger.IMPORTS, Trigger.IR_VERSION, Trigger.NAMES, Trigger.UNUSED)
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
    if diagnosis.names(Trigger.EXTERNAL):  # The message names whichever operator reads the tensor.
        return Trigger.EXTERNAL, symptom.verdict
    if (writing := diagnosis.names(*_OF_A_READER)) and not diagnosis.passes:
        return writing, symptom
    # It is chance which case an unstable worker fails.
    if symptom.verdict is Verdict.UNSTABLE or symptom.site.kind is not ErrorSiteKind.LIBRARY:
        return symptom
    if diagnosis.narrowed:
        return "narrowed", diagnosis.narrowed
    if diagnosis.arrivals:
        return "arrival", diagnosis.arrivals, symptom, diagnosis.names(Trigger.TYPE)
    if diagnosis.names(Trigger.FUNCTION):
        return "function", symptom if symptom.message else _operators(diagnosis)
    if diagnosis.passes or diagnosis.has_bystanders or len(diagnosis.ops) > 1:
        return _of_an_optimiser(diagnosis)
    return (
        _of_a_wrong_node(diagnosis)
        if symptom.verdict in WRONG_RESULTS
        else (_families(diagnosis.ops), symptom)
    )


def _of_an_optimiser(diagnosis: Diagnosis) -> tuple[object, ...]:
    """The types and most settings of several nodes follow the pattern's spelling more than the fault."""
    symptom, passes = diagnosis.symptom, diagnosis.passes[:1]
    ops, overlooked = _operators(diagnosis), _overlooked(diagnosis)
    if symptom.site.place:  # The checks of one kernel follow each other in its file.
        return (passes, symptom.site.place.partition(":")[0]) if passes else ("optimiser", symptom)
    if passes and len(ops) <= _MOST_NODES_OF_A_RULE and symptom.verdict is not Verdict.CRASH:
        # A rule that fires where it must not gives a wrong result or an error, as the shapes happen to be.
        if types := diagnosis.names(Trigger.TYPE):
            return passes, types
        if diagnosis.deviation is Deviation.SLIGHT:
            return passes, _families(ops), diagnosis.deviation
        return passes, ops, overlooked
    if passes:
        return passes, symptom if symptom.message else overlooked or symptom
    return ops, overlooked or symptom


def _overlooked(diagnosis: Diagnosis) -> tuple[str, ...]:
    """Names what an optimiser's rule fails to check, as far as that is known."""
    if diagnosis.cause and diagnosis.cause.mechanism in _MISREADINGS:
        return (diagnosis.cause.subject,)
    return diagnosis.names(Trigger.ATTRIBUTE) or tuple({"axis"} & set(diagnosis.names(Trigger.EXTENTS)))


def _of_a_wrong_node(diagnosis: Diagnosis) -> tuple[object, ...]:
    cause, types = diagnosis.cause, diagnosis.names(Trigger.TYPE)
    if cause and cause.mechanism is Mechanism.DEFAULTS_TO_ZERO:
        return (cause.mechanism,)
    if defaults := diagnosis.names(Trigger.DEFAULT):
        return _families(diagnosis.ops), Trigger.DEFAULT, defaults
    if diagnosis.symptom.verdict is Verdict.WRONG_DTYPE:
        return diagnosis.ops, diagnosis.symptom
    if cause and cause.mechanism in _SHARED_BY_A_FAMILY:
        return _families(diagnosis.ops), cause.mechanism, cause.subject if cause.is_narrowing else ""
    rare_types = tuple(name for name in types if name not in _PLAIN_TYPES)
    if cause and cause.mechanism is Mechanism.IGNORES:
        settings: tuple[str, ...] = (cause.subject,)
    elif set(types) - {"bool"}:  # The kernel of one type is at fault, whichever settings make that show.
        settings = diagnosis.names(Trigger.ATTRIBUTE) if rare_types else ()
    else:
        settings = next(filter(None, map(diagnosis.names, SETTINGS)), ())
    if settings:
        # Which others a case needs beside the setting at fault varies, so one stands for all.
        kin = diagnosis.ops if settings[-1] in ("axis", "axes") else _families(diagnosis.ops)
        return kin, settings[-1], rare_types
    return _by_its_inputs(diagnosis)


def _by_its_inputs(diagnosis: Diagnosis) -> tuple[object, ...]:
    types, others = diagnosis.names(Trigger.TYPE), diagnosis.names(*_VALUES_AND_RUNS)
    if types == ("integers",):  # No value of a narrow integer counts as extreme.
        others = tuple(name for name in others if name != Trigger.EXTREMES)
    elif others and types == ("floats",):  # What is extreme in one float is ordinary in another.
        types = ()
    if not types and Need(Trigger.EXTREMES, value="NaN") in diagnosis.needs:
        return _families(diagnosis.ops), "NaN"
    return diagnosis.ops, diagnosis.symptom, types, others


def _operators(diagnosis: Diagnosis) -> tuple[str, ...]:
    """Leaves out those that an optimiser folds away before its other rules fire."""
    folded = {"Cast", "Transpose"} if diagnosis.passes else {"Cast"}
    return tuple(sorted(set(diagnosis.ops) - folded or set(diagnosis.ops)))


def _families(ops: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sorted(set(map(family_of, ops))))
