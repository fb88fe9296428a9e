"""From a backend's answers to a Result, with the interpreter only where nothing less will do."""

from __future__ import annotations

from ..backends import Backend
from ..judging.blaming import Blamer
from ..judging.examining import examine, own_fault
from ..judging.history import Answer, history_of
from ..judging.results import Result
from ..judging.trial import DECLINING, failure_judgement
from ..runs.packing import TensorRow, pack
from .memory import Memory, key_of
from .prepared import Prepared


def settled(
    case: Prepared,
    seed: int,
    backend: Backend,
    blamer: Blamer,
    answers: list[Answer],
    memory: Memory,
    tensors: dict[str, TensorRow],
) -> Result:
    """Adds the outputs to `tensors`. A failure is never remembered, so each goes through `examine`."""
    label, outcomes = str(backend.spec), [answer.outcome for answer in answers]
    if outcomes and case.is_valid and all(outcome.status in DECLINING for outcome in outcomes):
        judgement = failure_judgement(outcomes[0])
        return Result(case.kept, label, judgement.verdict, judgement.detail)
    given, with_given = outcomes[0].outputs if outcomes else None, dict(tensors)
    packed = pack(given, with_given)
    key = packed and key_of(case.kept, backend.info, outcomes, packed)
    if key and (result := memory.recall(key, case.kept, label)):
        tensors |= with_given
        return result
    try:
        built = case.built(seed)
    except Exception as error:
        return own_fault(case.kept, label, error)
    questions = (built, True), (built.twin, True) if built.twin else (built, False)
    history, requests = history_of(backend), backend.requests
    history.ahead = dict(zip(questions, answers, strict=False))
    result, trial = examine(built, backend)
    result = blamer.blamed(result, built, trial)
    if trial.outputs is given:
        tensors |= with_given
    result = result._replace(
        packed_outputs=packed if trial.outputs is given else pack(trial.outputs, tensors)
    )
    if key and not result.verdict.fails() and backend.requests == requests:  # no other answer had a say
        memory.keep(key, result)
    return result
