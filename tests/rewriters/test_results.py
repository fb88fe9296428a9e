"""Pairs of a model and what a rewriter might make of it, each with its verdict."""

import numpy as np
import onnx.parser
import pytest

from dtypecheck.backends.outcomes import RewriterInfo
from dtypecheck.backends.rewriting.running import outcome_of
from dtypecheck.judging.asking.trial import trial_of
from dtypecheck.judging.outputs.rewritten import reconsidered, with_constant_inputs
from dtypecheck_generators import Case
from dtypecheck_reference.graphs.loading import load_model
from dtypecheck_reference.interpreter import evaluate

HEAD = '<ir_version: 8, opset_import: ["": 16, "local": 1, "vendor": 1]> g '
PORTS = "(float[2] x) => (float[2] y) "
NEG = PORTS + "{ y = Neg(x) }"
FUNCTION = ' <domain: "local", opset_import: ["": 16]> f (a) => (b) { b = Neg(a) }'
WEIGHTED = PORTS + "<float[2] w = {1, 2}> { y = Add(x, w) }"
OVERRIDABLE = "(float[2] x, float[2] w) => (float[2] y) <float[2] w = {1, 2}> { y = Add(x, w) }"
LONGS = "(int64[2] x) => (int64[2] y) "
X = {"x": np.array([0.1, -3.3], np.float32)}
TOOL = RewriterInfo(("LayerNormalization",), False)


def case_of(text, feeds):
    model = onnx.parser.parse_model(HEAD + text)
    return Case("case", (), (), "graphs", model, feeds, tuple(evaluate(load_model(model), feeds)), feeds)


def outcome(case, after, tool=TOOL):
    result = onnx.parser.parse_model(HEAD + after).SerializeToString()
    return outcome_of(case.model_bytes, result, [case.feeds], tool)


def judged(before, after, feeds=X, tool=TOOL):
    case = case_of(before, feeds)
    found = outcome(case, after, tool)
    trial = trial_of(case, found)
    if trial.outputs is None:
        return trial.judgement
    return reconsidered(case, trial.outputs, found.rewritten, trial.judgement, is_narrow=False)


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        (NEG, PORTS + "{ y = Neg(z) }", "checker"),
        (NEG, PORTS + "{ y = Negate(x) }", "checker"),
        (NEG, PORTS + "{ y = unimported.Neg(x) }", "checker"),
        (NEG, PORTS + "<float[3] t> { t = Neg(x) y = Identity(t) }", "checker"),
        (NEG, "(float[2] x) => (float[2] z) { z = Neg(x) }", "lost the output 'y'"),
        (NEG, "(float[2] x) => (float[2] y, float[2] z) { y = Neg(x) z = Abs(x) }", "extra output 'z'"),
        (NEG, "(float[2] x) => (float[2] y, float[2] y) { y = Neg(x) }", "extra output 'y'"),
        (NEG, "(float[2] z) => (float[2] y) { y = Neg(z) }", "new input 'z'"),
        (NEG, "(double[2] x) => (float[2] y) { t = Neg(x) y = Cast<to=1>(t) }", "takes 'x' as float64"),
        (NEG, "(float[3] x) => (float[3] y) { y = Neg(x) }", "cannot be run"),
        (NEG, PORTS + "<int64[2] i = {0, 2}> { y = Gather(x, i) }", "cannot be run"),
        (WEIGHTED, "(float[2] x, float[2] w) => (float[2] y) { y = Add(x, w) }", "lost the weight 'w'"),
        (PORTS + "{ y = local.f(x) }" + FUNCTION, PORTS + "{ y = local.f(x) }", "lost the function 'f'"),
    ],
)
def test_invalid_results(before, after, words):
    judgement = judged(before, after)
    assert judgement.verdict == "invalid-model"
    assert words in judgement.detail


@pytest.mark.parametrize(
    ("node", "verdict"), [("vendor.Neg(x)", "unsupported"), ("LayerNormalization(x, x)", "wrong-value")]
)
def test_a_tools_own_operator_is_judged_only_if_the_interpreter_has_it(node, verdict):
    assert judged(NEG, PORTS + f"{{ y = {node} }}").verdict == verdict


def test_an_unused_input_may_go_and_outputs_may_move():
    before = "(float[2] x, float[2] unused) => (float[2] a, float[2] b) { a = Neg(x) b = Abs(x) }"
    after = "(float[2] x) => (float[2] b, float[2] a) { a = Neg(x) b = Abs(x) }"
    assert judged(before, after, {**X, "unused": X["x"]}).verdict == "pass"


