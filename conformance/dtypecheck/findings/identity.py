"""Which failures are one bug. That follows from each result alone, so no selection changes it."""

from __future__ import annotations

import hashlib
import json

from dtypecheck_reference.domains import ML
from dtypecheck_reference.dtypes import dtype_named
from dtypecheck_reference.interpreter.traits import family_of, has_trait
from dtypecheck_reference.signatures import NEWEST_OPSET, domain_for, signature_of
from dtypecheck_reference.traits import Trait

from ..backends.outcomes import ErrorSiteKind
from ..judging.diagnosis import (
    SETTINGS,
    Deviation,
    Diagnosis,
    Mechanism,
    Need,
    Symptom,
    Trigger,
)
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
# What reads the model trips over these, whatever its operators are.
_OF_A_READER = (Trigger.STALE, Trigger.IMPORTS, Trigger.IR_VERSION, Trigger.NAMES, Trigger.UNUSED)
_NON_FINITE = {Need(Trigger.EXTREMES, value="NaN"), Need(Trigger.EXTREMES, value="infinities")}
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
    if diagnosis.names(
        Trigger.OVERRIDDEN
    ):  # Taking it for a constant goes wrong in as many ways as it is used.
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
        return symptom if symptom.message else (Trigger.FUNCTION, _operators(diagnosis))
    if diagnosis.passes or diagnosis.has_bystanders or len(diagnosis.ops) > 1:
        return _of_an_optimiser(diagnosis)
    if symptom.verdict in WRONG_RESULTS:
        return _of_a_wrong_node(diagnosis)
    # Each kernel counts its own inputs, and dies of a blank one in the same words as of anything else.
    return _families(diagnosis.ops), symptom, *(diagnosis.ops if diagnosis.names(Trigger.BLANKS) else ())


def depends_on_its_operator(diagnosis: Diagnosis) -> bool:
    """Tells whether a twin would change the finding, so that it is worth looking for one."""
    is_one_node = len(diagnosis.ops) == 1 and not (diagnosis.arrivals or diagnosis.passes)
    return is_one_node and _of_a_wrong_node(diagnosis) != _of_a_wrong_node(diagnosis._replace(twin="?"))


def _of_an_optimiser(diagnosis: Diagnosis) -> tuple[object, ...]:
    """The types and most settings of several nodes follow the pattern's spelling more than the fault."""
    symptom, passes = diagnosis.symptom, diagnosis.passes[:1]
    ops, overlooked = _operators(diagnosis), _overlooked(diagnosis)
    if symptom.site.place:  # The checks of one kernel follow each other in its file.
        return (passes, symptom.site.place.partition(":")[0]) if passes else ("optimiser", symptom)
    if not passes and "Cast" in diagnosis.ops and diagnosis.names(Trigger.EXTREMES):
        return ("Cast",), ("Cast",)  # Its overflow is lost, whichever operator comes next.
    if not passes:
        return ops, overlooked or symptom
    if _NON_FINITE.intersection(diagnosis.needs):  # Regrouping a formula is right only for finite values.
        return passes, Trigger.EXTREMES, diagnosis.ops[-1]
    # A rule that fires where it must not is wrong, raises or crashes, as the shapes happen to be.
    if len(ops) > _MOST_NODES_OF_A_RULE:
        return passes, overlooked or symptom
    if types := diagnosis.names(Trigger.TYPE):
        return passes, types
    if len(diagnosis.ops) == 1 and not diagnosis.has_bystanders:  # A pass that folds runs the node's kernel.
        return passes, _families(ops) if overlooked else ops, overlooked
    if overlooked not in ((), ("axis",)):  # Each rule has its own idea of the right axis.
        return passes, overlooked
    if diagnosis.deviation is Deviation.SLIGHT:
        return passes, _families(ops), diagnosis.deviation
    return passes, ops, overlooked


