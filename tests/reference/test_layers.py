"""Attention and recurrent layers: values worked out from the spec, what is left open, and bad input."""

import numpy as np
import pytest

from dtypecheck.judging.outputs.grading import judge
from dtypecheck_generators import build_case
from dtypecheck_reference.errors import ModelError
from tests.reference.single_node import OneNode, both, f32


class Layer(OneNode):
    """An input of None is left out."""

    def __init__(self, op, *inputs, **attributes):
        super().__init__(op, *(f32(0) if x is None else x for x in inputs), **attributes)
        node = self.model.graph.node[0]
        node.input[:] = ["" if x is None else name for name, x in zip(node.input, inputs, strict=True)]


def ones(*shape):
    return np.ones(shape, np.float32)


def running_sum(lengths):
    """With Relu and weights of 1, an RNN adds up its inputs."""
    x = f32([[1, 1], [2, 2], [4, 4]])[..., None]
    return x, ones(2, 1, 1), ones(2, 1, 1), None, np.array(lengths, np.int32)


_SUMS = {"activations": ["Relu", "Relu"], "direction": "bidirectional", "hidden_size": 1}


@both
def test_a_reversed_sequence_starts_at_its_own_end(implementation):
    y, last = Layer("RNN", *running_sum([3, 2]), outputs=2, **_SUMS).run(implementation)
    assert y[:, :, 1, 0].tolist() == [[1, 3], [3, 2], [0, 0]]
    assert last[..., 0].tolist() == [[7, 3], [7, 3]]


def test_only_the_padding_of_y_is_left_open():
    expected = Layer("RNN", *running_sum([3, 2]), **_SUMS)
    (y,) = expected.allowed()
    for step, wanted in ((2, "unspecified"), (1, "wrong-value")):
        changed = y.value.copy()
        changed[step, 0, 1] = y.value[step - 1, 0, 1]  # the state, held
        assert expected.verdict(changed) == wanted


@both
def test_parameters_go_to_the_activations_that_take_them(implementation):
    attributes = {"activations": ["Relu", "LeakyRelu"], "activation_alpha": [0.5], "hidden_size": 1}
    (y,) = Layer("GRU", f32([[[-4]]]), ones(1, 3, 1), ones(1, 3, 1), **attributes).run(implementation)
    assert y.item() == -2


@both
def test_clip_bounds_the_input_of_every_activation_but_not_the_cell(implementation):
    inputs = f32([[[5]]]), ones(1, 4, 1), ones(1, 4, 1), None, None, None, f32([[[10]]])
    _, h, c = Layer("LSTM", *inputs, outputs=3, activations=["Relu"] * 3, clip=2.0, hidden_size=1).run(
        implementation
    )
    assert (h.item(), c.item()) == (4, 24)


@both
def test_queries_before_the_first_key_give_zeros(implementation):
    values = f32([2, 4, 100]).reshape(1, 1, 3, 1)
    inputs = ones(1, 1, 3, 1), ones(1, 1, 3, 1), values, None, None, None, np.array([2], np.int64)
    assert Layer("Attention", *inputs, is_causal=1).run(implementation)[0].ravel().tolist() == [0, 2, 3]


@both
def test_a_short_input_keeps_older_samples_in_the_state(implementation):
    inputs = f32([[[8]]]), f32([[[1, 10]]]), None, f32([[[1, 2, 4]]])
    y, state = Layer("CausalConvWithState", *inputs, outputs=2, dilation=3).run(implementation)
    assert (y.item(), state.ravel().tolist()) == (81, [2, 4, 8])


@pytest.mark.parametrize(
    "case_id, narrower",
    [
        ("Attention-25/T1=float64,T2=float64,U=float64/ordinary", np.float32),
        ("Attention-25/T1=float32,T2=float32,U=float32/ordinary", np.float16),
        ("LinearAttention-29/T=float32,S=float32/ordinary", np.float16),
        ("RotaryEmbedding-23/T=float32/ordinary", np.float16),
        *((f"{op}-22/T=float64/ordinary", np.float32) for op in ("RNN", "GRU", "LSTM")),
        *((f"{op}-22/T=float32/ordinary", np.float16) for op in ("RNN", "GRU", "LSTM")),
    ],
)
def test_a_narrower_type_is_wrong(case_id, narrower):
    y = build_case(case_id).expected[0]
    assert judge([y], [y.value.astype(narrower).astype(y.value.dtype)], ["y"]).verdict.value == "wrong-value"


@both
@pytest.mark.parametrize(
    "op, inputs, attributes",
    [
        ("RNN", running_sum([3, 4]), _SUMS),
        ("RNN", [ones(1, 1, 1)] * 3, {"activations": ["Swish"]}),
        ("LSTM", [ones(1, 1, 1)] * 3, {"hidden_size": 1}),
        ("Attention", [ones(1, 2, 4)] * 3, {}),
        ("Attention", [ones(1, 3, 2, 2), ones(1, 2, 2, 2), ones(1, 2, 2, 2)], {}),
        ("Attention", [*[ones(1, 1, 2, 2)] * 3, ones(3, 2)], {}),
        ("RotaryEmbedding", [ones(1, 1, 1, 2), ones(2, 1), ones(2, 1), np.array([[2]], np.int64)], {}),
        ("LinearAttention", [ones(1, 1, 2)] * 3, {"q_num_heads": 1, "kv_num_heads": 1, "outputs": 2}),
        ("CausalConvWithState", [ones(1, 1, 2), ones(1, 1, 2)], {"dilation": 2**40, "outputs": 2}),
    ],
)
def test_bad_input_is_refused(implementation, op, inputs, attributes):
    with pytest.raises(ModelError):
        Layer(op, *inputs, **attributes).run(implementation)
