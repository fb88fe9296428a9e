"""Pooling, convolution, resampling, detection and signal operators: what ONNX's node tests leave out."""

import numpy as np
import pytest

from dtypecheck.judging.outputs.grading import judge
from dtypecheck.judging.verdicts import Verdict
from dtypecheck_generators.editing import CaseEditor
from dtypecheck_reference import interpreter
from dtypecheck_reference.allowed import Reason
from dtypecheck_reference.errors import ModelError
from dtypecheck_reference.graphs.loading import load_model
from tests.reference.single_node import both, f32, i64


def zeros(*shape):
    return np.zeros(shape, np.float32)


def built(op, inputs, attributes):
    attributes = dict(attributes)
    editor = CaseEditor.empty(attributes.pop("opset", 22))
    names = ["" if value is None else editor.add_operand(value) for value in inputs]
    editor.set_outputs([editor.add(op, *names, **attributes)])
    editor.model.ir_version = 10
    return editor


def allowed(op, *inputs, **attributes):
    editor = built(op, inputs, attributes)
    return interpreter.evaluate(load_model(editor.model), editor.feeds)[0]


def verdict(allowance, actual):
    return judge(
        [allowance], [np.array(actual, allowance.value.dtype).reshape(allowance.shape)], ["y"]
    ).verdict


ROW = f32([[[1, 2, 4, 8]]])
SQUARE = f32([[[[1, 2], [4, 8]]]])
WORDS = np.array(["a", "é", ""], object)
PAIR = f32([[[0, 0, 2, 2], [0, 0, 2, 1]]]), f32([[[0.75, 0.5]]])

WORKED = {
    "average-of-dilated-taps-inside": (
        "AveragePool",
        [ROW],
        {"kernel_shape": [2], "dilations": [2], "pads": [1, 1]},
        [[[2, 2.5, 5, 4]]],
    ),
    "same-padding-counts-dilation": (
        "MaxPool",
        [ROW],
        {"kernel_shape": [2], "dilations": [2], "auto_pad": "SAME_LOWER"},
        [[[2, 4, 8, 4]]],
    ),
    "odd-norm-of-negatives": ("GlobalLpPool", [f32([[[-3, 4, -5]]])], {"p": 3}, [[[6]]]),
    "maximum-of-negative-infinity": ("GlobalMaxPool", [f32([[[-np.inf] * 2]])], {}, [[[-np.inf]]]),
    "unpooling-into-an-odd-extent": (
        "MaxUnpool",
        [f32([[[7], [9]]]), i64([[[1], [4]]]), i64([1, 2, 3])],
        {"kernel_shape": [2], "strides": [2]},
        [[[0, 7, 0], [0, 9, 0]]],
    ),
    "transposed-same-lower": (
        "ConvTranspose",
        [f32([[[1, 10]]]), f32([[[1, 2, 3]]])],
        {"strides": [2], "auto_pad": "SAME_LOWER"},
        [[[2, 13, 20, 30]]],
    ),
    "overlapping-blocks-of-wide-integers": (
        "Col2Im",
        [i64([[[2**60, 1], [2**60, 3]]]), i64([1, 3]), i64([1, 2])],
        {},
        [[[[2**60, 2**60 + 1, 3]]]],
    ),
    "strings-repeat": ("Resize", [WORDS, None, f32([2])], {}, ["a", "a", "é", "é", "", ""]),
    "complex-parts-interpolate": (
        "Resize",
        [np.array([4, 8j], np.complex64), None, f32([2])],
        {"mode": "linear"},
        [4, 3 + 2j, 1 + 6j, 8j],
    ),
    "antialias-is-a-wider-triangle": (
        "Resize",
        [f32([8, 0, -16, 0]), None, f32([0.5])],
        {"mode": "linear", "antialias": 1},
        [2, -6],
    ),
    "first-upsample": (
        "Upsample",
        [SQUARE],
        {"opset": 1, "height_scale": 1, "width_scale": 2},
        [[[[1, 1, 2, 2], [4, 4, 8, 8]]]],
    ),
    "reflected-twice": (
        "GridSample",
        [ROW, f32([[[-3.5], [0.5]]])],
        {"padding_mode": "reflection"},
        [[[6, 6]]],
    ),
    "far-outside": ("GridSample", [ROW, f32([[[1e30], [-1e30]]])], {"padding_mode": "border"}, [[[8, 1]]]),
    "deformed-in-one-dimension": (
        "DeformConv",
        [ROW, f32([[[2]]]), f32([[[0.5, -2, 0.25, -1.5]]])],
        {},
        [[[3, 0, 10, 6]]],
    ),
    "largest-weighted-pixel": (
        "RoiAlign",
        [SQUARE, f32([[0.5, 0.5, 1.5, 1.5]]), i64([0])],
        {"mode": "max", "sampling_ratio": 1},
        [[[[2]]]],
    ),
    "region-includes-its-corners": (
        "MaxRoiPool",
        [SQUARE, f32([[0, 0, 0, 2, 2]])],
        {"pooled_shape": [2, 1], "spatial_scale": 0.5},
        [[[[2], [8]]]],
    ),
    "boxes-at-both-thresholds-stay": (
        "NonMaxSuppression",
        [*PAIR, i64([9]), f32([0.5]), f32([0.5])],
        {},
        [[0, 0, 0], [0, 0, 1]],
    ),
    "inverse-transform": ("DFT", [f32([[[4, 2], [2, -2]]])], {"inverse": 1}, [[[3, 0], [1, 2]]]),
}


