"""Integer operators against Python's integers."""

import math
import operator
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.oracle.asking import ask, left_open, numbers, seeded
from tests.oracle.formats import INTEGERS, Integer
from tests.oracle.truths import truncated_remainder

# None stands for a result that the spec does not give.
BINARY = [
    ("Add", {}, operator.add),
    ("Sub", {}, operator.sub),
    ("Mul", {}, operator.mul),
    ("Div", {}, lambda a, b: math.trunc(Fraction(a, b)) if b else None),
    ("Mod", {}, lambda a, b: a % b if b else None),
    ("Mod", {"fmod": 1}, lambda a, b: truncated_remainder(a, b) if b else None),
    ("Max", {}, max),
    ("Min", {}, min),
    ("BitwiseAnd", {}, operator.and_),
    ("BitwiseOr", {}, operator.or_),
    ("BitwiseXor", {}, operator.xor),
    ("Equal", {}, operator.eq),
    ("Greater", {}, operator.gt),
    ("GreaterOrEqual", {}, operator.ge),
    ("Less", {}, operator.lt),
    ("LessOrEqual", {}, operator.le),
]


def check(kind, allowance, truths, label):
    """What fits is demanded exactly; what does not is left open, and wraps."""
    assert allowance.bands is None, label
    for got, is_open, truth in zip(numbers(allowance.value), left_open(allowance), truths, strict=True):
        assert is_open == (truth is None or not kind.holds(truth)), (label, truth)
        assert got == kind.wrap(truth or 0), (label, truth)


def some(data, kind, count=8):
    return data.draw(st.lists(kind.values(), min_size=count, max_size=count))


@pytest.mark.parametrize("kind", INTEGERS, ids=str)
@seeded(6)
@given(data=st.data())
def test_binary_operators(kind, data):
    values = [*some(data, kind), kind.low, kind.high, kind.wrap(-1), 0]
    a, b = kind.array(values).reshape(-1, 1), kind.array(values)
    for op, attributes, truth in BINARY:
        check(kind, ask(op, a, b, **attributes), [truth(x, y) for x in values for y in values], op)
    if kind.bits >= 32:
        check(
            kind, ask("PRelu", a + 0 * b, b), [x * y if x < 0 else x for x in values for y in values], "PRelu"
        )


@pytest.mark.parametrize("kind", INTEGERS, ids=str)
@seeded(6)
@given(data=st.data())
def test_unary_operators(kind, data):
    values = [*some(data, kind), kind.low, kind.high, 0]
    low, high = some(data, kind, 2)
    x = kind.array(values)
    check(kind, ask("Abs", x), map(abs, values), "Abs")
    check(kind, ask("Sign", x), [(n > 0) - (n < 0) for n in values], "Sign")
    check(kind, ask("BitwiseNot", x), [kind.wrap(~n) for n in values], "BitwiseNot")
    clipped = [min(high, max(n, low)) for n in values]
    check(kind, ask("Clip", x, kind.array(low), kind.array(high)), clipped, "Clip")
    shrunk = [n + 5 if n < -2.5 else n - 5 if n > 2.5 else 0 for n in values]
    check(kind, ask("Shrink", x, lambd=2.5, bias=5.0), shrunk, "Shrink")
    if kind.signed:
        check(kind, ask("Neg", x), [-n for n in values], "Neg")
        check(kind, ask("Relu", x), [max(n, 0) for n in values], "Relu")


@pytest.mark.parametrize("kind", INTEGERS, ids=str)
@seeded(4)
@given(data=st.data())
def test_shifts(kind, data):
    values = [*some(data, kind, 4), kind.low, kind.high]
    counts = [*range(kind.bits + 2), kind.high, kind.wrap(-1), kind.low]
    x, y = kind.array(values).reshape(-1, 1), kind.array(counts)
    steps = [count if 0 <= count < kind.bits else kind.bits for count in counts]
    left = [kind.wrap(n << step) for n in values for step in steps]
    check(kind, ask("BitShift", x, y, direction="LEFT"), left, "left")
    check(
        kind, ask("BitShift", x, y, direction="RIGHT"), [n >> step for n in values for step in steps], "right"
    )


@pytest.mark.parametrize("kind", [Integer(32, True), Integer(64, True)], ids=str)
@seeded(10)
@given(bases=st.lists(st.integers(-70_000, 70_000).filter(bool), min_size=4, max_size=4))
def test_powers(kind, bases):
    bases, exponents = [*bases, 2, -2, 3, -1], range(70)
    allowance = ask("Pow", kind.array(bases).reshape(-1, 1), kind.array(exponents))
    check(kind, allowance, [base**exponent for base in bases for exponent in exponents], "Pow")
