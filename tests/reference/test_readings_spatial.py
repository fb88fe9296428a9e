"""Pooling, sampling and movement: the usual reading passes, a rival is `unspecified`, all else is wrong."""

import numpy as np
import pytest
from onnx import parser

from dtypecheck.judging.outputs.grading import judge
from dtypecheck.judging.verdicts import Verdict
from dtypecheck_generators import build_case
from tests.reference.single_node import OneNode, both, f32, i64

INF, NAN = np.inf, np.nan
NO_ROI = f32([])
ROW = f32([[[1, 2, 4, 8]]])
SQUARE = f32([[[[1, 2], [4, 8]]]])
CEILED = {"kernel_shape": [3], "strides": [3], "ceil_mode": 1, "count_include_pad": 1}
LATE = {"kernel_shape": [2], "strides": [2], "pads": [0, 1], "ceil_mode": 1}
CUBIC = {"mode": "cubic", "padding_mode": "border"}
TRIPLE = f32([[[3, 6, 9, 12]]])
UNPOOLED = f32([[[7], [9]]]), i64([[[1], [3]]]), i64([1, 2, 3])
RAMP = f32([0, 10, 20, 30])

# A node, its usual result, those of other readings, and wrong ones.
READINGS = {
    "average-counts-what-ceil-mode-adds": (
        OneNode("AveragePool", TRIPLE, **CEILED),
        [[[6, 4]]],
        [[[[6, 12]]]],
        [[[[6, 6]]], [[[12, 12]]]],
    ),
    "early-average-may-not-count-it": (
        OneNode("AveragePool", TRIPLE, opset=19, **CEILED),
        [[[6, 4]]],
        [[[[6, 12]]]],
        [[[[6, 6]]], [[[6, 0]]]],
    ),
    "no-window-starts-in-the-padding": (OneNode("MaxPool", ROW, **LATE), [[[2, 8]]], [], [[[[2, 8, -INF]]]]),
    "early-window-may-start-there": (
        OneNode("MaxPool", ROW, opset=12, **LATE),
        [[[2, 8]]],
        [[[[2, 8, -INF]]], [[[2, 8, 0]]]],
        [[[[2, 8, 123]]], [[[1, 8, 0]]], [[[2]]], [[[2, 8, 0, 0]]]],
    ),
    "nan-in-a-window": (
        OneNode("MaxPool", f32([[[9, NAN, 1]]]), kernel_shape=[3]),
        [[[NAN]]],
        [[[[9]]], [[[1]]]],
        [[[[5]]], [[[0]]]],
    ),
    "mean-of-nothing": (
        OneNode("GlobalAveragePool", f32([[[]]])),
        [[[NAN]]],
        [[[[0]]]],
        [[[[1]]], [[[INF]]]],
    ),
    "unpooling-counts-within-output-shape": (
        OneNode("MaxUnpool", *UNPOOLED, kernel_shape=[2]),
        [[[0, 7, 0], [9, 0, 0]]],
        [[[[0, 7, 0], [0, 9, 0]]]],
        [[[[0, 7, 0], [0, 0, 9]]]],
    ),
    "resize-keeps-the-given-scale": (
        OneNode("Resize", RAMP, NO_ROI, f32([0.625]), mode="linear"),
        [3, 19],
        [],
        [[5, 25], [0, 0]],
    ),
    "corners-may-align-with-the-unrounded-length": (
        OneNode(
            "Resize",
            RAMP,
            NO_ROI,
            f32([0.625]),
            mode="linear",
            coordinate_transformation_mode="align_corners",
        ),
        [0, 30],
        [[0, 20]],
        [[0, 25], [3, 19]],
    ),
    "early-resize-may-take-the-ratio-of-lengths": (
        OneNode("Resize", RAMP, NO_ROI, f32([0.625]), mode="linear", opset=13),
        [3, 19],
        [[5, 25]],
        [[0, 0], [4, 22]],
    ),
    "extent-that-rounding-decides": (
        OneNode("Resize", np.ones(10, np.float32), NO_ROI, f32([0.7])),
        [1] * 7,
        [[1] * 6],
        [[1] * 8, [0] * 6],
    ),
    "infinity-beside-a-sample": (
        OneNode("Resize", f32([1, INF]), NO_ROI, f32([2]), mode="linear"),
        [1, INF, INF, INF],
        [[NAN, INF, INF, NAN]],
        [[123, INF, INF, INF], [1, 0, INF, INF]],
    ),
    "position-of-nan": (
        OneNode("GridSample", ROW, f32([[[NAN]]]), padding_mode="border"),
        [[[1]]],
        [[[[8]]], [[[NAN]]]],
        [[[[123]]], [[[-1]]]],
    ),
    # At x = -0.25 and y = -0.75 the second column weighs -27/256, and the second row -9/256.
    "cubic-past-the-border": (
        OneNode("GridSample", f32([[[[0, 256], [256, 512]]]]), f32([[[[-0.75, -1.25]]]]), **CUBIC),
        [[[[-36]]]],
        [[[[[0]]]], [[[[-27]]]]],
        [[[[[-18]]]], [[[[123]]]]],
    ),
    # padding_mode says nothing of a position that is past a pixel's centre, but still on the image.
    "cubic-on-an-outer-pixel": (
        OneNode("GridSample", f32([[[0, 256]]]), f32([[[-0.75]]]), **CUBIC),
        [[[-27]]],
        [],
        [[[[0]]]],
    ),
    "lone-element-is-both-corners": (
        OneNode("AffineGrid", f32([[[2, 0, 1], [0, 3, 1]]]), i64([1, 1, 1, 1]), align_corners=1),
        [[[[-1, -2]]]],
        [[[[[3, 4]]]], [[[[1, 1]]]], [[[[NAN, NAN]]]]],
        [[[[[2, 2.5]]]], [[[[0, 0]]]]],
    ),
    "region-outside-the-image": (
        OneNode("RoiAlign", SQUARE, f32([[5, 5, 6, 6]]), i64([0])),
        [[[[0]]]],
        [[[[[8]]]]],
        [[[[[3]]]]],
    ),
    "max-takes-the-largest-weighted-pixel": (
        OneNode("RoiAlign", SQUARE, f32([[0, 0, 2, 2]]), i64([0]), mode="max", sampling_ratio=1),
        [[[[2]]]],
        [[[[[3.75]]]]],
        [[[[[8]]]], [[[[0]]]]],
    ),
    "corner-between-pixels": (
        OneNode("MaxRoiPool", SQUARE, f32([[0, 0, 0, 0.5, 0]]), pooled_shape=[1, 1]),
        [[[[2]]]],
        [[[[[1]]]]],
        [[[[[8]]]], [[[[0]]]]],
    ),
    "first-of-equal-boxes-wins": (
        OneNode("NonMaxSuppression", f32([[[0, 0, 1, 1]] * 2]), f32([[[1, 1]]]), i64([9])),
        [[0, 0, 0]],
        [],
        [[[0, 0, 1]], [[0, 0, 0], [0, 0, 1]]],
    ),
    "boxes-without-area": (
        OneNode("NonMaxSuppression", np.zeros((1, 2, 4), np.float32), f32([[[2, 1]]]), i64([9])),
        [[0, 0, 0], [0, 0, 1]],
        [[[0, 0, 0]]],
        [[[0, 0, 1]], [[0, 0, 1], [0, 0, 0]]],
    ),
    "score-of-nan": (
        OneNode("NonMaxSuppression", f32([[[0, 0, 1, 1], [2, 2, 3, 3]]]), f32([[[1, NAN]]]), i64([9])),
        [[0, 0, 0]],
        [[[0, 0, 1]], [[0, 0, 1], [0, 0, 0]]],
        [[[0, 0, 2]], [[0, 0, 0], [0, 0, 0]], [0, 0, 0]],
    ),
    "cropping-comes-before-a-wrap": (
        OneNode("Pad", RAMP, i64([-1, 2]), mode="wrap"),
        [10, 20, 30, 10, 20],
        [],
        [[10, 20, 30, 0, 10]],
    ),
    "early-wrap-may-come-first": (
        OneNode("Pad", RAMP, i64([-1, 2]), mode="wrap", opset=19),
        [10, 20, 30, 10, 20],
        [[10, 20, 30, 0, 10]],
        [[10, 20, 30, 30, 30]],
    ),
    "either-write-wins": (
        OneNode("ScatterElements", f32([1, 2]), i64([0, 0]), f32([5, 7])),
        [7, 2],
        [[5, 2]],
        [[1, 2], [6, 2], [12, 2]],
    ),
    "early-negative-index-is-on-or-off": (
        OneNode("OneHot", i64([-1]), i64(2), f32([3, 5]), opset=9),
        [[3, 3]],
        [[[3, 5]]],
        [[[5, 3]], [[3, 4]]],
    ),
}


