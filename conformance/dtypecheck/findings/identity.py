"""Which failures are one bug. That follows from each result alone, so no selection changes it."""

from __future__ import annotations

import hashlib
import json

from ..backends.outcomes import ErrorSiteKind
from ..judging.diagnosis import (
    Diagnosis,
    Symptom,
    Trigger,
)
from ..judging.results import Result
from ..judging.verdicts import WRONG_RESULTS, Verdict
from .graph_identity import graph_identity, unfolded_operators
from .node_identity import families_of, node_identity
from .symptoms import without_particulars

# What reads the model trips over these, whatever its operators are.
_OF_A_READER = (Trigger.STALE, Trigger.IMPORTS, Trigger.IR_VERSION, Trigger.NAMES, Trigger.UNUSED)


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
    # Taking it for a constant goes wrong in as many ways as it is used.
    if diagnosis.names(Trigger.OVERRIDDEN):
        return Trigger.OVERRIDDEN, diagnosis.passes[:1]
    if (writing := diagnosis.names(*_OF_A_READER)) and not diagnosis.passes:
        return writing, symptom
    # It is chance which case an unstable worker fails.
    if (
        symptom.verdict is Verdict.UNSTABLE
        or symptom.site.kind is not ErrorSiteKind.LIBRARY
        or diagnosis.is_general
    ):
        return symptom
    if diagnosis.narrowed:
        return "narrowed", diagnosis.narrowed
    if diagnosis.arrivals:
        return "arrival", diagnosis.arrivals, symptom, diagnosis.names(Trigger.TYPE)
    if diagnosis.names(Trigger.FUNCTION):
        return symptom if symptom.message else (Trigger.FUNCTION, unfolded_operators(diagnosis))
    # Operators share the code for optional inputs and for symbols, if it raises alike for them.
    shared = diagnosis.names(Trigger.BLANKS, Trigger.SYMBOLS)
    if shared and symptom.verdict is Verdict.ERROR and not diagnosis.passes:
        return shared, symptom
    if diagnosis.passes or diagnosis.has_bystanders or len(diagnosis.ops) > 1:
        return graph_identity(diagnosis)
    if symptom.verdict in WRONG_RESULTS or diagnosis.names(Trigger.DEFAULT):
        return node_identity(diagnosis)
    # Each kernel counts its own inputs, and dies of a blank one in the same words as of anything else.
    return families_of(diagnosis.ops), symptom, *(diagnosis.ops if diagnosis.names(Trigger.BLANKS) else ())
