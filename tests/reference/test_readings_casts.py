"""Casts, quantization, sorting, text and images: each open region allows its readings and nothing else."""

import io
import math

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto as T
from PIL import Image

from dtypecheck_reference import interpreter, jit
from tests.reference.single_node import OneNode, both, f32, i64

NAN, INF = math.nan, math.inf
PASS, OPEN, WRONG = "pass", "unspecified", "wrong-value"


def verdicts(node, *answers):
    """Of a node with one element in one output."""
    return [node.verdict([answer]) for answer in answers]


def texts(*items):
    return np.array(items, object)


@pytest.mark.parametrize(
    "x, to, right, wrong",
    [
        (0.5, T.INT4, [0], 1),
        (0.5, T.INT2, [0], 1),
        (2.5, T.UINT2, [2], 3),
        (-2.5, T.INT4, [-2], -3),
        (1.5, T.INT4, [1, 2], 0),
        (2.25, T.UINT4, [2], 3),
        (-2.75, T.INT4, [-2, -3], -4),
    ],
)
def test_a_small_integer_is_the_nearest_even_or_truncated(x, to, right, wrong):
    assert verdicts(OneNode("Cast", f32([x]), to=to), *right, wrong) == [PASS] * len(right) + [WRONG]


@both
def test_a_small_integer_wraps_where_the_node_tests_say_so(implementation):
    node = OneNode("Cast", f32([9]), to=T.INT4)
    assert node.run(implementation)[0].astype(np.int8).tolist() == [-7]
    assert verdicts(node, -7, 7) == [PASS, WRONG]
    assert verdicts(OneNode("Cast", f32([7.5]), to=T.INT4), 7, -8, 0) == [PASS, OPEN, WRONG]
    assert verdicts(OneNode("Cast", f32([9]), to=T.INT4, opset=21), 7) == [OPEN]
    assert verdicts(OneNode("Cast", f32([1e9]), to=T.INT4), 7) == [OPEN]


def test_cast_like_follows_its_round_mode():
    node = OneNode("CastLike", f32([3]), f32([1]).astype(ml_dtypes.float8_e8m0fnu), round_mode="down")
    assert verdicts(node, 2, 4) == [PASS, WRONG]


def test_a_cast_to_its_own_type_saturates():
    x = f32([INF]).astype(ml_dtypes.float8_e5m2)
    assert verdicts(OneNode("Cast", x, to=T.FLOAT8E5M2), 57344, INF) == [PASS, WRONG]
    assert verdicts(OneNode("Cast", x, to=T.FLOAT8E5M2, saturate=0), INF, 57344) == [PASS, WRONG]


@pytest.mark.parametrize(
    "x, keywords, right, others, wrong",
    [
        (-INF, {"to": T.FLOAT8E4M3FNUZ, "opset": 19}, NAN, [-240], 240),
        (NAN, {"to": T.FLOAT4E2M1}, -0.0, [0, 6, -6], 1),
        (2.5, {"to": T.FLOAT4E2M1}, 2, [], 3),
        (0, {"to": T.FLOAT8E8M0, "round_mode": "down"}, 2.0**-127, [NAN], 1),
    ],
)
def test_casts_to_small_floats(x, keywords, right, others, wrong):
    node = OneNode("Cast", f32([x]), **keywords)
    assert verdicts(node, right, *others, wrong) == [PASS, *[OPEN] * len(others), WRONG]


def test_a_bool_as_text():
    node = OneNode("Cast", np.array([True]), to=T.STRING)
    assert verdicts(node, "1", "1.0", "True", "0", "false") == [PASS, PASS, OPEN, WRONG, WRONG]


@both
def test_text_out_of_range_converts_as_a_float_would(implementation):
    node = OneNode("Cast", texts("-2.0", "1e19", "1e30"), to=T.UINT64)
    assert node.lists(implementation) == [[0, 10**19, 2**64 - 1]]


