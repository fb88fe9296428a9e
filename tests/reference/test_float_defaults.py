"""A float attribute's default may be the float32 in the schema, or the number that the text writes."""

import numpy as np
import pytest

from dtypecheck_reference import interpreter, jit
from tests.reference.single_node import OneNode

X = np.array([[[-0.00123, 0.00071, 0.00209], [-0.00311, -0.00057, 0.00171]]], np.float64)
ONES, ZEROS = np.ones(2, np.float64), np.zeros(2, np.float64)
CENTRED = X - X.mean(2, keepdims=True)
WEIGHT = np.ones((1, 1, 1), np.float64)

# An operator, its inputs and other attributes, a default, and the result as a function of that.
DEFAULTS = {
    "LeakyRelu": ([X], {}, "alpha", 0.01, lambda alpha: np.where(X < 0, alpha * X, X)),
    "HardSigmoid": ([X * 700], {}, "alpha", 0.2, lambda alpha: np.clip(alpha * X * 700 + 0.5, 0, 1)),
    "Selu": ([abs(X)], {}, "gamma", 1.0507009873554805, lambda gamma: gamma * abs(X)),
    "LRN": (
        [X * 1e5],
        {"size": 1},
        "alpha",
        1e-4,
        lambda alpha: X * 1e5 / (1 + alpha * (X * 1e5) ** 2) ** 0.75,
    ),
    "BatchNormalization": ([X, ONES, ZEROS, ZEROS, ZEROS], {}, "epsilon", 1e-5, lambda eps: X / np.sqrt(eps)),
    "InstanceNormalization": (
        [X, ONES, ZEROS],
        {},
        "epsilon",
        1e-5,
        lambda eps: CENTRED / np.sqrt(X.var(2, keepdims=True) + eps),
    ),
    "RMSNormalization": (
        [X, np.ones(3, np.float64)],
        {"stash_type": 11},
        "epsilon",
        1e-5,
        lambda eps: X / np.sqrt((X * X).mean(2, keepdims=True) + eps),
    ),
    "RNN": (
        [X.reshape(1, 6, 1), WEIGHT, WEIGHT],
        {"activations": ["LeakyRelu"], "hidden_size": 1},
        "activation_alpha",
        0.01,
        lambda alpha: np.where(X < 0, alpha * X, X).reshape(1, 1, 6, 1),
    ),
}


@pytest.mark.parametrize("op", DEFAULTS)
def test_a_default_passes_as_stored_and_as_written(op):
    inputs, attributes, name, written, formula = DEFAULTS[op]
    node, stored = OneNode(op, *inputs, **attributes), float(np.float32(written))
    for implementation in (interpreter, jit):
        np.testing.assert_allclose(node.run(implementation)[0], formula(stored), rtol=1e-13)
    assert node.verdict(formula(stored)) == node.verdict(formula(written)) == "pass"
    assert node.verdict(formula(written * (1 + 1e-6))) == "wrong-value"
    assert node.verdict(formula(stored).astype(np.float32)) == "wrong-value"

    given = OneNode(op, *inputs, **attributes, **{name: [written] if op == "RNN" else written})
    assert given.verdict(formula(stored)) == "pass"
    assert given.verdict(formula(written)) in ("imprecise", "wrong-value")


def test_float32_may_be_computed_with_the_written_default_too():
    x = -np.arange(1, 50, dtype=np.float32)
    wide = (x.astype(np.float64) * 0.01).astype(np.float32)
    assert OneNode("LeakyRelu", x).verdict(wide) == "pass"
    assert OneNode("LeakyRelu", x, alpha=0.01).verdict(wide) == "imprecise"
