"""Tells whether a backend fails on a model because the model declares shapes that it does not have."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import replace

import numpy as np

from ...backends import Backend
from ...findings.diagnosing import with_diagnosis
from ...judging.asking.trial import try_for_outputs
from ...judging.diagnosis import Cause, Diagnosis, Mechanism, Symptom
from ...judging.verdicts import Verdict
from ..spread.records import EvaluationRecord
from ..structure.declared_shapes import declarations_in, forget_wrong_extents, wrong_shapes
from .parts import JudgedPart


def with_wrong_shape_as_cause(part: JudgedPart, record: EvaluationRecord, backend: Backend) -> JudgedPart:
    """Names a wrong declaration as the cause of a whole graph's failure, if it goes away without them.

    The verdict stays, since the model's user meets the failure all the same.
    """
    case, result = part.case, part.result
    if not result.verdict.fails() or result.verdict in (Verdict.TIMEOUT, Verdict.UNSTABLE):
        return part
    shapes = record.shapes | {name: x.shape for name, x in case.feeds.items() if isinstance(x, np.ndarray)}
    if not (wrong := list(wrong_shapes(declarations_in(case.model.graph), shapes))):
        return part
    forget_wrong_extents(declarations_in((model := deepcopy(case.model)).graph), wrong)
    trial = try_for_outputs(replace(case, model=model), backend)
    if trial.outputs is None or trial.judgement.verdict.fails():
        return part
    # A runtime's message tends to name the tensor. Otherwise one that contradicts a symbol is the likeliest.
    blamed = max(wrong, key=lambda one: (one.name in result.detail, bool(one.meanings), len(one.name)))
    cause = Cause(Mechanism.TRUSTS_A_SHAPE, str(blamed))
    diagnosis = Diagnosis(Symptom(result.verdict), case.ops, case.dtypes, cause=cause)
    return replace(part, result=with_diagnosis(result, diagnosis))
