"""Says which failures of several nodes, or of an optimiser, are one bug."""

from __future__ import annotations

from ..judging.diagnosis import (
    Deviation,
    Diagnosis,
    Mechanism,
    Trigger,
)
from .node_identity import families_of

_MOST_NODES_OF_A_RULE = 3  # A pass with a longer pattern has only that one, however it is spelt.


def graph_identity(diagnosis: Diagnosis) -> tuple[object, ...]:
    """The types and most settings of several nodes follow the pattern's spelling more than the fault."""
    symptom, passes = diagnosis.symptom, diagnosis.passes[:1]
    if symptom.site.place:  # The checks of one kernel follow each other in its file.
        return (passes, symptom.site.place.partition(":")[0]) if passes else ("optimiser", symptom)
    if not passes:
        return _without_a_pass(diagnosis)
    ops, overlooked = unfolded_operators(diagnosis), _overlooked(diagnosis)
    types, has_a_cause = diagnosis.names(Trigger.TYPE), diagnosis.cause and diagnosis.cause.op
    # Regrouping a formula is right only where nothing overflows. A type or a misread node says more.
    if diagnosis.names(Trigger.EXTREMES) and not (types or has_a_cause):
        return passes, Trigger.EXTREMES, diagnosis.ops[-1]
    # A rule that fires where it must not is wrong, raises or crashes, as the shapes happen to be.
    if len(ops) > _MOST_NODES_OF_A_RULE:
        return passes, overlooked or symptom
    if types:
        return passes, types
    if len(diagnosis.ops) == 1 and not diagnosis.has_bystanders:  # A pass that folds runs the node's kernel.
        return passes, families_of(ops) if overlooked else ops, overlooked
    if overlooked not in ((), ("axis",)):  # Each rule has its own idea of the right axis.
        return passes, overlooked
    if diagnosis.deviation is Deviation.SLIGHT and len(families_of(ops)) > 1:
        return passes, families_of(ops), diagnosis.deviation
    return passes, ops, overlooked


def _without_a_pass(diagnosis: Diagnosis) -> tuple[object, ...]:
    symptom, ops = diagnosis.symptom, unfolded_operators(diagnosis)
    if "Cast" in diagnosis.ops and diagnosis.names(Trigger.EXTREMES):
        return ("Cast",), ("Cast",)  # Its overflow is lost, whichever operator comes next.
    # It is chance what reads a wrong extent. Comparing symbols is other code than computing with them.
    if diagnosis.names(Trigger.SYMBOLS) and "Shape" in ops:
        return Trigger.SYMBOLS, "logic" in families_of(ops)
    if symptom.message and len(ops) == 1:  # It joins the errors that the node has by itself.
        return families_of(ops), symptom
    if len(ops) > _MOST_NODES_OF_A_RULE:  # A fusion fires with and without the last scale and shift.
        ops = tuple(op for op in ops if op not in ("Mul", "Add"))
    return ops, _overlooked(diagnosis) or symptom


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


def unfolded_operators(diagnosis: Diagnosis) -> tuple[str, ...]:
    """Leaves out those that an optimiser folds away before its other rules fire."""
    folded = {"Cast", "Transpose"} if diagnosis.passes else {"Cast"}
    if diagnosis.names(Trigger.SYMBOLS):
        folded.add("Reshape")  # It only hides the rank.
    return tuple(sorted(set(diagnosis.ops) - folded or set(diagnosis.ops)))
