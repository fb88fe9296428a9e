"""Cast against the bit-level definition of each type, and against the tables in its text."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dtypecheck_reference.allowed import Tier
from tests.oracle.asking import ask, band, code_of, left_open, numbers, seeded
from tests.oracle.formats import (
    ARITHMETIC,
    BFLOAT16,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INTEGERS,
    SMALL,
    SUB_BYTE,
    Format,
    Integer,
    numpy_type,
    same,
)

E8M0 = numpy_type("float8_e8m0fnu")
FLOATS = SMALL + ARITHMETIC
SPECIAL = [0.0, -0.0, math.inf, -math.inf, math.nan]


def cast(source, target, **attributes):
    return ask("Cast", source, to=code_of(target), **attributes)


def every_pattern(bits, dtype):
    return np.arange(2**bits, dtype=np.uint8 if bits <= 8 else np.uint16).view(dtype)


def decoded(array, form):
    return [form.decode(pattern) for pattern in array.view(f"u{array.itemsize}").tolist()]


def float_by_the_text(x, target, saturate):
    """None where the text gives nothing."""
    y = target.round(x)
    if target.nans == ():
        return None if y != y else max(-target.largest, min(y, target.largest))
    if target.bits == 8 and math.isinf(y):
        y = math.copysign(target.largest, y) if saturate else y if target.nans is None else math.nan
    return abs(y) if y == 0 and target.nans == (0x80,) else y


def check_float(values, source, target, saturate=1):
    allowance = cast(source, target.numpy, saturate=saturate)
    rows = zip(values, decoded(allowance.value, target), band(allowance), left_open(allowance), strict=True)
    for x, got, (low, high), is_open in rows:
        wanted = float_by_the_text(x, target, saturate)
        assert is_open == (wanted is None), (x, target)
        assert is_open or (same(got, wanted) and same(low, got) and same(high, got)), (x, target, got)
    return allowance


def check_integer(values, source, target):
    allowance = cast(source, target.numpy)
    for x, got, is_open in zip(values, numbers(allowance.value), left_open(allowance), strict=True):
        if isinstance(x, int):
            assert got == target.wrap(x) and not is_open, (x, target)
        elif target in SUB_BYTE and not target.holds(x) and Integer(8, True).holds(x):
            # ONNX's tests keep the low bits, so only the rounding is open.
            assert got == target.wrap(math.trunc(x)) and is_open == (round(x) != math.trunc(x)), (x, target)
        else:
            assert is_open != target.holds(x), (x, target)
            assert is_open or got == math.trunc(x), (x, target)


def check_every_target(values, source):
    for target in FLOATS:
        for saturate in (1, 0) if target.bits == 8 else (1,):
            check_float(values, source, target, saturate)
    for target in INTEGERS + SUB_BYTE:
        check_integer(values, source, target)
    assert numbers(cast(source, np.bool_).value) == [x != 0 for x in values]


@pytest.mark.parametrize("form", [*SMALL, FLOAT16, BFLOAT16], ids=str)
def test_every_pattern_has_its_value(form):
    wanted = [form.decode(pattern) for pattern in range(2**form.bits)]
    allowance = cast(every_pattern(form.bits, form.numpy), np.float64)
    assert allowance.is_exact and all(map(same, numbers(allowance.value), wanted))
    assert max(filter(math.isfinite, wanted)) == form.largest


@pytest.mark.parametrize("form", SMALL, ids=str)
def test_every_small_float_to_every_type(form):
    check_every_target(
        [form.decode(pattern) for pattern in range(2**form.bits)], every_pattern(form.bits, form.numpy)
    )


@pytest.mark.parametrize("kind", [*SUB_BYTE, Integer(8, True), Integer(8, False)], ids=str)
def test_every_small_integer_to_every_type(kind):
    check_every_target(
        [kind.wrap(pattern) for pattern in range(2**kind.bits)], every_pattern(kind.bits, kind.numpy)
    )


def test_every_power_of_two_to_every_type():
    check_every_target([2.0**exponent for exponent in range(-127, 128)] + [math.nan], every_pattern(8, E8M0))


def test_bool_to_every_type():
    check_every_target([0, 1], np.array([False, True], np.bool_))


@pytest.mark.parametrize("target", SMALL, ids=str)
@pytest.mark.parametrize("source", ARITHMETIC, ids=str)
def test_every_tie_of_a_small_float(source, target):
    grid = [x for x in map(target.decode, range(2 ** (target.bits - 1))) if math.isfinite(x)]
    values = around_ties(grid, source, target) + SPECIAL
    for saturate in (1, 0) if target.bits == 8 else (1,):
        check_float(values, source.array(values), target, saturate)


def around_ties(grid, source, target):
    ties = [Fraction(x) + target.ulp(x) / 2 for x in grid]
    if isinstance(source, Format):
        near = [source.round(tie + step * source.ulp(tie)) for tie in ties for step in (-1, 0, 1)]
        return near + [-x for x in near[1::2]]
    near = [sign * (int(tie) + step) for tie in ties for step in (-1, 0, 1) for sign in (1, -1)]
    return [0, *filter(source.holds, near)]


@pytest.mark.parametrize("target", ARITHMETIC, ids=str)
@pytest.mark.parametrize("source", [FLOAT32, FLOAT64, *INTEGERS[2:]], ids=str)
@seeded(3)
@given(random=st.randoms(use_true_random=True))
def test_a_wide_type_rounds_once_and_only_the_other_neighbour_is_imprecise(source, target, random):
    if isinstance(source, Integer):
        reach = 0, min(source.bits - 1, target.bias - 1)
    else:
        reach = -min(source.bias, target.bias) - 8, min(source.bias, target.bias) - 1
    grid = [abs(target.sample(random, *reach)) for _ in range(12)] + [target.largest] * (
        target is not FLOAT64
    )
    values = around_ties(grid, source, target)
    allowance = check_float(values, source.array(values), target)
    for x, ends in zip(values, band(allowance, Tier.IMPRECISE), strict=True):
        assert ends == (target.round(x, math.floor), target.round(x, math.ceil)), x


@pytest.mark.parametrize("source", [*ARITHMETIC, *INTEGERS[2:]], ids=str)
@seeded(3)
@given(data=st.data())
def test_wide_types_to_every_type(source, data):
    if isinstance(source, Integer):
        values = [*data.draw(st.lists(source.values(), min_size=12, max_size=12)), source.low, source.high]
    else:
        limits = [
            source.round(sign * 2.0**bits - step)
            for bits in (7, 31, 63, 64)
            for sign in (1, -1)
            for step in (0, 0.5)
        ]
        values = data.draw(st.lists(source.finite(), min_size=12, max_size=12)) + limits + SPECIAL
    check_every_target(values, source.array(values))


@pytest.mark.parametrize("mode", ["up", "down", "nearest"])
@pytest.mark.parametrize("source", [FLOAT32, FLOAT64], ids=str)
def test_rounding_to_a_power_of_two(source, mode):
    step = 2.0**-source.mantissa_bits
    exponents, factors = range(-126, 127), (1, 1 + step, 1.5 - step, 1.5, 2 - step)
    rounds_up = {"up": lambda f: f > 1, "down": lambda f: False, "nearest": lambda f: f >= 1.5}[mode]
    allowance = cast(
        source.array([math.ldexp(f, e) for e in exponents for f in factors]), E8M0, round_mode=mode
    )
    assert allowance.is_exact
    assert allowance.value.view(np.uint8).tolist() == [
        e + 127 + rounds_up(f) for e in exponents for f in factors
    ]


def test_the_table_for_powers_of_two():
    x = FLOAT64.array([0, math.nan, math.inf, 2.0**130, 2.0**-130])
    assert cast(x, E8M0).value.view(np.uint8).tolist() == [0, 255, 254, 254, 0]
    assert cast(x, E8M0, saturate=0, round_mode="nearest").value.view(np.uint8).tolist() == [255] * 5
    assert left_open(cast(FLOAT64.array([-0.0, -1, 1]), E8M0)) == [True, True, False]
