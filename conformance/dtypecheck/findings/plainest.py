"""Finds the plainest case of a failing node's operator and types.

If that fails too, it is chance which values and settings the other cases seem to need.
"""

from __future__ import annotations

from dtypecheck_generators.building import recipe_entries

from ..judging.diagnosis import SETTINGS, Diagnosis, Trigger
from ..judging.inferred_types import InferredTypes
from ..judging.verdicts import WRONG_RESULTS
from ..support.errors import UsageError
from .reducer import Attempt

_BY_CHANCE = (*SETTINGS, Trigger.VALUES, Trigger.EXTREMES, Trigger.LARGE)


def is_unexplained(diagnosis: Diagnosis) -> bool:
    """Tells whether it is a wrong result of one node with no cause, and no need that is surely real."""
    is_one_node = len(diagnosis.ops) == 1 and not (diagnosis.has_bystanders or diagnosis.passes)
    is_explained = diagnosis.cause or diagnosis.suspect or diagnosis.narrowed or diagnosis.arrivals
    is_wrong = diagnosis.symptom.verdict in WRONG_RESULTS
    has_firm_needs = any(need.trigger not in (*_BY_CHANCE, Trigger.TYPE) for need in diagnosis.needs)
    return is_one_node and is_wrong and not (is_explained or has_firm_needs)


def plainest_id(failure: Attempt) -> str | None:
    try:
        types, nodes = InferredTypes(failure.case.model), failure.editor.nodes
    except UsageError:  # onnx cannot infer its types, which must not end the run.
        return None
    signature = types.signature(nodes[0]) if len(nodes) == 1 else None
    label = signature and types.combination(nodes[0], signature)
    return next((entry.id for entry in recipe_entries(str(signature), label)), None) if label else None
