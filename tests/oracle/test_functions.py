"""Every function and activation against mpmath: the truth is in the band, and the band is as stated."""

import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dtypecheck.judging.outputs.elements import Grade
from dtypecheck_reference.allowed import Tier
from tests.oracle.asking import ask, band, grades, left_open, numbers, seeded
from tests.oracle.formats import ARITHMETIC, FLOAT16, FLOAT32, FLOAT64
from tests.oracle.truths import EXACT_FUNCTIONS, FUNCTIONS, A

PERIODIC = ("Sin", "Cos", "Tan")
# Their function bodies hold float32 constants, also for float64.
FLOAT32_CONSTANTS = ("Gelu", "HardSwish")
randoms = st.randoms(use_true_random=True)


def points(truth, form, random):
    """Everyday values, values next to 1, and values of any size."""
    found = [form.sample(random, -3, 3) for _ in range(10)]
    found += [form.round(1 + form.sample(random, -form.precision, -1)) for _ in range(3)]
    found += [form.sample(random, 1 - form.bias - form.mantissa_bits, form.bias - 1) for _ in range(6)]
    return [x for x in [*found, 0.0, 1.0, form.largest, -form.largest] if truth.domain(x)]


def stated_scale(truth, form, x, y):
    return max(abs(y), Fraction(truth.floor(x)), Fraction(form.least_normal))


def stated_budget(truth, form, x, y):
    budget = Fraction(truth.ulps) * stated_scale(truth, form, x, y) / 2**form.mantissa_bits
    if form is not FLOAT64:
        return budget
    # The interpreter's own result is off too: the band is doubled, and lies around it.
    return 3 * budget + (truth.op in FLOAT32_CONSTANTS and abs(x) < 40) * abs(Fraction(x)) / 2**25


@pytest.mark.parametrize("truth", FUNCTIONS, ids=str)
@seeded(3)
@given(random=randoms)
def test_the_band_holds_the_truth_and_is_no_wider_than_stated(truth, random):
    for form in filter(truth.takes, ARITHMETIC):
        inputs = points(truth, form, random)
        allowance = ask(truth.op, form.array(inputs), **truth.attributes)
        assert not all(left_open(allowance)), form
        rows = zip(
            inputs, band(allowance), band(allowance, Tier.IMPRECISE), left_open(allowance), strict=True
        )
        for x, (low, high), (far_low, far_high), is_open in rows:
            y = truth.at(x)
            assert low <= form.round(y) <= high, (form, x)
            is_extreme = x != 0 and not form.least_normal <= abs(x) <= 10
            assert not is_open or is_extreme or truth.op == "Tan", (form, x)
            if is_open:
                continue
            budget = stated_budget(truth, form, x, y)
            assert form.round(y - budget) <= low and high <= form.round(y + budget), (form, x)
            if is_extreme and abs(x) < 1:
                continue  # may be flushed
            far = max(budget, stated_scale(truth, form, x, y) * Fraction(1.1 * 2 ** (-form.precision / 2)))
            far += Fraction(form.least_normal) * 2
            if truth.op not in PERIODIC:
                outer = [min(y - far, form.round(y - far)), max(y + far, form.round(y + far))]
                assert outer[0] <= far_low and far_high <= outer[1], (form, x)


@pytest.mark.parametrize("truth", EXACT_FUNCTIONS, ids=str)
@seeded(3)
@given(random=randoms)
def test_exact_functions_allow_one_answer(truth, random):
    for form in ARITHMETIC:
        inputs = [*points(truth, form, random), 0.5, -0.5, 2.5, 0.75]
        allowance = ask(truth.op, form.array(inputs), **truth.attributes)
        wanted = [float(truth.at(x)) for x in inputs]
        assert numbers(allowance.value) == wanted and band(allowance) == [(y, y) for y in wanted]
        assert not any(left_open(allowance))


@pytest.mark.parametrize("truth", FUNCTIONS, ids=str)
@seeded(1)
@given(random=randoms)
def test_computing_in_a_narrower_type_is_wrong(truth, random):
    for form, narrower in ((FLOAT64, FLOAT32), (FLOAT32, FLOAT16)):
        inputs = [
            x for x in (form.sample(random, -2, 1) for _ in range(100)) if truth.domain(narrower.round(x))
        ]
        inputs = [x for x in inputs if truth.domain(x)]
        results = [narrower.round(truth.at(narrower.round(x))) for x in inputs]
        allowance = ask(truth.op, form.array(inputs), **truth.attributes)
        assert Grade.WRONG in grades(allowance, form.array(results)), form


@pytest.mark.parametrize("op", ["SwiGLU", "GeGLU"])
@seeded(3)
@given(random=randoms)
def test_gated_units(op, random):
    gate = next(truth for truth in FUNCTIONS if truth.op == {"SwiGLU": "Swish", "GeGLU": "Gelu"}[op])
    for form in ARITHMETIC:
        pairs = [(form.sample(random, -3, 2), form.sample(random, -3, 3)) for _ in range(20)]
        operands = (form.array(column) for column in zip(*pairs, strict=True))
        allowance = ask(op, *operands, **({"alpha": A} if op == "SwiGLU" else {}))
        working = FLOAT32 if op == "GeGLU" and form.bits == 16 else form
        for (a, b), (low, high) in zip(pairs, band(allowance), strict=True):
            y = gate.at(a) * Fraction(b)
            budget = stated_budget(gate._replace(ulps=9.5), working, a, gate.at(a)) * abs(Fraction(b))
            assert form.round(y - budget) <= low <= form.round(y) <= high <= form.round(y + budget), (
                form,
                a,
                b,
            )


@pytest.mark.parametrize("truth", [truth for truth in FUNCTIONS if truth.op in PERIODIC], ids=str)
@seeded(3)
@given(random=randoms)
def test_the_result_for_a_neighbouring_angle_is_not_wrong(truth, random):
    for form in ARITHMETIC:
        inputs = [form.sample(random, 0, min(form.precision + 2, form.bias - 1)) for _ in range(20)]
        results = [
            form.round(truth.at(Fraction(x) + form.ulp(x) * Fraction(random.uniform(-0.5, 0.5))))
            for x in inputs
        ]
        assert all(map(math.isfinite, results))
        assert Grade.WRONG not in grades(ask(truth.op, form.array(inputs)), form.array(results)), form
