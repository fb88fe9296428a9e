"""Puts one case to one backend, and decides what a refusal, an error or a crash means."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from dtypecheck_generators import Case
from dtypecheck_reference.allowed import Reason
from dtypecheck_reference.interpreter.traits import operators_with
from dtypecheck_reference.tensors import Value
from dtypecheck_reference.traits import Trait

from ...backends import Backend
from ...backends.outcomes import Outcome, Rewritten, Status
from ..outputs.declared_accuracy import as_declared, as_narrow_by_default, with_declared_bounds
from ..outputs.grading import PASSED, Operands, constrained_share, judge, worst
from ..outputs.narrow_float32 import with_narrow_bounds
from ..outputs.rewritten import reconsidered, with_constant_inputs
from ..verdicts import NO_REWRITING, Judgement, Rewriting, Verdict, Witness
from .excuses import MOST_BOUNDED_NODES, excuse
from .history import CaseExecutor, history_of, under_test
from .refusals import with_doubt_settled

_VERDICTS = {
    Status.DECLINED: Verdict.UNSUPPORTED,
    Status.UNCARRIED: Verdict.UNSUPPORTED,
    Status.NO_FILE: Verdict.UNSUPPORTED,
    Status.INVALID: Verdict.INVALID_MODEL,
    Status.RAISED: Verdict.ERROR,
    Status.ABSENT: Verdict.ERROR,
    Status.CRASHED: Verdict.CRASH,
    Status.TIMED_OUT: Verdict.TIMEOUT,
    Status.ADAPTER_FAULT: Verdict.SUITE_ERROR,
}
DECLINING = tuple(status for status, verdict in _VERDICTS.items() if verdict is Verdict.UNSUPPORTED)
REFUSING = (Status.DECLINED, Status.RAISED)  # These count as refusing an invalid model.
_FATAL = (Status.CRASHED, Status.TIMED_OUT)


@dataclass(frozen=True)
class Trial:
    judgement: Judgement
    outputs: tuple[Value, ...] | None = None
    constrained: int = 0
    elements: int = 0
    failure: Outcome | None = None  # if there are no outputs: what the backend did instead
    optimize: bool = True  # False if it shows only with the backend's optimiser off
    judged_as: Case | None = None  # the case with the bounds that were used, if not its own
    rewritten: Rewritten | None = None
    rewriting: Rewriting = NO_REWRITING
    asked: Case | None = None  # the case with its inputs as constants, if the trial is of that
    is_of_twin: bool = False  # the invalid model was refused, and `failure` is that of its valid twin


def try_case(case: Case, backend: Backend, confirm: bool = True) -> Trial:
    """Runs the case on the backend and judges what it does.

    With `confirm`, a failure is tried again in a fresh worker, since an earlier case may be to blame.
    """
    if backend.rewriter:
        return _try_rewriter(case, backend, confirm, backend.rewriter.only_annotates)
    return try_as_it_is(case, backend, confirm)


def _try_rewriter(case: Case, backend: Backend, confirm: bool, only_annotates: bool) -> Trial:
    """Unless the case fails, it is asked again with its inputs as constants, which tests folding."""
    if case.expected is None and not only_annotates:
        return Trial(Judgement(Verdict.UNSUPPORTED, "a rewriter is given only valid models"))
    fed = try_as_it_is(case, backend, confirm)
    done = _what_it_did(fed, Rewriting.CHANGED, Rewriting.UNCHANGED)
    other = None if fed.judgement.verdict.fails() else with_constant_inputs(case, not only_annotates)
    if other is None:
        return replace(fed, rewriting=done)
    folded = try_as_it_is(other, backend, confirm)
    done |= _what_it_did(folded, Rewriting.CHANGED_CONSTANTS, Rewriting.UNCHANGED_CONSTANTS)
    verdict = folded.judgement.verdict
    if verdict is Verdict.UNSUPPORTED or verdict.severity <= fed.judgement.verdict.severity:
        return replace(fed, rewriting=done)
    return replace(folded, rewriting=done | Rewriting.ONLY_AS_CONSTANTS, asked=other)


def _what_it_did(trial: Trial, changed: Rewriting, unchanged: Rewriting) -> Rewriting:
    return NO_REWRITING if trial.rewritten is None else unchanged if trial.rewritten.is_unchanged else changed


def try_once(case: Case, backend: Backend) -> Trial:
    """Tries the case without a fresh worker, and without asking whether the optimiser is to blame."""
    return _with_refusal_checked(CaseExecutor(case, backend))


def try_for_outputs(case: Case, backend: Backend, optimize: bool = True) -> Trial:
    """Does not look into a refusal or an error, for a caller who only wants to know what the outputs are."""
    return _attempt(CaseExecutor(case, backend), optimize, may_excuse=False)


def try_as_it_is(case: Case, backend: Backend, confirm: bool) -> Trial:
    executor = CaseExecutor(case, backend)
    trial = _with_refusal_checked(executor)
    if confirm and _is_a_fault(trial):
        trial = _confirmed(trial, executor)
    is_settled = trial.judgement.only_with_optimizer or trial.judgement.verdict is Verdict.UNSTABLE
    if _is_a_fault(trial) and not is_settled and case.expected is not None and backend.info.has_optimizer:
        plain = _attempt(executor, optimize=False)
        cured = plain.outputs is not None and not plain.judgement.verdict.fails()
        return replace(trial, judgement=replace(trial.judgement, only_with_optimizer=cured))
    return trial


def trial_of(case: Case, outcome: Outcome, float32: str = "float32", accuracy: Sequence[str] = ()) -> Trial:
    """Judges an outcome by itself, with no further question to the backend.

    `float32` and `accuracy` are what the backend declares, as in `BackendInfo`.
    """
    trial = _trial_in(case, outcome, float32)
    if _has_own_spread(case) or trial.judgement.verdict not in (Verdict.WRONG_VALUE, Verdict.IMPRECISE):
        return trial
    if found := with_declared_bounds(case, accuracy, float32):
        wider, accuracies = found
        verdict = _trial_in(wider, outcome).judgement.verdict
        if not verdict.fails() and verdict is not trial.judgement.verdict:
            return replace(trial, judgement=as_declared(trial.judgement, accuracies))
    return trial


def _has_own_spread(case: Case) -> bool:
    """The spread of a user's model is made for one backend, and takes in what that declares."""
    return case.by_spread and not case.is_network


