"""From a failure to its reduced case and diagnosis. Every command goes through here."""

from __future__ import annotations

import time
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from dtypecheck_generators import Case, build_case
from dtypecheck_generators.editing.finishing import dtypes_in
from dtypecheck_reference.dtypes import dtype_named

from ..backends import Backend
from ..judging.asking.trial import Trial, trial_of, try_once
from ..judging.diagnosis import CONSTANT_NODES, INPUTS, SETTINGS, Cause, Diagnosis, Need, Trigger
from ..judging.examining import Examined, own_fault
from ..judging.health import trivial_model_failure
from ..judging.outputs.deferred import DeferredAllowance
from ..judging.results import Result
from ..judging.verdicts import WRONG_RESULTS, Verdict
from ..support.errors import UsageError
from ..support.nested import flattened
from .bystanders import is_of_a_bystander, operators_at_fault
from .causes.confirming import confirmed_narrowing, explanation_of, fresh_attempt
from .causes.fresh_inputs import anywhere
from .causes.hypotheses import Hypothesis
from .describing import data_types_in, deviation_of, in_words
from .narrowed_types import NarrowedTypes
from .needs import find_needs, needs_in, still_needs
from .node_identity import depends_on_its_operator
from .operands import data_names, loaded_nodes
from .optimizer_passes import is_cured_without, passes_at_fault
from .passes import arrivals, networks, nodes, settings, shapes, sizes, subgraphs, values, writing
from .plainest import is_unexplained, plainest_id
from .reducer import Attempt, Budget, Reducer, Removal
from .symptoms import are_alike, speaks_of_no_operator, symptom_of
from .twins import first_twin
from .value_needs import with_value_needs

_EXPERIMENTS = 200
_EXPERIMENTS_FOR_A_CAUSE = 40
_MOST_COMPARED = 3
_MOST_ELEMENTS_WITH_BOUNDS = 2**18
_NOT_REDUCED = (Verdict.PASS, Verdict.UNSTABLE, Verdict.SUITE_ERROR)  # The case alone does not show these.


class ReducedFailure(NamedTuple):
    case: Case
    trial: Trial
    diagnosis: Diagnosis


class _Investigation(NamedTuple):
    """A diagnosis, with the experiments that must keep their outcomes if the case is reduced further."""

    diagnosis: Diagnosis
    needs: dict[Need, Removal]
    hypothesis: Hypothesis | None