@both
@pytest.mark.parametrize("name", WORKED)
def test_values_worked_out_from_the_spec(name, implementation):
    op, inputs, attributes, wanted = WORKED[name]
    editor = built(op, inputs, attributes)
    (actual,) = implementation.prepare(editor.model).run(editor.feeds)
    assert actual.tolist() == wanted


REFUSED = {
    "kernel-of-another-rank": ("AveragePool", [ROW], {"kernel_shape": [2, 2]}),
    "negative-pads": ("LpPool", [ROW], {"kernel_shape": [2], "pads": [-1, 0]}),
    "huge-pads": ("AveragePool", [ROW], {"kernel_shape": [2], "pads": [2**40, 0]}),
    "no-channels": ("GlobalAveragePool", [f32([1])], {}),
    "index-past-the-output": ("MaxUnpool", [ROW, i64([[[0, 1, 2, 5]]])], {"kernel_shape": [2]}),
    "weights-for-other-channels": ("ConvTranspose", [ROW, zeros(2, 1, 2)], {}),
    "huge-stride": ("ConvTranspose", [ROW, zeros(1, 1, 2)], {"strides": [2**40]}),
    "too-few-blocks": ("Col2Im", [zeros(1, 4, 3), i64([3, 3]), i64([2, 2])], {}),
    "scales-and-sizes": ("Resize", [ROW, None, f32([1, 1, 2]), i64([1, 1, 8])], {}),
    "scale-of-zero": ("Resize", [ROW, None, f32([1, 1, 0])], {}),
    "scale-of-nan": ("Resize", [ROW, None, f32([1, 1, np.nan])], {}),
    "huge-size": ("Resize", [ROW, None, None, i64([1, 1, 2**40])], {}),
    "pixels-from-nothing": ("Resize", [zeros(0), None, None, i64([2])], {}),
    "between-strings": ("Resize", [WORDS, None, f32([2])], {"mode": "linear"}),
    "unknown-transformation": (
        "Resize",
        [ROW, None, f32([1, 1, 2])],
        {"coordinate_transformation_mode": "x"},
    ),
    "grid-of-another-rank": ("GridSample", [SQUARE, zeros(1, 1, 1, 3)], {}),
    "theta-for-another-batch": ("AffineGrid", [zeros(1, 2, 3), i64([2, 1, 2, 2])], {}),
    "too-few-offsets": ("DeformConv", [SQUARE, zeros(1, 1, 1, 1), zeros(1, 1, 2, 2)], {}),
    "image-past-the-batch": ("RoiAlign", [SQUARE, f32([[0, 0, 1, 1]]), i64([1])], {}),
    "endless-samples": ("RoiAlign", [SQUARE, f32([[0, 0, 1e12, 1e12]]), i64([0])], {}),
    "region-of-nan": ("MaxRoiPool", [SQUARE, f32([[0, 0, np.nan, 1, 1]])], {"pooled_shape": [1, 1]}),
    "scores-for-other-boxes": ("NonMaxSuppression", [zeros(1, 2, 4), zeros(1, 1, 3)], {}),
    "transform-of-the-parts": ("DFT", [zeros(2, 2), None, i64(-1)], {}),
    "huge-transform": ("DFT", [zeros(1, 2, 1), i64(2**40)], {}),
    "step-of-zero": ("STFT", [zeros(1, 4, 1), i64(0)], {}),
    "negative-window": ("HannWindow", [i64(-1)], {}),
    "huge-mel-matrix": ("MelWeightMatrix", [i64(2**30), i64(2**30), i64(8), f32(0), f32(4)], {}),
}


