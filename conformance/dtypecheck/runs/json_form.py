"""Gives a result the form that it has in the JSON of every command."""

from __future__ import annotations

from typing import Any

from ..findings.harm import harm_of
from ..findings.identity import finding_id
from ..judging.results import Result
from ..judging.verdicts import Rewriting, Verdict


def as_json(result: Result) -> dict[str, Any]:
    case, diagnosis = result.case, result.diagnosis
    return {
        "id": case.id,
        "backend": result.backend,
        "ops": case.ops,
        "dtypes": case.dtypes,
        "verdict": result.verdict,
        "detail": result.detail,
        "finding": finding_id(result),
        "blamed": diagnosis.ops if diagnosis and diagnosis.is_reduced else (),
        "passes": diagnosis.passes if diagnosis else (),
        "harm": None if result.verdict is Verdict.PASS else harm_of(result).name.lower(),
        "cause": result.cause,
        "witness": result.witness and vars(result.witness),
        "only_with_optimizer": result.only_with_optimizer,
        "suite": case.suite,
        "edition": case.edition,
        "digest": case.digest,
        "constrained": result.constrained,
        "elements": result.elements,
        "log": result.log,
        "before": result.before,
        "unchanged": _is_unchanged(result, Rewriting.UNCHANGED, Rewriting.CHANGED),
        "unchanged_as_constants": _is_unchanged(
            result, Rewriting.UNCHANGED_CONSTANTS, Rewriting.CHANGED_CONSTANTS
        ),
        "only_as_constants": Rewriting.ONLY_AS_CONSTANTS in result.rewriting,
    }


def _is_unchanged(result: Result, unchanged: Rewriting, changed: Rewriting) -> bool | None:
    """Returns None if no rewriter returned a model."""
    return unchanged in result.rewriting if result.rewriting & (unchanged | changed) else None