@pytest.mark.parametrize("name", READINGS)
def test_only_the_readings_are_open(name):
    node, usual, rivals, wrong = READINGS[name]
    assert node.verdict(usual) == "pass"
    assert [node.verdict(rival) for rival in rivals] == ["unspecified"] * len(rivals)
    assert [node.verdict(other).partition("-")[0] for other in wrong] == ["wrong"] * len(wrong)


@pytest.mark.parametrize(("index", "verdict"), [(0, "pass"), (2, "unspecified"), (1, "wrong-value")])
def test_the_index_of_a_tie_names_a_largest_element(index, verdict):
    node = OneNode("MaxPool", f32([[[5, 1, 5]]]), kernel_shape=[3], outputs=2)
    assert node.verdict([[[5]]], [[[index]]]) == verdict


@pytest.mark.parametrize(("shape", "verdict"), [((0, 2), "unspecified"), ((1, 2), "wrong-shape")])
def test_a_scan_output_without_steps_is_empty(shape, verdict):
    body = parser.parse_graph(
        "body (int64 n, bool c, float[k] x) => (bool d, float[k] y, float[k] z)"
        "{ d = Identity(c) y = Identity(x) z = Identity(x) }"
    )
    node = OneNode("Loop", i64(0), np.array(True), f32([1, 2]), body=body, outputs=2)
    assert node.verdict([1, 2], np.zeros(shape)) == verdict


