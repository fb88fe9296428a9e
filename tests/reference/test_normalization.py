import math

import numpy as np
import pytest

from dtypecheck_reference.errors import ModelError
from tests.reference.single_node import OneNode, both, f32, i64

WIDE = np.array([[[-600, 600]]], np.float16)  # its variance is past float16
ONE, ZERO = np.ones(1, np.float16), np.zeros(1, np.float16)


@both
@pytest.mark.parametrize(
    "node",
    [
        OneNode("LayerNormalization", WIDE, ONE),
        OneNode("RMSNormalization", WIDE, ONE),
        OneNode("GroupNormalization", WIDE, ONE, ZERO, num_groups=1),
        OneNode("MeanVarianceNormalization", WIDE, axes=[2]),
        OneNode("BatchNormalization", WIDE, ONE, ZERO, ZERO, ONE, training_mode=1),
    ],
)
def test_a_float16_variance_must_not_overflow_where_float32_is_prescribed(implementation, node):
    assert node.lists(implementation) == [[[[-1, 1]]]]
    assert node.verdict([[[0, 0]]]) == "wrong-value"


def test_it_may_overflow_where_nothing_is_prescribed():
    assert OneNode("InstanceNormalization", WIDE, ONE, ZERO, opset=21).verdict([[[0, 0]]]) == "unspecified"
    assert OneNode("LayerNormalization", WIDE, ONE, stash_type=16).verdict([[[0, 0]]]) == "wrong-value"


def test_a_variance_that_cancels_is_excused_only_by_a_function_body():
    x, nothing = f32([[[4096, 4096.5]]]), [[[math.nan] * 2]]
    assert OneNode("LayerNormalization", x, f32([1])).verdict(nothing) == "unspecified"
    assert OneNode("InstanceNormalization", x, f32([1]), f32([0])).verdict(nothing) != "pass"


def test_batch_normalization_may_fold_its_parameters():
    x, scale, mean, variance = f32([[1000.25]]), f32([0.7]), f32([1000]), f32([3])
    factor = scale / np.sqrt(variance + np.float32(1e-5))
    node = OneNode("BatchNormalization", x, scale, f32([0]), mean, variance)
    assert node.verdict(x * factor - mean * factor) == "pass"


@both
def test_a_zero_norm_gives_zeros(implementation):
    node = OneNode("LpNormalization", f32([[0, 0], [1, -3]]), p=1)
    assert node.lists(implementation) == [[[0, 0], [0.25, -0.75]]]
    assert node.verdict([[math.nan] * 2, [0.25, -0.75]]) == "wrong-value"


@both
def test_an_even_region_of_lrn_reaches_further_up(implementation):
    node = OneNode("LRN", f32([[1, 2, 4]]), size=2, alpha=2.0, beta=1.0, bias=0.0)
    assert node.lists(implementation) == [[pytest.approx([1 / 5, 2 / 20, 4 / 16])]]


@both
def test_ignored_samples_leave_the_mean_though_the_text_counts_them(implementation):
    node = OneNode(
        "NegativeLogLikelihoodLoss", f32([[-4], [math.nan]]), i64([0, -1]), ignore_index=-1, opset=13
    )
    assert node.lists(implementation) == [4]
    assert [node.verdict(y) for y in (2, 5)] == ["unspecified", "wrong-value"]


@both
@pytest.mark.parametrize(
    "node",
    [
        OneNode("GroupNormalization", f32([[1, 2, 3]]), f32([1] * 3), f32([1] * 3), num_groups=2),
        OneNode("InstanceNormalization", f32([[[1], [2]]]), f32([1]), f32([1])),
        OneNode("LayerNormalization", f32([1]), f32([1, 2])),
        OneNode("LpNormalization", f32([1]), p=3),
        OneNode("LRN", f32([[1]]), size=0),
        OneNode("NegativeLogLikelihoodLoss", f32([[1, 2]]), i64([-1])),
        OneNode("SoftmaxCrossEntropyLoss", f32([[1, 2]]), i64([2])),
    ],
)
def test_bad_input_is_refused(implementation, node):
    with pytest.raises(ModelError):
        node.run(implementation)
