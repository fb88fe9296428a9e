"""The commands for a user's model treat all operators with one trait alike."""

import numpy as np
import onnx.parser

from dtypecheck.models.batch_sizes.row_mixing import works_along
from dtypecheck.models.loading.inputs import _tables_indexed_by
from dtypecheck.models.mending.equivalents import equivalents
from dtypecheck.models.mending.sentinels import clamp_sentinels
from dtypecheck.models.structure.axes import links_of
from dtypecheck.models.structure.flow import makes_steps, sizing_values
from dtypecheck_reference.graphs.loading import load_model

FLOATS = dict.fromkeys("xy", np.ones((2, 3), np.float32))


def parsed(text):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17, "ai.onnx.ml": 1]> {text}')


def node_of(call):
    return load_model(parsed(f"g (float x) => (float y) {{ y = {call} }}")).nodes[0]


def test_a_binarizer_makes_steps():
    assert makes_steps(node_of("ai.onnx.ml.Binarizer(x)"), FLOATS)


def test_a_global_lp_pool_keeps_images_and_channels_apart():
    assert links_of(node_of("GlobalLpPool(x)"), [(2, 3, 4)], (2, 3, 1)) == [{0: 0}, {0: 1}, {}]


def test_a_softmax_works_along_its_axis():
    node = node_of("Softmax<axis = 0>(x)")
    assert [works_along(node, FLOATS, axis) for axis in (0, 1)] == [True, False]


def test_integers_may_be_flattened_as_floats():
    values = dict.fromkeys("xy", np.ones((2, 3), np.int16))
    assert "runs in float32, not int16" in [one.words for one in equivalents(node_of("Flatten(x)"), values)]


def test_indices_are_followed_through_a_split():
    model = parsed("""g (int64[4] ids, float[7, 2] table) => (float[2, 2] y) {
        first, second = Split(ids)
        y = Gather(table, second)
    }""")
    assert list(_tables_indexed_by(load_model(model), "ids")) == [7]


def test_a_table_keeps_its_rows_through_quantisation():
    model = parsed("""g (int64[4] ids, float[7, 2] table, float scale) => (float[4, 2] y) {
        codes = QuantizeLinear(table, scale)
        rounded = DequantizeLinear(codes, scale)
        y = Gather(rounded, ids)
    }""")
    assert list(_tables_indexed_by(load_model(model), "ids")) == [7]


def test_only_the_inputs_that_decide_a_shape_are_followed():
    model = parsed("""g (float length, int64[2] pads, float filler) => (float[N] y) {
        size = Cast<to = 7>(length)
        window = HannWindow(size)
        y = Pad(window, pads, filler)
    }""")
    assert sizing_values(load_model(model)) == {"length", "size", "pads"}


def test_a_sentinel_is_followed_through_a_flatten():
    model = parsed("""g (float[4] x) => (float[4] y)
    <int64[1] zero = {0}, int64[1] end = {9223372036854775807}> {
        matrix = Flatten(end)
        vector = Squeeze(matrix, zero)
        y = Slice(x, zero, vector)
    }""")
    assert len(clamp_sentinels(model)) == 1