def test_both_write_the_shortest_text_for_a_power_of_two():
    node = OneNode("Cast", f32([2.0**n for n in range(-149, 128)]), to=T.STRING)
    assert node.lists(jit) == node.lists(interpreter)


@pytest.mark.parametrize("x, scale, right", [(NAN, 1, 0), (0, 0, 0), (1, 0, 127)])
def test_quantizing_no_number_gives_a_zero_or_a_limit(x, scale, right):
    node = OneNode("QuantizeLinear", f32([x]), f32(scale), np.array(5, np.int8))
    assert verdicts(node, right, 5, -128, 55) == [PASS, OPEN, OPEN, WRONG]


def test_an_input_that_overflows_the_division_keeps_its_sign():
    node = OneNode("QuantizeLinear", f32([1e5]), np.array(1e4, np.float16), np.array(0, np.int8))
    assert verdicts(node, 127, 10, -128, 55) == [PASS, PASS, WRONG, WRONG]


def test_quantizing_infinity_to_fnuz_before_version_24():
    node = OneNode("QuantizeLinear", f32([INF]), f32(1), np.zeros((), ml_dtypes.float8_e4m3fnuz), opset=21)
    assert verdicts(node, 240, NAN, 0) == [PASS, OPEN, WRONG]


@pytest.mark.parametrize("x, usual, other", [(743.5, 240, NAN), (744, NAN, 240)])
def test_a_quotient_on_the_edge_of_overflow_is_the_largest_value_or_nan(x, usual, other):
    x, scale = np.array([x], np.float16), np.array(3, np.float16)
    node = OneNode("QuantizeLinear", x, scale, np.zeros((), ml_dtypes.float8_e4m3fnuz), saturate=0)
    assert verdicts(node, usual, other, -240, 1) == [PASS, OPEN, WRONG, WRONG]


def test_an_int32_zero_point_counts_or_is_ignored():
    node = OneNode("DequantizeLinear", np.array([10], np.int32), f32(2), np.array(3, np.int32))
    assert verdicts(node, 14, 20, 17) == [PASS, OPEN, WRONG]


def test_dynamic_quantization_on_an_odd_scale():
    node = OneNode("DynamicQuantizeLinear", f32([-3e38, 1e38, 3e38]), outputs=3)
    assert node.verdict([0, 170, 255], 6e38 / 255, 128) == OPEN
    assert node.verdict([0, 55, 255], 6e38 / 255, 128) == WRONG
    node = OneNode("DynamicQuantizeLinear", f32([NAN, 255]), outputs=3)
    assert [node.verdict([0, 255], scale, 0) for scale in (1, 2)] == [OPEN, WRONG]
    node = OneNode("DynamicQuantizeLinear", f32([]), outputs=3)
    assert [node.verdict([], scale, 0) for scale in (1, 0, 2)] == [PASS, OPEN, WRONG]


def test_top_k_with_nan_still_gives_elements_of_the_slice():
    node = OneNode("TopK", f32([1, NAN, 3]), i64([2]), outputs=2)
    assert node.verdict([NAN, 3], [1, 2]) == PASS
    assert node.verdict([3, 1], [2, 0]) == OPEN
    for answer in (([3, 2], [2, 0]), ([3, 3], [2, 0]), ([3, 1], [2, 2]), ([3, 1], [2, 3])):
        assert node.verdict(*answer) == WRONG


def test_top_k_may_tell_the_zeros_apart():
    node = OneNode("TopK", f32([-0.0, -1, 0]), i64([1]), outputs=2)
    assert [node.verdict([-0.0], [index]) for index in (0, 2, 1)] == [PASS, OPEN, WRONG]


def test_unique_may_keep_nans_and_zeros_apart_but_loses_nothing():
    node = OneNode("Unique", f32([NAN, 2, NAN, 1]))
    assert node.verdict([1, 2, NAN]) == PASS
    assert node.verdict([1, 2, NAN, NAN]) == node.verdict([NAN, 1, 2]) == OPEN
    assert [node.verdict(y) for y in ([1, 2], [2, 1, NAN])] == ["wrong-shape", WRONG]
    node = OneNode("Unique", f32([0, -0.0, 1]))
    assert [node.verdict(y) for y in ([0, 1], [-0.0, 0, 1], [0, 1, 1])] == [PASS, OPEN, WRONG]
    assert OneNode("Unique", f32([NAN, 1])).verdict([1]) == "wrong-shape"


