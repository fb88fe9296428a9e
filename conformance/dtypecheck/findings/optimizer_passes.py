"""Which passes of a backend's optimiser a fault comes from."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Collection, Sequence

from ..judging.asking.trial import Trial, try_for_outputs
from ..judging.verdicts import Verdict
from .reducer import Attempt, Reducer
from .symptoms import are_alike, symptom_of

_MOST_PASSES = 4


def passes_at_fault(reducer: Reducer) -> tuple[str, ...]:
    """Gives passes without which the backend gets the case right, or declines one that ended in an error.

    Where one pass prepares the graph for another, that other is named. Several are named if each does the
    same damage by itself.
    """
    every, failure = reducer.backend.info.passes, reducer.best
    if not every or not (reducer.needs_optimizer or reducer.backend.rewriter or _hides_a_refusal(reducer)):
        return ()
    found: list[str] = []
    while len(found) < _MOST_PASSES:
        last = _last_needed(reducer, [name for name in every if name not in found])
        if last is None:
            break
        found.append(last)
        if is_cured_without(reducer, found, failure):
            # Results that vary from run to run can mislead the bisection, which then names too many.
            for name in found[:-1]:
                if is_cured_without(reducer, others := [x for x in found if x != name], failure):
                    found = others
            return tuple(found)
    return ()


def is_cured_without(reducer: Reducer, passes: Sequence[str], attempt: Attempt) -> bool:
    with reducer.backend.skipping(passes):
        trial = try_for_outputs(attempt.case, reducer.backend)
    return reducer.is_right(trial) or (not reducer.needs_optimizer and _is_declined_instead(attempt, trial))


def _hides_a_refusal(reducer: Reducer) -> bool:
    """A pass can raise on a graph for which the backend has no kernels, before it finds that out."""
    failure = reducer.best
    if failure.verdict is not Verdict.ERROR or len(failure.editor.nodes) < 2:
        return False
    return _is_declined_instead(failure, try_for_outputs(failure.case, reducer.backend, optimize=False))


def _is_declined_instead(attempt: Attempt, trial: Trial) -> bool:
    return (attempt.verdict, trial.judgement.verdict) == (Verdict.ERROR, Verdict.UNSUPPORTED)


def _last_needed(reducer: Reducer, passes: Sequence[str]) -> str | None:
    """Bisects for the fewest passes from the start with which the fault shows, and gives the last."""

    def shows_with(count: int) -> bool:
        trial = _with_only(reducer, passes[:count])
        return are_alike(symptom_of(trial), reducer.best.symptom)

    count = bisect_left(range(len(passes) + 1), True, key=shows_with)
    return passes[count - 1] if 0 < count <= len(passes) else None


def _with_only(reducer: Reducer, passes: Collection[str]) -> Trial:
    backend = reducer.backend
    with backend.skipping([name for name in backend.info.passes if name not in passes]):
        return reducer.trial_of(reducer.best.case)
