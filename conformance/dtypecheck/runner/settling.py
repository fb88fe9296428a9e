"""From a backend's answers to a Result, with the interpreter only where nothing less will do."""

from __future__ import annotations

from dtypecheck_generators import Case

from ..backends import Backend
from ..judging.blaming import Blamer
from ..judging.examining import Examined, examine, own_fault
from ..judging.history import Answer, history_of
from ..judging.results import Result
from ..judging.trial import DECLINING, failure_judgement
from ..judging.verdicts import Verdict
from ..runs.packing import TensorRow, pack
from .memory import Memory, failure_key, key_of
from .prepared import Prepared


class Settler:
    """Of one backend."""

    def __init__(self, backend: Backend, seed: int) -> None:
        self._backend, self._seed, self._blamer = backend, seed, Blamer(backend)
        self._label = str(backend.spec)

    def close(self) -> None:
        self._blamer.close()

    def settled(
        self, case: Prepared, answers: list[Answer], memory: Memory, tensors: dict[str, TensorRow]
    ) -> Result:
        """Adds the outputs to `tensors`. A failure is always judged anew, as other answers have a say."""
        backend, label, outcomes = self._backend, self._label, [answer.outcome for answer in answers]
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
            built = case.built(self._seed)
        except Exception as error:
            return own_fault(case.kept, label, error)
        as_failure, requests = key and failure_key(key, label, backend.info), backend.requests
        earlier = memory.recall(as_failure, case.kept, label) if as_failure else None
        result, trial = self._examined(built, answers, earlier)
        if trial.outputs is given:
            tensors |= with_given
        result = result._replace(
            packed_outputs=packed if trial.outputs is given else pack(trial.outputs, tensors)
        )
        if key and not result.verdict.fails() and backend.requests == requests:  # no other answer had a say
            memory.keep(key, result)
        elif as_failure and result.verdict.fails() and result.verdict is not Verdict.UNSTABLE:
            memory.keep(as_failure, result)
        return result

    def _examined(self, case: Case, answers: list[Answer], earlier: Result | None) -> Examined:
        """A failure that an earlier run also had needs neither a fresh worker nor new experiments."""
        questions = (case, True), (case.twin, True) if case.twin else (case, False)
        ahead = dict(zip(questions, answers, strict=False))
        if earlier:
            history_of(self._backend).ahead = dict(ahead)
            result, trial = examine(case, self._backend, confirm=False)
            if _symptom(result) == _symptom(earlier):
                return Examined(result._replace(blame=earlier.blame), trial)
        history_of(self._backend).ahead = ahead
        result, trial = examine(case, self._backend)
        return Examined(self._blamer.blamed(result, case, trial), trial)


def _symptom(result: Result) -> tuple[object, ...]:
    return result.verdict, result.detail, result.only_with_optimizer
