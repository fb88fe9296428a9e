"""Quantization and packing: values worked out from the spec, what is allowed beside them, and bad input."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto

from dtypecheck_reference.errors import ModelError
from tests.reference.single_node import OneNode, both, f32

pytestmark = pytest.mark.filterwarnings("error")


def i8(values):
    return np.array(values, np.int8)


def u8(values):
    return np.array(values, np.uint8)


@both
def test_ties_round_to_even_before_the_zero_point_is_added(implementation):
    x = f32([0.25, 0.75, -0.25, 1000, -1000, np.inf])
    assert OneNode("QuantizeLinear", x, f32(0.5), i8(1)).run(implementation)[0].tolist() == [
        1,
        3,
        1,
        127,
        -128,
        127,
    ]


def test_a_tie_is_binding_only_under_a_power_of_two():
    assert OneNode("QuantizeLinear", f32([0.25]), f32(0.5), i8(0)).verdict(i8([1])) == "wrong-value"
    near = OneNode("QuantizeLinear", f32([3]), f32(6), i8(0))
    assert [near.verdict(i8([n])) for n in (0, 1, 2)] == ["pass", "pass", "wrong-value"]


def test_the_division_may_have_the_precision_of_the_scale_or_more():
    x, zero = f32([2049.25]), np.array(0, np.int16)
    narrow = OneNode("QuantizeLinear", x, np.array(1, np.float16), zero)
    assert {narrow.verdict(np.array([n], np.int16)) for n in (2049, 2050)} == {"pass"}
    wide = OneNode("QuantizeLinear", x, np.array(1, np.float16), zero, precision=TensorProto.FLOAT)
    assert wide.verdict(np.array([2050], np.int16)) == "wrong-value"


def test_float4_has_no_second_neighbour_and_its_subnormal_is_not_flushed():
    def f4(values):
        return f32(values).astype(ml_dtypes.float4_e2m1fn)

    assert OneNode("QuantizeLinear", f32([2.5]), f32(1), f4(0)).verdict(f4([3])) == "wrong-value"
    assert OneNode("DequantizeLinear", f4([0.5]), f32(2)).verdict(f32([0])) == "wrong-value"


@both
def test_the_last_block_may_be_short(implementation):
    (y,) = OneNode("DequantizeLinear", u8([[0, 1, 2]]), f32([[2, -1]]), u8([[255, 0]]), block_size=2).run(
        implementation
    )
    assert y.tolist() == [[-510, -508, -2]]


@both
def test_dynamic_quantization_includes_zero_in_its_range(implementation):
    y, scale, zero = OneNode("DynamicQuantizeLinear", f32([-510, -5]), outputs=3).run(implementation)
    assert (y.tolist(), scale, zero) == ([0, 253], 2, 255)


@both
def test_integer_sums_are_exact_past_float32(implementation):
    a = np.full((1, 1001), 255, np.uint8)
    assert OneNode("MatMulInteger", a, a.T.copy()).run(implementation)[0].item() == 1001 * 255 * 255


def test_a_sum_past_32_bits_is_left_open():
    a = np.full((1, 40_000), 255, np.uint8)
    assert OneNode("MatMulInteger", a, a.T.copy()).verdict(np.zeros((1, 1), np.int32)) == "unspecified"


@both
def test_a_vector_of_zero_points_runs_along_the_rows_of_a(implementation):
    (y,) = OneNode("MatMulInteger", u8([[5, 5], [5, 5]]), u8([[1, 0], [0, 1]]), u8([1, 2])).run(
        implementation
    )
    assert y.tolist() == [[4, 4], [3, 3]]


def test_only_the_matrix_product_names_its_rounding():
    def halved(op, shape):
        one = u8(1).reshape(shape)
        return OneNode(op, one, f32(1), u8(0), one, f32(1), u8(0), f32(2), u8(0)).verdict(one)

    assert halved("QLinearMatMul", (1, 1)) == "wrong-value"
    assert halved("QLinearConv", (1, 1, 1)) == "unspecified"


@both
def test_groups_are_exact_up_to_63_bits(implementation):
    codes, grouping = np.full(39, 2, np.uint8), {"radix": 3, "group_size": 39}
    (packed,) = OneNode("Pack", codes, **grouping).run(implementation)
    assert int.from_bytes(packed.tobytes(), "little") == 3**39 - 1
    assert (
        OneNode("Unpack", packed, np.array(39, np.int64), **grouping).run(implementation)[0] == codes
    ).all()


@both
def test_the_largest_block_exponent_stays_finite(implementation):
    (y,) = OneNode("DequantizePacked", u8([255] + [0x91] * 16), format="gguf:mxfp4", shape=[32]).run(
        implementation
    )
    assert y.tolist() == [2.0**127] * 16 + [-(2.0**127)] * 16


@both
@pytest.mark.parametrize(
    "op, inputs, attributes",
    [
        ("QuantizeLinear", [f32([[1, 2, 3]]), f32([1, 2])], {}),
        ("QuantizeLinear", [f32([1]), f32(1), u8(0)], {"output_dtype": TensorProto.INT8}),
        ("DequantizeLinear", [u8([[1, 2, 3]]), f32([[1, 2]])], {"block_size": 3}),
        ("MatMulInteger", [u8([[1, 2]]), u8([[1], [2]]), u8([1, 2, 3])], {}),
        ("Pack", [u8([1])], {"bits": 3, "radix": 3, "group_size": 2}),
        ("Pack", [u8([1])], {"radix": 2, "group_size": 63}),
        ("Unpack", [u8([1]), np.array(2**40, np.int64)], {"bits": 3}),
        ("DequantizePacked", [u8([0] * 17)], {"format": "gguf:q4_0", "shape": [32]}),
        ("DequantizePacked", [u8([0] * 18)], {"format": "q4_0", "shape": [32]}),
    ],
)
def test_bad_input_is_refused(implementation, op, inputs, attributes):
    with pytest.raises(ModelError):
        OneNode(op, *inputs, **attributes).run(implementation)


def test_scaling_the_zero_point_apart_is_imprecise_but_a_level_off_is_wrong():
    node = OneNode("DequantizeLinear", i8([100]), f32(0.1), i8(100))
    fused = 100 * float(f32(0.1)) - float(f32(100) * f32(0.1))
    assert [node.verdict([y]) for y in (0, fused, 1e-4, 0.1)] == ["pass", "imprecise", *["wrong-value"] * 2]
