"""Judges a case again with the accuracy that its model or its backend declares."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from dtypecheck_generators import Case
from dtypecheck_reference.errors import ModelError, Unsupported
from dtypecheck_reference.graphs.loading import load_model
from dtypecheck_reference.interpreter.declarations import accuracies_for
from dtypecheck_reference.interpreter.declared import DeclaredAccuracy

from ..verdicts import Judgement, Verdict
from .narrow_float32 import with_narrow_bounds


def with_declared_bounds(
    case: Case, names: Sequence[str], float32: str
) -> tuple[Case, Sequence[DeclaredAccuracy]] | None:
    """Returns None if no declaration covers any of the case's nodes."""
    try:
        graph = load_model(case.model)
    except (ModelError, Unsupported):
        return None
    if not (accuracies := accuracies_for(graph, names)):
        return None
    wider = with_narrow_bounds(case, float32, graph, accuracies)
    return (wider, accuracies) if wider else None


def as_declared(judgement: Judgement, accuracies: Sequence[DeclaredAccuracy]) -> Judgement:
    """Makes a result `imprecise` that is within the declared accuracy."""
    return _imprecise(judgement, "; ".join(one.reason for one in accuracies))


def as_narrow_by_default(judgement: Judgement, float32: str) -> Judgement:
    """Makes a result `imprecise` that needs the bounds of a type which the user has not asked for."""
    return _imprecise(judgement, f"with its default settings, the runtime computes float32 in {float32}")


def _imprecise(judgement: Judgement, reason: str) -> Judgement:
    why = f"within declared accuracy: {reason}"
    detail = f"{judgement.witness.statement}: {why}" if judgement.witness else why
    return replace(judgement, verdict=Verdict.IMPRECISE, detail=detail, why=why)
