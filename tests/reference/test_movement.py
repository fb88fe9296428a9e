"""Padding, scattering, ranges, sequences, control flow and text, where ONNX's node tests do not reach."""

import io

import numpy as np
import onnx.parser
import pytest
from PIL import Image

from dtypecheck_reference import interpreter, jit
from dtypecheck_reference.allowed import Reason
from dtypecheck_reference.dtypes import dtype_named, dtype_of
from dtypecheck_reference.errors import ModelError, TooLarge
from dtypecheck_reference.graphs.loading import load_model
from dtypecheck_reference.tensors import strings

both = pytest.mark.parametrize("implementation", [interpreter, jit], ids=["interpreter", "jit"])


def array(values, dtype="int64"):
    return np.array(values, dtype_named(dtype).numpy)


def floats(values):
    return array(values, "float32")


def model_of(op, inputs, opset=29, outputs=1, **attributes):
    names, results = [f"x{n}" for n in range(len(inputs))], [f"y{n}" for n in range(outputs)]
    node = onnx.helper.make_node(op, names, results, **attributes)
    ports = ([onnx.ValueInfoProto(name=name) for name in side] for side in (names, results))
    graph = onnx.helper.make_graph([node], "graph", *ports)
    return onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", opset)])


def run(implementation, op, *inputs, **options):
    return implementation.prepare(model_of(op, inputs, **options)).run(list(inputs))[0]


def allowed(op, *inputs, **options):
    return interpreter.evaluate(load_model(model_of(op, inputs, **options)), list(inputs))[0]


def parsed(graph):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> {graph}')


ANSWERS = {
    "pad-past-the-crop": ("Pad", [array([1, 2, 3]), array([2, -4]), array(9)], {}, [9]),
    "pad-wraps-twice": ("Pad", [array([1, 2]), array([3, 0])], {"mode": "wrap"}, [2, 1, 2, 1, 2]),
    "pad-reflects-one": ("Pad", [array([7]), array([1, 1])], {"mode": "reflect"}, [7, 7, 7]),
    "crop-to-the-left": ("CenterCropPad", [array([1, 2, 3, 4, 5]), array([2])], {}, [2, 3]),
    "pad-on-the-right": ("CenterCropPad", [array([1, 2]), array([5])], {}, [0, 1, 2, 0, 0]),
    "farthest-diagonal": ("Trilu", [array([[1, 2], [3, 4]]), array(-(2**63))], {}, [[1, 2], [3, 4]]),
    "unsigned-is-not-negative": (
        "OneHot",
        [array([2**64 - 1], "uint64"), array(2), array([0, 1])],
        {},
        [[0, 0]],
    ),
    "index-truncates": ("OneHot", [floats([-0.5, -1.5]), floats(2.9), array([0, 1])], {}, [[1, 0], [0, 1]]),
    "nonzero-floats": ("NonZero", [floats([-0.0, np.nan, 1e-45])], {}, [[1, 2]]),
    "nonzero-imaginary": ("NonZero", [array([0, 1j, complex(-0.0, 0)], "complex64")], {}, [[1]]),
    "mean-rounds-down": (
        "ScatterElements",
        [array([-1]), array([0]), array([-2])],
        {"reduction": "mean"},
        [-2],
    ),
    "mean-of-the-largest": (
        "ScatterElements",
        [array([2**64 - 1], "uint64"), array([0, 0]), array([2**64 - 1, 2**64 - 2], "uint64")],
        {"reduction": "mean"},
        [2**64 - 2],
    ),
    "complex-product": (
        "ScatterND",
        [array([1 + 2j, 5], "complex64"), array([[0]]), array([3 - 1j], "complex64")],
        {"reduction": "mul"},
        [5 + 5j, 5],
    ),
    "range-past-float64": (
        "Range",
        [array(2**62 + 1), array(2**62 + 4), array(2)],
        {},
        [2**62 + 1, 2**62 + 3],
    ),
    "range-across-int16": (
        "Range",
        [array(n, "int16") for n in (-30000, 30001, 30000)],
        {},
        [-30000, 0, 30000],
    ),
}


