"""Widens a case's bounds for a backend that has declared that it computes float32 in a narrower type."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from dtypecheck_generators import Case
from dtypecheck_generators.cases import Rerun
from dtypecheck_reference.allowed import Allowance, Allowed
from dtypecheck_reference.dtypes import FLOAT32
from dtypecheck_reference.errors import ModelError, Unsupported
from dtypecheck_reference.graphs.loading import Graph, load_model
from dtypecheck_reference.interpreter.declared import DeclaredAccuracy, declared
from dtypecheck_reference.interpreter.evaluation import evaluate_narrowly
from dtypecheck_reference.spread.evaluation import evaluate_by_spread

from ...support.nested import mapped


def with_narrow_bounds(
    case: Case, float32: str, graph: Graph | None = None, accuracies: Sequence[DeclaredAccuracy] = ()
) -> Case | None:
    """Returns None if the model is no longer valid with the narrower type's results."""

    def allowed(run: Case) -> tuple[Allowed, ...]:
        loaded = graph or load_model(case.model)
        if case.is_network:
            outputs = evaluate_by_spread(loaded, run.feeds, float32, accuracies)
        else:
            with declared(accuracies):
                outputs = evaluate_narrowly(loaded, run.feeds, float32)
        return tuple(mapped(lambda tensor: _labelled(tensor, float32), outputs))

    try:
        first, *later = (Rerun(run.feeds, allowed(run)) for run in case.runs)
    except (ModelError, Unsupported):
        return None
    return replace(case, expected=first.expected, later=tuple(later))


def _labelled(tensor: Allowance, float32: str) -> Allowance:
    if float32 == FLOAT32.name:  # Only a declared accuracy is wider, and that excuses no narrower type.
        return tensor
    rule = f"{tensor.rule or 'exact'}, with float32 judged as {float32}"
    # With a precision given, the judge does not hold the use of a narrower type against the backend.
    precision = tensor.precision or (FLOAT32.precision if tensor.dtype is FLOAT32 else None)
    return replace(tensor, rule=rule, precision=precision)