def _overlooked(diagnosis: Diagnosis) -> tuple[str, ...]:
    """Names the node or the setting that an optimiser's rule fails to check, as far as that is known."""
    cause = diagnosis.cause or diagnosis.suspect
    if cause and (cause.op or cause.mechanism is Mechanism.IGNORES):
        return (cause.op or cause.subject,)
    readers = {need.value for need in diagnosis.needs if need.trigger in (Trigger.NEGATIVE, Trigger.RANK)}
    if readers and diagnosis.deviation is not Deviation.SLIGHT:
        return tuple(sorted(readers))
    axis = tuple({"axis"} & set(diagnosis.names(Trigger.EXTENTS)))
    return diagnosis.names(Trigger.ATTRIBUTE) or diagnosis.names(Trigger.EMPTY) or axis


def _of_a_wrong_node(diagnosis: Diagnosis) -> tuple[object, ...]:
    cause, types = diagnosis.cause or diagnosis.suspect, diagnosis.names(Trigger.TYPE)
    family = _families(diagnosis.ops)
    if cause and cause.mechanism is Mechanism.DEFAULTS_TO_ZERO:
        return (cause.mechanism,)
    if defaults := diagnosis.names(Trigger.DEFAULT):
        return family, Trigger.DEFAULT, defaults
    op = (diagnosis.twin,) if diagnosis.twin else diagnosis.ops
    if diagnosis.symptom.verdict is Verdict.WRONG_DTYPE:
        return op, diagnosis.symptom
    if cause and cause.mechanism in _SHARED_BY_A_FAMILY:
        kin = "unary" if all(map(_is_unary, diagnosis.ops)) else family
        return kin, cause.mechanism, cause.subject if cause.is_narrowing else ""
    rare_types = tuple(name for name in types if name not in _PLAIN_TYPES)
    if cause and cause.mechanism is Mechanism.IGNORES:
        settings: tuple[str, ...] = (cause.subject,)
    elif set(types) - {"bool"}:  # The kernel of one type is at fault, whichever settings make that show.
        settings = diagnosis.names(Trigger.ATTRIBUTE) if rare_types else ()
    else:
        settings = next(filter(None, map(diagnosis.names, SETTINGS)), ())
    if settings:
        # Which others a case needs beside the setting at fault varies, so one stands for all.
        return op if settings[-1] in ("axis", "axes") else family, settings[-1], rare_types
    if diagnosis.names(Trigger.EMPTY):
        return family, diagnosis.symptom, Trigger.EMPTY
    return _by_its_inputs(diagnosis, op)


def _by_its_inputs(diagnosis: Diagnosis, op: tuple[str, ...]) -> tuple[object, ...]:
    types, runs = diagnosis.names(Trigger.TYPE), diagnosis.names(Trigger.CONSTANTS, Trigger.LATER_RUN)
    # The operators of one classical model read the data alike, and only particular data meet their keys.
    is_classical = ML in map(domain_for, op)
    special = diagnosis.names(Trigger.EXTREMES, Trigger.CORNERS, *([] if is_classical else [Trigger.VALUES]))
    # What is special in one integer type is ordinary in another.
    is_of_integers = types == ("integers",) or all(dtype_named(one).is_integer for one in diagnosis.dtypes)
    if special and not is_of_integers:
        # One weak formula fails on several kinds of values, and each float has its own extremes.
        kin = _families(op) if is_classical else op
        return kin, Trigger.VALUES, tuple(name for name in types if name != "floats"), runs
    return op, diagnosis.symptom, types, runs


def _is_unary(op: str) -> bool:
    """Runtimes have one loop for all functions of a single element."""
    is_a_function = has_trait(op, Trait.ELEMENTWISE) and not has_trait(op, Trait.CONVERTS)
    return is_a_function and signature_of(op, NEWEST_OPSET).schema.max_input == 1


def _operators(diagnosis: Diagnosis) -> tuple[str, ...]:
    """Leaves out those that an optimiser folds away before its other rules fire."""
    folded = {"Cast", "Transpose"} if diagnosis.passes else {"Cast"}
    if diagnosis.names(Trigger.SYMBOLS):
        folded.add("Reshape")  # It only hides the rank.
    return tuple(sorted(set(diagnosis.ops) - folded or set(diagnosis.ops)))


def _families(ops: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sorted(set(map(family_of, ops))))