class Diagnoser:
    """Give it a backend of its own where a later verdict must not be spoilt by an experiment."""

    def __init__(self, backend: Backend, experiments: bool = True) -> None:
        self._backend, self._experiments = backend, experiments and backend.takes_new_models
        self._narrowed = NarrowedTypes(backend)
        self._known: dict[object, list[tuple[Attempt, _Investigation]]] = {}
        self._of_plainest: dict[str, Diagnosis | None] = {}  # The keys are ids.

    def forget(self) -> None:
        """Makes what follows independent of the failures so far."""
        self._known.clear()

    def diagnosed(self, result: Result, case: Case, trial: Trial) -> Result:
        """An exception of the reducer is our own fault, and its result then says what the verdict was."""
        if result.verdict in _NOT_REDUCED:
            return result
        case, trial = _what_fails(case, trial)
        if not self._experiments or case.expected is None:
            return result._replace(diagnosis=_unreduced(case, trial))
        try:
            return with_diagnosis(result, self._diagnosis(case, trial))
        except UsageError:  # The backend does not start, so nothing else could be judged either.
            raise
        except Exception as error:
            ours = own_fault(result.case, result.backend, error)
            return ours._replace(detail=f"while reducing a case that is {result.verdict}: {ours.detail}")

    def reduced(self, case: Case, trial: Trial, seconds: float) -> ReducedFailure:
        """Goes on from the reduced case of `diagnosed`, for as long as its whole diagnosis stays true."""
        case, trial = _what_fails(case, trial)
        if trial.judgement.verdict in _NOT_REDUCED or case.expected is None:
            return ReducedFailure(case, trial, _unreduced(case, trial))
        failure, deadline = Attempt.of(case, trial), time.monotonic() + seconds
        if seconds:
            reducer = Reducer(failure, self._backend, Budget(_EXPERIMENTS, deadline))
            with np.errstate(all="ignore"):
                diagnosis = _shrunk(reducer, self._investigate(reducer, keeps_operator=True), deadline)
            if reducer.best is failure or self._fails_in_a_fresh_worker(reducer.best):
                best, flag = reducer.best.trial, trial.judgement.only_with_optimizer
                best = replace(best, judgement=replace(best.judgement, only_with_optimizer=flag))
                return ReducedFailure(reducer.best.case, best, diagnosis)
        passes = passes_at_fault(Reducer(failure, self._backend, Budget()))
        whole = _unreduced(case, trial)._replace(cause=cause_of(case, trial, self._backend), passes=passes)
        return ReducedFailure(case, trial, whole)

    def _diagnosis(self, case: Case, trial: Trial) -> Diagnosis:
        """Most failures repeat an earlier one of their operator, which a few experiments can tell."""
        failure = Attempt.of(case, trial)
        reducer = Reducer(failure, self._backend, Budget(_EXPERIMENTS))
        is_one_node = len(failure.editor.nodes) == len(case.ops) == 1
        written = writing.manner_of(case)
        alike = (
            self._known.setdefault((case.ops, failure.symptom, reducer.needs_optimizer, written), [])
            if is_one_node
            else []
        )
        with np.errstate(all="ignore"):
            for earlier, found in reversed(alike[-_MOST_COMPARED:]):
                if _repeats(reducer, earlier, found):
                    return found.diagnosis._replace(is_borrowed=True)
            can_show_damage = self._runs_trivial_models  # It is first asked before any experiment.
            found = self._investigate(reducer)
            if can_show_damage and self._replaced_a_damaged_worker():
                found = self._investigate(Reducer(failure, self._backend, Budget(_EXPERIMENTS)))
                self._replaced_a_damaged_worker()
            if is_unexplained(found.diagnosis) and (plain := self._plainest_alike(case, reducer.best)):
                # Its cause was not seen to fit this case, so it only counts for grouping.
                plain = plain._replace(cause=None, suspect=plain.cause or plain.suspect, is_borrowed=True)
                found = found._replace(diagnosis=plain)
        alike.append((failure, found))
        return found.diagnosis

    def _plainest_alike(self, case: Case, failure: Attempt) -> Diagnosis | None:
        """Gives the diagnosis of the operator's plainest case, if that fails alike and needs no setting."""
        if (case_id := plainest_id(failure)) is None or case_id == case.id:
            return None
        if case_id not in self._of_plainest:
            plainest = build_case(case_id)
            attempt = Attempt.of(plainest, try_once(plainest, self._backend))
            reducer = Reducer(attempt, self._backend, Budget(_EXPERIMENTS))
            is_wrong = attempt.verdict in WRONG_RESULTS
            self._of_plainest[case_id] = self._investigate(reducer).diagnosis if is_wrong else None
        found = self._of_plainest[case_id]
        if found is None or found.symptom != failure.symptom or found.names(*SETTINGS, Trigger.DEFAULT):
            return None
        return found

    @cached_property
    def _runs_trivial_models(self) -> bool:
        return self._backend.worker is not None and not trivial_model_failure(self._backend)

    def _replaced_a_damaged_worker(self) -> bool:
        """An experiment can leave the worker alive but failing everything, and then no later one counts."""
        is_running = self._backend.worker is not None and self._backend.worker.is_alive
        if not (is_running and trivial_model_failure(self._backend)):
            return False
        self._backend.restart()
        self._narrowed = NarrowedTypes(self._backend)
        return True

    def _investigate(self, reducer: Reducer, keeps_operator: bool = False) -> _Investigation:
        """With `keeps_operator`, a fault that any operator shows is left with the one that was asked for."""
        writing.as_written(reducer)
        writing.with_plain_names_if_quoted(reducer)
        networks.fewer_layers(reducer)
        for reduce in (nodes.fewer_runs, nodes.fewer_nodes, nodes.node_of_its_body, shapes.short_axes):
            reduce(reducer)
        writing.with_plain_names_if_alike(reducer)  # Inlining brings new names.
        before = reducer.best
        is_of_an_operand = arrivals.operand_alone(reducer)
        needs = find_needs(reducer)
        ways = arrivals.failing_arrivals(reducer) if is_of_an_operand else ()
        if keeps_operator and ways == (INPUTS,):
            reducer.best = before
            needs = find_needs(reducer)
        reducer.budget.experiments = max(reducer.budget.experiments, _EXPERIMENTS_FOR_A_CAUSE)
        needs = with_value_needs(reducer, needs)
        hypothesis, suspect = explanation_of(reducer, needs)
        if hypothesis is None and (hypothesis := _narrowing_on_other_values(reducer, needs)):
            needs = with_value_needs(reducer, find_needs(reducer))
        ops = before.case.ops if is_of_an_operand else operators_at_fault(reducer)
        best = reducer.best
        diagnosis = Diagnosis(
            best.symptom,
            (CONSTANT_NODES,) if CONSTANT_NODES in ways else ops,
            dtypes_in(best.case),
            True,
            hypothesis.cause if hypothesis else None,
            tuple(need for need in needs if not is_of_a_bystander(need, best.editor, ops)),
            deviation_of(best),
            passes_at_fault(reducer),
            ways,
            example=in_words(best),
            has_bystanders=not is_of_an_operand and len(ops) < len(loaded_nodes(best.editor)),
            data_types=data_types_in(best),
            suspect=None if hypothesis else suspect,
            is_general=not reducer.needs_optimizer and speaks_of_no_operator(best.trial, best.case.ops),
        )
        if depends_on_its_operator(diagnosis):
            diagnosis = diagnosis._replace(twin=first_twin(reducer, list(needs.values())))
        return _Investigation(
            diagnosis._replace(narrowed=self._narrowed.explaining(diagnosis)), needs, hypothesis
        )

    def _fails_in_a_fresh_worker(self, attempt: Attempt) -> bool:
        """An earlier experiment may have left damage that passed for the fault."""
        self._backend.restart()
        return are_alike(symptom_of(try_once(attempt.case, self._backend)), attempt.symptom)