@both
@pytest.mark.parametrize("name", REFUSED)
def test_bad_input_is_refused(name, implementation):
    editor = built(*REFUSED[name])
    with pytest.raises(ModelError):
        implementation.prepare(editor.model).run(editor.feeds)


def test_an_exact_tie_follows_nearest_mode():
    y = allowed("Resize", f32([1, 2, 3, 4]), None, f32([0.5]))
    assert verdict(y, [1, 3]) is Verdict.PASS
    assert verdict(y, [2, 4]) is Verdict.WRONG_VALUE


def test_a_tie_that_rounding_decides_allows_both_pixels():
    y = allowed("Resize", f32([1, 2, 3, 4]), None, None, i64([3]))  # the middle one lies at 1.5
    assert verdict(y, [1, 2, 4]) is verdict(y, [1, 3, 4]) is Verdict.PASS
    assert verdict(y, [1, 4, 4]) is verdict(y, [2, 2, 4]) is Verdict.WRONG_VALUE


def test_an_interpolated_integer_may_be_rounded_either_way_but_no_further():
    y = allowed("Resize", np.array([0, 9], np.uint8), None, f32([2]), mode="linear")
    assert verdict(y, [0, 2, 7, 9]) is Verdict.PASS
    assert verdict(y, [0, 2, 6, 9]) is Verdict.UNSPECIFIED
    assert verdict(y, [0, 2, 5, 9]) is Verdict.WRONG_VALUE


@pytest.mark.parametrize(("dtype", "extent"), [(np.float16, 5), (np.float16, 97), (np.float32, 97)])
def test_sampling_wholly_in_the_tensors_type_passes(dtype, extent):
    random = np.random.default_rng(extent)
    row, grid = random.uniform(-4, 4, extent).astype(dtype), random.uniform(-1, 1, 4000).astype(dtype)
    position = np.clip(((grid + dtype(1)) * dtype(extent) - dtype(1)) / dtype(2), dtype(0), dtype(extent - 1))
    left = np.floor(position)
    a, b = (row.take(left.astype(np.intp) + step, mode="clip") for step in (0, 1))
    y = allowed("GridSample", row.reshape(1, 1, -1), grid.reshape(1, -1, 1), padding_mode="border")
    assert y.open_codes is None
    assert verdict(y, a + (position - left) * (b - a)) is Verdict.PASS
    assert verdict(y, a) is Verdict.WRONG_VALUE


def test_float64_interpolated_in_float32_is_wrong():
    row = np.random.default_rng(0).uniform(1, 2, 9)
    exact, narrow = (allowed("Resize", x, None, f32([2]), mode="linear") for x in (row, f32(row)))
    assert verdict(exact, narrow.value) is Verdict.WRONG_VALUE


def test_an_infinity_leaves_only_its_neighbourhood_open():
    y = allowed("Resize", f32([1, np.inf, 3, 4, 5]), None, f32([2]), mode="linear")
    assert (y.open_codes != 0).tolist() == [True] * 5 + [False] * 5


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "reason"),
    [
        ("NonMaxSuppression", [zeros(1, 2, 4), PAIR[1], i64([9])], {}, Reason.DIVISION_BY_ZERO),
        ("Resize", [zeros(10), None, f32([0.7])], {}, Reason.ILL_CONDITIONED),
        (
            "MaxPool",
            [ROW],
            {"opset": 12, "kernel_shape": [2], "strides": [2], "pads": [0, 1], "ceil_mode": 1},
            Reason.NOT_STATED,
        ),
    ],
)
def test_shapes_that_the_spec_leaves_open(op, inputs, attributes, reason):
    y = allowed(op, *inputs, **attributes)
    assert not y.shape_known
    assert (y.open_codes == reason).all()


def test_an_index_that_two_values_share_is_open():
    y = allowed("MaxUnpool", ROW, i64([[[0, 2, 2, 4]]]), kernel_shape=[2])
    assert y.open_codes.reshape(-1).tolist() == [0, 0, Reason.WRITE_ORDER, 0, 0]


@pytest.mark.parametrize(("shape", "is_open"), [([1, 1, 6], False), ([1, 2, 5], True), ([2, 1, 5], True)])
def test_an_output_shape_that_no_pads_give_is_open(shape, is_open):
    y = allowed("MaxUnpool", ROW, i64([[[0, 1, 2, 5]]]), i64(shape), kernel_shape=[2])
    assert y.open_count == (y.value.size if is_open else 0)
