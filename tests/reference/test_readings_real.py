"""In arithmetic, activations, products and signals, an open region allows its readings and nothing else."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from dtypecheck.judging.outputs.elements import Grade
from tests.oracle.asking import allowances, grades, model_of
from tests.reference.single_node import OneNode, both, f32, i64

NAN, INF = np.nan, np.inf
TINY = 1e-45  # a subnormal of float32


def f16(values):
    return np.array(values, np.float16)


@both
@pytest.mark.parametrize("op", ["ThresholdedRelu", "Shrink"])
def test_nan_takes_the_case_called_otherwise(implementation, op):
    node = OneNode(op, f32([NAN]))
    assert node.lists(implementation) == [[0.0]]
    assert [node.verdict([y]) for y in (0, NAN, 123)] == ["pass", "wrong-value", "wrong-value"]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("bias", [0.0, 1.5])
def test_infinity_for_the_largest_float64_is_wrong(sign, bias):
    largest = sign * np.finfo(np.float64).max
    node = OneNode("Shrink", np.array([largest]), bias=bias)
    assert [node.verdict([y]) for y in (largest, sign * INF)] == ["pass", "wrong-value"]


def transposed(size, **attributes):
    return OneNode("ConvTranspose", f32([[[1, 2]]]), f32([[[1, 10]]]), output_shape=[size], **attributes)


def test_one_more_output_than_a_transposed_convolution_fills_comes_last():
    """As in ONNX's test_convtranspose_output_shape."""
    assert transposed(4).verdict([[[1, 12, 20, 0]]]) == "pass"
    assert transposed(4).verdict([[[0, 1, 12, 20]]]) == "wrong-value"


def test_a_larger_negative_padding_may_be_split():
    results = ([1, 12, 20, 0, 0], [0, 1, 12, 20, 0], [0, 0, 1, 12, 20])
    assert [transposed(5).verdict([[y]]) for y in results] == ["pass", "unspecified", "wrong-value"]


@pytest.mark.parametrize(
    ("node", "usual", "rivals", "wrong"),
    [
        pytest.param(OneNode("Max", f32([NAN]), f32([2])), NAN, [2], [0, 123], id="nan-in-max"),
        pytest.param(OneNode("Relu", f32([NAN])), NAN, [0], [1, 123], id="nan-in-relu"),
        pytest.param(OneNode("Clip", f32([NAN]), f32(1), f32(3)), NAN, [1, 3], [0, 2], id="nan-in-clip"),
        pytest.param(OneNode("Sign", f32([NAN])), NAN, [-1, 0, 1], [0.5, INF], id="nan-in-sign"),
        pytest.param(OneNode("Neg", f32([NAN])), NAN, [], [0, INF], id="nan-in-neg"),
        pytest.param(OneNode("Log", f32([-1])), NAN, [-INF], [0, 123], id="outside-the-domain"),
        pytest.param(OneNode("Softplus", f32([100])), 100, [INF], [0, 88.7], id="overflow-in-a-formula"),
        pytest.param(
            OneNode("Sum", f16([6e4]), f16([6e4]), f16([-6e4])), 6e4, [INF], [0, 123], id="overflow-in-a-sum"
        ),
        pytest.param(
            OneNode("Mul", f32([TINY]), f32([2.0**100])), 2.0**-49, [0], [1e-9], id="flushed-factor"
        ),
        pytest.param(
            OneNode("Div", f32([2.0**-100]), f32([TINY])), 2.0**49, [INF], [0], id="flushed-divisor"
        ),
        pytest.param(OneNode("PRelu", f32([-TINY]), f32([INF])), -INF, [0, NAN], [-77], id="flushed-branch"),
        pytest.param(OneNode("Div", f32([1]), f32([0])), INF, [NAN], [0, 123], id="division-by-zero"),
        pytest.param(OneNode("Pow", f32([0]), f32([0])), 1, [0, NAN], [123], id="zero-to-zero"),
        pytest.param(OneNode("Pow", i64([2]), f32([1.5])), 2, [3], [1, 4], id="fractional-power"),
        pytest.param(OneNode("Pow", i64([2]), i64([-1])), 0, [1], [-1, 2], id="negative-power"),
        pytest.param(OneNode("Shrink", i64([5]), bias=1.5), 4, [3], [2, 5], id="fractional-bias"),
        pytest.param(OneNode("Mod", i64([-7]), i64([3]), fmod=1, opset=13), -1, [], [2], id="integer-fmod"),
    ],
)
def test_only_the_readings_are_excused(node, usual, rivals, wrong):
    assert node.verdict([usual]) == "pass"
    assert [node.verdict([y]) for y in rivals] == ["unspecified"] * len(rivals)
    assert [node.verdict([y]) for y in wrong] == ["wrong-value"] * len(wrong)