@both
@pytest.mark.parametrize("name", ANSWERS)
def test_answers_worked_out_from_the_spec(implementation, name):
    op, inputs, attributes, answer = ANSWERS[name]
    assert run(implementation, op, *inputs, **attributes).tolist() == answer


ROW, SQUARE = floats([1, 2, 3]), floats([[1, 2], [3, 4]])
BAD_INPUTS = {
    "tile-negative": ("Tile", [ROW, array([-1])], {}),
    "tile-huge": ("Tile", [ROW, array([2**62])], {}),
    "split-sum": ("Split", [ROW, array([1, 1])], {"outputs": 2}),
    "split-too-many": ("Split", [floats([0] * 5)], {"outputs": 4, "num_outputs": 4}),
    "pad-huge": ("Pad", [ROW, array([2**62, 2**62])], {}),
    "pad-negative-extent": ("Pad", [ROW, array([-2, -2])], {}),
    "pad-from-nothing": ("Pad", [floats([]), array([1, 0])], {"mode": "edge"}),
    "depth-not-in-blocks": ("DepthToSpace", [np.zeros((1, 3, 1, 1), np.float32)], {"blocksize": 2}),
    "sequence-too-long": ("ReverseSequence", [SQUARE, array([3, 1])], {}),
    "gather-elements-index": ("GatherElements", [ROW, array([3])], {}),
    "gather-elements-wider": ("GatherElements", [SQUARE, array([[0, 0, 0]])], {}),
    "gather-nd-index": ("GatherND", [SQUARE, array([[0, -3]])], {}),
    "scatter-index": ("ScatterElements", [ROW, array([2**32]), floats([0])], {}),
    "scatter-updates": ("ScatterND", [SQUARE, array([[0]]), floats([0])], {}),
    "reduction-too-new": ("ScatterND", [ROW, array([[0]]), floats([0])], {"reduction": "max", "opset": 16}),
    "cache-overrun": ("TensorScatter", [SQUARE, SQUARE, array([0, 1])], {"axis": 1}),
    "compress-past-the-end": ("Compress", [ROW, array([0, 0, 0, 1], "bool")], {}),
    "one-hot-huge": ("OneHot", [array([0]), floats(1e30), floats([0, 1])], {}),
    "one-hot-nan": ("OneHot", [array([0]), floats(np.nan), floats([0, 1])], {}),
    "range-no-step": ("Range", [array(0), array(1), array(0)], {}),
    "range-endless": ("Range", [floats(0), floats(np.inf), floats(1)], {}),
    "range-huge": ("Range", [array(0), array(2**62), array(1)], {}),
    "parts-of-zero": ("SplitToSequence", [ROW, array(0)], {}),
}


@both
@pytest.mark.parametrize("name", BAD_INPUTS)
def test_bad_input_is_refused(implementation, name):
    op, inputs, options = BAD_INPUTS[name]
    with pytest.raises(ModelError):
        run(implementation, op, *inputs, **options)


def test_only_an_element_written_twice_is_open():
    result = allowed("ScatterElements", ROW, array([0, -3, 1]), floats([7, 8, 9]))
    assert result.open_codes.tolist() == [Reason.WRITE_ORDER, 0, 0]


def test_a_reduction_leaves_untouched_elements_exact():
    result = allowed(
        "ScatterElements", floats([1e-45, 0.1]), array([1, 1]), floats([0.2, 0.3]), reduction="add"
    )
    assert result.uncertain().tolist() == [False, True]


def test_a_second_reflection_is_defined_only_where_the_spec_shows_one():
    inputs = array([1, 2]), array([2, 0])
    assert allowed("Pad", *inputs, mode="reflect", opset=13).is_exact
    assert allowed("Pad", *inputs, mode="reflect").open_codes.tolist() == [Reason.NOT_STATED, 0, 0, 0]


def test_the_length_of_a_range_is_open_where_rounding_decides_it():
    assert not allowed("Range", floats(0), floats(0.3), floats(0.1)).shape_known
    assert allowed("Range", floats(0), floats(0.35), floats(0.1)).shape_known


def test_a_half_range_may_not_count_in_its_own_type():
    result = allowed("Range", *(array(n, "float16") for n in (0, 3000, 1)))
    assert result.bands[-1].low[2500] > 2048


