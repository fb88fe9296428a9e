"""Normalisations, reductions, losses, layers and random operators allow their readings and nothing else."""

import math

import numpy as np
import pytest
from onnx import helper

from dtypecheck.judging.outputs.grading import judge
from dtypecheck_generators import build_case
from tests.reference.single_node import OneNode, f32, i64

PASS, OPEN, WRONG = "pass", "unspecified", "wrong-value"
NAN, INF = math.nan, math.inf
COUNT = 4000


def f16(values):
    return np.array(values, np.float16)


def verdicts(node, *candidates):
    return [node.verdict(y) for y in candidates]


def draws():
    return np.random.default_rng(0).random(COUNT)


def test_inverted_bernoulli_is_a_reading_and_no_other_distribution_is():
    p, u = f32(np.linspace(0.01, 0.99, COUNT)), draws()
    node = OneNode("Bernoulli", p)
    assert verdicts(node, u < p, u > p) == [PASS, OPEN]
    assert set(verdicts(node, u < 0.5, p > 0.5, u < p * p, np.where(p < 0.5, u < p, u > p))) == {WRONG}


def test_bernoulli_may_not_mix_its_readings():
    assert verdicts(OneNode("Bernoulli", f32([0, 1])), [0, 1], [1, 0], [1, 1]) == [PASS, OPEN, WRONG]


def dropout():
    x = f32(np.linspace(1, 2, COUNT))
    return OneNode("Dropout", x, f32(0.5), np.array(True), outputs=2), 2 * x, draws() > 0.5


def test_the_mask_of_dropout_is_that_of_its_output():
    node, scaled, kept = dropout()
    one_off = kept.copy()
    one_off[0] ^= True
    masks = kept, ~kept, kept[::-1], one_off
    assert [node.verdict(scaled * kept, mask) for mask in masks] == [PASS, WRONG, WRONG, WRONG]


def test_an_old_mask_of_numbers_is_too_and_a_zero_may_be_kept():
    x, kept = f32([0, 1, 1]), f32([1, 0, 1])
    node = OneNode("Dropout", x, opset=6, outputs=2, is_test=0)
    assert [node.verdict(2 * x * kept, mask) for mask in (kept, 1 - kept)] == [PASS, WRONG]


def test_either_output_of_dropout_may_stand_alone_or_come_first():
    node, scaled, kept = dropout()
    (output, mask), y = node.allowed(), scaled * kept
    assert judge([output], [y], ["y"]).verdict.value == judge([mask], [kept], ["m"]).verdict.value == PASS
    assert [judge([mask, output], [m, y], "my").verdict.value for m in (kept, ~kept)] == [PASS, WRONG]


def test_a_mask_is_not_held_against_what_a_later_node_made_or_another_dropout():
    node, scaled, kept = dropout()
    other_mask = node.allowed()[1]
    assert judge([node.allowed()[0], other_mask], [scaled * kept, ~kept], "ym").verdict.value == PASS
    node.model.graph.node.append(helper.make_node("Not", ["y1"], ["dropped"]))
    node.model.graph.output[1].name = "dropped"
    assert node.verdict(scaled * kept, ~kept) != WRONG


def test_an_old_mask_outside_training_is_full_or_empty():
    node = OneNode("Dropout", f32([1, 2]), opset=10, outputs=2)
    assert [node.verdict([1, 2], mask) for mask in ([1, 1], [0, 0], [0, 1])] == [PASS, OPEN, WRONG]


def test_zeros_are_no_normalisation_of_values_with_a_large_mean():
    case = build_case("LayerNormalization-17/T=float32,U=float32/offset")
    y, *rest = (allowance.value for allowance in case.expected)
    assert judge(case.expected, [np.zeros_like(y), *rest], case.output_names).verdict.value == WRONG


@pytest.mark.parametrize(
    ("op", "options"), [("LayerNormalization", {}), ("GroupNormalization", {"num_groups": 1})]
)
def test_a_variance_that_cancels_rescales_the_deviations(op, options):
    node = OneNode(op, f32([[[4096, 4096.5]]]), f32([1]), f32([0]), **options)
    candidates = [-0.9999, 0.9999], [-79, 79], [-0.18, 0.18], [NAN, NAN], [0, 0], [1, -1], [-9000, 9000]
    assert verdicts(node, *([[y]] for y in candidates))[1:] == [OPEN] * 3 + [WRONG] * 3


