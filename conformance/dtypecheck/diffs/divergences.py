"""Defines the classes of divergence, and decides which one a pair of results falls in."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import NamedTuple

from dtypecheck_reference.allowed import Reason
from dtypecheck_reference.dtypes import Array
from dtypecheck_reference.tensors import Value

from ..judging.verdicts import Verdict
from ..runs import Result, Run, StoredCase
from ..runs.answers import rebuilt
from ..support.nested import flattened
from .elements import DifferingElements, differing_elements, form_of

_LAST_PLACES = 4  # what two sound maths libraries may differ by, in ULP
_REASONS = {reason.value: reason.text for reason in Reason if reason}


class DivergenceKind(enum.StrEnum):
    FAILURE = "failure"
    INPUTS = "inputs"
    INTERPRETER = "interpreter"
    SUPPORT = "support"
    UNSPECIFIED = "unspecified"
    ROUNDING = "rounding"
    INTERPRETER_ROUNDING = "interpreter-rounding"

    def fails(self, bitwise: bool = False) -> bool:
        return bitwise or self in (DivergenceKind.FAILURE, DivergenceKind.INPUTS, DivergenceKind.INTERPRETER)

    @property
    def meaning(self) -> str:
        return _MEANINGS[self]


_MEANINGS = {
    DivergenceKind.FAILURE: (
        "one fails and the other does not, they fail differently, or dtype or shape differs"
    ),
    DivergenceKind.INPUTS: "not compared: the model or its inputs differ",
    DivergenceKind.INTERPRETER: "dtypecheck's own answers differ",
    DivergenceKind.SUPPORT: "only one supports the case",
    DivergenceKind.UNSPECIFIED: "they differ where the spec is silent",
    DivergenceKind.ROUNDING: "values differ within the allowance",
    DivergenceKind.INTERPRETER_ROUNDING: "dtypecheck's own answers differ within the allowance",
}


class Divergence(NamedTuple):
    case: StoredCase
    kind: DivergenceKind
    left: str  # what each side did
    right: str
    detail: str = ""
    ulps: int | None = None  # the largest distance between two elements
    verdicts: tuple[Verdict, Verdict] | None = None  # None between the interpreter's answers
    accepted: str = ""  # the reason, if a file accepts it

    @property
    def id(self) -> str:
        return self.case.id


def between_results(left_run: Run, left: Result, right_run: Run, right: Result) -> Divergence | None:
    verdicts = left.verdict, right.verdict

    def by_verdicts(kind: DivergenceKind) -> Divergence:
        return Divergence(left.case, kind, _outcome(left), _outcome(right), verdicts=verdicts)

    if left.case.digest != right.case.digest and left.case.digest and right.case.digest:
        return Divergence(
            left.case, DivergenceKind.INPUTS, left.case.digest[:16], right.case.digest[:16], verdicts=verdicts
        )
    fails = left.verdict.fails() or right.verdict.fails()
    if left.verdict is not right.verdict and (fails or Verdict.UNSUPPORTED in verdicts):
        return by_verdicts(DivergenceKind.FAILURE if fails else DivergenceKind.SUPPORT)
    mine, theirs = left_run.outputs(left), right_run.outputs(right)
    if mine is None or theirs is None:
        return by_verdicts(DivergenceKind.FAILURE if fails else DivergenceKind.UNSPECIFIED)
    if form_of(mine) != form_of(theirs):
        return Divergence(
            left.case, DivergenceKind.FAILURE, form_of(mine), form_of(theirs), verdicts=verdicts
        )
    decided, left_open = differing_elements(mine, theirs, _reasons(left_run, left.case))
    kind, gap = _classified(left, right, decided, left_open)
    if gap is None:  # the same outputs; only another version of dtypecheck judges them otherwise
        return None if left.verdict is right.verdict else by_verdicts(DivergenceKind.INTERPRETER_ROUNDING)
    why = left.detail if left.verdict is Verdict.UNSPECIFIED else right.detail
    return _of_elements(left.case, kind, gap, why if kind is DivergenceKind.UNSPECIFIED else "")._replace(
        verdicts=verdicts
    )


def _classified(
    left: Result, right: Result, decided: DifferingElements | None, left_open: DifferingElements | None
) -> tuple[DivergenceKind, DifferingElements | None]:
    if decided and left.verdict.fails():
        same_fault = left.witness == right.witness and not left.case.exact and _is_last_place(decided)
        if not same_fault:
            return DivergenceKind.FAILURE, decided
    if left_open:
        return DivergenceKind.UNSPECIFIED, left_open
    # A hazard such as the sign of a zero has no reason code, and shows only in the verdict.
    if decided and Verdict.UNSPECIFIED in (left.verdict, right.verdict):
        shared_hazard = left.verdict is right.verdict and decided.ulps and _is_last_place(decided)
        return DivergenceKind.ROUNDING if shared_hazard else DivergenceKind.UNSPECIFIED, decided
    return DivergenceKind.ROUNDING, decided


def between_answers(left_run: Run, left: StoredCase, right_run: Run, right: StoredCase) -> Divergence | None:
    mine, theirs = left_run.expected(left), right_run.expected(right)
    if mine is None or theirs is None or form_of(mine) != form_of(theirs):
        return Divergence(
            left, DivergenceKind.INTERPRETER, form_of(mine or [None]), form_of(theirs or [None])
        )
    decided, left_open = differing_elements(
        mine, theirs, _reasons(left_run, left) or _reasons(right_run, right)
    )
    if decided and (left.exact or not (_is_last_place(decided) or _both_pass(left_run, left, mine, theirs))):
        return _of_elements(left, DivergenceKind.INTERPRETER, decided)
    if gap := decided or left_open:
        return _of_elements(left, DivergenceKind.INTERPRETER_ROUNDING, gap)
    if left.packed_reasons == right.packed_reasons:
        return None
    kind = DivergenceKind.INTERPRETER if left.exact else DivergenceKind.INTERPRETER_ROUNDING
    marked = (
        sum(int((codes != 0).sum()) for codes in _reasons(*side))
        for side in ((left_run, left), (right_run, right))
    )
    return Divergence(
        left, kind, f"{next(marked)} unspecified", f"{next(marked)} unspecified", "the reasons differ"
    )


def _both_pass(run: Run, stored: StoredCase, *answers: Sequence[Value]) -> bool:
    """Near a cancellation one ULP of libm grows to many, so the bounds are rebuilt and asked."""
    from ..judging.outputs.grading import judge

    case = rebuilt(stored, run.about.seed)
    return case is not None and not any(
        judge(case.all_expected, answer, case.all_output_names).verdict.fails() for answer in answers
    )


def _reasons(run: Run, case: StoredCase) -> list[Array]:
    return flattened(run.reasons(case) or ())


def _is_last_place(gap: DifferingElements) -> bool:
    return gap.ulps is not None and gap.ulps <= _LAST_PLACES


def _of_elements(case: StoredCase, kind: DivergenceKind, gap: DifferingElements, why: str = "") -> Divergence:
    distance = {None: "", 0: " in the sign of zero"}.get(gap.ulps, f" by up to {gap.ulps or 0:,} ULP")
    detail = f"{gap.elements:,} {'element differs' if gap.elements == 1 else 'elements differ'}"
    why = _REASONS.get(gap.reason, why)
    detail += f"{'' if gap.reason else distance}, as at {gap.place}{why and ': '}{why}"
    return Divergence(case, kind, gap.left, gap.right, detail, gap.ulps)


def _outcome(result: Result) -> str:
    text = result.cause or result.detail
    if result.witness and result.witness.output:
        text = f"{result.witness.actual} where {result.witness.allowed} is allowed"
    return f"{result.verdict}: {text}" if text else str(result.verdict)
