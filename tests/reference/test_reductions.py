import math

import numpy as np
import pytest

from dtypecheck_reference.errors import InvalidInput
from tests.reference.single_node import OneNode, both, f32, i64


@both
@pytest.mark.parametrize(
    ("op", "empty"),
    [
        ("ReduceL2", 0),
        ("ReduceProd", 1),
        ("ReduceMax", -math.inf),
        ("ReduceMin", math.inf),
        ("ReduceLogSum", -math.inf),
        ("ReduceLogSumExp", -math.inf),
    ],
)
def test_an_empty_set_has_the_stated_result(implementation, op, empty):
    node = OneNode(op, f32([]))
    assert node.lists(implementation) == [[empty]]
    assert node.verdict([7]) == "wrong-value"


@both
def test_no_axes_still_squares(implementation):
    assert OneNode("ReduceSumSquare", i64([-3, 2]), noop_with_empty_axes=1).lists(implementation) == [[9, 4]]


@pytest.mark.parametrize(
    ("op", "values", "truncated", "other"),
    [("ReduceMean", [-3, -4], -3, -4), ("ReduceL2", [2, 3], 3, 4), ("ReduceLogSum", [4, 6], 2, 3)],
)
def test_an_integer_result_may_round_either_way_but_no_further(op, values, truncated, other):
    node = OneNode(op, i64(values), opset=18)
    verdicts = [node.verdict([y]) for y in (truncated, other, 2 * other - truncated, 2 * truncated - other)]
    assert verdicts == ["pass", "unspecified", "wrong-value", "wrong-value"]


def test_a_float32_root_of_float64_is_excused_only_where_the_function_body_has_it():
    x, narrow = np.array([1, 2], np.float64), [np.sqrt(np.float32(5))]
    assert OneNode("ReduceL2", x, opset=18).verdict(narrow) == "unspecified"
    assert OneNode("ReduceL2", x, opset=13).verdict(narrow) == "wrong-value"


@both
def test_log_sum_exp_is_stable_but_overflow_is_no_failure(implementation):
    node = OneNode("ReduceLogSumExp", f32([1000, 1000]))
    assert node.lists(implementation) == [[pytest.approx(1000 + math.log(2))]]
    assert node.verdict([math.inf]) == "unspecified"


def test_log_cum_sum_exp_must_be_stable_and_must_not_accumulate_in_float16():
    assert OneNode("LogCumSumExp", f32([1000, 1000])).verdict([1000, math.inf]) == "wrong-value"
    zeros = np.zeros(1000, np.float16)
    assert OneNode("LogCumSumExp", zeros).verdict(np.log(np.arange(1.0, 1001))) == "pass"
    assert OneNode("LogCumSumExp", zeros).verdict(np.logaddexp.accumulate(zeros)) == "wrong-value"


@both
def test_running_products_keep_every_bit_of_an_int64(implementation):
    node = OneNode("CumProd", i64([5, 3, 2**60 + 1]), i64(0), exclusive=1, reverse=1)
    assert node.lists(implementation) == [[3 * 2**60 + 3, 2**60 + 1, 1]]


@pytest.mark.parametrize(
    ("values", "opset", "verdict"),
    [
        ([2, 2], 13, "wrong-value"),
        ([2, 2], 11, "unspecified"),
        ([math.nan, 2], 13, "unspecified"),
        ([-0.0, 0.0], 13, "unspecified"),
        ([1e-45, 0], 13, "unspecified"),
        ([1, 1e-45], 13, "wrong-value"),
    ],
)
def test_when_arg_max_may_pick_the_second_element(values, opset, verdict):
    assert OneNode("ArgMax", f32(values), opset=opset).verdict([1]) == verdict


def test_old_log_softmax_may_underflow_but_not_clamp():
    node = OneNode("LogSoftmax", f32([0, -200]), axis=0, opset=12)
    assert [node.verdict([0, y]) for y in (-200, -math.inf, -87)] == ["pass", "unspecified", "wrong-value"]


@both
@pytest.mark.parametrize(
    "node",
    [
        OneNode("ReduceMax", f32([1]), i64([1])),
        OneNode("ArgMin", f32([])),
        OneNode("CumSum", f32([1]), i64([0, 0])),
        OneNode("Hardmax", f32([1]), axis=1),
    ],
)
def test_bad_axes_are_refused(implementation, node):
    with pytest.raises(InvalidInput):
        node.run(implementation)


@both
@pytest.mark.parametrize(("op", "position"), [("ArgMax", 1), ("ArgMin", 2)])
def test_the_position_in_a_vector_keeps_its_axis(implementation, op, position):
    assert OneNode(op, i64([4, 9, 2])).lists(implementation) == [[position]]
