"""Asks whether a backend loads a model that the interpreter cannot evaluate."""

from __future__ import annotations

from collections.abc import Mapping

from onnx import ModelProto

from dtypecheck_generators.cases import Question
from dtypecheck_generators.editing.finishing import case_of
from dtypecheck_reference.tensors import Value

from ...backends import Backend
from ...judging.asking.trial import Trial, failure_judgement
from ...judging.examining import result_of
from .parts import GraphFacts, JudgedPart, PartScope
from .whole_graph import GRAPH


def refusal_of(model: ModelProto, inputs: Mapping[str, Value], backend: Backend) -> JudgedPart | None:
    """Returns the backend's refusal, or None if it loads the model.

    What it then makes of inputs that may not fit says nothing.
    """
    case = case_of(GRAPH, (), Question(model, dict(inputs), (), {}))
    outcome = backend.execute(case.model_bytes, case.feeds)
    if outcome.phase != "load":
        return None
    result = result_of(case, str(backend.spec), Trial(failure_judgement(outcome)))
    return JudgedPart(case, PartScope.GRAPH, (), result, GraphFacts(None))
