import math

import ml_dtypes
import numpy as np
import pytest

from dtypecheck_reference.dtypes import BFLOAT16
from dtypecheck_reference.errors import ModelError
from tests.reference.single_node import OneNode, both, f32

COUNT = 4000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_uniform(rng):
    node, u = OneNode("RandomUniform", shape=[COUNT], low=-1.0, high=3.0), rng.random(COUNT)
    assert node.verdict(4 * u - 1) == "pass"
    assert {node.verdict(y) for y in (u, 4 * u - 0.99, 4 * u**1.3 - 1, np.ones(COUNT))} == {"wrong-value"}


def test_normal(rng):
    node, z = OneNode("RandomNormal", shape=[COUNT], mean=1.0, scale=2.0), rng.standard_normal(COUNT)
    assert node.verdict(2 * z + 1) == "pass"
    assert {node.verdict(y) for y in (2 * z, 4 * z + 1, math.sqrt(2) * z + 1)} == {"wrong-value"}


def test_a_coarse_type_may_hold_only_a_few_values(rng):
    node = OneNode("RandomNormal", shape=[COUNT], mean=256.0, dtype=BFLOAT16.code)
    assert node.verdict((rng.standard_normal(COUNT) + 256).astype(ml_dtypes.bfloat16)) == "pass"


def test_bernoulli_may_follow_its_inverted_function_body(rng):
    p, u = f32([0, 0.25] * COUNT), rng.random(2 * COUNT)
    verdicts = [OneNode("Bernoulli", p).verdict(y) for y in (u < p, u > p, u < 2 * p, p)]
    assert verdicts == ["pass", "unspecified", "wrong-value", "wrong-value"]


def test_multinomial(rng):
    node = OneNode("Multinomial", f32([[0, math.log(3), -math.inf]]), sample_size=COUNT)
    sound = rng.choice(2, (1, COUNT), p=[0.25, 0.75])
    assert node.verdict(sound) == "pass"
    assert node.verdict(1 - sound) == "wrong-value"
    sound[0, 0] = 2
    assert node.verdict(sound) == "wrong-value"


def test_dropout_in_training(rng):
    x, u = f32(rng.uniform(1, 2, COUNT)), rng.random(COUNT)
    node = OneNode("Dropout", x, f32(0.75), np.array(True))
    assert node.verdict(4 * x * (u > 0.75)) == "pass"
    assert {node.verdict(y) for y in (x * (u > 0.75), 4 * x * (u > 0.25), 4 * x)} == {"wrong-value"}


def test_later_nodes_may_assume_nothing_of_a_sample():
    (sample,) = OneNode("RandomUniform", shape=[3]).allowed()
    assert sample.onward.reason.all()


@both
def test_a_seed_repeats_its_sample_and_another_does_not(implementation):
    a, b, c = (OneNode("RandomNormal", shape=[9], seed=s).lists(implementation) for s in (1.0, 1.0, 2.0))
    assert a == b != c


@both
@pytest.mark.parametrize(
    "node",
    [
        OneNode("RandomUniform", shape=[2**40]),
        OneNode("RandomNormal", shape=[-1]),
        OneNode("RandomUniformLike", np.zeros(1, np.int32)),
        OneNode("Multinomial", f32([[0]]), sample_size=2**40),
        OneNode("Dropout", f32([1]), f32(1), np.array(True)),
    ],
)
def test_bad_input_is_refused(implementation, node):
    with pytest.raises(ModelError):
        node.run(implementation)


@both
def test_dropout_makes_no_zero_of_nan(implementation):
    node = OneNode("Dropout", np.full(64, np.nan, np.float32), np.array(0.5, np.float32), np.array(True))
    assert np.isnan(node.run(implementation)[0]).all()
