"""What refusals, errors and crashes mean."""

import pytest

from dtypecheck.backends import BackendInfo
from dtypecheck.backends.outcomes import Outcome, Status
from dtypecheck.judging.trial import try_case
from dtypecheck_generators import build_case
from dtypecheck_reference.interpreter.operators import conventional

VALID = "Add-14/T=int32/ordinary"
UNDEFINED = "Div-14/T=int32/division-by-zero"
INVALID = "invalid/Concat-13/T=int64/mixed-inputs-int32"


class Scripted:
    """Answers by a function of the model, whether the optimiser is on, and whether the worker is fresh."""

    def __init__(self, answer, picks_kernels_at_load=False, has_optimizer=False):
        self.answer, self.fresh = answer, False
        self.info = BackendInfo("scripted", "1", "any", {}, picks_kernels_at_load, has_optimizer)

    def execute(self, model, feeds, optimize=True):
        return self.answer(model, optimize, self.fresh)

    def restart(self):
        self.fresh = True


def right(case):
    return Outcome(Status.RAN, outputs=tuple(map(conventional, case.expected)))


@pytest.mark.parametrize(
    ("case_id", "status", "phase", "at_load", "verdict"),
    [
        (VALID, Status.DECLINED, "load", True, "unsupported"),
        (VALID, Status.DECLINED, "run", False, "unsupported"),
        (VALID, Status.DECLINED, "run", True, "error"),
        (VALID, Status.UNCARRIED, "run", True, "unsupported"),
        (VALID, Status.RAISED, "run", False, "error"),
        (VALID, Status.CRASHED, "run", False, "crash"),
        (VALID, Status.TIMED_OUT, "load", False, "timeout"),
        (VALID, Status.ADAPTER_FAULT, "run", False, "suite-error"),
        (UNDEFINED, Status.CRASHED, "run", False, "unspecified"),
        (UNDEFINED, Status.RAISED, "run", False, "unspecified"),
        (UNDEFINED, Status.RAISED, "load", False, "error"),
        (INVALID, Status.RAN, "run", False, "accepted-invalid"),
        (INVALID, Status.CRASHED, "load", False, "crash"),
        (INVALID, Status.RAISED, "load", False, "unsupported"),
    ],
)
def test_an_outcome_gets_its_verdict(case_id, status, phase, at_load, verdict):
    backend = Scripted(lambda *_: Outcome(status, phase), at_load)
    assert try_case(build_case(case_id), backend).judgement.verdict == verdict


def test_refusing_an_invalid_model_passes_if_its_twin_runs():
    case = build_case(INVALID)
    backend = Scripted(
        lambda model, *_: Outcome(Status.RAISED) if model == case.model_bytes else right(case.twin)
    )
    assert try_case(case, backend).judgement.verdict == "pass"


def test_a_refusal_that_goes_with_the_optimiser_is_an_error():
    case = build_case(VALID)
    backend = Scripted(
        lambda _, on, __: Outcome(Status.DECLINED, "load") if on else right(case), has_optimizer=True
    )
    judgement = try_case(case, backend).judgement
    assert (judgement.verdict, judgement.only_with_optimizer) == ("error", True)


def test_a_failure_that_a_fresh_worker_does_not_repeat_is_not_blamed_on_the_case():
    case = build_case(VALID)
    backend = Scripted(lambda _, __, fresh: right(case) if fresh else Outcome(Status.RAISED))
    for _ in range(20):
        backend.fresh = False
        assert try_case(case, backend).judgement.verdict == "pass"