def test_the_old_mean_variance_normalization_may_cancel_and_the_new_may_not():
    old, new = (
        OneNode("MeanVarianceNormalization", f32([4096, 4096.5]), axes=[0], opset=n) for n in (18, 29)
    )
    assert verdicts(old, [-1, 1], [NAN, NAN], [1, -1]) == [PASS, OPEN, WRONG]
    assert verdicts(new, [-1, 1], [NAN, NAN]) == [PASS, WRONG]


@pytest.mark.parametrize(("zeros", "wanted"), [(f32([0, 0]), WRONG), (f16([0, 0]), OPEN)])
def test_zeros_give_nan_only_where_the_type_loses_epsilon(zeros, wanted):
    assert OneNode("MeanVarianceNormalization", zeros, axes=[0], opset=18).verdict([NAN, NAN]) == wanted


def test_a_variance_that_overflows_gives_zeros_of_either_sign():
    node = OneNode("MeanVarianceNormalization", f32([-1e30, 1e30]), axes=[0], opset=18)
    assert verdicts(node, [-1, 1], [-0.0, 0.0], [1, -1]) == [PASS, OPEN, WRONG]


def test_equal_elements_normalise_to_zero():
    node = OneNode("MeanVarianceNormalization", f32([1, 1]), axes=[0])
    assert verdicts(node, [0, 0], [123, 123], [NAN, NAN], [1, 1]) == [PASS, WRONG, WRONG, WRONG]


def test_unless_their_mean_is_rounded_and_then_to_no_more_than_one():
    node = OneNode("MeanVarianceNormalization", f32([0.1] * 3), axes=[0])
    assert [node.verdict([y] * 3) != WRONG for y in (0, -0.88, 123)] == [True, True, False]


def test_float16_squares_must_not_overflow_where_a_node_test_has_them():
    operands = f16([[[-300, 300]]]), f16([1]), f16([0])
    old, new = (OneNode("InstanceNormalization", *operands, opset=opset) for opset in (21, 22))
    assert verdicts(old, [[[-1, 1]]], [[[0, 0]]], [[[5, 5]]]) == [PASS, OPEN, WRONG]
    assert verdicts(new, [[[-1, 1]]], [[[0, 0]]]) == [PASS, WRONG]
    old, new = (OneNode("LRN", f16([[300]]), size=1, alpha=1.0, beta=0.5, opset=opset) for opset in (12, 13))
    assert verdicts(old, [[1]], [[0]], [[5]]) + verdicts(new, [[1]], [[0]]) == [
        PASS,
        OPEN,
        WRONG,
        PASS,
        WRONG,
    ]


def test_old_batch_normalization_may_put_out_other_variances():
    operands = f32([[-2], [2]]), f32([1]), f32([0]), f32([0]), f32([0])
    node = OneNode("BatchNormalization", *operands, opset=9, outputs=5, epsilon=0.0, momentum=0.5)
    pairs = (2, 4), (4, 4), (2, 8), (2, 0.5), (3, 4), (2, 2)
    found = [node.verdict([[-1], [1]], [0], [running], [0], [saved]) for running, saved in pairs]
    assert found == [PASS, OPEN, OPEN, OPEN, WRONG, WRONG]


def test_a_variance_lost_in_rounding_has_a_positive_inverse_that_epsilon_limits():
    operands = f16([[16], [16.125]]), f16([1]), f16([0]), f16([0]), f16([0])
    node = OneNode("BatchNormalization", *operands, opset=9, outputs=5)
    rest = [allowance.value for allowance in node.allowed()[:4]]
    assert [node.verdict(*rest, [saved]) for saved in (16, -16, 11000)] == [OPEN, WRONG, WRONG]


def test_an_infinite_weight_gives_no_finite_loss():
    node = OneNode("SoftmaxCrossEntropyLoss", f32([[INF, 1]]), i64([0]), f32([INF, 1]), reduction="none")
    assert verdicts(node, [NAN], [INF], [123]) == [PASS, OPEN, WRONG]