def test_a_subnormal_beside_a_pole_does_not_open_it():
    node = OneNode("Pow", f32([-0.0, TINY]), f32([-1, 0]))
    assert [node.verdict([y, 1]) for y in (-INF, INF, 123)] == ["pass", "unspecified", "wrong-value"]


def test_the_ends_of_an_unsigned_window_are_zero():
    node = OneNode("HannWindow", i64(3), output_datatype=TensorProto.UINT8)
    assert [node.verdict([y, 0, 0]) for y in (0, 123)] == ["pass", "wrong-value"]


def graded(nodes, feeds, results):
    """The grade of each result, as the one element of the last node's output."""
    nodes = [helper.make_node(op, list(inputs), [output]) for op, inputs, output in nodes]
    last = allowances(model_of(nodes, feeds), feeds)[-1]
    return [grades(last, np.array([y], last.value.dtype))[0] for y in results]


def test_an_input_at_the_edge_of_overflow_is_large_or_infinite():
    nodes = [("Div", "ab", "q"), ("Mul", "qc", "y")]
    feeds = {"a": f16([65504]), "b": f16([1]), "c": f16([2.0**-10])}
    wanted = [Grade.PASS, Grade.UNSPECIFIED, Grade.WRONG, Grade.WRONG]
    assert graded(nodes, feeds, [65504 / 1024, INF, 1, -77]) == wanted


@pytest.mark.parametrize("op", ["Sin", "Softsign"])
def test_a_function_of_an_unbounded_reading_takes_all_its_range(op):
    """The quotient may be just under 1, where Atanh is finite."""
    nodes = [("Div", "aa", "q"), ("Atanh", "q", "t"), (op, "t", "y")]
    assert graded(nodes, {"a": f32([3])}, [0.999, 123]) == [Grade.UNSPECIFIED, Grade.WRONG]


@pytest.mark.parametrize(
    ("source", "target", "nans", "others"),
    [
        (np.float16, TensorProto.INT16, [0x7C01, 0x7FFF, -1], [0x7C00, -1024, 0]),
        (np.float32, TensorProto.UINT32, [0x7F800001, 0xFFC00000], [0x7F800000, 0x80000000]),
        (np.float64, TensorProto.INT64, [0x7FF0000000000001, -1], [0x7FF0000000000000, 0]),
        (np.float64, TensorProto.COMPLEX64, [complex(3, NAN)], [3 + 3j]),
    ],
)
def test_the_bits_of_a_moved_nan_are_those_of_some_nan(source, target, nans, others):
    feeds = {"x": np.array([NAN], source)}
    nodes = [helper.make_node("Identity", ["x"], ["t"]), helper.make_node("BitCast", ["t"], ["y"], to=target)]
    bits = allowances(model_of(nodes, feeds), feeds)[-1]
    found = [grades(bits, np.array([y], bits.value.dtype))[0] for y in nans + others]
    assert found == [Grade.UNSPECIFIED] * len(nans) + [Grade.WRONG] * len(others)


def test_a_reading_past_the_range_may_reach_later_nodes_unrounded():
    nodes = [("Exp", "x", "e"), ("Add", "ec", "s"), ("Log", "s", "y")]
    wanted = [Grade.PASS, Grade.UNSPECIFIED, Grade.WRONG]
    assert graded(nodes, {"x": f16([15]), "c": f16([1])}, [INF, 15, 3]) == wanted
