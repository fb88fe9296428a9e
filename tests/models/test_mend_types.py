import numpy as np
import onnx
import onnxruntime
import pytest

import dtypecheck
from dtypecheck_reference.tensors import to_proto

PIXELS = np.array([0, 3, 200, 255], np.uint8)
COUNTS = np.array([-3, 1, 7, 2**31 - 1], np.int32)
LONGS = np.array([-3, 1, 7, 2**53 + 1], np.int64)
FLOATS = np.array([-2.5, 0.25, 3, 100.75], np.float32)
TYPE_NAMES = {"uint8": "uint8", "int32": "int32", "int64": "int64", "float32": "float", "float64": "double"}


def mended(path, **options):
    target = path.with_name("mended.onnx")
    report = dtypecheck.mend(path, target, **options)
    if report.written:
        onnx.checker.check_model(target, full_check=True)
    return report, target


def on_onnxruntime(path, **feeds):
    return onnxruntime.InferenceSession(str(path)).run(None, feeds)


def branches(then, otherwise, types=("float", "float")):
    """Each branch calls its result `t`."""
    return f"""If(c) <then_branch = a () => ({types[0]}[4] t) {{ {then} }},
        else_branch = b () => ({types[1]}[4] t) {{ {otherwise} }}>"""


@pytest.mark.parametrize(
    ("x", "constants", "body", "wanted"),
    [
        (PIXELS, "float k = {255}", "y = Div(x, k)", PIXELS / np.float32(255)),
        (PIXELS, "float k = {128}", "y = Sub(x, k)", PIXELS.astype(np.float32) - 128),
        (PIXELS, "int32 k = {128}", "y = Sub(x, k)", PIXELS.astype(np.int32) - 128),
        (PIXELS, "float k = {0.5}", "y = Pow(x, k)", np.sqrt(PIXELS.astype(np.float32))),
        (COUNTS, "float k = {2}", "y = Div(x, k)", COUNTS / 2),
        (COUNTS, "int64 k = {4}", "y = Mul(x, k)", COUNTS.astype(np.int64) * 4),
        (COUNTS, "", "k = Constant<value_float=2.0>()  y = Div(x, k)", COUNTS / 2),
        (FLOATS, "int64 k = {2}", "y = Div(x, k)", FLOATS / 2),
        (LONGS, "float k = {1}", "y = Max(x, k)", np.maximum(LONGS, 1)),
        (LONGS, "float k = {1}", "b = Greater(x, k)  y = Cast<to=6>(b)", (LONGS > 1).astype(np.int32)),
        (PIXELS, "float k = {3.5}", "b = Less(x, k)  y = Cast<to=6>(b)", (PIXELS < 3.5).astype(np.int32)),
        (
            PIXELS,
            "float k = {9}, uint8 two = {2}",
            "m = Max(x, k)  y = Div(m, two)",
            np.maximum(PIXELS, 9) / np.float32(2),
        ),
        (
            PIXELS,
            "float k = {2}, int32 one = {1}, int64 first = {0}",
            "h = Div(x, k)  s = SequenceConstruct(h)  e = SequenceAt(s, first)  y = Add(e, one)",
            PIXELS / 2 + 1,
        ),
    ],
)
def test_a_conflict_is_resolved_towards_the_type_that_loses_nothing(save, x, constants, body, wanted):
    source, result = (TYPE_NAMES[one.dtype.name] for one in (x, wanted))
    report, path = mended(save(f"g ({source}[4] x) => ({result}[4] y) <{constants}> {{ {body} }}"))
    assert report.exit_status() == 0
    (y,) = on_onnxruntime(path, x=x)
    assert y.dtype == wanted.dtype
    np.testing.assert_array_max_ulp(y, wanted) if y.dtype.kind == "f" else np.testing.assert_equal(y, wanted)