def _trial_in(case: Case, outcome: Outcome, float32: str = "float32") -> Trial:
    if outcome.status is not Status.RAN:
        return Trial(_judge_failure(case, outcome), failure=outcome)
    if case.expected is None:
        detail = "ran a model that breaks a type constraint"
        return Trial(Judgement(Verdict.ACCEPTED_INVALID, detail, _witness(case, "a result")))
    runs = by_run(case, outcome.outputs)
    judgement = worst([judge(run.expected or (), got, names, _operands(run)) for run, got, names in runs])
    trial = Trial(judgement, outcome.outputs, *constrained_share(case.all_expected))
    if float32 == "float32" or _has_own_spread(case) or judgement.verdict is Verdict.PASS:
        return trial
    is_worth_it = judgement.verdict.fails() or len(case.model.graph.node) <= MOST_BOUNDED_NODES
    if is_worth_it and (narrow := with_narrow_bounds(case, float32)):
        lenient = replace(_trial_in(narrow, outcome), judged_as=narrow)
        return min(lenient, trial, key=lambda one: one.judgement.verdict.severity)
    return trial


def by_run(case: Case, outputs: Sequence[Value]) -> Iterator[tuple[Case, Sequence[Value], Sequence[str]]]:
    """Yields each run with its part of the outputs, and their names."""
    runs, names = case.runs, case.all_output_names
    given, declared = -(-len(outputs) // len(runs)), len(names) // len(runs)
    for number, run in enumerate(runs):
        yield run, outputs[number * given :][:given], names[number * declared :][:declared]


def _is_a_fault(trial: Trial) -> bool:
    return trial.judgement.verdict.fails() and trial.judgement.verdict is not Verdict.SUITE_ERROR


def _confirmed(trial: Trial, executor: CaseExecutor) -> Trial:
    history, first, before = history_of(executor.backend), trial.judgement, executor.before
    if not before or not history.needs_confirming(executor.case, first.verdict):
        return trial
    executor.backend.restart()
    again = _with_refusal_checked(executor)
    history.changed[under_test(executor.case)] += again.judgement.verdict is not first.verdict
    if again.judgement.verdict.fails():
        return again
    return replace(trial, judgement=unstable(first, again.judgement.verdict, before))


def unstable(first: Judgement, alone: Verdict, before: tuple[str, ...]) -> Judgement:
    detail = f"{first.verdict} after other cases, and {alone} in a fresh worker: {first.detail}"
    return replace(first, verdict=Verdict.UNSTABLE, detail=detail, before=before)


def _with_refusal_checked(executor: CaseExecutor) -> Trial:
    trial, case = _attempt(executor, optimize=True), executor.case
    is_refusal = trial.judgement.verdict is Verdict.UNSUPPORTED and case.expected is not None
    if not (is_refusal and executor.backend.info.has_optimizer):
        return trial
    plain = _attempt(executor, optimize=False)
    if plain.failure and plain.failure.status in _FATAL:
        return _reworded(replace(plain, optimize=False), f"with the optimiser off, {plain.judgement.detail}")
    if plain.outputs is None:
        return trial
    detail = f"refuses a model that it runs with the optimiser off: {trial.judgement.detail}"
    return replace(trial, judgement=Judgement(Verdict.ERROR, detail, _witness(case, detail), True))


def _attempt(executor: CaseExecutor, optimize: bool, may_excuse: bool = True) -> Trial:
    case, info = executor.case, executor.backend.info
    outcome = executor.ask(case, optimize)
    if may_excuse and case.expected is not None:
        outcome = with_doubt_settled(outcome, executor)
    trial = trial_of(case, outcome, info.float32, info.accuracy)
    if info.is_narrow_by_default and trial.judged_as and trial.judgement.verdict is Verdict.PASS:
        exactly = _trial_in(case, outcome).judgement
        trial = replace(trial, judgement=as_narrow_by_default(exactly, info.float32))
    if case.expected is not None and outcome.rewritten:
        return _with_rewritten(trial, case, outcome.rewritten)
    if case.expected is None:
        return _judge_refusal(executor) if outcome.status in REFUSING else trial
    is_excusable = outcome.status is Status.RAISED and optimize and may_excuse
    if is_excusable and (reason := _excuse(executor, outcome.run)):
        excused = replace(trial, judgement=replace(trial.judgement, verdict=Verdict.UNSPECIFIED))
        return _reworded(excused, f"{trial.judgement.detail} ({reason.text})")
    return trial


def _with_rewritten(trial: Trial, case: Case, rewritten: Rewritten) -> Trial:
    if trial.outputs is not None:
        is_narrow = trial.judged_as is not None
        judgement = reconsidered(
            trial.judged_as or case, trial.outputs, rewritten, trial.judgement, is_narrow
        )
        trial = replace(trial, judgement=judgement)
    return replace(trial, rewritten=rewritten)


def _excuse(executor: CaseExecutor, number: int) -> Reason:
    """Returns why the spec lets this run raise, or NONE.

    If a new session takes a later run's inputs, they are not why it raised.
    """
    run = executor.case.runs[number]
    return (
        Reason.NONE if number and executor.takes(run.model_bytes, run.feeds) else excuse(run, executor.takes)
    )


def _judge_refusal(executor: CaseExecutor) -> Trial:
    """Judges the refusal of an invalid model, which means something only if its valid twin runs."""
    twin = executor.case.twin
    if twin is None or (outcome := executor.ask(twin)).status is Status.RAN:
        return Trial(PASSED)
    if outcome.status in (*_FATAL, Status.ABSENT):
        trial = replace(trial_of(twin, outcome), is_of_twin=True)
        return _reworded(trial, f"on the valid twin of an invalid model, {trial.judgement.detail}")
    detail = "refuses the invalid model, but does not run its valid twin either"
    return Trial(Judgement(Verdict.UNSUPPORTED, detail))


def failure_judgement(outcome: Outcome, is_valid: bool = True) -> Judgement:
    verdict = _VERDICTS[outcome.status]
    if verdict in (Verdict.UNSUPPORTED, Verdict.SUITE_ERROR):
        return Judgement(verdict, outcome.message, log="" if outcome.is_doubtful else outcome.log)
    if verdict is Verdict.INVALID_MODEL:
        return Judgement(verdict, outcome.message)
    phase = f"{outcome.phase} {outcome.run + 1}" if outcome.run else outcome.phase
    opening = f"{outcome.status.value} at {phase}" if is_valid else "on an invalid model"
    return Judgement(verdict, f"{opening}: {outcome.message}", log=outcome.log)


def _judge_failure(case: Case, outcome: Outcome) -> Judgement:
    judgement = failure_judgement(outcome, case.expected is not None)
    is_theirs = judgement.verdict not in (Verdict.UNSUPPORTED, Verdict.SUITE_ERROR)
    return (
        replace(judgement, witness=_witness(case.runs[outcome.run], judgement.detail))
        if is_theirs
        else judgement
    )


def _reworded(trial: Trial, detail: str) -> Trial:
    witness = trial.judgement.witness and replace(trial.judgement.witness, actual=detail)
    return replace(trial, judgement=replace(trial.judgement, detail=detail, witness=witness))


def _witness(case: Case, actual: str) -> Witness:
    return Witness(
        "", (), _operands(case).text(), "a refusal" if case.expected is None else "a result", actual
    )


def _operands(case: Case) -> Operands:
    return Operands(case.operands, operators_with(Trait.ELEMENTWISE).issuperset(case.ops))
