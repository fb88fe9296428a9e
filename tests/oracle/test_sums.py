"""Sums, products and dot products stay in their bands in any order, with every step rounded in the type."""

import functools
import operator
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.oracle.asking import ask, band, left_open, numbers, seeded
from tests.oracle.formats import ARITHMETIC, FLOAT64, Integer

every_format = pytest.mark.parametrize("form", ARITHMETIC, ids=str)
randoms = st.randoms(use_true_random=True)


def in_many_orders(terms, combine, random):
    """As they come, by size, by sign, and in random trees."""
    for order in (terms, sorted(terms, key=abs), sorted(terms, key=abs, reverse=True), sorted(terms)):
        yield functools.reduce(combine, order)
    for _ in range(3):
        pool = list(terms)
        while len(pool) > 1:
            pool.append(combine(*(pool.pop(random.randrange(len(pool))) for _ in range(2))))
        yield pool[0]


def rounding(form, combine):
    return lambda a, b: Fraction(form.round(combine(a, b)))


def rows_of_terms(form, random, count):
    """Mixed signs; one sign; cancelling pairs; the worst case, where every step loses half a unit."""
    mixed = [form.sample(random, -6, 4) for _ in range(count)]
    pairs = [x for term in mixed for x in (term, -term)]
    return [
        mixed,
        [abs(form.sample(random, 0, 0)) for _ in range(count)],
        random.sample(pairs[:count], count),
        [1.0] + [2.0**-form.precision] * (count - 1),
    ]


def assert_bounds(form, allowance, results, terms, roundings):
    """The band holds each result, and reaches no further than the textbook bound."""
    ((low, high),) = band(allowance)
    assert left_open(allowance) == [False]
    assert all(low <= form.round(result) <= high for result in results), terms
    bound = (roundings + 1) * sum(map(abs, terms)) / 2**form.precision * (3 if form is FLOAT64 else 1)
    bound += roundings * form.ulp(0)
    assert form.round(sum(terms) - bound) <= low and high <= form.round(sum(terms) + bound), terms


@every_format
@seeded(8)
@given(random=randoms, count=st.integers(1, 40))
def test_sums(form, random, count):
    for row in rows_of_terms(form, random, count):
        terms = list(map(Fraction, row))
        results = [sum(terms), *in_many_orders(terms, rounding(form, operator.add), random)]
        assert_bounds(form, ask("ReduceSum", form.array(row)), results, terms, count - 1)
        assert_bounds(form, ask("Sum", *(form.array([x]) for x in row)), results, terms, count - 1)


@every_format
@seeded(6)
@given(random=randoms, count=st.integers(1, 12))
def test_means_divided_before_or_after(form, random, count):
    add, share = rounding(form, operator.add), Fraction(form.round(Fraction(1, count)))
    for row in rows_of_terms(form, random, count):
        terms = list(map(Fraction, row))
        results = [
            total * factor
            for total in in_many_orders(terms, add, random)
            for factor in (share, Fraction(1, count))
        ]
        results += in_many_orders([Fraction(form.round(term * share)) for term in terms], add, random)
        allowance = ask("Mean", *(form.array([x]) for x in row))
        assert_bounds(form, allowance, results, [term / count for term in terms], count + 5)


@every_format
@seeded(8)
@given(random=randoms, count=st.integers(1, 40))
def test_dot_products_fused_or_not(form, random, count):
    add = rounding(form, operator.add)
    for row in rows_of_terms(form, random, count):
        weights = [abs(form.sample(random, -1, 1)) for _ in row]
        terms = [Fraction(a) * Fraction(b) for a, b in zip(row, weights, strict=True)]
        results = [sum(terms), functools.reduce(add, terms, 0)]
        results += in_many_orders([Fraction(form.round(term)) for term in terms], add, random)
        assert_bounds(form, ask("MatMul", form.array(row), form.array(weights)), results, terms, count)


@every_format
@seeded(8)
@given(random=randoms, count=st.integers(1, 12))
def test_products(form, random, count):
    row = [form.sample(random, -1, 0) for _ in range(count)]
    factors = list(map(Fraction, row))
    results = in_many_orders(factors, rounding(form, operator.mul), random)
    assert_bounds(
        form, ask("ReduceProd", form.array(row)), results, [functools.reduce(operator.mul, factors)], count
    )


@pytest.mark.parametrize(
    "kind", [Integer(bits, signed) for bits in (32, 64) for signed in (True, False)], ids=str
)
@seeded(20)
@given(data=st.data())
def test_an_integer_sum_is_open_only_if_some_order_overflows(kind, data):
    a, b = (data.draw(st.lists(kind.values(), min_size=3, max_size=3)) for _ in range(2))
    dot = ask("MatMul", kind.array(a), kind.array(b))
    for allowance, terms in ((ask("ReduceSum", kind.array(a)), a), (dot, list(map(operator.mul, a, b)))):
        extremes = sum(n for n in terms if n > 0), sum(n for n in terms if n < 0)
        assert numbers(allowance.value) == [kind.wrap(sum(terms))]
        assert left_open(allowance) == [not all(map(kind.holds, extremes))]
