"""Finds the failing case in what the user names, and reduces it to the smallest that shows the fault."""

from __future__ import annotations

import functools
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from dtypecheck_generators import Case, build_case
from dtypecheck_reference.errors import TooLarge
from dtypecheck_reference.files.writing import references_in, with_weights_inside
from dtypecheck_reference.graphs.packaging import ExternalData

from ..backends import Backend
from ..findings.diagnosing import Diagnoser, ReducedFailure
from ..findings.reducer import Budget
from ..judging.asking.trial import try_case
from ..judging.diagnosis import Diagnosis, Mechanism, Symptom
from ..judging.verdicts import Verdict
from ..models.checking.check import CheckedModel
from ..models.checking.parts import JudgedPart, with_all_bounds
from ..models.structure.foreign import foreign_nodes, load_any_model
from ..support.errors import UsageError
from . import sequences
from .whole_graphs import shrunk_graph

_MOST_PARTS_KEPT = 64


class StartingPoint(NamedTuple):
    case: Case
    histories: Iterable[Sequence[str]]  # to try before it, if it does not fail alone
    build: Callable[[str], Case]  # from an id in those
    nodes: tuple[str, ...] = ()  # of a user's model
    diagnosis: Diagnosis | None = None  # of a case that the reducer cannot edit
    seconds_spent: float = 0.0  # on shrinking so far


def start_from_case(case: Case, after: Sequence[str], seed: int, may_guess: bool) -> StartingPoint:
    build = functools.cache(functools.partial(build_case, seed=seed))
    if after:
        return StartingPoint(case, sequences.endings(after), build)
    return StartingPoint(case, sequences.guesses(case) if may_guess else (), build)


def start_in_model(checked: CheckedModel, backend: Backend, seconds: float) -> StartingPoint:
    """Starts from the first part of a model that fails or, if none does, from the worst."""
    worst, recent = None, deque[Case](maxlen=_MOST_PARTS_KEPT)
    for part in checked.parts([backend]):
        result = part.result
        if not part.is_stored and (worst is None or result.verdict.severity > worst.result.verdict.severity):
            worst = part
            if result.verdict.fails():
                break
        recent.append(part.case)
    if worst is None or worst.result.verdict is Verdict.PASS:
        raise UsageError(
            f"{backend.spec} passes every part of {checked.path}, so there is nothing to reproduce."
        )
    started = time.monotonic()
    if seconds and _is_cut_first(worst):
        worst = shrunk_graph(worst, backend, Budget(deadline=started + seconds))
    spent, foreign = time.monotonic() - started, foreign_nodes(load_any_model(worst.case.model))
    if foreign and (worst.case.later or not worst.result.verdict.fails()):
        raise UsageError(
            f"Only the whole graph shows it ({worst.result.verdict}: {worst.result.detail[:200]}), and that "
            f"cannot be shrunk, since no standard defines its {foreign[0]}."
        )
    case = with_all_bounds(_with_its_weights(worst))
    if backend.saved and worst.result.verdict.fails() and backend.saved.holds(worst.case.model_bytes):
        backend.saved = None  # The script holds the model, and does not load it from its file.
        case = case if worst.result.before else _as_it_fails(case, backend, worst.result.detail)
    backend.saved = None
    known = {case.id: case for case in (*recent, worst.case) if not references_in(case.model)}
    before = [case_id for case_id in worst.result.before if case_id in known]
    diagnosis = None
    if foreign or _trusts_a_shape(worst):
        diagnosis = worst.result.diagnosis or Diagnosis(Symptom(worst.result.verdict), case.ops, case.dtypes)
    histories = sequences.endings(before) if before else ()
    return StartingPoint(case, histories, known.__getitem__, worst.nodes, diagnosis, spent)


def _as_it_fails(case: Case, backend: Backend, detail: str) -> Case:
    """Returns the case as it is or, if it then passes, with its tensors as external data."""
    for form in (replace(case, external=external) for external in (None, *ExternalData)):
        if try_case(form, backend).judgement.verdict.fails():
            return form
    raise UsageError(
        f"It fails only when it is loaded from its own files ({detail[:200]}), "
        "so send those; no copy that is written anew has the fault."
    )


def _is_cut_first(part: JudgedPart) -> bool:
    """Tells whether it is a whole graph that is too long for the reducer, or needs what that would drop."""
    verdict = part.result.verdict
    is_repeatable = verdict.fails() and verdict not in (
        Verdict.TIMEOUT,
        Verdict.UNSTABLE,
        Verdict.SUITE_ERROR,
    )
    return is_repeatable and part.graph is not None and (part.case.by_spread or _trusts_a_shape(part))


def _trusts_a_shape(part: JudgedPart) -> bool:
    cause = part.result.diagnosis and part.result.diagnosis.cause
    return cause is not None and cause.mechanism is Mechanism.TRUSTS_A_SHAPE


def _with_its_weights(part: JudgedPart) -> Case:
    """Returns the case with all its weights inside, as a script holds it."""
    case, result = part.case, part.result
    if not references_in(case.model):
        return case
    try:
        model = with_weights_inside(case.model)
    except TooLarge as error:
        raise UsageError(
            f"The first part that shows it is {case.id} ({result.verdict}: {result.detail[:200]}), and no "
            f"script can hold that, so send the model's own files. {error}"
        ) from None
    return replace(case, model=model)


def smallest_fault(
    start: StartingPoint, backend: Backend, seconds: float
) -> tuple[ReducedFailure, Sequence[Case]]:
    """Returns the reduced failure, and the cases that have to run before it."""
    backend.restart()
    case, trial = start.case, try_case(start.case, backend)
    if start.diagnosis:
        return ReducedFailure(case, trial, start.diagnosis), ()
    seconds = seconds and max(seconds - start.seconds_spent, seconds / 4)
    if case.twin and trial.failure and (valid := try_case(case.twin, backend)).judgement.verdict.fails():
        case, trial = case.twin, valid  # The invalid types have nothing to do with it.
    alone, before = trial.judgement.verdict, tuple[Case, ...]()
    if not alone.fails() and (replay := sequences.find(start.histories, start.build, case, trial, backend)):
        replay = sequences.shortened(replay, case, backend, Budget(deadline=time.monotonic() + seconds))
        trial, before = sequences.as_unstable(replay, alone), tuple(replay.before)
    return Diagnoser(backend).reduced(case, trial, seconds), before
