"""Defines what a cell can say, with the sign and the words that the page and the matrices give it."""

from __future__ import annotations

import enum
from typing import NamedTuple, TypeAlias

from ..judging.verdicts import WRONG_RESULTS, Verdict


class NoVerdict(enum.StrEnum):
    """A cell says one of these where no one verdict would be true."""

    PARTIAL = "partial"
    NOT_ALLOWED = "not-allowed"
    NOT_ASKED = "not-asked"


CellState: TypeAlias = Verdict | NoVerdict


class Wording(NamedTuple):
    sign: str  # stands for it where colour cannot
    name: str
    meaning: str


IN_GRAPHS = Wording(
    "!",
    "fails in a graph",
    "A graph of several operators fails, and this operator, with this dtype, is one of the few at fault.",
)

_VERDICTS = {
    Verdict.PASS: ("✓", "Every element is one that the spec allows."),
    Verdict.IMPRECISE: (
        "≈",
        "Less accurate than dtypecheck expects of the operator, but still a result of that type's precision.",
    ),
    Verdict.UNSPECIFIED: (
        "?",
        "Differs from the usual answer only where the spec leaves it open, as on integer overflow."
        " Not a bug, but a hazard when a model moves to another runtime.",
    ),
    Verdict.UNSUPPORTED: ("\N{EN DASH}", "The backend declines the operator, type or opset. Nothing ran."),
    Verdict.WRONG_VALUE: ("V", "An element contradicts the spec, and the backend gave no error."),
    Verdict.WRONG_SHAPE: ("S", "An output has another shape than the spec gives it."),
    Verdict.WRONG_DTYPE: ("D", "An output has another type than the spec gives it."),
    Verdict.ACCEPTED_INVALID: ("A", "The backend ran a model that breaks a type constraint."),
    Verdict.INVALID_MODEL: ("M", "A rewriter turned a valid model into an invalid one."),
    Verdict.ERROR: ("E", "The backend raised an error on a valid model, other than to decline it."),
    Verdict.TIMEOUT: ("T", "The backend did not answer in time."),
    Verdict.CRASH: ("C", "The backend's process died."),
    Verdict.UNSTABLE: ("U", "Failed after other cases had run, but not in a fresh process."),
    Verdict.SUITE_ERROR: ("X", "A fault of dtypecheck itself. It says nothing about the backend."),
}

WORDINGS: dict[CellState, Wording] = {
    **{verdict: Wording(sign, verdict.value, meaning) for verdict, (sign, meaning) in _VERDICTS.items()},
    NoVerdict.PARTIAL: Wording(
        "◐",
        "partly supported",
        "No case fails, but the backend declines some, such as those of one version or attribute.",
    ),
    NoVerdict.NOT_ALLOWED: Wording("·", "not allowed by the spec", "The spec does not allow this type here."),
    NoVerdict.NOT_ASKED: Wording("○", "not asked", "The run has no case for this cell, so nothing is known."),
}


def harmfulness(verdict: Verdict) -> tuple[bool, bool, bool, int]:
    """Orders verdicts for a cell. A wrong result, of which nobody is told, is worse than a loud failure."""
    is_ours, is_silent = verdict is Verdict.SUITE_ERROR, verdict in WRONG_RESULTS
    return is_ours, verdict is Verdict.WRONG_VALUE, is_silent, verdict.severity


def fails(state: CellState) -> bool:
    return isinstance(state, Verdict) and state.fails()
