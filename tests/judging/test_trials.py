"""What refusals, errors and crashes mean."""

import numpy as np
import pytest

from dtypecheck.backends.outcomes import Outcome, Status
from dtypecheck.judging.asking.trial import try_case
from dtypecheck_generators import build_case
from dtypecheck_reference.interpreter.operators import conventional
from tests.scripted import scripted

VALID = "Add-14/T=int32/ordinary"
UNDEFINED = "Div-14/T=int32/division-by-zero"
INVALID = "invalid/Concat-13/T=int64/mixed-inputs-int32"


def right(case):
    return Outcome(Status.RAN, outputs=tuple(map(conventional, case.expected)))


@pytest.mark.parametrize(
    ("case_id", "status", "phase", "verdict"),
    [
        (VALID, Status.DECLINED, "load", "unsupported"),
        (VALID, Status.DECLINED, "run", "unsupported"),
        (VALID, Status.UNCARRIED, "run", "unsupported"),
        (VALID, Status.RAISED, "run", "error"),
        (VALID, Status.CRASHED, "run", "crash"),
        (VALID, Status.TIMED_OUT, "load", "timeout"),
        (VALID, Status.ADAPTER_FAULT, "run", "suite-error"),
        (UNDEFINED, Status.CRASHED, "run", "crash"),
        (UNDEFINED, Status.TIMED_OUT, "run", "timeout"),
        (UNDEFINED, Status.RAISED, "run", "error"),  # since it raises on ordinary inputs too
        (UNDEFINED, Status.RAISED, "load", "error"),
        (INVALID, Status.RAN, "run", "accepted-invalid"),
        (INVALID, Status.CRASHED, "load", "crash"),
        (INVALID, Status.RAISED, "load", "unsupported"),
    ],
)
def test_an_outcome_gets_its_verdict(case_id, status, phase, verdict):
    backend = scripted(lambda *_: Outcome(status, phase))
    assert try_case(build_case(case_id), backend).judgement.verdict == verdict


def test_an_error_is_excused_if_it_goes_away_with_ordinary_inputs():
    def divide(model, optimize, feeds):
        _, divisor = feeds.values()
        return Outcome(Status.RAN if np.all(divisor) else Status.RAISED)

    judgement = try_case(build_case(UNDEFINED), scripted(divide)).judgement
    assert judgement.verdict == "unspecified"
    assert "zero" in judgement.detail


def test_a_refusal_of_negative_exponents_fails_only_where_the_spec_defines_one():
    def power(model, optimize, feeds):
        return Outcome(Status.RAISED if (feeds["Y"] < 0).any() else Status.RAN)

    found = [
        try_case(build_case(f"Pow-13/T=int32,T1=int32/{variant}"), scripted(power)).judgement.verdict
        for variant in ("fractional-integer", "edges")
    ]
    assert found == ["unspecified", "error"]


def test_an_error_is_excused_if_an_attribute_is_what_is_open():
    case = build_case("Gemm-13/T=int32/fractional-alpha")
    assert try_case(case, scripted(lambda *_: Outcome(Status.RAISED))).judgement.verdict == "unspecified"


def test_refusing_an_invalid_model_passes_if_its_twin_runs():
    case = build_case(INVALID)
    backend = scripted(
        lambda model, *_: Outcome(Status.RAISED) if model == case.model_bytes else right(case.twin)
    )
    assert try_case(case, backend).judgement.verdict == "pass"


def test_a_refusal_that_goes_with_the_optimiser_is_an_error():
    case = build_case(VALID)
    backend = scripted(
        lambda _, on, __: Outcome(Status.DECLINED, "load") if on else right(case), has_optimizer=True
    )
    judgement = try_case(case, backend).judgement
    assert (judgement.verdict, judgement.only_with_optimizer) == ("error", True)
