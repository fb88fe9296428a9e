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


class Settler:
    """Of one backend."""

    def __init__(self, backend: Backend, seed: int, blame: bool) -> None:
        self._backend, self._seed, self._blamer = backend, seed, Blamer(backend, blame)
        self._label = str(backend.spec)

    def close(self) -> None:
        self._blamer.close()

    def settled(
        self, case: Prepared, answers: list[Answer], memory: Memory, tensors: dict[str, TensorRow]
    ) -> Result:
        """Adds the outputs to `tensors`.

        A failure is never remembered: its verdict and blame rest on further answers of the backend,
        which may have changed though its version has not.
        """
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
        questions = (built, True), (built.twin, True) if built.twin else (built, False)
        history_of(backend).ahead = dict(zip(questions, answers, strict=False))
        requests = backend.requests
        result, trial = examine(built, backend)
        result = self._blamer.blamed(result, built, trial)
        if trial.outputs is given:
            tensors |= with_given
        result = result._replace(
            packed_outputs=packed if trial.outputs is given else pack(trial.outputs, tensors)
        )
        if key and not result.verdict.fails() and backend.requests == requests:  # no other answer had a say
            memory.keep(key, result)
        return result