def test_unique_may_take_all_complex_nans_for_one():
    a, b = complex(NAN, 1), complex(2, NAN)
    node = OneNode("Unique", np.array([a, 3, b], np.complex64), outputs=2, sorted=0)
    assert node.verdict([a, 3, b], [0, 1, 2]) == PASS
    assert node.verdict([a, 3], [0, 1]) == node.verdict([3, b], [1, 2]) == OPEN
    assert node.verdict([a, b], [0, 2]) == WRONG


def test_a_range_whose_span_wraps():
    node = OneNode("Range", *(np.array(n, np.int16) for n in (-30000, 30000, 25000)))
    answers = [-30000, -5000, 20000], [], [-30000]
    assert [node.verdict(y) for y in answers] == [PASS, OPEN, "wrong-shape"]


def test_the_case_of_letters():
    node = OneNode("StringNormalizer", texts("éß"), case_change_action="UPPER")
    assert verdicts(node, "ÉSS", "Éß", "ESS", "éß") == [PASS, OPEN, WRONG, WRONG]
    assert verdicts(OneNode("StringNormalizer", texts("é"), case_change_action="UPPER", locale="C"), "é") == [
        OPEN
    ]


def test_splitting_text():
    node = OneNode("StringSplit", texts("", "a"), outputs=2, delimiter=",")
    assert [node.verdict([[""], ["a"]], [n, 1]) for n in (1, 0, 2)] == [PASS, OPEN, WRONG]
    node = OneNode("StringSplit", texts("a b "), outputs=2, maxsplit=1)
    assert [node.verdict([["a", rest]], [2]) for rest in ("b ", "b", "")] == [PASS, OPEN, WRONG]
    node = OneNode("StringSplit", texts("a\u2003b"), outputs=2)
    assert [node.verdict([[whole]], [1]) for whole in ("a\u2003b", "a")] == [OPEN, WRONG]
    assert OneNode("StringSplit", texts(), outputs=2).verdict([], []) == "wrong-shape"


def test_ngrams_that_share_a_coordinate():
    lengths = {"min_gram_length": 1, "max_gram_length": 1, "max_skip_count": 0, "ngram_counts": [0]}
    node = OneNode(
        "TfIdfVectorizer", i64([1, 1, 2]), mode="TF", pool_int64s=[1, 2], ngram_indexes=[0, 0], **lengths
    )
    assert verdicts(node, 3, 1, 4) == [PASS, OPEN, WRONG]


def decoder(colour, kind, **attributes):
    stream = io.BytesIO()
    Image.new("RGB", (8, 8), colour).save(stream, kind)
    return OneNode("ImageDecoder", np.frombuffer(stream.getvalue(), np.uint8), **attributes)


@pytest.mark.parametrize("kind, near", [("JPEG", OPEN), ("WEBP", OPEN), ("PNG", WRONG)])
def test_a_lossy_image_stays_near(kind, near):
    node = decoder((200, 100, 30), kind)
    (y,) = node.run(interpreter)
    assert [node.verdict(image) for image in (y, y + 2, y + 20, y[..., ::-1])] == [PASS, near, WRONG, WRONG]


def test_the_grey_of_a_colour():
    node = decoder((200, 0, 0), "PNG", pixel_format="Grayscale")
    assert [node.verdict(np.full((8, 8, 1), y)) for y in (60, 43, 67, 200)] == [PASS, OPEN, OPEN, WRONG]


def test_what_is_no_image_gives_an_empty_result():
    node = OneNode("ImageDecoder", np.zeros(4, np.uint8))
    assert [node.verdict(np.zeros(shape)) for shape in ((0, 0), (1, 1, 3))] == [OPEN, "wrong-shape"]