def with_diagnosis(result: Result, diagnosis: Diagnosis) -> Result:
    return result._replace(diagnosis=diagnosis, cause=diagnosis.cause.text if diagnosis.cause else "")


def with_cause(case: Case, examined: Examined, backend: Backend) -> Examined:
    """Adds only the cause, for a command that shows the case as it is."""
    result, trial = examined
    cause = cause_of(*_what_fails(case, trial), backend) if result.verdict is Verdict.WRONG_VALUE else None
    return (
        Examined(with_diagnosis(result, _unreduced(case, trial)._replace(cause=cause)), trial)
        if cause
        else examined
    )


def cause_of(case: Case, trial: Trial, backend: Backend) -> Cause | None:
    """A large case has a cause only if a small corner of it has the fault."""
    if case.by_spread or not backend.takes_new_models or trial.outputs is None:
        return None
    reducer = Reducer(Attempt.of(case, trial), backend, Budget(_EXPERIMENTS_FOR_A_CAUSE))
    expected = flattened(case.all_expected)
    size = sum(x.size for x in (*flattened(case.operands.values()), *(one.value for one in expected)))
    with np.errstate(all="ignore"):
        if not reducer.keep(shapes.with_short_axes(reducer.editor)):
            has_bounds = not any(isinstance(one, DeferredAllowance) for one in expected)
            if size > _MOST_ELEMENTS_WITH_BOUNDS or not (has_bounds or reducer.keep(reducer.editor)):
                return None
        hypothesis = explanation_of(reducer, {}).confirmed
    return hypothesis.cause if hypothesis else None