COUNTING = """graph (int64 trips, float x) => (float y, int64[N] numbers) {
    y, numbers = Loop(trips, "", x) <body = body (int64 i, bool go, float a) => (bool t, float b, int64 n) {
        t = Less(i, i)
        b = Add(a, x)
        n = Identity(i)
    }>
}"""


@both
def test_a_loop_without_a_condition_ignores_that_of_its_body(implementation):
    total, numbers = implementation.prepare(parsed(COUNTING)).run([array(3), floats(2)])
    assert (total.item(), numbers.tolist()) == (8, [0, 1, 2])


@both
def test_a_scan_output_without_steps_has_its_declared_type(implementation):
    _, numbers = implementation.prepare(parsed(COUNTING)).run([array(-1), floats(2)])
    assert (dtype_of(numbers).name, numbers.shape) == ("int64", (0,))


@both
def test_a_loop_that_cannot_end_in_time_is_refused(implementation):
    with pytest.raises(TooLarge):
        implementation.prepare(parsed(COUNTING)).run([array(2**40), floats(2)])


def test_bounds_carry_through_a_loop():
    total, numbers = interpreter.evaluate(load_model(parsed(COUNTING)), [array(3), floats(0.1)])
    assert total.uncertain()
    assert numbers.is_exact


@both
@pytest.mark.parametrize(
    "nodes",
    [
        "p = Constant<value_int = 1>() y = SequenceAt(s, p)",
        "p = Constant<value_int = -2>() t = SequenceInsert(s, x, p) y = ConcatFromSequence<axis = 0>(t)",
        "p = Constant<value_ints = [1]>() t = SequenceInsert(s, p) y = ConcatFromSequence<axis = 0>(t)",
        "t = SequenceErase(s) y = ConcatFromSequence<axis = 0>(t)",
        "o = Optional<type = float[3]>() y = OptionalGetElement(o)",
        "y = Scan<num_scan_inputs = 1, body = body (float a, float b) => (float c) { c = Add(a, b) }>(x)",
    ],
)
def test_misused_sequences_and_subgraphs_are_refused(implementation, nodes):
    model = parsed(f"graph (float[3] x) => (float[N] y) {{ s = SequenceConstruct(x) {nodes} }}")
    with pytest.raises(ModelError):
        implementation.prepare(model).run([ROW])


@both
def test_a_weight_belongs_to_its_n_gram_and_not_to_its_coordinate(implementation):
    pool = {
        "pool_int64s": [94, 17, 17, 36],
        "ngram_counts": [0, 0],
        "ngram_indexes": [1, 0],
        "weights": [2.0, 5.0],
    }
    lengths = {"min_gram_length": 2, "max_gram_length": 2, "max_skip_count": 1}
    result = run(implementation, "TfIdfVectorizer", array([94, 17, 17, 12]), mode="TFIDF", **pool, **lengths)
    assert result.tolist() == [0, 4]


def test_patterns_mean_what_they_mean_in_re2():
    texts = strings(["4", "\u0664", "a"])
    assert run(interpreter, "RegexFullMatch", texts, pattern=r"\d").tolist() == [True, False, False]
    with pytest.raises(ModelError, match="RE2"):
        run(interpreter, "RegexFullMatch", texts, pattern=r"(a)\1")


def test_the_case_of_letters_beyond_ascii_is_open():
    result = allowed("StringNormalizer", strings(["abc", "straße", "日本"]), case_change_action="UPPER")
    assert result.open_codes.tolist() == [0, Reason.NOT_STATED, 0]


def encoded(image_format):
    stream = io.BytesIO()
    Image.new("RGB", (2, 1), (10, 20, 30)).save(stream, image_format)
    return np.frombuffer(stream.getvalue(), np.uint8)


def test_only_a_lossless_image_is_constrained():
    result = allowed("ImageDecoder", encoded("PNG"), pixel_format="BGR")
    assert result.is_exact
    assert result.value.tolist() == [[[30, 20, 10]] * 2]
    assert allowed("ImageDecoder", encoded("JPEG")).open_codes.all()


def test_a_broken_image_gives_an_empty_result():
    assert allowed("ImageDecoder", encoded("PNG")[:30]).value.size == 0