def test_weights_of_a_type_that_the_operator_lacks_take_that_of_the_data(save):
    text = "g (float[1, 1, 2] x) => (float[1, 1, 2] y) <int32[1, 1, 1] w = {3}> { y = Conv(x, w) }"
    report, _ = mended(save(text))
    assert [change.detail for change in report.changes] == ["'w' is cast from int32 to float32"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("(int64[4] x) => (float[4] y) <float k = {2}> { y = Div(x, k) }", "Div"),
        ("(int32[4] x) => (float[4] y) <float k = {2}> { y = Mod(x, k) }", "Mod"),
        ("(int32[4] x) => (int32[4] y) <int64 k = {2147483648}> { y = Mul(x, k) }", "cannot hold"),
        ("(uint8[64] x) => (uint8[64] y) <float k = {300}> { y = Sub(x, k) }", "cannot hold"),
        ("(float16[8] x) => (float16[8] y) <float k = {1e9}> { y = Add(x, k) }", "cannot hold"),
        (
            "(float[4] x) => (uint8[4] y) <float s = {1}, int64 z = {0}> { y = QuantizeLinear(x, s, z) }",
            "QuantizeLinear",
        ),
        (
            """(uint8[4] x) => (uint8[4] y) <int64 n = {3}, float k = {2}> {
            y = Loop(n, "", x) <body = b (int64 i, bool go, uint8[4] v) => (bool on, uint8[4] w) {
                on = Identity(go)  w = Div(v, k) }> }""",
            "Loop",
        ),
        (
            """(uint8[4] x) => (uint8[8] y) <float k = {2}> { h = Div(x, k)  s = SequenceConstruct(x)
            t = SequenceInsert(s, h)  y = ConcatFromSequence<axis=0>(t) }""",
            "SequenceInsert",
        ),
    ],
)
def test_a_conflict_that_would_lose_something_is_not_mended(save, text, words):
    report, path = mended(save(f"g {text}"))
    assert (report.exit_status(), path.exists(), report.not_mended[0].kind) == (1, False, "cast")
    assert words in report.not_mended[0].detail


def test_a_branch_reads_an_output_as_it_was_computed(save):
    choice = branches("t = Add(y, x)", "t = Abs(y)")
    _, path = mended(
        save(f"g (float[4] x, bool c) => (int32[4] y, float[4] z) {{ y = Relu(x)  z = {choice} }}")
    )
    y, z = on_onnxruntime(path, x=FLOATS, c=np.array(True))
    assert (y.tolist(), z.tolist()) == ([0, 0, 3, 100], [-2.5, 0.5, 6, 201.5])


@pytest.mark.parametrize(("condition", "wanted"), [(True, PIXELS / 2 + 1), (False, PIXELS + 1.0)])
def test_a_promotion_in_one_branch_reaches_the_other_and_the_nodes_after_them(save, condition, wanted):
    choice = branches("t = Div(x, k)", "t = Identity(x)", ("uint8", "uint8"))
    text = f"""g (uint8[4] x, bool c) => (double[4] y) <float k = {{2}}, int32 one = {{1}}>
        {{ z = {choice}  y = Add(z, one) }}"""
    _, path = mended(save(text))
    assert on_onnxruntime(path, x=PIXELS, c=np.array(condition))[0].tolist() == wanted.tolist()


def test_a_promotion_reaches_the_body_of_a_loop(save):
    text = """g (uint8[4] x) => (float[4] y) <int64 n = {2}, float k = {2}, uint8 one = {1}> { h = Div(x, k)
        y = Loop(n, "", h) <body = b (int64 i, bool go, uint8[4] v) => (bool on, uint8[4] w) {
            on = Identity(go)  w = Sub(v, one) }> }"""
    _, path = mended(save(text))
    assert on_onnxruntime(path, x=PIXELS)[0].tolist() == (PIXELS / 2 - 2).tolist()


def test_one_name_in_two_branches_is_no_conflict(save):
    choice = branches("u = Neg(x)  t = Add(u, x)", "u = Cast<to=6>(x)  t = Cast<to=1>(u)")
    report, path = mended(original := save(f"g (float[4] x, bool c) => (float[4] y) {{ y = {choice} }}"))
    assert (report.exit_status(), onnx.load(path)) == (0, onnx.load(original))


def test_the_weights_of_ir_version_3_stay_constants(save, tmp_path):
    text = """<ir_version: 3, opset_import: ["": 9]>
        g (float[1, 2, 3, 3] x) => (float[1, 18] y) {
        c = Conv(x, w)  n = BatchNormalization(c, scale, bias, mean, variance)  y = Reshape(n, flat) }"""
    model = onnx.load(original := save(text))
    weights = dict.fromkeys(("scale", "bias", "mean", "variance"), np.array([1, 2], np.float32))
    weights |= {"w": np.ones((2, 2, 1, 1), np.float32), "flat": np.array([1, 18], np.int64)}
    for tensor in (to_proto(value, name) for name, value in weights.items()):
        model.graph.initializer.append(tensor)
        model.graph.input.append(
            onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
        )
    onnx.save(model, original)
    report, path = mended(original, free_batch=True)
    assert (report.exit_status(), onnx.load(path).ir_version) == (0, 3)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(tmp_path / "fused.onnx")
    session = onnxruntime.InferenceSession(str(path), options)
    assert ([one.name for one in session.get_inputs()], session.get_overridable_initializers()) == (["x"], [])
    assert [node.op_type for node in onnx.load(tmp_path / "fused.onnx").graph.node] == ["Conv", "Reshape"]
    assert session.run(None, {"x": np.ones((3, 2, 3, 3), np.float32)})[0].shape == (3, 18)
