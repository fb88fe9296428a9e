"""Bounds carried through short random graphs hold for every sound way to run them."""

import math
import operator
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import helper

from dtypecheck.judging.outputs.elements import Grade
from tests.oracle.asking import allowances, ask, band, code_of, grades, left_open, model_of, numbers, seeded
from tests.oracle.formats import ARITHMETIC, BFLOAT16, FLOAT16
from tests.oracle.truths import EXACT_FUNCTIONS, FUNCTIONS

WIDTH = 24
BINARY = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": lambda a, b: a / b if b else None,
    "Max": max,
    "Min": min,
    "Mean": lambda a, b: (a + b) / 2,
    "PRelu": lambda x, slope: x * slope if x < 0 else x,
}
RELATIONS = {"Less": operator.lt, "GreaterOrEqual": operator.ge, "Equal": operator.eq}

every_format = pytest.mark.parametrize("form", ARITHMETIC, ids=str)
randoms = st.randoms(use_true_random=True)


class Step(NamedTuple):
    op: str
    inputs: tuple[str, ...]
    output: str
    formula: object  # of Fractions; gives None outside its domain
    attributes: dict


def random_graph(form, random):
    """Two to five steps that each use the one before, then a comparison."""
    names, steps = ["a", "b"], []

    def add(op, count, formula, **attributes):
        inputs = [names[-1], *random.choices(names, k=count - 1)]
        random.shuffle(inputs)
        steps.append(Step(op, tuple(inputs), f"t{len(steps)}", formula, attributes))
        names.append(steps[-1].output)

    for _ in range(random.randint(2, 5)):
        kind = random.random()
        if kind < 0.4:
            op = random.choice(list(BINARY))
            add(op, 2, BINARY[op])
        elif kind < 0.9:
            f = random.choice([truth for truth in FUNCTIONS + EXACT_FUNCTIONS if truth.takes(form)])
            add(f.op, 1, lambda x, f=f: f.at(x) if f.domain(x) else None, **f.attributes)
        else:
            narrow = random.choice((FLOAT16, BFLOAT16))
            add("Cast", 1, lambda x, narrow=narrow: finite(narrow.round(x)), to=code_of(narrow.numpy))
            add("Cast", 1, lambda x: finite(form.round(x)), to=code_of(form.numpy))
            names.pop(-2)
    op = random.choice(list(RELATIONS))
    add(op, 2, RELATIONS[op])
    return steps


def finite(number):
    return Fraction(number) if math.isfinite(number) else None


def question(form, random, reach=(-4, 2)):
    steps = random_graph(form, random)
    feeds = {name: form.array([form.sample(random, *reach) for _ in range(WIDTH)]) for name in "ab"}
    nodes = [helper.make_node(step.op, step.inputs, [step.output], **step.attributes) for step in steps]
    return steps, feeds, allowances(model_of(nodes, feeds), feeds)


def exact_run(form, steps, feeds, rounds):
    """Each step's results, rounded for showing. `rounds` says whether the next step sees that rounding."""
    values = {name: list(map(Fraction, numbers(x))) for name, x in feeds.items()}
    for step in steps:
        rows = zip(*(values[name] for name in step.inputs), strict=True)
        exact = [None if None in row else step.formula(*row) for row in rows]
        if step.op in RELATIONS or step.op == "Cast":
            values[step.output] = shown = exact
        else:
            shown = [None if y is None else finite(form.round(y)) for y in exact]
            values[step.output] = (
                shown if rounds() else [None if y is None else x for x, y in zip(exact, shown, strict=True)]
            )
        yield shown


def worst_grade(allowance, results):
    """Among the elements that have a result. An open one counts only if no reading gives it."""
    zeros = [math.copysign(0, y) for y in numbers(allowance.value)]  # fractions have no signed zero
    filled = [float(y or zero) for y, zero in zip(results, zeros, strict=True)]
    actual = np.array(filled, np.float64).astype(allowance.value.dtype)
    rows = zip(unexcused_grades(allowance, actual), results, strict=True)
    return max((grade for grade, y in rows if y is not None), default=Grade.PASS)


def unexcused_grades(allowance, actual):
    rows = zip(grades(allowance, actual), left_open(allowance), strict=True)
    return [Grade.PASS if is_open and grade == Grade.UNSPECIFIED else grade for grade, is_open in rows]


def edge_results(allowance, random):
    """Half of a float64 band is for the interpreter's own error, and not a runtime's to spend."""
    ends = [random.choice(pair) for pair in band(allowance)]
    if allowance.value.dtype != np.float64:
        return ends
    pairs = zip(numbers(allowance.value), ends, strict=True)
    return [y + (end - y) / 2 if end != y and math.isfinite(end - y) else end for y, end in pairs]


def story(steps):
    return " ".join(f"{step.output}={step.op}({','.join(step.inputs)})" for step in steps)


@every_format
@seeded(15)
@given(random=randoms)
def test_rounding_every_step_passes_and_skipping_some_is_not_wrong(form, random):
    steps, feeds, expected = question(form, random)
    for rounds, tolerated in (
        (lambda: True, {Grade.PASS}),
        (lambda: False, {Grade.PASS, Grade.UNSPECIFIED}),
        (lambda: random.random() < 0.5, {Grade.PASS, Grade.UNSPECIFIED}),
    ):
        for step, allowance, results in zip(
            steps, expected, exact_run(form, steps, feeds, rounds), strict=True
        ):
            assert worst_grade(allowance, results) in tolerated, (step.output, story(steps))


@every_format
@seeded(30)
@given(random=randoms, extreme=st.booleans())
def test_a_runtime_at_the_edge_of_every_budget_passes(form, random, extreme):
    steps, values, expected = question(form, random, (-form.bias - 3, form.bias - 1) if extreme else (-4, 2))
    for step, allowance in zip(steps, expected, strict=True):
        alone = ask(step.op, *(values[name] for name in step.inputs), **step.attributes)
        ends = edge_results(alone, random)
        values[step.output] = np.array(ends, np.float64).astype(alone.value.dtype)
        assert max(unexcused_grades(allowance, values[step.output])) == Grade.PASS, (
            step.output,
            story(steps),
        )


@every_format
@seeded(1)
@given(random=randoms)
def test_most_elements_stay_constrained(form, random):
    flags = [flag for _ in range(20) for flag in left_open(question(form, random)[2][-2])]
    assert sum(flags) < len(flags) / 3


@pytest.mark.parametrize("op", ["Mul", "MatMul"])
def test_a_product_of_imprecise_zeros_is_imprecise_and_not_wrong(op):
    """A saturated sigmoid may be 2^-14 off before it is wrong, so its square may be 2^-28."""
    feeds = {"x": np.full((1, 1), -200, np.float32)}
    nodes = [helper.make_node("Sigmoid", ["x"], ["gate"]), helper.make_node(op, ["gate", "gate"], ["y"])]
    gate, square = allowances(model_of(nodes, feeds), feeds)
    for off, wanted in ((2.0**-15, Grade.IMPRECISE), (2.0**-13, Grade.WRONG)):
        result = np.full((1, 1), off, np.float32)
        assert grades(gate, result) == grades(square, result * result) == [wanted]
