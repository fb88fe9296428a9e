"""Putting one case to one backend: what a refusal, an error or a crash means, and whether to believe it."""

from __future__ import annotations

import weakref
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from dtypecheck_generators import Case
from dtypecheck_reference.allowed import Reason
from dtypecheck_reference.interpreter.operators import OPERATORS, tensors_of
from dtypecheck_reference.tensors import Value

from ..backends import Backend
from ..backends.outcomes import Outcome, Status
from .grading import PASSED, Operands, constrained_share, judge
from .verdicts import Judgement, Verdict, Witness

_ALWAYS_CONFIRMED = 8
# What shapes and attributes alone can leave open.
_SEEN_AT_LOAD = [
    Reason.FRACTIONAL_INTEGER,
    Reason.OUTSIDE_DOMAIN,
    Reason.EMPTY_REDUCTION,
    Reason.CONTRADICTION,
    Reason.NOT_STATED,
]
_FAULTS = {Status.RAISED: Verdict.ERROR, Status.CRASHED: Verdict.CRASH, Status.TIMED_OUT: Verdict.TIMEOUT}


@dataclass(frozen=True)
class Trial:
    judgement: Judgement
    outputs: tuple[Value, ...] | None = None
    constrained: int = 0
    elements: int = 0


@dataclass
class _History:
    """A fresh worker costs as much as hundreds of cases, so a fault that keeps recurring is taken on trust.

    That ends for good once a failure of this backend has gone away in a fresh worker.
    """

    confirmed: Counter[tuple[tuple[str, ...], Verdict]] = field(default_factory=Counter)
    carries_damage: bool = False


_HISTORIES: weakref.WeakKeyDictionary[Backend, _History] = weakref.WeakKeyDictionary()


def try_case(case: Case, backend: Backend, confirm: bool = True) -> Trial:
    """With `confirm`, a failure is tried again in a fresh worker, lest an earlier case be to blame."""
    trial = _attempt(case, backend, optimize=True)
    if confirm and trial.judgement.verdict.fails():
        trial = _confirmed(trial, case, backend)
    verdict = trial.judgement.verdict
    if case.expected is None or not backend.info.has_optimizer:
        return trial
    if verdict is Verdict.UNSUPPORTED and _attempt(case, backend, optimize=False).outputs is not None:
        detail = f"refuses a model that it runs with the optimiser off: {trial.judgement.detail}"
        return Trial(replace(_fault(Verdict.ERROR, detail, case), only_with_optimizer=True))
    if verdict.fails() and verdict is not Verdict.SUITE_ERROR:
        plain = _attempt(case, backend, optimize=False)
        cured = plain.outputs is not None and not plain.judgement.verdict.fails()
        return replace(trial, judgement=replace(trial.judgement, only_with_optimizer=cured))
    return trial


def _confirmed(trial: Trial, case: Case, backend: Backend) -> Trial:
    history = _HISTORIES.setdefault(backend, _History())
    kind = (case.ops[-1:], trial.judgement.verdict)
    is_trusted = history.confirmed.total() >= _ALWAYS_CONFIRMED and not history.carries_damage
    if is_trusted and history.confirmed[kind]:
        return trial
    history.confirmed[kind] += 1
    backend.restart()
    again = _attempt(case, backend, optimize=True)
    history.carries_damage |= again.judgement.verdict is not trial.judgement.verdict
    return again


def _attempt(case: Case, backend: Backend, optimize: bool) -> Trial:
    outcome = backend.execute(case.model_bytes, case.feeds, optimize=optimize)
    if outcome.status is Status.ADAPTER_FAULT:
        return Trial(Judgement(Verdict.SUITE_ERROR, outcome.message))
    if outcome.status is Status.UNCARRIED:
        return Trial(Judgement(Verdict.UNSUPPORTED, outcome.message))
    if case.expected is None:
        return Trial(_judge_invalid(case, outcome, backend))
    if outcome.status is not Status.RAN:
        return Trial(_judge_failure(case, outcome, backend))
    judgement = judge(case.expected, outcome.outputs, case.output_names, _operands(case))
    return Trial(judgement, outcome.outputs, *constrained_share(case.expected))


def _judge_invalid(case: Case, outcome: Outcome, backend: Backend) -> Judgement:
    if outcome.status is Status.RAN:
        return _fault(
            Verdict.ACCEPTED_INVALID, "ran a model that breaks a type constraint", case, "a refusal"
        )
    if outcome.status in (Status.CRASHED, Status.TIMED_OUT):
        return _fault(_FAULTS[outcome.status], f"on an invalid model: {outcome.message}", case, "a refusal")
    twin = case.twin
    if twin is None or backend.execute(twin.model_bytes, twin.feeds).status is Status.RAN:
        return PASSED
    return Judgement(Verdict.UNSUPPORTED, "refuses the invalid model, but does not run its valid twin either")


def _judge_failure(case: Case, outcome: Outcome, backend: Backend) -> Judgement:
    declined = outcome.status is Status.DECLINED
    if declined and not (outcome.phase == "run" and backend.info.picks_kernels_at_load):
        return Judgement(Verdict.UNSUPPORTED, outcome.message)
    detail = (
        f"{'loads, then refuses' if declined else outcome.status.value} at {outcome.phase}: {outcome.message}"
    )
    if not declined and (reason := _excuse(case, outcome)):
        return _fault(Verdict.UNSPECIFIED, f"{detail} ({reason.text})", case)
    return _fault(Verdict.ERROR if declined else _FAULTS[outcome.status], detail, case)


def _excuse(case: Case, outcome: Outcome) -> Reason:
    """The spec's silence, if the backend can have met it: at load, it has not seen what is fed."""
    tensors = [tensor for allowed in case.expected or () for tensor in tensors_of(allowed)]
    codes = [codes for tensor in tensors if (codes := tensor.open_codes) is not None and codes.any()]
    sees_constants = len(case.operands) > len(case.feeds) and len(case.model.graph.node) > 1
    if outcome.phase == "load" and case.feeds and not sees_constants:
        codes = [reasons for reasons in codes if np.isin(reasons, _SEEN_AT_LOAD).all()]
    shapes_open = any(not tensor.shape_known for tensor in tensors)
    return Reason(max((int(reasons.max()) for reasons in codes), default=Reason.NOT_STATED * shapes_open))


def _fault(verdict: Verdict, detail: str, case: Case, allowed: str = "a result") -> Judgement:
    actual = "a result" if verdict is Verdict.ACCEPTED_INVALID else detail
    return Judgement(verdict, detail, Witness("", (), _operands(case).text(), allowed, actual))


def _operands(case: Case) -> Operands:
    return Operands(case.operands, _pointwise_operators().issuperset(case.ops))


@cache
def _pointwise_operators() -> frozenset[str]:
    return frozenset(op for op, _, operator in OPERATORS if operator.is_pointwise)
