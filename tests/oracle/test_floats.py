"""Float arithmetic against exact fractions."""

import math
import operator
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.oracle.asking import ask, band, left_open, numbers, seeded
from tests.oracle.formats import ARITHMETIC, FLOAT64
from tests.oracle.truths import mp, truncated_remainder

# With exact operands, these allow one answer.
ONE_ANSWER = [
    ("Add", {}, operator.add),
    ("Sub", {}, operator.sub),
    ("Mul", {}, operator.mul),
    ("Sum", {}, operator.add),
    ("Max", {}, max),
    ("Min", {}, min),
    ("PRelu", {}, lambda x, slope: x * slope if x < 0 else x),
]
RELATIONS = {
    "Equal": operator.eq,
    "Greater": operator.gt,
    "GreaterOrEqual": operator.ge,
    "Less": operator.lt,
    "LessOrEqual": operator.le,
}

every_format = pytest.mark.parametrize("form", ARITHMETIC, ids=str)


def pairs_of(data, form, more=(), keep=lambda x: True):
    values = [*data.draw(st.lists(form.finite().filter(keep), min_size=6, max_size=6)), *more]
    pairs = [(a, b) for a in values for b in values]
    return pairs, [form.array(column) for column in zip(*pairs, strict=True)]


@every_format
@seeded(6)
@given(data=st.data())
def test_basic_arithmetic_is_correctly_rounded(form, data):
    pairs, operands = pairs_of(data, form, [form.largest, -1.0])
    for op, attributes, truth in ONE_ANSWER:
        allowance = ask(op, *operands, **attributes)
        wanted = [form.round(truth(Fraction(a), Fraction(b))) for a, b in pairs]
        assert numbers(allowance.value) == wanted, op
        assert band(allowance) == [(y, y) for y in wanted], op
        assert not any(left_open(allowance)), op


@every_format
@seeded(6)
@given(data=st.data())
def test_comparisons_are_exact(form, data):
    pairs, operands = pairs_of(data, form, [math.nan, math.inf, -math.inf, 0.0, -0.0])
    for op, truth in RELATIONS.items():
        allowance = ask(op, *operands)
        assert allowance.is_exact and numbers(allowance.value) == [truth(a, b) for a, b in pairs], op


@every_format
@seeded(6)
@given(data=st.data())
def test_remainders(form, data):
    pairs, operands = pairs_of(data, form, [3.0], keep=lambda x: abs(x) >= form.least_normal)
    exact = ask("Mod", *operands, fmod=1, opset=13)
    wanted = [float(truncated_remainder(Fraction(a), Fraction(b))) for a, b in pairs]
    assert band(exact) == [(y, y) for y in wanted] and not any(left_open(exact))
    floored = [form.round(Fraction(a) % Fraction(b)) for a, b in pairs]
    assert numbers(ask("Mod", *operands).value) == floored


@every_format
@seeded(6)
@given(data=st.data())
def test_a_quotient_is_within_two_ulp(form, data):
    pairs, operands = pairs_of(data, form, [3.0], keep=lambda x: abs(x) >= form.least_normal)
    allowance = ask("Div", *operands)
    for (a, b), got, ends in zip(pairs, numbers(allowance.value), band(allowance), strict=True):
        truth = Fraction(a) / Fraction(b)
        assert got == form.round(truth)
        assert_within(form, ends, truth, 2)


@every_format
@seeded(6)
@given(random=st.randoms(use_true_random=True))
def test_a_power_is_within_eight_ulp(form, random):
    pairs = [(abs(form.sample(random, -4, 4)), form.sample(random, -4, 3)) for _ in range(12)]
    pairs += [(form.sample(random, -2, 2), float(random.randint(-5, 5))) for _ in range(6)]
    allowance = ask("Pow", *(form.array(column) for column in zip(*pairs, strict=True)))
    assert not any(left_open(allowance))
    for (a, b), ends in zip(pairs, band(allowance), strict=True):
        power = mp.power(a, b)
        assert_within(form, ends, int(mp.sign(power)) * int(abs(power).man) * Fraction(2) ** power.exp, 8)


def assert_within(form, ends, truth, ulps):
    low, high = ends
    assert low <= form.round(truth) <= high
    # In float64 the interpreter's own result is off too: the band is doubled, and lies around it.
    room = Fraction(3 * ulps if form is FLOAT64 else ulps - 0.499) * form.ulp(truth)
    assert form.round(truth - room) <= low and high <= form.round(truth + room)