@pytest.mark.parametrize("version", [13, 18, 19])
def test_zeros_are_no_reading_of_a_fractional_size(version):
    (y,) = build_case(f"Resize-{version}/T1=float32,T2=float32/linear-fractional-size").expected
    assert judge([y], [y.value], ["y"]).verdict is Verdict.PASS
    assert judge([y], [np.zeros_like(y.value)], ["y"]).verdict is Verdict.WRONG_VALUE


@both
@pytest.mark.parametrize(("region", "largest"), [([0, 0, 0.5, 1], 3), ([0, 0, 2, 1], INF)])
def test_max_weighs_pixels_from_inside_the_image(implementation, region, largest):
    node = OneNode("RoiAlign", f32([[[[3, INF]]]]), f32([region]), i64([0]), mode="max", sampling_ratio=1)
    assert node.lists(implementation) == [[[[[largest]]]]]
    assert node.verdict([[[[largest]]]]) == "pass"


def test_ceil_mode_under_valid_may_follow_the_text_or_shape_inference():
    case = build_case("MaxPool-22/T=float32/with,rank=1,kernel=3,strides=2,pads=VALID,fit=ragged,ceil_mode=1")
    (allowed,) = case.expected
    (rival,) = (one.result.value for one in allowed.readings if one.result.shape != allowed.shape)
    assert rival.shape[-1] == allowed.shape[-1] + 1
    verdicts = [judge([allowed], [y], ["y"]).verdict for y in (allowed.value, rival, rival + 1)]
    assert verdicts == ["pass", "unspecified", "wrong-value"]