def test_old_batch_normalization_with_one_output_may_train():
    operands = f32([[-2], [2]]), f32([1]), f32([0]), f32([0]), f32([1])
    node = OneNode("BatchNormalization", *operands, opset=6, epsilon=0.0)
    assert verdicts(node, [[-2], [2]], [[-1], [1]], [[0], [0]]) == [PASS, OPEN, WRONG]


def test_log_sum_exp_without_a_shift_gives_an_infinity_of_the_right_sign():
    high, low = (OneNode("ReduceLogSumExp", f32([x])) for x in (1000, -1000))
    assert verdicts(high, [1000], [INF], [-INF], [88.7], [NAN]) == [PASS, OPEN, WRONG, WRONG, WRONG]
    assert verdicts(low, [-1000], [-INF], [INF], [-103]) == [PASS, OPEN, WRONG, WRONG]
    assert verdicts(OneNode("ReduceLogSumExp", f32([-103])), [-103.28], [-90]) == [OPEN, WRONG]


def test_a_long_float16_log_sum_exp_is_pinned():
    node = OneNode("ReduceLogSumExp", np.zeros(2**16, np.float16))
    assert verdicts(node, [11.09], [123], [INF], [math.log(2048)]) == [PASS, WRONG, WRONG, WRONG]


@pytest.mark.parametrize(("opset", "lost"), [(12, OPEN), (13, WRONG)])
def test_the_logarithm_of_a_small_probability_is_pinned_from_version_13(opset, lost):
    node = OneNode("LogSoftmax", f32([[0, -200]]), opset=opset)
    assert verdicts(node, *([[0, y]] for y in (-200, -INF, -87, -300))) == [PASS, lost, WRONG, WRONG]
    node = OneNode("SoftmaxCrossEntropyLoss", f32([[0, -200]]), i64([1]), opset=opset)
    assert verdicts(node, 200, INF, 87, 0) == [PASS, lost, WRONG, WRONG]
    assert OneNode("LogSoftmax", f32([[0, -103]]), opset=opset).verdict([[0, -103.28]]) == lost


@pytest.mark.parametrize(("opset", "lost"), [(12, PASS), (13, OPEN)])
@pytest.mark.parametrize(("dtype", "gap"), [(np.float16, 10), (np.float32, 18), (np.float64, 40)])
def test_so_is_that_of_one_near_1_though_the_function_body_loses_it(dtype, gap, opset, lost):
    x, small = np.array([[0, -gap, -gap]], dtype), math.log1p(2 * math.exp(-gap))
    node = OneNode("LogSoftmax", x, opset=opset)
    assert verdicts(node, *([[y, -gap, -gap]] for y in (-small, 0, -0.5))) == [PASS, lost, WRONG]
    node = OneNode("SoftmaxCrossEntropyLoss", x, i64([0]), opset=opset)
    assert verdicts(node, small, 0, 0.5) == [PASS, lost, WRONG]


@pytest.mark.parametrize(("opset", "counted"), [(13, OPEN), (22, WRONG)])
def test_ignored_samples_count_in_no_mean_that_a_node_test_pins(opset, counted):
    node = OneNode("NegativeLogLikelihoodLoss", f32([[-4], [-1]]), i64([0, -1]), ignore_index=-1, opset=opset)
    assert verdicts(node, 4, 2, 3) == [PASS, counted, WRONG]


def test_a_mean_of_no_losses_is_nan_or_zero():
    node = OneNode("NegativeLogLikelihoodLoss", f32([[-4]]), i64([-1]), ignore_index=-1)
    assert verdicts(node, NAN, 0, 4) == [PASS, OPEN, WRONG]


@pytest.mark.parametrize(
    ("values", "options", "wanted"),
    [
        ([2, 1, 2, 0], {"opset": 11}, [PASS, WRONG, OPEN, WRONG]),
        ([2, 1, 2, 0], {}, [PASS, WRONG, WRONG, WRONG]),
        ([-0.0, -1, 0.0, 0.0], {}, [PASS, WRONG, OPEN, WRONG]),
        ([0.0, 0.0, -1, -0.0], {"select_last_index": 1}, [WRONG, OPEN, WRONG, PASS]),
        ([1, NAN, 2], {}, [OPEN, PASS, OPEN, WRONG]),
    ],
)
def test_only_a_contender_may_be_the_largest_or_smallest(values, options, wanted):
    for op, x in (("ArgMax", f32(values)), ("ArgMin", -f32(values))):
        assert verdicts(OneNode(op, x, keepdims=0, **options), 0, 1, 2, 3) == wanted