def test_an_input_with_a_default_may_be_frozen_but_not_ignored():
    feeds = {**X, "w": np.array([5, 6], np.float32)}
    assert judged(OVERRIDABLE, WEIGHTED).verdict == "pass"
    assert judged(OVERRIDABLE, WEIGHTED, feeds).verdict == "unsupported"
    ignoring = OVERRIDABLE.replace("Add(x, w)", "Add(x, c)").replace("2}>", "2}, float[2] c = {1, 2}>")
    assert judged(OVERRIDABLE, ignoring, feeds).verdict == "wrong-value"


def test_other_rounding_is_no_fault():
    constants = PORTS + "<float a = {0.7}, float b = {1.3}> "
    before = constants + "{ t = Mul(x, a) y = Mul(t, b) }"
    assert judged(before, constants + "{ t = Mul(a, b) y = Mul(x, t) }").verdict == "pass"
    through = "{{ d = Cast<to={}>(x) e = Exp(d) y = Cast<to=1>(e) }}"
    assert judged(PORTS + "{ y = Exp(x) }", PORTS + through.format(11)).verdict == "pass"


def test_a_worse_conditioned_formula_is_a_hazard():
    after = PORTS + "<float big = {1e6}> { t = Add(x, big) y = Sub(t, big) }"
    assert judged(PORTS + "<float one = {1}> { y = Mul(x, one) }", after).verdict == "unspecified"


def test_narrowing_is_wrong_though_the_result_allows_much():
    halves = PORTS + "{ d = Cast<to=10>(x) e = Exp(d) y = Cast<to=1>(e) }"
    feeds = {"x": np.array([5.001, 7.002], np.float32)}
    assert judged(PORTS + "{ y = Exp(x) }", halves, feeds).verdict == "wrong-value"
    words = LONGS + "{ d = Cast<to=6>(x) e = Add(d, d) y = Cast<to=7>(e) }"
    feeds = {"x": np.array([2**30, 1], np.int64)}
    assert judged(LONGS + "{ y = Add(x, x) }", words, feeds).verdict == "wrong-value"


@pytest.mark.parametrize(
    ("declared", "verdict"),
    [
        ("float[1, 2] y", "wrong-dtype"),
        ("int64[1, 3] y", "wrong-shape"),
        ("int64[1] y", "wrong-shape"),
        ("int64[m, m] y", "wrong-shape"),
        ("int64[1, n] y", "wrong-shape"),
        ("int64[1, 2] y", "pass"),
        ("int64[?, m] y", "pass"),
        ("int64[] y", "pass"),
    ],
)
def test_inferred_types_must_hold(declared, verdict):
    text = "(float[n] x) => ({}) {{ y = NonZero(x) }}"
    feeds = {"x": np.array([1, 0, 1], np.float32)}
    inference = RewriterInfo((), True)
    assert judged(text.format("int64[1, k] y"), text.format(declared), feeds, inference).verdict == verdict


def test_a_declaration_that_was_untrue_before_is_not_the_rewriters():
    text = "(float[n] x) => (int64[1, n] y) {{ {} y = NonZero(x) }}"
    feeds = {"x": np.array([1, 0, 1], np.float32)}
    assert judged(text.format("t = Neg(x)"), text.format(""), feeds).verdict == "pass"


@pytest.mark.parametrize(
    ("after", "is_unchanged"),
    [
        (WEIGHTED, True),
        (PORTS + "{ c = Constant<value = float[2] {1, 2}>() y = Add(x, c) }", True),
        (WEIGHTED.replace("Add(x, w)", "Add(w, x)"), False),
        (WEIGHTED.replace("{1, 2}", "{1, 3}"), False),
        (WEIGHTED.replace("y = Add", "dead = Neg(x) y = Add"), False),
    ],
)
def test_what_counts_as_unchanged(after, is_unchanged):
    assert outcome(case_of(WEIGHTED, X), after).rewritten.is_unchanged is is_unchanged


def test_a_fed_value_replaces_the_default_when_it_becomes_a_constant():
    feeds = {**X, "w": np.array([5, 6], np.float32)}
    constant = with_constant_inputs(case_of(OVERRIDABLE, feeds), must_pass_checker=True)
    assert not constant.feeds and not constant.model.graph.input
    np.testing.assert_array_equal(evaluate(load_model(constant.model), {})[0].value, X["x"] + feeds["w"])