def _repeats(reducer: Reducer, earlier: Attempt, found: _Investigation) -> bool:
    """Tells whether a failure with the same operator and symptom has the diagnosis of the earlier one."""
    failure = reducer.best
    # An error or a crash is told by its symptom, unless a parser has it.
    if failure.trial.failure is not None:
        are_read_alike = set(failure.editor.arrivals.values()) == set(earlier.editor.arrivals.values())
        is_a_hang = failure.verdict is Verdict.TIMEOUT  # Each experiment would take the whole time limit.
        return are_read_alike and (is_a_hang or failure.case.dtypes == earlier.case.dtypes)
    if not found.needs or (found.hypothesis and not found.hypothesis.fits(failure)):
        return False
    possible, tested = needs_in(failure).keys(), needs_in(earlier).keys()
    has_new_settings = any(need.trigger is not Trigger.TYPE for need in possible - tested)
    if (
        has_new_settings
        or found.needs.keys()
        - possible
        - settings.defaults_left_out(failure.editor).keys()
        - {Need(Trigger.VALUES)}
        or deviation_of(failure) is not found.diagnosis.deviation
    ):
        return False
    return all(still_needs(reducer, removal, failure) for removal in found.needs.values())


def _narrowing_on_other_values(reducer: Reducer, needs: Iterable[Need]) -> Hypothesis | None:
    """Cancellation or overflow can hide a narrowing. Values that show it then become the reduced case."""
    failure = reducer.best
    needs_a_wide_type = any(
        one.trigger is Trigger.TYPE and dtype_named(one.value).bits == 64 for one in needs
    )
    if failure.verdict is not Verdict.WRONG_VALUE or not needs_a_wide_type:
        return None
    if reducer.adopt(fresh_attempt(reducer, anywhere, 0)) and (hypothesis := confirmed_narrowing(reducer)):
        return hypothesis
    reducer.best = failure
    return None


def _shrunk(reducer: Reducer, found: _Investigation, deadline: float) -> Diagnosis:
    diagnosis = found.diagnosis
    reducer.budget = Budget(deadline=deadline)
    reducer.conditions = [
        lambda attempt: attempt.verdict is diagnosis.symptom.verdict,
        lambda attempt: deviation_of(attempt) is diagnosis.deviation,
        *([found.hypothesis.fits] if found.hypothesis else []),
        *([partial(is_cured_without, reducer, diagnosis.passes)] if diagnosis.passes else []),
        *(partial(still_needs, reducer, removal) for removal in found.needs.values()),
    ]
    count, data = len(reducer.editor.nodes), data_names(reducer.editor)
    subgraphs.fewer_results(reducer)
    subgraphs.undeclared_extents(reducer)
    nodes.one_output(reducer)
    reducer.repeat(
        nodes.fewer_nodes,
        nodes.first_inputs_again,
        shapes.fixed_extents,
        shapes.smaller_shapes,
        sizes.smaller_results,
    )
    values.plain_values(reducer, dict.fromkeys([*data, *data_names(reducer.editor)]))
    nodes.plain_names(reducer)
    if len(reducer.editor.nodes) < count and not diagnosis.arrivals:
        ops = operators_at_fault(reducer)
        diagnosis = diagnosis._replace(ops=ops, has_bystanders=len(ops) < len(loaded_nodes(reducer.editor)))
    best = reducer.best
    return diagnosis._replace(
        dtypes=dtypes_in(best.case), example=in_words(best), data_types=data_types_in(best)
    )


def _what_fails(case: Case, trial: Trial) -> tuple[Case, Trial]:
    """That can be the valid twin of an invalid case, or the form with constants that a rewriter was given."""
    if trial.is_of_twin and case.twin and trial.failure:
        return case.twin, trial_of(case.twin, trial.failure)
    return trial.asked or case, trial


def _unreduced(case: Case, trial: Trial) -> Diagnosis:
    return Diagnosis(symptom_of(trial), case.ops, case.dtypes)