def test_hardmax_marks_one_contender():
    node = OneNode("Hardmax", f32([-0.0, -1, 0.0]))
    candidates = [1, 0, 0], [0, 0, 1], [0, 1, 0], [1, 0, 1], [0, 0, 0], [0.5, 0, 0.5]
    assert verdicts(node, *candidates) == [PASS, OPEN] + [WRONG] * 4
    node = OneNode("Hardmax", f32([NAN, 1]))
    assert verdicts(node, [1, 0], [0, 1], [0, 0], [1, 1]) == [PASS, OPEN, OPEN, WRONG]


def running_sum(length, outputs, *activation, **options):
    one, x = f32([[[1]]]), f32([1, 2]).reshape(2, 1, 1)
    operands = x, one, one, f32([[0, 0]]), np.array([length], np.int32), 10 * one
    return OneNode(
        "RNN", *operands, outputs=outputs, hidden_size=1, activations=list(activation) or ["Relu"], **options
    )


def test_past_its_end_a_sequence_is_zero_or_held_or_runs_on():
    candidates = (np.reshape([11, y], (2, 1, 1, 1)) for y in (0, 11, 13, 12))
    assert verdicts(running_sum(1, 1), *candidates) == [PASS, OPEN, OPEN, WRONG]


def test_the_state_after_no_steps_is_the_first_or_zero():
    node, y = running_sum(0, 2), np.zeros((2, 1, 1, 1))
    assert [node.verdict(y, [[[state]]]) for state in (10, 0, 13)] == [PASS, OPEN, WRONG]


def test_surplus_parameters_may_go_by_position():
    operands = f32([[[-1]]]), f32([[[0], [0], [1]]]), f32([[[0], [0], [0]]])
    node = OneNode(
        "GRU", *operands, hidden_size=1, activations=["Sigmoid", "LeakyRelu"], activation_alpha=[2.0, 4.0]
    )
    assert verdicts(node, *([[[[y]]]] for y in (-1, -2, -1.5))) == [PASS, OPEN, WRONG]


def test_either_coupled_gate_may_follow_the_other():
    operands = f32([[[1]]]), f32([[[0.25], [1], [0.5], [8]]]), np.zeros((1, 4, 1), np.float32)
    node = OneNode("LSTM", *operands, hidden_size=1, activations=["Relu"] * 3, input_forget=1)
    assert verdicts(node, *([[[[y]]]] for y in (2, 4, 3))) == [PASS, OPEN, WRONG]


def attention(*mask, **options):
    keys, values = np.zeros((1, 1, 2, 1), np.float32), f32([2, 4]).reshape(1, 1, 2, 1)
    return OneNode("Attention", f32([[[[1]]]]), keys, values, *mask, **options)


def test_a_mask_of_one_column_is_padded_or_broadcast():
    assert verdicts(attention(f32([[0]])), *([[[[y]]]] for y in (2, 3, 2.5))) == [PASS, OPEN, WRONG]


def test_a_negative_scale_has_no_root():
    assert verdicts(attention(scale=-1.0), *([[[[y]]]] for y in (3, NAN, 2))) == [PASS, OPEN, WRONG]


def test_beside_nan_an_extreme_is_still_one_of_the_elements():
    for op in ("ReduceMax", "ReduceMin"):
        node = OneNode(op, f32([1, NAN, 5]), keepdims=0)
        assert verdicts(node, NAN, 1, 5, 3, 9) == [PASS, OPEN, OPEN, WRONG, WRONG]


def test_beside_infinity_a_probability_is_still_at_most_one():
    node = OneNode("Softmax", f32([INF, 1]))
    assert verdicts(node, [NAN, NAN], [1, 0], [123, 0], [1, -1]) == [PASS, OPEN, WRONG, WRONG]
    node = OneNode("LogSoftmax", f32([INF, 1]))
    assert verdicts(node, [NAN, NAN], [0, -INF], [-123, -INF]) == [PASS, OPEN, WRONG]
