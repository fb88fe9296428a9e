"""From a backend's answers to a Result, with the interpreter only where nothing less will do."""

from __future__ import annotations

from ..backends import Backend
from ..backends.outcomes import Outcome, Status
from ..findings.diagnosing import Diagnoser
from ..judging.asking.history import RecordedOutcome, history_of
from ..judging.asking.trial import DECLINING, failure_judgement
from ..judging.examining import examine, own_fault
from ..judging.results import Result
from ..judging.verdicts import Verdict
from ..runs.packing import TensorRow, pack
from .known_results import KnownResults, key_of
from .prepared import PreparedCase
from .switches import Switches


class CachedJudge:
    """Judges one backend's outputs, and reuses verdicts from the catalog and the cache."""

    def __init__(self, backend: Backend, switches: Switches) -> None:
        # Experiments have a worker of their own, so that none spoils a later verdict.
        self._backend, self._experimental = backend, backend.sibling()
        self.diagnoser = Diagnoser(self._experimental, switches.blame)
        self._interpret_all = switches.interpret_all
        self._label = str(backend.spec)

    def close(self) -> None:
        self._experimental.close()

    def result_for(
        self,
        case: PreparedCase,
        answers: list[RecordedOutcome],
        memory: KnownResults,
        tensors: dict[str, TensorRow],
    ) -> Result:
        """Adds the outputs to `tensors`, and the interpreter's answer if the result's case names it.

        A failure is never remembered: its verdict and blame rest on further answers of the backend,
        which may have changed though its version has not.
        """
        backend, label, outcomes = self._backend, self._label, [answer.outcome for answer in answers]
        if not self._interpret_all and (result := self._by_the_catalog(case, outcomes, tensors)):
            return result
        try:
            kept = case.with_answer(tensors)
        except Exception as error:
            return own_fault(case.without_answer(), label, error)
        if refusal := self._refusal(case, outcomes):
            return refusal._replace(case=kept)
        given, with_given = outcomes[0].outputs if outcomes else None, dict(tensors)
        packed = pack(given, with_given)
        key = packed and key_of(kept, backend.info, outcomes, packed)
        if key and (result := memory.recall(key, kept, label)):
            tensors |= with_given
            return result
        try:
            built = case.built()
        except Exception as error:
            return own_fault(kept, label, error)
        questions = (built, True), (built.twin, True) if built.twin else (built, False)
        history_of(backend).ahead = dict(zip(questions, answers, strict=False))
        requests = backend.requests
        result, trial = examine(built, backend)
        if result.verdict.fails():
            result = self.diagnoser.diagnosed(result, built, trial)
        if trial.outputs is given:
            tensors |= with_given
        result = result._replace(
            case=kept, packed_outputs=packed if trial.outputs is given else pack(trial.outputs, tensors)
        )
        if key and not result.verdict.fails() and backend.requests == requests:  # no other answer had a say
            memory.keep(key, result)
        return result

    def _by_the_catalog(
        self, case: PreparedCase, outcomes: list[Outcome], tensors: dict[str, TensorRow]
    ) -> Result | None:
        """Judges a refusal, or outputs that are the conventional answer."""
        known = case.known_answer
        if known is None or not outcomes:
            return None
        if outcomes[0].status is not Status.RAN or not known.accepts(outcomes[0].outputs):
            return self._refusal(case, outcomes)
        kept, packed = case.without_answer(), pack(outcomes[0].outputs, tensors)
        # The outputs can stand for the answer only if no reasons go with it.
        kept = kept if known.is_open else kept._replace(packed_expected=packed)
        return Result(
            kept,
            self._label,
            Verdict.PASS,
            "",
            constrained=known.constrained,
            elements=known.elements,
            packed_outputs=packed,
        )

    def _refusal(self, case: PreparedCase, outcomes: list[Outcome]) -> Result | None:
        if not (outcomes and case.is_valid and all(outcome.status in DECLINING for outcome in outcomes)):
            return None
        if outcomes[0].is_doubtful:
            return None
        judgement = failure_judgement(outcomes[0])
        return Result(case.without_answer(), self._label, judgement.verdict, judgement.detail)
